//! The calls about the NameNodes themselves.

use axum::Router;
use dfs_protocol::Result;
use dfs_protocol::calls::Caller;
use dfs_protocol::calls::members::{AddNameNode, HandOver, Introduction, RemoveNameNode};
use url::Url;

use super::Service;

impl Service {
    pub(crate) fn introduce(&self, own_url: &Url) -> Introduction {
        self.journal.introduce(own_url, self.config.peers.clone(), self.check_leading().is_ok())
    }

    pub(crate) fn other_leader(&self) -> Option<Url> {
        self.journal.other_leader()
    }

    /// A follower is healthy if it knows of a leader.
    pub(crate) async fn check_health(&self) -> Result<()> {
        if self.other_leader().is_some() { Ok(()) } else { self.catch_up().await.map(drop) }
    }

    pub(crate) fn raft_routes(&self) -> Router {
        self.journal.routes()
    }

    pub(crate) async fn add_namenode(&self, caller: Caller, call: AddNameNode, own_url: &Url) -> Result<()> {
        self.require_superuser(&caller)?;
        self.journal.add_member(&call.url, own_url).await?;
        tracing::info!(user = caller.user.name, namenode = call.url.authority(), "a NameNode is a member");
        Ok(())
    }

    pub(crate) async fn remove_namenode(&self, caller: Caller, RemoveNameNode { id }: RemoveNameNode) -> Result<()> {
        self.require_superuser(&caller)?;
        self.journal.remove_member(id).await?;
        tracing::info!(user = caller.user.name, %id, "a NameNode was removed");
        Ok(())
    }

    pub(crate) async fn hand_over(&self, caller: Caller, HandOver { to }: HandOver) -> Result<()> {
        self.require_superuser(&caller)?;
        self.journal.hand_over(to).await
    }
}
