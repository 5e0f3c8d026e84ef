//! Each user's trash, `/user/NAME/.Trash`, which keeps what was deleted until it expires.

use serde::{Deserialize, Serialize};

use crate::DfsPath;

crate::calls! {
    for Users;
    "trash": Trash => Option<DfsPath>,
    "expunge": Expunge => (),
}

/// Moves a path to the caller's trash and says where. What is in a trash already is deleted, which gives `None`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trash {
    pub path: DfsPath,
    pub recursive: bool,
}

/// Deletes what has expired in the caller's trash, or all of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Expunge {
    pub everything: bool,
}
