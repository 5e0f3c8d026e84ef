//! Hadoop's wire formats: its RPC, the data transfer protocol, WebHDFS's requests and errors, and its tokens.
//!
//! The `server` feature adds what only a server needs.

pub mod block_token;
pub mod delegation_token;
#[cfg(feature = "server")]
pub mod exception;
#[cfg(test)]
mod fixture;
#[cfg(feature = "server")]
pub mod rpc;
pub mod transfer;
pub mod vlong;
#[cfg(feature = "server")]
pub mod webhdfs;
