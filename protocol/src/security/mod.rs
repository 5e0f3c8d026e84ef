//! Authentication and encryption: identities, tokens, the cluster's secret and TLS.

mod block_token;
mod hadoop;
mod identity;
mod secret;
mod tls;
mod token;

pub use self::block_token::{BlockAccess, BlockToken, BlockTokenIdentifier};
pub use self::hadoop::HadoopToken;
pub use self::identity::Identity;
pub use self::secret::{Purpose, Secret, Signature};
pub use self::tls::{Stream, Tls, Trust};
pub use self::token::{Claims, Token, TokenId};

/// A process's credentials and TLS settings. By default, none.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Security {
    /// A user's proof of who they are.
    pub token: Option<Token>,
    /// Makes this process one of the cluster's servers: it checks its callers' tokens, and signs its own.
    pub secret: Option<Secret>,
    pub tls: Option<Tls>,
}

impl Security {
    /// The token for a request that is about to be sent.
    pub fn proof(&self) -> Option<Token> {
        match &self.secret {
            Some(secret) => Some(Token::sign(&Claims::of_a_server(), secret)),
            None => self.token.clone(),
        }
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }
}
