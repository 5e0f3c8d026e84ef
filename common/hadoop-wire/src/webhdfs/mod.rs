//! What the NameNode's and the DataNode's halves of WebHDFS share: its routes, requests and errors.

mod auth;
mod exception;
mod request;

use axum::Router;
use axum::routing::MethodRouter;

pub use self::auth::AUTH_SCHEME;
pub use self::exception::RemoteException;
pub use self::request::{CreateOptions, Request};

pub type Result<T, E = RemoteException> = std::result::Result<T, E>;

const PREFIX: &str = "/webhdfs/v1";

/// Sends every WebHDFS path to `handler`. Clients write the root both with and without its slash.
pub fn routes<S: Clone + Send + Sync + 'static>(handler: MethodRouter<S>) -> Router<S> {
    let paths = ["", "/", "/{*path}"].map(|path| format!("{PREFIX}{path}"));
    paths.iter().fold(Router::new(), |router, path| router.route(path, handler.clone()))
}
