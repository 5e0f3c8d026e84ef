//! Directories of files, read and written as one table.

mod commit;
mod listing;
mod partitions;
mod records;

use crate::cluster::Cluster;

impl Cluster {
    /// What `dfs sql` prints as CSV, line by line.
    #[track_caller]
    fn csv_of(&self, query: &str) -> Vec<String> {
        self.dfs(&["sql", "--format=csv", query]).ok().lines().map(str::to_owned).collect()
    }
}
