//! Ties a command's processes and files to the attempt that made them.
//!
//! No destructor runs in a worker that is killed. So the tidying is left to small shells, each waiting for the end of a
//! pipe that the worker holds: dropping the value closes it, and so does the worker's death.

use std::io::{self, PipeWriter};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use parking_lot::Mutex;
use tokio::process::{Child, Command};

/// A process that left its group, as under `timeout` or `setsid`, still has the directory's random name in its `TMPDIR`.
/// And a command may have taken away our right to delete what it made, unless we are root, whose `chmod` it could misdirect.
const CLEANUP_SCRIPT: &str = r#"read -r _
kill -s KILL $(grep -lsF "/${1##*/}/" /proc/[0-9]*/environ | cut -d / -f 3)
rm -rf "$1" || [ "$(id -u)" = 0 ] || { chmod -R u+rwx "$1"; rm -rf "$1"; }"#;
/// Scripts tidy up with `kill 0`, which must not take the guard with it.
const GUARD_SCRIPT: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

/// A private directory that is deleted once this and all the process groups in it are gone.
pub(crate) struct ScratchDir {
    path: PathBuf,
    held: PipeWriter,
}

impl ScratchDir {
    pub(crate) fn new(parent: &Path) -> io::Result<Self> {
        let path = std::path::absolute(parent)?.join(format!("command-{:016x}", fastrand::u64(..)));
        let (watched, held) = io::pipe()?;
        spawn(
            shell(CLEANUP_SCRIPT).arg("sweeper").arg(&path).stdin(watched).stdout(Stdio::null()).stderr(Stdio::null()),
        )?;
        std::fs::DirBuilder::new().mode(0o700).create(&path)?;
        Ok(Self { path, held })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

/// A command and all that it starts. They are killed once this is gone.
pub(super) struct ProcessGroup {
    _held: PipeWriter,
}

impl ProcessGroup {
    pub(super) fn start(mut command: Command, dir: &ScratchDir) -> io::Result<(Self, Child)> {
        let (watched, held) = io::pipe()?;
        // The guard leads the group, so the group's number cannot pass to strangers while it waits. It keeps the worker's
        // account, so a command under another cannot kill it.
        let guard = spawn(shell(GUARD_SCRIPT).stdin(watched).stdout(dir.held.try_clone()?).stderr(Stdio::null()))?;
        let group = guard.id().expect("nothing has waited for it").cast_signed();
        Ok((Self { _held: held }, spawn(command.process_group(group))?))
    }
}

/// In a group of its own, where a Ctrl-C that is meant for the worker does not reach.
pub(super) fn shell(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(script).process_group(0);
    shell
}

/// A child holds all our open files until it has started, and a script cannot be run while anyone holds it open for
/// writing. Taking turns lets go of a newly copied script before the command that needs it starts.
pub(super) fn spawn(command: &mut Command) -> io::Result<Child> {
    static SPAWN_LOCK: Mutex<()> = Mutex::new(());
    let _guard = SPAWN_LOCK.lock();
    command.spawn()
}
