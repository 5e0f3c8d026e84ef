//! The user on whose behalf something is done.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Flatten it into a message or a record, where it shows as `user` and, unless they are empty, `groups` and `admin`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    #[serde(rename = "user")]
    pub name: String,
    /// The groups that a token names. The NameNode adds those from its own settings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// Is exempt from permissions, and may act as anyone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub admin: bool,
}

impl From<&str> for Identity {
    fn from(name: &str) -> Self {
        Self { name: name.to_owned(), groups: Vec::new(), admin: false }
    }
}

impl From<&String> for Identity {
    fn from(name: &String) -> Self {
        name.as_str().into()
    }
}

impl From<&Identity> for Identity {
    fn from(identity: &Identity) -> Self {
        identity.clone()
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}
