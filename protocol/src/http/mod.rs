//! The HTTP transport for calls and errors, with authentication and cross-origin checks.

#[cfg(feature = "server")]
mod auth;
mod client;
#[cfg(feature = "server")]
mod connections;
#[cfg(feature = "server")]
mod observe;
#[cfg(feature = "server")]
mod server;

#[cfg(feature = "server")]
pub use auth::{Bearer, Revocations};
pub use client::{Http, json_reply, unreachable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
#[cfg(feature = "server")]
pub use server::{CallRoutes, Listen, Listener, Peer, discard};

use crate::Error;

/// The body of an error response: a message for people, and the same error for programs.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Failure {
    message: String,
    error: Error,
}
