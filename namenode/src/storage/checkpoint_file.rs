//! The checkpoint: a frame with its log position, the namespace's records, and an empty frame to end.
//!
//! The file is renamed into place only when it is complete and synced, so any invalid frame is corruption.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;

use dfs_disk::{Cursor, DiskFile};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{CHECKPOINT, DataDir, damaged, frame};
use crate::namespace::{CheckpointRecord, Namespace};

const INCOMING: &str = "incoming.tmp";

/// An open checkpoint, which stays readable after a newer one has replaced it.
#[derive(Debug, Clone)]
pub(crate) struct CheckpointFile(Arc<dyn DiskFile>);

impl DataDir {
    pub(crate) fn save_checkpoint(
        &self,
        position: &impl Serialize,
        namespace: &Namespace,
    ) -> io::Result<CheckpointFile> {
        self.with_file(CHECKPOINT, |disk, path| {
            disk.stream_atomically(path, &mut |file| {
                frame::write_all(file, [position].into_iter())?;
                write_namespace(file, namespace)
            })?;
            disk.open(path).map(CheckpointFile)
        })
    }

    /// An empty file for the leader's checkpoint. It is unlinked, so its space is freed however the transfer ends.
    pub(crate) fn receive_checkpoint(&self) -> io::Result<CheckpointFile> {
        self.with_file(INCOMING, |disk, path| {
            let file = disk.create(path)?;
            disk.remove(path).map(|()| CheckpointFile(file))
        })
    }

    pub(crate) fn load_checkpoint<P: DeserializeOwned>(&self) -> io::Result<Option<(CheckpointFile, P, Namespace)>> {
        self.with_file(CHECKPOINT, |disk, path| {
            let file = match disk.open(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                opened => CheckpointFile(opened?),
            };
            let (position, namespace) = file.read()?;
            Ok(Some((file, position, namespace)))
        })
    }
}

impl CheckpointFile {
    /// Up to `max_bytes` bytes. Empty at the end of the file.
    pub(crate) fn read_chunk(&self, offset: u64, max_bytes: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(max_bytes);
        Cursor::new(self.0.clone(), offset).take(max_bytes as u64).read_to_end(&mut bytes).map(|_| bytes)
    }

    pub(crate) fn write_chunk(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, offset)
    }

    /// Verifies every frame, without building the namespace.
    pub(crate) fn check(&self) -> io::Result<()> {
        let mut source = Cursor::new(self.0.clone(), 0);
        while !next_frame(&mut source)?.is_empty() {}
        Ok(())
    }

    pub(crate) fn read<P: DeserializeOwned>(&self) -> io::Result<(P, Namespace)> {
        let mut source = Cursor::new(self.0.clone(), 0);
        let position = frame::take(&mut next_frame(&mut source)?.as_slice())?;
        Ok((position, read_namespace(&mut source)?))
    }
}

pub(super) fn write_namespace(sink: &mut impl Write, namespace: &Namespace) -> io::Result<()> {
    frame::write_all(sink, namespace.checkpoint_records())?;
    sink.write_all(&frame::encode(&[])?)
}

pub(super) fn read_namespace(source: &mut impl Read) -> io::Result<Namespace> {
    let mut namespace = Namespace::default();
    loop {
        let payload = next_frame(source)?;
        if payload.is_empty() {
            return namespace.check_complete().map(|()| namespace).map_err(damaged);
        }
        let mut records = payload.as_slice();
        while !records.is_empty() {
            namespace.load_record(frame::take::<CheckpointRecord>(&mut records)?).map_err(damaged)?;
        }
    }
}

fn next_frame(source: &mut impl Read) -> io::Result<Vec<u8>> {
    frame::read(source)?.ok_or_else(|| damaged("it is cut short or fails a checksum"))
}
