//! The operating system's own filesystem.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use crate::{DirEntry, DirLock, Disk, DiskFile, Space, in_use};

/// The files hold users' data, and some are written before a server has closed their directory, as by a restore.
const OWNER_ONLY: u32 = 0o600;

#[derive(Debug, Clone, Copy, Default)]
pub struct RealDisk;

impl Disk for RealDisk {
    fn create(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>> {
        let file = File::options().read(true).write(true).create(true).truncate(true).mode(OWNER_ONLY).open(path)?;
        Ok(Arc::new(RealFile(file)))
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>> {
        Ok(Arc::new(RealFile(File::options().read(true).write(true).open(path)?)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn make_dir(&self, path: &Path) -> io::Result<()> {
        fs::create_dir(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>> {
        let describe =
            |entry: fs::DirEntry| Ok(DirEntry { name: entry.file_name(), is_dir: entry.file_type()?.is_dir() });
        fs::read_dir(dir)?.map(|entry| describe(entry?)).collect()
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        File::open(dir)?.sync_all()
    }

    fn space(&self, dir: &Path) -> io::Result<Space> {
        let stats = rustix::fs::statvfs(dir)?;
        let bytes = |fragments: u64| fragments.saturating_mul(stats.f_frsize);
        Ok(Space { capacity: bytes(stats.f_blocks), available: bytes(stats.f_bavail) })
    }

    fn lock(&self, dir: &Path) -> io::Result<DirLock> {
        let dir = File::open(dir)?;
        match dir.try_lock() {
            Ok(()) => Ok(DirLock { _guard: Box::new(dir) }),
            Err(TryLockError::WouldBlock) => Err(in_use()),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

#[derive(Debug)]
struct RealFile(File);

impl DiskFile for RealFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.read_at(buffer, offset)
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.0.write_all_at(bytes, offset)
    }

    fn length(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    fn set_length(&self, length: u64) -> io::Result<()> {
        self.0.set_len(length)
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync_data()
    }

    #[cfg(target_os = "linux")]
    fn send_at(&self, socket: &std::net::TcpStream, mut offset: u64, length: usize) -> io::Result<usize> {
        Ok(rustix::io::retry_on_intr(|| rustix::fs::sendfile(socket, &self.0, Some(&mut offset), length))?)
    }

    /// Linux answers this advice by starting to write the range's dirty pages, which stay cached.
    #[cfg(target_os = "linux")]
    fn start_writeback(&self, offset: u64, length: u64) -> io::Result<()> {
        let Some(length) = std::num::NonZeroU64::new(length) else { return Ok(()) };
        Ok(rustix::fs::fadvise(&self.0, offset, Some(length), rustix::fs::Advice::DontNeed)?)
    }

    #[cfg(not(target_os = "linux"))]
    fn start_writeback(&self, _offset: u64, _length: u64) -> io::Result<()> {
        Ok(())
    }
}
