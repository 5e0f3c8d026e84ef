//! Authentication and encryption: the cluster's secret, the tokens that it signs, and TLS.

mod secret;
mod tls;
mod token;

use dfs_types::security::Claims;

pub use self::secret::{Purpose, Secret, Signature};
pub use self::tls::{Stream, Tls, Trust};
pub use self::token::Token;
use crate::admission::ServerAccounts;

/// A process's credentials and TLS settings. By default, none.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Security {
    /// A user's proof of who they are.
    pub token: Option<Token>,
    /// Makes this process one of the cluster's servers: it checks its callers' tokens, and signs its own.
    pub secret: Option<Secret>,
    pub tls: Option<Tls>,
    /// If set, a connection to a port of this machine is used only if one of these accounts listens there.
    pub server_accounts: Option<ServerAccounts>,
}

impl Security {
    /// The token for a request that is about to be sent.
    pub fn proof(&self) -> Option<Token> {
        match &self.secret {
            Some(secret) => Some(Token::sign(&Claims::for_server(), secret)),
            None => self.token.clone(),
        }
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }
}
