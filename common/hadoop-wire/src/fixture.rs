//! What this crate's tests share.

use std::fs;

use dfs_net::security::Secret;

/// A secret with these contents, whose file is gone.
pub(crate) fn secret(contents: &str) -> Secret {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("secret"), contents).unwrap();
    Secret::open(&dir.path().join("secret")).unwrap()
}
