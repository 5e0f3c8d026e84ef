//! Space accounting, and the choice of a volume for each new replica.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering;

use dfs_disk::Space;
use dfs_types::cluster::Usage;

use super::Store;
use super::index::VolumeId;
use super::volume::Volume;

/// Limits on the DataNode's use of each disk, in bytes.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct SpaceLimits {
    /// The most to store.
    pub(crate) capacity: Option<u64>,
    /// The free space to leave to others.
    pub(crate) reserve: Option<u64>,
}

impl SpaceLimits {
    fn usable_space(self, disk: Space, used: u64) -> Space {
        let reserve = self.reserve.unwrap_or(disk.datanode_reserve());
        let capacity = disk.capacity.saturating_sub(reserve).min(self.capacity.unwrap_or(u64::MAX));
        Space { capacity, available: disk.available.saturating_sub(reserve).min(capacity.saturating_sub(used)) }
    }
}

impl Store {
    /// The space, replica and disk counts. The traffic counts are left at zero.
    pub(crate) fn usage(&self) -> Usage {
        let healthy = self.healthy_volumes();
        let disks = self.disks as u64;
        let mut usage = Usage { disks, failed_disks: disks - healthy.len() as u64, ..Usage::default() };
        for volume in healthy {
            let Space { capacity, available } = self.space(volume).unwrap_or(Space { capacity: 0, available: 0 });
            usage.capacity += capacity;
            usage.remaining += available;
            usage.used += self.index.lock().used(volume).unwrap_or(0);
        }
        Usage { replicas: self.index.lock().len() as u64, ..usage }
    }

    pub(super) fn check_space(&self, volume: VolumeId, bytes: u64) -> io::Result<()> {
        if self.space(volume)?.available < bytes { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    /// Creates a replica on the next volume in round-robin order, skipping those that lack space or fail. If none has
    /// space for `expected_length`, the roomiest is tried first, since the block may turn out shorter.
    pub(super) fn create_on_next_volume<T>(
        &self,
        expected_length: u64,
        create: impl Fn(&Volume) -> io::Result<T>,
    ) -> io::Result<(VolumeId, T)> {
        let mut volumes = self.healthy_volumes();
        let first = self.next_volume.fetch_add(1, Ordering::Relaxed).checked_rem(volumes.len());
        volumes.rotate_left(first.unwrap_or(0));
        volumes.sort_by_cached_key(|&id| {
            expected_length.saturating_sub(self.space(id).map_or(0, |space| space.available))
        });
        let mut last_error = io::Error::other("all its disks have failed");
        for id in volumes {
            match self.check_space(id, 1).and_then(|()| create(self.volume(id))) {
                Ok(created) => return Ok((id, created)),
                Err(error) => {
                    self.volume(id).record_error(&error);
                    last_error = error;
                }
            }
        }
        Err(last_error)
    }

    fn space(&self, id: VolumeId) -> io::Result<Space> {
        let volume = self.volume(id);
        let disk = volume.disk.space(&volume.dir).inspect_err(|error| volume.record_error(error))?;
        Ok(self.limits.usable_space(disk, self.index.lock().used(id).unwrap_or(u64::MAX)))
    }
}
