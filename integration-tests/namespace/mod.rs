//! Permissions, quotas, leases, limits and the trash, as users see them.

mod leases;
mod limits;
mod permissions;
mod quotas;
mod trash;

use serde_json::Value;

use crate::cluster::Cluster;
use crate::command::Dfs;

fn cluster(env: &[(&str, &str)]) -> Cluster {
    Cluster::start_with_env(&["--datanodes", "1"], env)
}

impl Cluster {
    /// A command that runs as `user`, with the user's name on standard input.
    fn as_user(&self, user: &str, line: &str) -> Dfs {
        self.dfs(&line.split(' ').collect::<Vec<_>>()).user(user).stdin(user)
    }

    #[track_caller]
    fn assert_allowed(&self, user: &str, lines: &[&str]) {
        for line in lines {
            self.as_user(user, line).ok();
        }
    }

    /// Each command must fail with its message, and together they must change nothing.
    #[track_caller]
    fn assert_denied(&self, user: &str, lines: &[(&str, &str)]) {
        let outline = || {
            let listing = self.dfs(&["ls", "-R", "--json", "/"]).json();
            let fields = |entry: &Value| ["path", "owner", "group", "mode", "length"].map(|field| entry[field].clone());
            listing.as_array().unwrap().iter().map(fields).collect::<Vec<_>>()
        };
        let before = outline();
        for (line, words) in lines {
            self.as_user(user, line).fails_with(&[words]);
        }
        assert_eq!(outline(), before);
    }
}
