//! Files in every format, as people save them.

mod auto_format;
mod round_trips;
mod saved_files;
mod untyped;

use serde_json::Value;

use crate::cluster::Cluster;

impl Cluster {
    /// Runs a query over the source with these keys, and gives its report and its sorted rows.
    #[track_caller]
    pub(super) fn select(&self, keys: &str, sql: &str) -> (Value, Vec<String>) {
        let report = self.run_job(&select_spec(keys, sql));
        (report, super::sorted(self.rows("/selected")))
    }

    #[track_caller]
    pub(super) fn assert_unreadable(&self, keys: &str, words: &[&str]) {
        self.job("run", &select_spec(keys, "SELECT * FROM input"), &[]).fails_with(words);
    }

    /// The paths of the files below a directory, from there on.
    pub(super) fn files_below(&self, dir: &str) -> Vec<String> {
        let all = self.tree(dir);
        let files = all.iter().filter(|path| !all.iter().any(|other| other.starts_with(&format!("{path}/"))));
        files.map(|path| path[dir.len() + 1..].to_owned()).collect()
    }
}

fn select_spec(keys: &str, sql: &str) -> String {
    format!("input: {{{keys}}}\nsql: |\n  {sql}\noutput: {{path: /selected, format: csv, overwrite: true}}")
}
