//! A directory of files as one table.
