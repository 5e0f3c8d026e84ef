//! Hadoop's data transfer protocol, by which block data crosses the network.
//!
//! A connection opens with a [`Request`] and gets a [`Response`](messages::Response). Block data then follows in
//! packets, each a [`PacketHead`], one checksum for each chunk, and the data. A writer gets an
//! [`Ack`](messages::Ack) for every packet. Every length that a peer states is bounded before it is used.

pub mod checksums;
mod framing;
mod idle;
pub mod messages;
mod packet;
mod pipeline_timeout;
#[cfg(test)]
mod tests;

use std::io;
use std::time::Duration;

pub use framing::{Request, delimited, read_message, read_message_async};
pub use idle::IdleConnections;
pub use packet::PacketHead;
pub use pipeline_timeout::PipelineTimeout;

/// How long a DataNode keeps a connection open for another request after a finished read or write.
pub const KEEP_ALIVE: Duration = Duration::from_secs(4);

/// The error for bytes that break the protocol.
pub fn malformed(reason: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.into())
}
