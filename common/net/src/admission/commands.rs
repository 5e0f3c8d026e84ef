//! Tells a job's command from the other processes of its account, by a group that only root can have given it.

use std::fs;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::socket::SocketInfo;

/// The group ids under which workers run commands. No system assigns them, not even to containers.
pub const COMMAND_GROUPS: Range<u32> = 0x7000_0000..0x7FFE_0000;

/// Whether a command holds `socket`. Only root with `CAP_SYS_PTRACE` sees another account's descriptors, so for any
/// other server it is enough that a command is running under the socket's account.
pub(super) fn may_hold(socket: SocketInfo) -> io::Result<bool> {
    let link = format!("socket:[{}]", socket.inode);
    let is_command = |process: &Path| {
        process.metadata().is_ok_and(|owner| owner.uid() == socket.uid && COMMAND_GROUPS.contains(&owner.gid()))
    };
    for process in fs::read_dir("/proc")? {
        let process = process?.path();
        if !is_command(&process) {
            continue;
        }
        match holds(&process, link.as_ref()) {
            Ok(true) => return Ok(true),
            Ok(false) => {}
            // It has just ended, which Linux may also report as a lack of permission.
            Err(_) if !is_command(&process) => {}
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(true),
            Err(error) => return Err(error),
        }
    }
    Ok(false)
}

fn holds(process: &Path, link: &Path) -> io::Result<bool> {
    for descriptor in fs::read_dir(process.join("fd"))? {
        match fs::read_link(descriptor?.path()) {
            Ok(target) if target == link => return Ok(true),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error),
            // Any other error is of a descriptor that was closed meanwhile.
            _ => {}
        }
    }
    Ok(false)
}
