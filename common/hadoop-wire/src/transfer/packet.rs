//! The part of a packet that comes before its checksums and data.

use std::io::{self, Read};

use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::framing::decode;
use super::messages::Checksum;
use super::{checksums, malformed};

/// Hadoop's limit on a packet.
const MAX_PACKET_BYTES: usize = 16 << 20;
/// A `u32` that counts itself, the checksums and the data, then a `u16` that counts the header.
const LENGTHS_BYTES: usize = 6;
const PAYLOAD_LENGTH_BYTES: usize = 4;

/// Says what a packet holds. On the wire, `checksums_len` bytes of checksums follow, then `data_len` of data.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PacketHead {
    /// Where in the block the data starts.
    pub offset: u64,
    pub seqno: i64,
    /// Ends the block, or the range that was asked for.
    pub last: bool,
    /// The data so far must be on disk before this packet is acknowledged.
    pub sync: bool,
    pub checksums_len: usize,
    pub data_len: usize,
}

#[derive(Message)]
struct Header {
    #[prost(sfixed64, required, tag = "1")]
    offset: i64,
    #[prost(sfixed64, required, tag = "2")]
    seqno: i64,
    #[prost(bool, required, tag = "3")]
    last: bool,
    #[prost(sfixed32, required, tag = "4")]
    data_len: i32,
    #[prost(bool, optional, tag = "5")]
    sync: Option<bool>,
}

impl PacketHead {
    /// Keeps an idle pipeline open. It is forwarded and acknowledged like any other packet.
    pub const HEARTBEAT: Self = Self { offset: 0, seqno: -1, last: false, sync: false, checksums_len: 0, data_len: 0 };

    /// The head of a packet of data and its checksums.
    pub fn data(seqno: i64, offset: u64, data_len: usize) -> Self {
        Self { seqno, offset, data_len, checksums_len: checksums::len_for(data_len), ..Self::default() }
    }

    /// The empty packet that follows the data.
    pub fn end(seqno: i64, offset: u64) -> Self {
        Self { seqno, offset, last: true, ..Self::default() }
    }

    /// Where in the block the data ends.
    pub fn end_offset(&self) -> u64 {
        self.offset + self.data_len as u64
    }

    /// Appends the encoded head to `out`.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let payload_len = PAYLOAD_LENGTH_BYTES + self.checksums_len + self.data_len;
        assert!(payload_len <= MAX_PACKET_BYTES, "a packet of {payload_len} bytes is too long to send");
        let header = Header {
            offset: self.offset as i64,
            seqno: self.seqno,
            last: self.last,
            data_len: self.data_len as i32,
            sync: self.sync.then_some(true),
        };
        let header = header.encode_to_vec();
        out.extend_from_slice(&(payload_len as u32).to_be_bytes());
        out.extend_from_slice(&(header.len() as u16).to_be_bytes());
        out.extend_from_slice(&header);
    }

    /// Reads the head of a packet that has a checksum for every chunk, or fails.
    pub fn read(from: &mut impl Read) -> io::Result<Self> {
        Self::read_with(Checksum::CRC32C, from)
    }

    /// Reads the head of a packet whose writer chose `checksum`, which may be none.
    pub fn read_with(checksum: Checksum, from: &mut impl Read) -> io::Result<Self> {
        let mut lengths = [0; LENGTHS_BYTES];
        from.read_exact(&mut lengths)?;
        let (payload_len, mut header) = split_lengths(lengths)?;
        from.read_exact(&mut header)?;
        Self::from_header(payload_len, decode(&header)?, checksum)
    }

    /// As [`read`](Self::read).
    pub async fn read_async(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let mut lengths = [0; LENGTHS_BYTES];
        from.read_exact(&mut lengths).await?;
        let (payload_len, mut header) = split_lengths(lengths)?;
        from.read_exact(&mut header).await?;
        Self::from_header(payload_len, decode(&header)?, Checksum::CRC32C)
    }

    fn from_header(payload_len: usize, header: Header, checksum: Checksum) -> io::Result<Self> {
        let (Ok(offset), Ok(data_len)) = (u64::try_from(header.offset), usize::try_from(header.data_len)) else {
            return Err(malformed("a packet has a negative offset or length"));
        };
        let checksums_len = if checksum == Checksum::NONE { 0 } else { checksums::len_for(data_len) };
        let head =
            Self { offset, seqno: header.seqno, last: header.last, sync: header.sync(), checksums_len, data_len };
        if payload_len != PAYLOAD_LENGTH_BYTES + head.checksums_len + data_len {
            return Err(malformed(format!("a packet of {payload_len} bytes cannot hold {data_len} bytes of data")));
        }
        Ok(head)
    }
}

/// The length of the payload, and a buffer for the header.
fn split_lengths([a, b, c, d, e, f]: [u8; LENGTHS_BYTES]) -> io::Result<(usize, Vec<u8>)> {
    let payload_len = u32::from_be_bytes([a, b, c, d]) as usize;
    let header_len = u16::from_be_bytes([e, f]).into();
    if payload_len > MAX_PACKET_BYTES - header_len {
        return Err(malformed(format!("a packet holds at most {MAX_PACKET_BYTES} bytes")));
    }
    Ok((payload_len, vec![0; header_len]))
}
