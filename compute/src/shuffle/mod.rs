//! The shuffle: how rows get from the tasks of one stage to those of the next.
//!
//! An attempt writes one file of segments, each a checksummed Arrow IPC stream, and keeps an index of them. A later
//! task reads its partition, over HTTP if it is on another worker. The file is scratch: if it is lost, its task runs
//! again.

mod partitioner;
mod reader;
mod remote;
mod segment;
mod store;
mod writer;

pub(crate) use partitioner::{PartitionRange, PartitionRule, Partitioner, SortKey, range_bounds};
pub(crate) use reader::{Reader, ShuffleFetch};
pub(crate) use store::{MapOutput, ShuffleStore};
pub(crate) use writer::write;
