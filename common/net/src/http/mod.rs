//! The HTTP transport for calls and errors, with authentication and cross-origin checks.

#[cfg(feature = "server")]
mod auth;
mod bodies;
mod client;
#[cfg(feature = "server")]
mod connections;
#[cfg(feature = "server")]
mod observe;
#[cfg(feature = "server")]
mod server;
#[cfg(all(test, feature = "server"))]
mod tests;

#[cfg(feature = "server")]
pub use auth::{AuthScheme, Bearer, Revocations};
pub use client::{Http, json_reply, unreachable_error};
#[cfg(feature = "server")]
pub use observe::Described;
#[cfg(feature = "server")]
pub use server::{CallRoutes, Listen, Listener, Peer, discard};
