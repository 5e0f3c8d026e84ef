//! What crosses a wire between `dfs` processes: paths, ids, typed errors, control calls and block packets.

#[cfg(feature = "server")]
mod accept;
#[cfg(feature = "server")]
pub mod api;
mod backoff;
pub mod blocks;
pub mod calls;
pub mod cluster;
mod error;
#[cfg(feature = "server")]
pub mod exception;
pub mod files;
pub mod http;
mod ids;
pub mod jobs;
#[cfg(feature = "server")]
pub mod metrics;
mod path;
#[cfg(feature = "server")]
pub mod rpc;
pub mod security;
mod size;
mod trace;
pub mod transfer;
pub mod vlong;
#[cfg(feature = "server")]
pub mod webhdfs;
pub mod xattr;

pub use backoff::Backoff;
pub use error::{Error, Result};
pub use ids::{BlockId, ClientName, ClusterId, DataNodeId, GenStamp, InodeId, NameNodeId, RequestId, SchedulerEpoch};
pub use path::{DfsPath, MAX_DEPTH, MAX_NAME_BYTES, MAX_PATH_CHARS, SYSTEM_DIR};
pub use size::parse_size;
pub use trace::{Trace, TraceId};
