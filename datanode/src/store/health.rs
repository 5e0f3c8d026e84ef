//! Volume failure handling: tells a failed disk from a full one or one with a bad file, and takes it out of use.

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

    /// Returns whether a volume is healthy. A failed one is never used again, and its replicas are reported as lost.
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
    /// Schedules a write probe if the error may be a disk failure.
    pub(super) fn record_error(&self, error: &io::Error) {
        self.needs_probe.fetch_or(may_be_disk_fault(error), Ordering::Relaxed);
    }

    /// Checks that the directory still exists. It writes only after an I/O error, so that an idle disk can spin down.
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

/// Resource exhaustion and invalid requests are not disk failures.
fn may_be_disk_fault(error: &io::Error) -> bool {
    use ErrorKind::{InvalidInput, OutOfMemory, QuotaExceeded, StorageFull};
    !matches!(error.kind(), StorageFull | QuotaExceeded | OutOfMemory | InvalidInput)
        && !matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}
