//! Hadoop's SequenceFile: a header, then keys and values, with periodic sync markers at which a split can start.
//!
//! The records after a marker belong to the range that holds its first byte. The header's end counts as a marker.

mod cursor;
mod decode;
mod header;
mod map_file;
mod read;
mod write;

pub(super) use decode::{SequenceDecoder, stored_types};
pub(super) use header::is_magic;
pub(super) use map_file::MapFileEncoder;
pub(super) use read::SequenceReader;
pub(super) use write::SequenceEncoder;

/// Starts a sync marker. It takes the place of a record's length, and is followed by the header's sync bytes.
const SYNC_ESCAPE: i32 = -1;
const SYNC_BYTES: usize = 16;
