//! Telling a disk that has failed from one that is merely full, or has one bad file, and doing without it.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering;

use rustix::io::Errno;

use super::Store;
use super::index::VolumeId;
use super::layout::{BLOCKS_DIR, PROBE_FILE, STORAGE_INFO_FILE};
use super::volume::Volume;

impl Store {
    pub(crate) fn healthy_volumes(&self) -> Vec<VolumeId> {
        let index = self.index.lock();
        (0..self.volumes.len() as u16).map(VolumeId).filter(|&volume| index.used(volume).is_some()).collect()
    }

    /// Whether a disk still works. One that does not is never used again, and its replicas are reported lost.
    pub(crate) fn check_volume(&self, id: VolumeId) -> bool {
        match self.volume(id).probe() {
            Err(error) if may_be_disk_fault(&error) => {
                self.fail_volume(id, &error);
                false
            }
            _ => true,
        }
    }

    pub(super) fn fail_volume(&self, id: VolumeId, error: &dyn std::error::Error) {
        let lost = self.index.lock().fail_volume(id);
        let dir = self.volume(id).dir.display();
        tracing::error!(%dir, %error, replicas = lost.len(), "a disk has failed, and is out of use until a restart");
        for block in lost {
            self.pending_reports.add(block);
        }
    }
}

impl Volume {
    /// Has the disk probed soon, if the error may be its fault.
    pub(super) fn record_error(&self, error: &io::Error) {
        self.needs_probe.fetch_or(may_be_disk_fault(error), Ordering::Relaxed);
    }

    /// Sees that the directory is still there. Only after trouble does it write, so an idle disk may sleep.
    fn probe(&self) -> io::Result<()> {
        self.disk.open(&self.dir.join(STORAGE_INFO_FILE))?;
        if self.needs_probe.swap(false, Ordering::Relaxed) {
            let path = self.dir.join(BLOCKS_DIR).join(PROBE_FILE);
            self.disk.write_atomically(&path, PROBE_FILE.as_bytes())?;
            self.disk.remove(&path)?;
        }
        Ok(())
    }
}

/// Running out of something, or being asked for the wrong thing, is not.
fn may_be_disk_fault(error: &io::Error) -> bool {
    use ErrorKind::{InvalidInput, OutOfMemory, QuotaExceeded, StorageFull};
    !matches!(error.kind(), StorageFull | QuotaExceeded | OutOfMemory | InvalidInput)
        && !matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}
