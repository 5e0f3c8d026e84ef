//! A namespace of synthetic files, for the benchmark. It is built by the usual edits, but without the log.

use std::sync::Arc;

use dfs_disk::RealDisk;
use dfs_types::blocks::{Block, DEFAULT_BLOCK_SIZE, DEFAULT_REPLICATION};
use dfs_types::calls::namespace::OpenFile;
use dfs_types::{ClientName, ClusterId, DfsPath, RequestId, Result};
use uuid::Uuid;

use crate::clock::now_millis;
use crate::config::Config;
use crate::namespace::{Batch, Change, Edit, FILE_MODE, Namespace, NewFile, Outcome};
use crate::raft::{self, internal};

/// Makes `config.dir` hold a file of one full block at each path, and returns the blocks, which no DataNode has.
pub fn synthesize(config: &Config, paths: impl Iterator<Item = DfsPath>) -> Result<Vec<Block>> {
    let mut namespace = Namespace::default();
    let user = config.user(&config.superuser.as_str().into());
    let mut request = RequestId { client: Uuid::new_v4(), call: 0 };
    let mut apply = |change| {
        request.call += 1;
        let edit = Edit { request, user: user.clone(), at: now_millis(), change };
        let (outcome, transaction) = Batch::new(&namespace).decide(edit)?;
        namespace.apply(transaction);
        Ok(outcome)
    };
    apply(Change::Format { cluster: ClusterId(Uuid::new_v4()), level: config.max_feature_level })?;
    let blocks = paths.map(|path| write(path, &mut apply)).collect::<Result<_>>()?;
    raft::seed(Arc::new(RealDisk), &config.dir, &namespace, 1).map_err(internal)?;
    Ok(blocks)
}

fn write(path: DfsPath, apply: &mut impl FnMut(Change) -> Result<Outcome>) -> Result<Block> {
    let writer = ClientName("synthetic".to_owned());
    let new = NewFile {
        path,
        writer: writer.clone(),
        parents: true,
        parents_inherit_mode: false,
        overwrite: false,
        temporary: false,
        mode: FILE_MODE,
        replication: DEFAULT_REPLICATION,
        block_size: DEFAULT_BLOCK_SIZE,
        inherit: Default::default(),
    };
    let Outcome::File(status) = apply(Change::Create(new))? else { unreachable!("creating gives a file") };
    let file = OpenFile { path: status.path, id: status.id, writer };
    let add = Change::AddBlock { file: file.clone(), previous: None, pipeline: Vec::new() };
    let Outcome::Block(added) = apply(add)? else { unreachable!("adding gives a block") };
    let block = Block { length: DEFAULT_BLOCK_SIZE, ..added.block };
    apply(Change::Complete { file, last: Some(block), rename: None }).map(|_| block)
}
