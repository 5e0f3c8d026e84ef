//! Real small filesystems for a test, without privilege: it runs again in user and mount namespaces of its own.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::fs::{FallocateFlags, fallocate, statvfs};
use rustix::io::Errno;
use tempfile::TempDir;

const INSIDE: &str = "DFS_TEST_HAS_OWN_MOUNTS";
const PAGE_BYTES: u64 = 4096;

/// The right to mount filesystems, which nobody else sees, and which end with the test.
#[derive(Clone, Copy)]
pub(crate) struct Mounts(());

impl Mounts {
    /// Makes the directory `dir`, with a tmpfs of this size on it.
    pub(crate) fn small_disk(self, dir: &Path, bytes: u64) {
        fs::create_dir(dir).unwrap();
        let size = format!("size={bytes},mode=700");
        assert!(Command::new("mount").args(["-t", "tmpfs", "-o", &size, "tmpfs"]).arg(dir).status().unwrap().success());
    }

    /// Fills the small disk at `dir` until only `left` bytes are free, for as long as the result lives.
    pub(crate) fn fill(self, dir: &Path, left: u64) -> Ballast {
        let path = dir.join("ballast");
        let file = File::create(&path).unwrap();
        // Half at a time, since servers write meanwhile.
        while let excess @ PAGE_BYTES.. = available_bytes(dir).saturating_sub(left) {
            let step = (excess / 2).next_multiple_of(PAGE_BYTES);
            match fallocate(&file, FallocateFlags::empty(), file.metadata().unwrap().len(), step) {
                Ok(()) | Err(Errno::NOSPC | Errno::INTR) => {}
                Err(error) => panic!("cannot fill {}: {error}", dir.display()),
            }
        }
        Ballast(path)
    }
}

pub(crate) struct Ballast(PathBuf);

impl Drop for Ballast {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
    }
}

pub(crate) fn available_bytes(dir: &Path) -> u64 {
    statvfs(dir).map(|found| found.f_bavail * found.f_frsize).unwrap()
}

/// Must be all that its test does. `test` gets `None` where the system allows no user namespaces.
pub(crate) fn with_own_mounts(test: impl FnOnce(Option<Mounts>)) {
    if std::env::var_os(INSIDE).is_some() {
        return test(Some(Mounts(())));
    }
    // Mount points can be removed only from outside.
    let temporary = TempDir::new().unwrap();
    let probe = unshared().args(["mount", "-t", "tmpfs", "tmpfs"]).arg(temporary.path()).output();
    if !probe.is_ok_and(|output| output.status.success()) {
        return test(None);
    }
    let mut again = unshared();
    again.arg(std::env::current_exe().unwrap()).args([
        "--exact",
        std::thread::current().name().unwrap(),
        "--nocapture",
    ]);
    again.env(INSIDE, "1").env("TMPDIR", temporary.path()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = again.spawn().unwrap();
    BufReader::new(child.stderr.take().unwrap()).lines().for_each(|line| eprintln!("{}", line.unwrap()));
    let summary = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(summary.contains("ok. 1 passed"), "{summary}");
}

fn unshared() -> Command {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount"]);
    command
}
