//! Block tokens, by which a DataNode knows what the NameNode has allowed, without asking it.
//!
//! A token is a [`BlockTokenIdentifier`] followed by its signature. The identifier is encoded as Hadoop's
//! `BlockTokenSecretProto`, which Java's client decodes when it logs a token. Hadoop calls the signature the password.

use std::fmt;
use std::time::Duration;

use prost::{Enumeration, Message};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::token::{now_millis, unauthenticated};
use super::{Purpose, Secret, Signature};
use crate::transfer::messages::{Target, Token};
use crate::{BlockId, Result};

/// Java's client picks the token for a DataNode's RPC by this.
const KIND: &str = "HDFS_BLOCK_TOKEN";

/// The access modes of a block token. None implies another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub enum BlockAccess {
    /// A replica's bytes, checksum and length.
    Read = 1,
    /// Setting up a pipeline.
    Write = 2,
    /// Having a replica sent to a node that joins a pipeline.
    Copy = 3,
    /// Delivering a whole replica. Only DataNodes hold such a token.
    Replace = 4,
}

/// The signed contents of a block token.
#[derive(Clone, PartialEq, Message)]
pub struct BlockTokenIdentifier {
    /// In milliseconds since the epoch.
    #[prost(uint64, required, tag = "1")]
    expires: u64,
    #[prost(string, required, tag = "4")]
    pool: String,
    #[prost(uint64, required, tag = "5")]
    block: u64,
    #[prost(enumeration = "BlockAccess", required, tag = "6")]
    access: i32,
    /// Where a copy may go. This field is ours. Without it, a user who may only write could read.
    #[prost(string, repeated, tag = "1000")]
    destinations: Vec<String>,
}

/// Empty on a cluster without authentication.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct BlockToken(Vec<u8>);

impl BlockTokenIdentifier {
    /// The default lifetime, which must exceed the clock skew between servers.
    pub const USUAL_LIFE: Duration = Duration::from_mins(10);

    pub fn new(pool: &str, block: BlockId, access: BlockAccess, life: Duration) -> Self {
        let expires = now_millis() + life.as_millis() as u64;
        Self { expires, pool: pool.to_owned(), block: block.0, access: access.into(), destinations: Vec::new() }
    }

    pub fn towards(self, destinations: impl IntoIterator<Item = Target>) -> Self {
        Self { destinations: destinations.into_iter().map(|target| dial_address(&target)).collect(), ..self }
    }

    pub fn sign(&self, secret: &Secret) -> BlockToken {
        let mut bytes = self.encode_to_vec();
        bytes.extend(secret.sign(Purpose::BlockToken, &bytes));
        BlockToken(bytes)
    }

    /// Decodes an identifier without verifying it. Its password is one of its [`Secret::signatures`].
    pub fn unverified(identifier: &[u8]) -> Result<Self> {
        Self::decode(identifier).map_err(|_| unauthenticated("that is not a block token".to_owned()))
    }

    /// Fails unless the token grants `access` to this block and has not expired.
    pub fn check(&self, pool: &str, block: BlockId, access: BlockAccess) -> Result<()> {
        let problem = if (self.pool.as_str(), self.block) != (pool, block.0) {
            format!("is not for block {block}")
        } else if self.access != access as i32 {
            format!("does not give {access:?} access")
        } else if now_millis() >= self.expires {
            "has expired; if it is new, check the servers' clocks".to_owned()
        } else {
            return Ok(());
        };
        Err(unauthenticated(format!("the block token {problem}")))
    }

    pub fn check_destination(&self, target: &Target) -> Result<()> {
        match dial_address(target) {
            address if self.destinations.contains(&address) => Ok(()),
            address => Err(unauthenticated(format!("the block token allows no copy to {address}"))),
        }
    }
}

fn dial_address(Target { address }: &Target) -> String {
    format!("{}:{}", address.host, address.data_port)
}

impl BlockToken {
    /// Returns the identifier if `secret` signed it. The caller must still [`check`](BlockTokenIdentifier::check) it.
    pub fn verify(&self, secret: &Secret) -> Result<BlockTokenIdentifier> {
        let problem = match self.parts() {
            (identifier, password) if secret.verify(Purpose::BlockToken, identifier, password) => {
                return BlockTokenIdentifier::unverified(identifier);
            }
            _ if self.0.is_empty() => "this cluster needs a block token, which the NameNode gives with a block",
            _ => "the block token was not signed with this cluster's secret",
        };
        Err(unauthenticated(problem.to_owned()))
    }

    fn parts(&self) -> (&[u8], &[u8]) {
        self.0.split_at(self.0.len().saturating_sub(size_of::<Signature>()))
    }
}

impl From<&BlockToken> for Token {
    fn from(token: &BlockToken) -> Self {
        let (identifier, password) = token.parts();
        let kind = if token.0.is_empty() { "" } else { KIND };
        Self { identifier: identifier.into(), password: password.into(), kind: kind.into(), service: String::new() }
    }
}

impl From<&Token> for BlockToken {
    fn from(token: &Token) -> Self {
        Self([&token.identifier[..], &token.password].concat())
    }
}

impl fmt::Debug for BlockToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockToken").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::super::secret::tests::secret;
    use super::*;

    #[test]
    fn a_token_survives_hadoops_form_but_no_change_to_any_byte() {
        let secret = secret("sixteen bytes ok");
        let identifier =
            BlockTokenIdentifier::new("pool", BlockId(7), BlockAccess::Read, BlockTokenIdentifier::USUAL_LIFE);
        let token = identifier.sign(&secret);
        assert_eq!(BlockToken::from(&Token::from(&token)).verify(&secret), Ok(identifier));
        for at in 0..token.0.len() {
            let mut corrupted = token.clone();
            corrupted.0[at] ^= 1;
            assert!(corrupted.verify(&secret).is_err() && BlockToken(token.0[..at].into()).verify(&secret).is_err());
        }
        assert_eq!(Token::from(&BlockToken::default()), Token::default());
    }
}
