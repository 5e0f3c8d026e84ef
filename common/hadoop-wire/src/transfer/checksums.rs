//! One big-endian CRC32C for each chunk of data, laid out alike in packets and on disk.

use dfs_types::blocks::CHUNK_BYTES;

pub const CHECKSUM_BYTES: usize = 4;

/// How many bytes of checksums cover `data_len` bytes of data.
pub fn len_for(data_len: usize) -> usize {
    data_len.div_ceil(CHUNK_BYTES) * CHECKSUM_BYTES
}

/// The checksum of one chunk.
pub fn of(chunk: &[u8]) -> [u8; CHECKSUM_BYTES] {
    crc32c::crc32c(chunk).to_be_bytes()
}

/// The checksum of a chunk that had `checksum`, once `more` is added to it.
pub fn extend(checksum: [u8; CHECKSUM_BYTES], more: &[u8]) -> [u8; CHECKSUM_BYTES] {
    crc32c::crc32c_append(u32::from_be_bytes(checksum), more).to_be_bytes()
}

/// The checksum of two concatenated byte runs, from their checksums and the length of the second.
pub fn combine(first: [u8; CHECKSUM_BYTES], second: [u8; CHECKSUM_BYTES], second_len: usize) -> [u8; CHECKSUM_BYTES] {
    crc32c::crc32c_combine(u32::from_be_bytes(first), u32::from_be_bytes(second), second_len).to_be_bytes()
}

/// Appends the checksums of `data` to `out`.
pub fn append(data: &[u8], out: &mut Vec<u8>) {
    out.reserve(len_for(data.len()));
    for chunk in data.chunks(CHUNK_BYTES) {
        out.extend_from_slice(&of(chunk));
    }
}

/// How many bytes at the start of `data` agree with `checksums`.
pub fn valid_len(data: &[u8], checksums: &[u8]) -> usize {
    let pairs = data.chunks(CHUNK_BYTES).zip(checksums.as_chunks().0);
    pairs.take_while(|(chunk, expected)| of(chunk) == **expected).map(|(chunk, _)| chunk.len()).sum()
}
