//! Block tokens, by which a DataNode knows what the NameNode has allowed, without asking it.
//!
//! A token is a [`BlockTokenIdentifier`] followed by its signature. The identifier is encoded as Hadoop's
//! `BlockTokenSecretProto`, which Java's client decodes when it logs a token. Hadoop calls the signature the password.

use std::time::Duration;

use dfs_net::security::{Purpose, Secret};
use dfs_types::security::{BlockToken, now_millis, unauthenticated};
use dfs_types::{BlockId, Result};
use prost::{Enumeration, Message};

use crate::transfer::messages::Target;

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

impl BlockTokenIdentifier {
    /// The default lifetime, which must exceed the clock skew between servers.
    pub const DEFAULT_LIFETIME: Duration = Duration::from_mins(10);

    pub fn new(pool: &str, block: BlockId, access: BlockAccess, life: Duration) -> Self {
        let expires = now_millis() + life.as_millis() as u64;
        Self { expires, pool: pool.to_owned(), block: block.0, access: access.into(), destinations: Vec::new() }
    }

    pub fn with_destinations(self, destinations: impl IntoIterator<Item = Target>) -> Self {
        Self { destinations: destinations.into_iter().map(|target| dial_address(&target)).collect(), ..self }
    }

    pub fn sign(&self, secret: &Secret) -> BlockToken {
        let identifier = self.encode_to_vec();
        BlockToken::from_parts(&identifier, &secret.sign(Purpose::BlockToken, &identifier))
    }

    /// Returns the token's identifier if `secret` signed it. The caller must still [`check`](Self::check) it.
    pub fn verify(token: &BlockToken, secret: &Secret) -> Result<Self> {
        let (identifier, password) = token.parts();
        if secret.verify(Purpose::BlockToken, identifier, password) {
            return Self::unverified(identifier);
        }
        let problem = match token.is_empty() {
            true => "this cluster needs a block token, which the NameNode gives with a block",
            false => "the block token was not signed with this cluster's secret",
        };
        Err(unauthenticated(problem.to_owned()))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::secret;
    use crate::transfer::messages::Token;

    #[test]
    fn a_token_survives_hadoops_form_but_no_change_to_any_byte() {
        let secret = secret("sixteen bytes ok");
        let identifier =
            BlockTokenIdentifier::new("pool", BlockId(7), BlockAccess::Read, BlockTokenIdentifier::DEFAULT_LIFETIME);
        let token = identifier.sign(&secret);
        assert_eq!(BlockTokenIdentifier::verify(&BlockToken::from(&Token::from(&token)), &secret), Ok(identifier));
        let bytes = <[_; 2]>::from(token.parts()).concat();
        let is_refused =
            |bytes: &[u8]| BlockTokenIdentifier::verify(&BlockToken::from_parts(bytes, &[]), &secret).is_err();
        assert!(!is_refused(&bytes));
        for at in 0..bytes.len() {
            let mut corrupted = bytes.clone();
            corrupted[at] ^= 1;
            assert!(is_refused(&corrupted) && is_refused(&bytes[..at]));
        }
        assert_eq!(Token::from(&BlockToken::default()), Token::default());
    }
}
