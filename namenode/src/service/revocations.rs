//! Revoked tokens. Each is an empty directory, so that the log, snapshots, backups and the audit log all cover it.
//!
//! ```text
//! /.dfs/revoked/tokens/ID
//! /.dfs/revoked/users/NAME      its modification time is when; older tokens of that user are void
//! ```

use dfs_protocol::calls::Caller;
use dfs_protocol::calls::attributes::SetTimes;
use dfs_protocol::calls::tokens::Revoke;
use dfs_protocol::security::{Claims, TokenId};
use dfs_protocol::{DfsPath, Error, Result, SYSTEM_DIR};

use super::{Service, new_caller, now_millis};
use crate::namespace::{Change, DIRECTORY_MODE};

const PRIVATE: u16 = 0o700;

impl Service {
    /// Allowed in safe mode, since a leaked token cannot wait for that to end.
    pub(crate) async fn revoke(&self, caller: Caller, call: Revoke) -> Result<()> {
        let path = match &call {
            Revoke::Token(id) => token_marker(*id)?,
            Revoke::User(name) => user_marker(name)?,
        };
        let marker = Change::Mkdir { path: path.clone(), parents: true, mode: PRIVATE };
        self.require_superuser_for(&caller, &marker)?;
        // Jobs pass through this directory, so it must not be made as private as the marker.
        let above = Change::Mkdir { path: SYSTEM_DIR.parse()?, parents: true, mode: DIRECTORY_MODE };
        for change in [above, marker] {
            self.propose(new_caller(&caller.user), change).await?;
        }
        let date = SetTimes { path, modified: Some(now_millis()), accessed: None };
        self.propose(caller, Change::SetTimes(date)).await.map(drop)
    }

    /// Sees every revocation that was acknowledged before this call. A follower sees only those that it has applied,
    /// but serves only its metrics without the leader checking again.
    pub(crate) async fn check_unrevoked(&self, claims: &Claims) -> Result<()> {
        if self.check_leading().is_ok() {
            self.catch_up().await?;
        }
        let state = self.state.read();
        let superuser = self.config.user(&self.superuser().into());
        let revoked_at = |path| state.namespace.status(&path, &superuser).ok().map(|marker| marker.modified);
        if revoked_at(token_marker(claims.id)?).is_some()
            || revoked_at(user_marker(&claims.user.name)?) >= Some(claims.issued)
        {
            return Err(Error::Unauthenticated { reason: "the token was revoked; ask for a new one".to_owned() });
        }
        Ok(())
    }
}

fn marker_dir(kind: &str) -> Result<DfsPath> {
    format!("{SYSTEM_DIR}/revoked/{kind}").parse()
}

fn token_marker(id: TokenId) -> Result<DfsPath> {
    marker_dir("tokens")?.child(&id.to_string())
}

fn user_marker(name: &str) -> Result<DfsPath> {
    marker_dir("users")?.child(name)
}
