//! Directories of files, read and written as one table.

mod partitions;
