//! A directory's entries: inode ids in the byte order of their names, in short runs so that an insert moves little.
//!
//! Names live in the inodes, so a search takes a function that compares an entry with the name being searched for.

use std::cmp::Ordering;
use std::sync::Arc;

use dfs_types::InodeId;

const MAX_RUN: usize = 512;
/// Runs grow by this much rather than double, which would waste a quarter of their memory.
const RUN_GROWTH: usize = 16;

/// No run is empty. Clones share their runs until one is changed.
#[derive(Debug, Clone, Default)]
pub(crate) struct Children(Arc<Vec<Arc<Vec<InodeId>>>>);

/// Where an entry is, or would go. Valid until the next change.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Position {
    run: usize,
    index: usize,
}

impl Children {
    pub(super) fn len(&self) -> u64 {
        self.count_from(Position::default())
    }

    /// The position of the first entry that is not less than the search key, and that entry if it is equal.
    pub(super) fn search(&self, compare: impl Fn(InodeId) -> Ordering) -> (Position, Option<InodeId>) {
        let run = self.0.partition_point(|run| compare(run[0]).is_le()).saturating_sub(1);
        match self.0.get(run).map_or(Err(0), |run| run.binary_search_by(|&id| compare(id))) {
            Ok(index) => (Position { run, index }, Some(self.0[run][index])),
            Err(index) => (Position { run, index }, None),
        }
    }

    pub(super) fn iter_from(&self, from: Position) -> impl Iterator<Item = InodeId> {
        self.runs().skip(from.run).flatten().skip(from.index).copied()
    }

    pub(super) fn count_from(&self, from: Position) -> u64 {
        (self.runs().skip(from.run).map(<[_]>::len).sum::<usize>() - from.index) as u64
    }

    pub(super) fn insert(&mut self, at: Position, id: InodeId) {
        let runs = Arc::make_mut(&mut self.0);
        let Some(run) = runs.get_mut(at.run).map(Arc::make_mut) else {
            runs.push(Arc::new(vec![id]));
            return;
        };
        if run.len() == run.capacity() {
            run.reserve_exact(run.len().min(RUN_GROWTH));
        }
        run.insert(at.index, id);
        if run.len() > MAX_RUN {
            let upper = run.split_off(MAX_RUN / 2);
            run.shrink_to_fit();
            runs.insert(at.run + 1, Arc::new(upper));
        }
    }

    pub(super) fn remove(&mut self, at: Position) {
        let runs = Arc::make_mut(&mut self.0);
        let run = Arc::make_mut(&mut runs[at.run]);
        run.remove(at.index);
        run.shrink_to(run.len() + RUN_GROWTH);
        if run.is_empty() {
            runs.remove(at.run);
        }
    }

    pub(crate) fn runs(&self) -> impl DoubleEndedIterator<Item = &[InodeId]> {
        self.0.iter().map(|run| run.as_slice())
    }

    /// Adds entries that sort after all the others.
    pub(super) fn push_run(&mut self, run: Vec<InodeId>) {
        debug_assert!(!run.is_empty(), "no run is empty");
        Arc::make_mut(&mut self.0).push(Arc::new(run));
    }

    /// Removes the last `count` entries, and returns them in order.
    pub(super) fn pop(&mut self, count: usize) -> Vec<InodeId> {
        let runs = Arc::make_mut(&mut self.0);
        let mut popped = Vec::new();
        while popped.len() < count {
            let mut run = Arc::unwrap_or_clone(runs.pop().expect("the directory was found to have that many"));
            let tail = run.split_off(run.len().saturating_sub(count - popped.len()));
            popped.splice(..0, tail);
            if !run.is_empty() {
                runs.push(Arc::new(run));
            }
        }
        popped
    }
}
