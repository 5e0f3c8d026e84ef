//! The block ids and generation stamps that the counters have jumped over.
//!
//! This namespace never gave them out, but a newer copy of it may have. So a replica that has one is not garbage: it
//! shows that the NameNode runs on an old copy of its directory, or on a backup.

use std::ops::Range;

use dfs_types::{BlockId, GenStamp};

/// What one jump passed.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct SkippedIds {
    pub(crate) blocks: Range<BlockId>,
    pub(crate) stamps: Range<GenStamp>,
}

/// Whether the `range` of any jump holds `id`. The jumps are in rising order.
pub(super) fn is_skipped<T: Ord>(jumps: &[SkippedIds], range: impl Fn(&SkippedIds) -> &Range<T>, id: T) -> bool {
    jumps.get(jumps.partition_point(|jump| range(jump).end <= id)).is_some_and(|jump| range(jump).contains(&id))
}
