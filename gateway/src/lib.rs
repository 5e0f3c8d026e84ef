//! The HTTP routes that stream file data, and the web UI. They reach the filesystem only through a [`Client`].
//!
//! The gateway has no port of its own. A NameNode or a DataNode mounts its routes, and authenticates their requests.

mod content;
mod examples;
mod ui;
mod webhdfs;

use axum::Router;
use dfs_client::Client;
use dfs_net::api::Api;

/// The web UI, with its uploads, downloads and examples. `client` is the superuser's.
pub fn namenode_routes(client: &Client) -> Api<()> {
    let api = content::add_to(Api::default(), client);
    examples::add_to(api, client).merge(ui::routes())
}

/// The WebHDFS operations that the NameNode redirects to a DataNode. `client` should prefer that DataNode.
pub fn datanode_routes(client: &Client) -> Router {
    webhdfs::routes().with_state(client.clone())
}
