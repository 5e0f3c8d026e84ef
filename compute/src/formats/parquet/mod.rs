//! Parquet. A row group belongs to the range that holds its middle byte, and only the wanted columns are fetched.

mod calendar;
mod footer;
mod leaf;
mod learn;
mod read;
mod row_group;
mod statistics;
mod write;

pub(super) use learn::learn;
pub(super) use read::ParquetDecoder;
pub(super) use write::ParquetEncoder;
