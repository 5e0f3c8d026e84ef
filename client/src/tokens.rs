//! Revoking tokens, and asking whether one is revoked.

use dfs_protocol::Result;
use dfs_protocol::calls::tokens::{CheckUnrevoked, Revoke};
use dfs_protocol::security::{Claims, TokenId};
use futures::future::BoxFuture;

use crate::Client;

impl Client {
    /// Once this returns, no server takes the token. Only a superuser may.
    pub async fn revoke_token(&self, id: TokenId) -> Result<()> {
        self.call(&Revoke::Token(id)).await
    }

    /// Likewise for every token that `user` was issued so far.
    pub async fn revoke_tokens_of(&self, user: &str) -> Result<()> {
        self.call(&Revoke::User(user.to_owned())).await
    }

    /// For a server with a request in hand, whose caller decides whether to try again.
    #[doc(hidden)]
    pub fn revocations(&self) -> impl Fn(Claims) -> BoxFuture<'static, Result<()>> + Clone + Send + Sync + use<> {
        let client = self.clone();
        move |claims| {
            let client = client.clone();
            let caller = client.http().caller(client.identity());
            Box::pin(async move { client.attempt(&caller, &CheckUnrevoked(claims)).await })
        }
    }
}
