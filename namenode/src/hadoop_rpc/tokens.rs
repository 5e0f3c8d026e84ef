//! Whom a call acts as, and the calls about tokens.

use dfs_protocol::calls::tokens::Revoke;
use dfs_protocol::rpc::Login;
use dfs_protocol::security::{Claims, HadoopToken, Identity, Secret};
use dfs_protocol::{Error, Result};

use super::replies::Number;
use super::{CallContext, requests};
use crate::service::{invalid, new_caller};

/// The user, and what their token says. It is worked out for each call, since a token can lapse while its connection
/// stays open. Whether it is revoked is left to the caller, who can wait for a leader.
pub(super) fn identify(login: &Login, secret: Option<&Secret>) -> Result<(Identity, Option<Claims>)> {
    match login {
        Login::Unproven { user } => Ok((user.into(), None)),
        Login::Token { token, named } => {
            let claims = verified(token, secret)?;
            // As in HDFS, a token is no licence to be a proxy, even a superuser's.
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
    /// A token's end is signed with it, so this only says when that is.
    pub(super) async fn renew_token(&self, request: requests::TokenRequest) -> Result<Number> {
        let claims = self.own_token(request)?;
        self.service.check_unrevoked(&claims).await?;
        Ok(Number { value: claims.expires })
    }

    pub(super) async fn cancel_token(&self, request: requests::TokenRequest) -> Result<()> {
        let Claims { id, user, .. } = self.own_token(request)?;
        // The record must not be the user's, who could then delete it.
        self.service.revoke(new_caller(self.service.superuser()), Revoke::Token(id)).await?;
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
