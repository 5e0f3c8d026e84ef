//! A NameNode's state for tests, driven without I/O and with a fake clock.

use std::ops::Range;
use std::time::{Duration, Instant};

use dfs_types::blocks::{Block, DataNodeInfo};
use dfs_types::calls::namespace::OpenFile;
use dfs_types::cluster::Usage;
use dfs_types::{ClientName, ClusterId, DataNodeId, DfsPath, RequestId};
use uuid::Uuid;

use crate::namespace::{Change, Edit, EditResult, FILE_MODE, Namespace, NewFile, Outcome, User};
use crate::state::State;
use crate::storage::write_backup;

pub(crate) const DEAD_AFTER: Duration = Duration::from_secs(60);

pub(crate) struct Fixture {
    pub(crate) state: State,
    pub(crate) now: Instant,
    /// The user of the next edits.
    pub(crate) user: User,
    /// Also the time of the last edit, in milliseconds.
    pub(crate) edits: u64,
}

pub(crate) fn path(text: &str) -> DfsPath {
    text.parse().unwrap()
}

pub(crate) fn user(name: &str) -> User {
    User { name: name.to_owned(), groups: Vec::new(), superuser: false }
}

pub(crate) fn superuser(name: &str) -> User {
    User { superuser: true, ..user(name) }
}

pub(crate) fn new_file(text: &str) -> NewFile {
    NewFile {
        path: path(text),
        writer: ClientName("writer".to_owned()),
        parents: true,
        overwrite: false,
        temporary: true,
        mode: FILE_MODE,
        replication: 3,
        block_size: 1024,
    }
}

/// Node `number` is on the host `10.0.0.number`.
pub(crate) fn datanode(number: u8) -> DataNodeInfo {
    DataNodeInfo {
        id: DataNodeId(Uuid::from_u128(number.into())),
        host: format!("node-{number}"),
        ip: [10, 0, 0, number].into(),
        data_port: 9866,
        http_port: 9864,
        rack: "/rack".to_owned(),
    }
}

/// All of a namespace as bytes, which are equal only if the states are.
pub(crate) fn image(namespace: &Namespace) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_backup(&mut bytes, namespace).unwrap();
    bytes
}

/// The seeds for a random test: as many as `DFS_TEST_SEEDS` says, if that is more than usual.
pub(crate) fn seeds(usual: u64) -> Range<u64> {
    0..std::env::var("DFS_TEST_SEEDS").map_or(usual, |count| usual.max(count.parse().unwrap()))
}

pub(crate) fn room(remaining: u64) -> Usage {
    Usage { remaining, ..Usage::default() }
}

impl Fixture {
    /// An empty namespace that `root` owns. Later edits are by `ann`, as a superuser.
    pub(crate) fn new() -> Self {
        let now = Instant::now();
        let mut fixture = Self { state: State::new(DEAD_AFTER, 1, now), now, user: superuser("root"), edits: 0 };
        fixture.edit(Change::Format { cluster: ClusterId(Uuid::nil()) }).unwrap();
        fixture.user = superuser("ann");
        fixture.state.check_safe_mode(now);
        fixture
    }

    pub(crate) fn authored(&mut self, change: Change) -> Edit {
        self.edits += 1;
        let request = RequestId { client: Uuid::nil(), call: self.edits };
        Edit { request, user: self.user.clone(), at: self.edits, change }
    }

    pub(crate) fn edit(&mut self, change: Change) -> EditResult {
        let edit = self.authored(change);
        self.state.apply(edit)
    }

    pub(crate) fn create(&mut self, text: &str) -> OpenFile {
        let file = new_file(text);
        let Ok(Outcome::File(status)) = self.edit(Change::Create(file.clone())) else { panic!("cannot create {text}") };
        OpenFile { path: file.path, id: status.id, writer: file.writer }
    }

    /// The pipeline is node 1.
    pub(crate) fn add_block(&mut self, file: &OpenFile, previous: Option<Block>) -> Block {
        match self.edit(Change::AddBlock { file: file.clone(), previous, pipeline: vec![datanode(1).id] }) {
            Ok(Outcome::Block(added)) => added.block,
            other => panic!("{other:?}"),
        }
    }

    /// Writes and closes a file with blocks of these lengths.
    pub(crate) fn write(&mut self, text: &str, lengths: &[u64]) -> Vec<Block> {
        let file = self.create(text);
        let mut blocks = Vec::new();
        for &length in lengths {
            blocks.push(Block { length, ..self.add_block(&file, blocks.last().copied()) });
        }
        self.edit(Change::Complete { file, last: blocks.last().copied(), rename: None }).unwrap();
        blocks
    }
}
