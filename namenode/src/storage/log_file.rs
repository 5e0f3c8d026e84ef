//! The append-only file that makes edits durable.
//!
//! Each commit is one frame, and is synced before the next is written, so only the last frame can be torn. After the
//! sync, the mark at the head of the file is moved to the frame's end. So an invalid frame before the mark, or before a
//! valid frame, was once synced and perhaps acknowledged: that is corruption, and the NameNode refuses to start.
//!
//! The file grows in steps, and ends in zeros. A sync that need not store a new length is a third quicker.

use std::io::{self, Write};
use std::sync::Arc;

use dfs_disk::DiskFile;
use prost::Message;

use super::{DataDir, LOG, damaged, frame};

/// The mark is a frame that holds one offset. It is far smaller than a sector, so it is never torn.
pub(super) const MARK_BYTES: u64 = (frame::HEADER_BYTES + size_of::<u64>()) as u64;
const GROWTH_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(crate) struct LogFile {
    dir: Arc<DataDir>,
    file: Arc<dyn DiskFile>,
    /// The offset at which the frames end.
    end: u64,
    /// The file's length, including any preallocated zeros.
    length: u64,
    mark_is_synced: bool,
}

/// A whole log that holds `records`.
pub(super) fn encode(records: impl IntoIterator<Item = impl Message>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; MARK_BYTES as usize];
    frame::write_all(&mut bytes, records.into_iter())?;
    let mark = mark(bytes.len() as u64)?;
    bytes.as_mut_slice().write_all(&mark).map(|()| bytes)
}

fn mark(end: u64) -> io::Result<Vec<u8>> {
    frame::encode(&end.to_le_bytes())
}

/// Hands the payload of every commit to `replay`, and returns the offset at which the valid frames end.
pub(super) fn decode(bytes: &[u8], mut replay: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<usize> {
    let marked = frame::read(&mut &bytes[..])?.and_then(|payload| payload.try_into().ok()).map(u64::from_le_bytes);
    let marked = marked.ok_or_else(|| damaged("its head is cut short or fails its checksum"))?;
    let mut end = MARK_BYTES as usize;
    while let Some(payload) = frame::read(&mut &bytes[end..])? {
        end += frame::HEADER_BYTES + payload.len();
        replay(&payload)?;
    }
    let valid_frame_at = |start| matches!(frame::read(&mut &bytes[start..]), Ok(Some(_)));
    if (end as u64) < marked || (end + 1..bytes.len()).any(valid_frame_at) {
        return Err(damaged(&format!("the record at byte {end} is cut short or fails its checksum")));
    }
    Ok(end)
}

impl LogFile {
    /// Hands every record to `replay`, and drops a torn tail.
    pub(crate) fn open<R: Message + Default>(
        dir: Arc<DataDir>,
        mut replay: impl FnMut(R) -> io::Result<()>,
    ) -> io::Result<Self> {
        dir.with_file(LOG, |disk, path| {
            let bytes = disk.read(path)?;
            let end = decode(&bytes, |payload| frame::for_each_record(payload, &mut replay))?;
            if let Some(last) = bytes[end..].iter().rposition(|&byte| byte != 0) {
                tracing::warn!(bytes = last + 1, "dropping the log's torn tail, which was never acknowledged");
            }
            let file = disk.open(path)?;
            let length = end as u64;
            file.set_length(length)?;
            let mut log = Self { dir: dir.clone(), file, end: 0, length, mark_is_synced: false };
            // A process that was killed may have written its last frame without syncing it.
            log.sync_and_mark(length).map(|()| log)
        })
    }

    /// Returns once the records are on stable storage. After a failure, only the very same commit may be tried again.
    pub(crate) fn append_and_sync(&mut self, records: &[u8]) -> io::Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        self.dir.clone().with_file(LOG, |_, _| {
            let frame = frame::encode(records)?;
            let end = self.end + frame.len() as u64;
            self.file.write_all_at(&frame, self.end)?;
            if end > self.length {
                self.grow_from(end)?;
            }
            self.sync_and_mark(end)
        })
    }

    /// Makes the mark durable, as the next commit would. Until then a power cut can set it back by one commit.
    pub(crate) fn sync_mark(&mut self) -> io::Result<()> {
        if !self.mark_is_synced {
            self.dir.with_file(LOG, |_, _| self.file.sync())?;
            self.mark_is_synced = true;
        }
        Ok(())
    }

    /// Replaces the whole log, atomically.
    pub(crate) fn rewrite(&mut self, records: &[impl Message + Clone]) -> io::Result<()> {
        self.dir.write_log(records.iter().cloned())?;
        self.dir.clone().with_file(LOG, |disk, path| {
            self.file = disk.open(path)?;
            self.end = self.file.length()?;
            self.length = self.end;
            Ok(())
        })
    }

    /// Writes real zeros: a later write into a sparse hole would change the file's metadata, and slow its sync.
    fn grow_from(&mut self, end: u64) -> io::Result<()> {
        // Preallocation only saves time, so skip it when edits may soon need the space.
        if self.dir.space()?.available > 8 * GROWTH_BYTES as u64 {
            self.file.write_all_at(&vec![0; GROWTH_BYTES], end)?;
            self.length = end + GROWTH_BYTES as u64;
        }
        Ok(())
    }

    fn sync_and_mark(&mut self, end: u64) -> io::Result<()> {
        self.file.sync()?;
        self.file.write_all_at(&mark(end)?, 0)?;
        self.end = end;
        self.mark_is_synced = false;
        Ok(())
    }
}

impl DataDir {
    pub(crate) fn write_log(&self, records: impl IntoIterator<Item = impl Message>) -> io::Result<()> {
        self.with_file(LOG, |disk, path| disk.write_atomically(path, &encode(records)?))
    }
}
