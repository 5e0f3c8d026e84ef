//! How `dfs` processes talk to each other: HTTP, TLS, tokens, request ids, metrics and backoff.
//!
//! The `server` feature adds the serving half, which a client does not need.

#[cfg(feature = "server")]
pub mod accept;
pub mod admission;
#[cfg(feature = "server")]
pub mod api;
mod backoff;
pub mod http;
#[cfg(feature = "server")]
pub mod metrics;
pub mod security;
pub mod silence;
pub mod trace;

pub use backoff::Backoff;
pub use trace::{Trace, TraceId};
