//! DataFusion's spill files, made to stop before they take the disk's last space.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::error::Result;
use datafusion::execution::disk_manager::DiskManagerMode;
use datafusion::execution::{DiskManager, SpillFile, SpillWriter, TempFileFactory};
use dfs_disk::ScratchWriter;
use futures::Stream;

pub(super) struct SpillFiles {
    manager: Arc<DiskManager>,
    dir: PathBuf,
}

impl SpillFiles {
    pub(super) fn new(dir: &Path) -> Result<Self> {
        let manager = DiskManager::builder()
            .with_mode(DiskManagerMode::Directories(vec![dir.to_owned()]))
            // The disk's size is the limit, not DataFusion's 100 GiB.
            .with_max_temp_directory_size(u64::MAX)
            .build()?;
        Ok(Self { manager: Arc::new(manager), dir: dir.to_owned() })
    }
}

impl TempFileFactory for SpillFiles {
    fn create_temp_file(&self, description: &str) -> Result<Arc<dyn SpillFile>> {
        Ok(Arc::new(CheckedFile { file: self.manager.create_tmp_file(description)?, dir: self.dir.clone() }))
    }
}

struct CheckedFile {
    file: Arc<dyn SpillFile>,
    dir: PathBuf,
}

impl SpillFile for CheckedFile {
    fn path(&self) -> Option<&Path> {
        self.file.path()
    }

    fn size(&self) -> Option<u64> {
        self.file.size()
    }

    fn read_stream(&self) -> Result<Pin<Box<dyn Stream<Item = Result<Bytes>> + Send>>> {
        self.file.read_stream()
    }

    fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
        Ok(Box::new(CheckedWriter(ScratchWriter::new(self.file.open_writer()?, &self.dir))))
    }
}

struct CheckedWriter(ScratchWriter<Box<dyn SpillWriter>>);

impl Write for CheckedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl SpillWriter for CheckedWriter {
    fn finish(&mut self) -> Result<()> {
        self.0.get_mut().finish()
    }
}
