//! The responses of Hadoop's `ClientNamenodeProtocol.proto`.
//!
//! Every field carries a label, because prost drops an unlabelled zero, and Java refuses a message that lacks a
//! required field. Many responses have one shape, and share a type here.

mod blocks;
mod files;

use prost::Message;

pub(super) use self::blocks::*;
pub(super) use self::files::*;

/// A response that holds one message, or nothing.
#[derive(Message)]
#[prost(skip_debug)]
pub(super) struct One<M: Message + Default> {
    #[prost(message, optional, tag = "1")]
    pub(super) value: Option<M>,
}

impl<M: Message + Default> From<M> for One<M> {
    fn from(value: M) -> Self {
        Self { value: Some(value) }
    }
}

#[derive(Message)]
#[prost(skip_debug)]
pub(super) struct Many<M: Message + Default> {
    #[prost(message, repeated, tag = "1")]
    pub(super) values: Vec<M>,
}

#[derive(Message)]
pub(super) struct Flag {
    #[prost(bool, required, tag = "1")]
    pub(super) value: bool,
}

impl From<bool> for Flag {
    fn from(value: bool) -> Self {
        Self { value }
    }
}

/// Also for an enumeration, which is the same on the wire.
#[derive(Message)]
pub(super) struct Number {
    #[prost(uint64, required, tag = "1")]
    pub(super) value: u64,
}

/// Counters under the tags 1 to 6. A client skips those that its message lacks.
#[derive(Message)]
pub(super) struct Counters {
    #[prost(uint64, required, tag = "1")]
    pub(super) first: u64,
    #[prost(uint64, required, tag = "2")]
    pub(super) second: u64,
    #[prost(uint64, required, tag = "3")]
    pub(super) third: u64,
    #[prost(uint64, required, tag = "4")]
    pub(super) fourth: u64,
    #[prost(uint64, required, tag = "5")]
    pub(super) fifth: u64,
    #[prost(uint64, required, tag = "6")]
    pub(super) sixth: u64,
}

impl From<[u64; 6]> for Counters {
    fn from([first, second, third, fourth, fifth, sixth]: [u64; 6]) -> Self {
        Self { first, second, third, fourth, fifth, sixth }
    }
}

#[derive(Message)]
pub(super) struct Defaults {
    #[prost(uint64, required, tag = "1")]
    pub(super) block_size: u64,
    #[prost(uint32, required, tag = "2")]
    pub(super) chunk_bytes: u32,
    #[prost(uint32, required, tag = "3")]
    pub(super) packet_bytes: u32,
    #[prost(uint32, required, tag = "4")]
    pub(super) replication: u32,
    #[prost(uint32, required, tag = "5")]
    pub(super) buffer_bytes: u32,
    #[prost(uint64, required, tag = "7")]
    pub(super) trash_minutes: u64,
    #[prost(int32, required, tag = "8")]
    pub(super) checksum_kind: i32,
}

/// A last page of encryption zones, with none on it.
#[derive(Message)]
pub(super) struct NoZones {
    #[prost(bool, required, tag = "2")]
    pub(super) has_more: bool,
}
