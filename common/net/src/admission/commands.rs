//! Tells a job's command from the other processes of its account, by a group that only root can have given it.

use std::fs;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{ROOT, SocketInfo};

/// The group ids under which workers run commands. No system assigns them, not even to containers.
pub const COMMAND_GROUPS: Range<u32> = 0x7000_0000..0x7FFE_0000;

/// Whether a command holds `socket`. Only root sees another account's descriptors, so for any other server it is enough
/// that a command is running under the socket's account.
pub(super) fn may_hold(socket: SocketInfo) -> io::Result<bool> {
    let link = format!("socket:[{}]", socket.inode);
    let is_command = |owner: fs::Metadata| owner.uid() == socket.uid && COMMAND_GROUPS.contains(&owner.gid());
    for process in fs::read_dir("/proc")? {
        let process = process?;
        if process.metadata().is_ok_and(is_command)
            && (uzers::get_effective_uid() != ROOT || holds(&process.path(), link.as_ref())?)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn holds(process: &Path, link: &Path) -> io::Result<bool> {
    match fs::read_dir(process.join("fd")) {
        Ok(open) => Ok(open.flatten().any(|descriptor| fs::read_link(descriptor.path()).is_ok_and(|to| to == link))),
        // It has just ended.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Ok(false),
        Err(error) => Err(error),
    }
}
