//! Revoking tokens, and asking whether one is revoked.

use dfs_types::Result;
use dfs_types::calls::tokens::{CheckUnrevoked, Revoke};
use dfs_types::security::{Claims, TokenId};
use futures::future::BoxFuture;

use crate::Client;

impl Client {
    /// Revokes a token. Once this returns, no server accepts it. Only a superuser may call it.
    pub async fn revoke_token(&self, id: TokenId) -> Result<()> {
        self.call(&Revoke::Token(id)).await
    }

    /// Revokes every token issued to `user` so far. Only a superuser may call it.
    pub async fn revoke_tokens_of(&self, user: &str) -> Result<()> {
        self.call(&Revoke::User(user.to_owned())).await
    }

    /// The revocation check for a server's incoming requests. It makes one attempt, and leaves retries to their
    /// callers.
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
