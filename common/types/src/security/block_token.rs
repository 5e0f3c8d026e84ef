//! A block token as the opaque bytes that a client carries from the NameNode to a DataNode.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The size of the signature at a token's end, which Hadoop calls the password.
const PASSWORD_BYTES: usize = 32;

/// Empty on a cluster without authentication.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct BlockToken(Vec<u8>);

impl BlockToken {
    #[doc(hidden)]
    pub fn from_parts(identifier: &[u8], password: &[u8]) -> Self {
        Self([identifier, password].concat())
    }

    /// The identifier and the password.
    #[doc(hidden)]
    pub fn parts(&self) -> (&[u8], &[u8]) {
        self.0.split_at(self.0.len().saturating_sub(PASSWORD_BYTES))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Debug for BlockToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockToken").finish_non_exhaustive()
    }
}
