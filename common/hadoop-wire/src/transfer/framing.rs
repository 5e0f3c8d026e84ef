//! Requests, and messages that are preceded by their length.

use std::io::{self, Read};

use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::malformed;
use super::messages::{ChecksumBlock, ReadBlock, TransferBlock, WriteBlock};

const VERSION: u16 = 28;
const WRITE_BLOCK: u8 = 80;
const READ_BLOCK: u8 = 81;
const BLOCK_CHECKSUM: u8 = 85;
const TRANSFER_BLOCK: u8 = 86;
/// The longest real message names a pipeline, at a few hundred bytes for each node.
const MAX_MESSAGE_BYTES: usize = 256 << 10;
/// A varint of this many bytes holds any length up to the limit.
const MAX_PREFIX_BYTES: usize = 3;

/// A data transfer operation, as sent to a DataNode.
#[derive(Debug, Clone, PartialEq)]
pub enum Request {
    Write(WriteBlock),
    Read(ReadBlock),
    Checksum(ChecksumBlock),
    Transfer(TransferBlock),
}

impl Request {
    pub fn encode(&self) -> Vec<u8> {
        let (op, message) = match self {
            Self::Write(message) => (WRITE_BLOCK, delimited(message)),
            Self::Read(message) => (READ_BLOCK, delimited(message)),
            Self::Checksum(message) => (BLOCK_CHECKSUM, delimited(message)),
            Self::Transfer(message) => (TRANSFER_BLOCK, delimited(message)),
        };
        [&VERSION.to_be_bytes()[..], &[op], &message].concat()
    }

    /// Fails with [`io::ErrorKind::Unsupported`] on another version of the protocol, or another operation.
    pub fn read(from: &mut impl Read) -> io::Result<Self> {
        let mut start = [0; 3];
        from.read_exact(&mut start)?;
        let unsupported = |reason| Err(io::Error::new(io::ErrorKind::Unsupported, reason));
        match (u16::from_be_bytes([start[0], start[1]]), start[2]) {
            (VERSION, WRITE_BLOCK) => read_message(from).map(Self::Write),
            (VERSION, READ_BLOCK) => read_message(from).map(Self::Read),
            (VERSION, BLOCK_CHECKSUM) => read_message(from).map(Self::Checksum),
            (VERSION, TRANSFER_BLOCK) => read_message(from).map(Self::Transfer),
            (VERSION, op) => unsupported(format!("data transfer operation {op} is not supported")),
            (version, _) => unsupported(format!("this port speaks data transfer version {VERSION}, not {version}")),
        }
    }
}

/// A message, preceded by its length.
pub fn delimited(message: &impl Message) -> Vec<u8> {
    message.encode_length_delimited_to_vec()
}

/// Reads one delimited message and nothing past it. Its length is read byte by byte, so buffer `from`.
pub fn read_message<M: Message + Default>(from: &mut impl Read) -> io::Result<M> {
    let mut prefix = LengthPrefix::default();
    loop {
        let mut byte = [0];
        from.read_exact(&mut byte)?;
        if let Some(length) = prefix.push(byte[0])? {
            let mut body = vec![0; length];
            from.read_exact(&mut body)?;
            return decode(&body);
        }
    }
}

/// As [`read_message`].
pub async fn read_message_async<M: Message + Default>(from: &mut (impl AsyncRead + Unpin)) -> io::Result<M> {
    let mut prefix = LengthPrefix::default();
    loop {
        if let Some(length) = prefix.push(from.read_u8().await?)? {
            let mut body = vec![0; length];
            from.read_exact(&mut body).await?;
            return decode(&body);
        }
    }
}

pub(super) fn decode<M: Message + Default>(bytes: &[u8]) -> io::Result<M> {
    M::decode(bytes).map_err(|error| malformed(error.to_string()))
}

#[derive(Default)]
struct LengthPrefix {
    length: usize,
    bytes: usize,
}

impl LengthPrefix {
    /// Takes the next byte of the varint, and gives the length once it is whole.
    fn push(&mut self, byte: u8) -> io::Result<Option<usize>> {
        self.length |= usize::from(byte & 0x7f) << (7 * self.bytes);
        self.bytes += 1;
        let more = byte & 0x80 != 0;
        if self.length > MAX_MESSAGE_BYTES || (more && self.bytes == MAX_PREFIX_BYTES) {
            return Err(malformed(format!("a message holds at most {MAX_MESSAGE_BYTES} bytes")));
        }
        Ok((!more).then_some(self.length))
    }
}
