//! Random edits must do to the namespace what they do to the model, also when it is reloaded or replayed.
//!
//! `DFS_TEST_SEEDS=1000` runs it for longer.

use std::collections::{BTreeMap, BTreeSet};

use dfs_types::calls::attributes::GetXattrs;
use dfs_types::{BlockId, DfsPath, Error, InodeId};
use fastrand::Rng;

use super::model::{self, Entry, State, Tree};
use super::{random_edit, walk};
use crate::fixture::{image, seeds, superuser};
use crate::namespace::{BlockEvent, Edit, Namespace};
use crate::storage::read_backup;

const SEEDS: u64 = 12;
const EDITS: u64 = 450;

fn observe(namespace: &Namespace) -> Tree {
    let entries = walk(namespace, &DfsPath::root()).into_iter().map(|status| {
        let all = GetXattrs { path: status.path.clone(), names: Vec::new() };
        let xattrs = namespace.get_xattrs(&all, &superuser("root")).unwrap();
        let entry = Entry {
            is_dir: status.is_dir(),
            mode: status.mode,
            modified: status.modified,
            replication: status.replication,
            blocks: namespace.blocks_of(status.id).map(|at| at.block.length).collect(),
            state: state_of(namespace, status.id),
            summary: namespace.summary(&status.path, &superuser("root")).unwrap(),
            xattrs: xattrs.into_iter().map(|xattr| (xattr.name, xattr.value)).collect(),
            owner: status.owner,
            group: status.group,
        };
        let mut blocks = namespace.blocks_of(status.id);
        assert!(blocks.all(|at| namespace.replication(at.block.id) == Some(status.replication)));
        (status.path, entry)
    });
    entries.collect()
}

fn state_of(namespace: &Namespace, file: InodeId) -> State {
    match (namespace.metadata.lease_holders.get(&file), namespace.recovery_of(file)) {
        (None, _) => State::Closed,
        (Some(writer), None) => {
            State::Leased { temporary: writer.temporary, filling: namespace.open_block(file).is_some() }
        }
        (Some(_), Some(recovery)) => State::Recovering { truncating: recovery.truncate_to.is_some() },
    }
}

fn block_ids(namespace: &Namespace) -> BTreeSet<BlockId> {
    namespace.blocks.iter().map(|(id, _)| BlockId(id)).collect()
}

/// Applies an edit to both, and says whether it was accepted.
fn step(namespace: &mut Namespace, tree: &mut Tree, edit: &Edit, subject: &DfsPath, seed: u64) -> bool {
    let (before, expected) = (block_ids(namespace), model::after(tree, edit, subject));
    let (result, events) = namespace.apply(edit.clone());
    let context = format!("seed {seed}, edit {}: {edit} gave {result:?}", edit.request.call);
    assert_eq!(result.is_ok(), expected.is_some(), "{context}\n{tree:#?}");
    if let Some(expected) = expected {
        *tree = expected;
    }
    let observed = observe(namespace);
    for path in observed.keys().chain(tree.keys()) {
        assert_eq!(observed.get(path), tree.get(path), "{path}, {context}");
    }

    // Nothing leaks, and the block manager is told of exactly the blocks that are gone.
    let blocks = tree.values().map(|entry| entry.blocks.len() as u64).sum();
    let held = (namespace.file_count() + namespace.directory_count(), namespace.block_count());
    assert_eq!(held, (tree.len() as u64, blocks), "{context}");
    let with_xattrs = tree.values().filter(|entry| !entry.xattrs.is_empty()).count();
    assert_eq!(namespace.xattrs.len(), with_xattrs as u64, "{context}");
    let freed = events.iter().filter_map(|event| match event {
        BlockEvent::Freed { block, .. } => Some(block.id),
        _ => None,
    });
    assert_eq!(freed.collect::<BTreeSet<_>>(), &before - &block_ids(namespace), "{context}");
    result.is_ok()
}

/// Follows each edit with the retry of an earlier one, which must get its first result and change nothing.
fn replay(log: &[Vec<u8>], random: &mut Rng) -> Namespace {
    let (mut namespace, mut settled) = (Namespace::default(), Vec::new());
    for record in log {
        let edit: Edit = postcard::from_bytes(record).unwrap();
        match namespace.apply(edit.clone()).0 {
            Err(Error::TryAgain { .. }) => {}
            result => settled.push((edit, result)),
        }
        let (retry, first) = random.choice(&settled).unwrap().clone();
        assert_eq!(namespace.apply(retry), (first, Vec::new()));
    }
    namespace
}

#[test]
fn the_namespace_agrees_with_a_naive_model_across_checkpoints_and_replay() {
    let mut accepted = BTreeMap::<String, u64>::new();
    for seed in seeds(SEEDS) {
        let (mut random, mut log) = (Rng::with_seed(seed), Vec::new());
        let (mut namespace, mut tree) = (Namespace::default(), Tree::new());
        for number in 0..EDITS {
            let (edit, subject) = random_edit(&namespace, &mut random, number);
            if step(&mut namespace, &mut tree, &edit, &subject, seed) {
                let kind = edit.to_string().chars().take_while(char::is_ascii_alphabetic).collect();
                *accepted.entry(kind).or_default() += 1;
            }
            log.push(postcard::to_stdvec(&edit).unwrap());
            if random.u8(..50) == 0 {
                namespace = read_backup(&mut image(&namespace).as_slice()).unwrap();
            }
        }
        let replayed = replay(&log, &mut random);
        assert!(image(&replayed) == image(&namespace), "seed {seed}: the log replays to another state");
    }
    assert!(accepted.len() == 24 && accepted.values().all(|&count| count >= 5), "too tame a test: {accepted:?}");
}
