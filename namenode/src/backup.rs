//! Copying a running namespace out, and starting a new NameNode directory from the copy.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use dfs_disk::{Disk, RealDisk};
use dfs_types::{Error, Result};
use futures::{Stream, stream};
use tokio::sync::mpsc;

use crate::clock::now_millis;
use crate::namespace::Namespace;
use crate::raft;
use crate::storage::{read_backup, write_backup};

/// How many 1 MiB frames are encoded ahead of the reader.
const FRAMES_AHEAD: usize = 2;

/// Writes a NameNode directory that holds the namespace in `backup` and starts in manual safe mode. `dir` must be
/// missing or empty, and is left so unless the whole backup is valid. Blocks the calling thread.
pub fn restore(backup: &Path, dir: &Path) -> Result<()> {
    let namespace = File::open(backup).and_then(|file| read_backup(&mut BufReader::new(file)));
    let namespace = namespace.map_err(|error| invalid(format!("{}: {error}", backup.display())))?;
    restore_on(Arc::new(RealDisk), dir, namespace, now_millis()).map_err(|error| invalid(error.to_string()))
}

/// The cluster went through more terms after the backup was taken, so the term comes from the clock.
pub(crate) fn restore_on(disk: Arc<dyn Disk>, dir: &Path, mut namespace: Namespace, now: u64) -> io::Result<()> {
    namespace.prepare_restored(now);
    raft::seed(disk, dir, &namespace, now)
}

fn invalid(reason: String) -> Error {
    Error::InvalidArgument { reason }
}

/// Encodes on a blocking thread, which holds `guard` and stops if the stream is dropped.
pub(crate) fn stream(namespace: Namespace, guard: impl Send + 'static) -> impl Stream<Item = io::Result<Vec<u8>>> {
    let (sender, mut receiver) = mpsc::channel(FRAMES_AHEAD);
    tokio::task::spawn_blocking(move || {
        let _guard = guard;
        let mut pipe = Pipe(sender);
        if let Err(error) = write_backup(&mut pipe, &namespace) {
            tracing::warn!(%error, "a backup was interrupted");
            drop(pipe.0.blocking_send(Err(error)));
        }
    });
    stream::poll_fn(move |context| receiver.poll_recv(context))
}

struct Pipe(mpsc::Sender<io::Result<Vec<u8>>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(bytes.to_vec())).map(|()| bytes.len()).map_err(|_| ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
