//! Authentication of calls, and the delegation token methods.

use dfs_hadoop_wire::delegation_token::HadoopToken;
use dfs_hadoop_wire::rpc::Login;
use dfs_net::security::Secret;
use dfs_types::calls::tokens::Revoke;
use dfs_types::security::{Claims, Identity};
use dfs_types::{Error, Result};

use super::replies::Number;
use super::{CallContext, requests};
use crate::service::{fresh_caller, invalid};

/// The user and their token's claims. Evaluated for each call, since a token can expire while its connection stays
/// open. The caller checks revocation, since that may wait for a leader.
pub(super) fn identify(login: &Login, secret: Option<&Secret>) -> Result<(Identity, Option<Claims>)> {
    match login {
        Login::Simple { user } => Ok((user.into(), None)),
        Login::Token { token, named } => {
            let claims = verified(token, secret)?;
            // As in HDFS, a token never allows acting as another user, not even a superuser's.
            if let Some(other) = named.as_ref().filter(|name| **name != claims.user.name) {
                let reason = format!("the token is {}'s, and cannot act as {other} over hdfs://", claims.user);
                return Err(Error::Forbidden { reason });
            }
            Ok((claims.user.clone(), Some(claims)))
        }
    }
}

fn verified(token: &HadoopToken, secret: Option<&Secret>) -> Result<Claims> {
    let secret = secret.ok_or_else(|| invalid("this cluster has no secret, and so no tokens"))?;
    token.to_token()?.verify(secret).cloned()
}

impl CallContext<'_> {
    /// The expiry is signed into the token and cannot be extended, so this only returns it.
    pub(super) async fn renew_token(&self, request: requests::TokenRequest) -> Result<Number> {
        let claims = self.own_token(request)?;
        self.service.tokens().check_unrevoked(&claims).await?;
        Ok(Number { value: claims.expires })
    }

    pub(super) async fn cancel_token(&self, request: requests::TokenRequest) -> Result<()> {
        let Claims { id, user, .. } = self.own_token(request)?;
        // Revoke as the superuser: a user could delete a marker that they own.
        self.service.tokens().revoke(fresh_caller(self.service.superuser()), Revoke::Token(id)).await?;
        tracing::info!(%user, token = %id, "a user cancelled a token");
        Ok(())
    }

    fn own_token(&self, requests::TokenRequest { token }: requests::TokenRequest) -> Result<Claims> {
        let token = HadoopToken { identifier: token.identifier, password: token.password };
        let claims = verified(&token, self.service.security().secret.as_ref())?;
        if claims.user.name != self.user().name {
            let reason = format!("permission denied for {}: the token is {}'s", self.user(), claims.user);
            return Err(Error::Forbidden { reason });
        }
        Ok(claims)
    }
}
