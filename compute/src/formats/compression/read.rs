//! A [`ByteSource`] that decompresses another.
//!
//! The libraries' decoders read synchronously. Here they read from an [`InputBuffer`], which returns `WouldBlock` when
//! it is empty and is then refilled from the file, so no thread waits on the network.

use std::io::{self, BufReader, Read};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::{Buf, Bytes};
use dfs_client::Traffic;
use dfs_types::DfsPath;
use parking_lot::Mutex;

use super::Codec;
use crate::error::{Result, fatal};
use crate::formats::ByteSource;

/// Bounds the output of one read, whatever the compression ratio.
const READ_BYTES: u64 = 256 << 10;

/// Supports only sequential reads. A read at offset 0 starts again.
pub(in crate::formats) struct Decompressed {
    source: Box<dyn ByteSource>,
    path: DfsPath,
    codec: Codec,
    pass: Pass,
}

/// The state of one pass over the file.
struct Pass {
    input: InputBuffer,
    decoder: Box<dyn Read + Send>,
    fetched: u64,
    produced: u64,
}

impl Pass {
    fn start(codec: Codec) -> io::Result<Self> {
        let input = InputBuffer(Arc::new(Mutex::new(Some(Bytes::new()))));
        Ok(Self {
            decoder: codec.reader(BufReader::with_capacity(64 << 10, input.clone()))?,
            input,
            fetched: 0,
            produced: 0,
        })
    }
}

impl Decompressed {
    /// Returns `source` unchanged if there is no codec, or the file is empty.
    pub(in crate::formats) fn around(
        source: Box<dyn ByteSource>,
        path: &DfsPath,
        codec: Option<Codec>,
    ) -> Result<Box<dyn ByteSource>> {
        let Some(codec) = codec.filter(|_| source.length() > 0) else { return Ok(source) };
        Ok(Box::new(Self { source, path: path.clone(), codec, pass: Pass::start(codec)? }))
    }
}

#[async_trait]
impl ByteSource for Decompressed {
    async fn read(&mut self, offset: u64, limit: u64) -> Result<Bytes> {
        if offset != self.pass.produced {
            assert_eq!(offset, 0, "a compressed file is never split");
            self.pass = Pass::start(self.codec)?;
        }
        let pass = &mut self.pass;
        let mut plain = vec![0; (limit - offset).min(READ_BYTES) as usize];
        loop {
            match pass.decoder.read(&mut plain) {
                Ok(length) => {
                    pass.produced += length as u64;
                    plain.truncate(length);
                    return Ok(plain.into());
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let bytes = self.source.read(pass.fetched, u64::MAX).await?;
                    pass.fetched += bytes.len() as u64;
                    *pass.input.0.lock() = Some(bytes).filter(|bytes| !bytes.is_empty());
                }
                Err(error) => {
                    let path = &self.path;
                    let codec = format!("{:?}", self.codec).to_lowercase();
                    return Err(fatal!("{path}: the file is cut short, damaged or not {codec}: {error}"));
                }
            }
        }
    }

    fn length(&self) -> u64 {
        self.source.length()
    }

    fn traffic(&self) -> Traffic {
        self.source.traffic()
    }
}

/// The compressed bytes that the decoder has not read yet, or `None` at the end of the file.
#[derive(Clone)]
struct InputBuffer(Arc<Mutex<Option<Bytes>>>);

impl Read for InputBuffer {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        match &mut *self.0.lock() {
            None => Ok(0),
            Some(bytes) if bytes.is_empty() => Err(io::ErrorKind::WouldBlock.into()),
            Some(bytes) => bytes.reader().read(output),
        }
    }
}
