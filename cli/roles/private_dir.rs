//! Closes a data directory to the machine's other accounts, which could otherwise read past every permission.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const GROUP_AND_OTHERS: u32 = 0o077;
const TRAVERSE: u32 = 0o011;
const STICKY_AND_WORLD_WRITABLE: u32 = 0o1002;

/// If commands have an account of their own, it may still pass through `dir` to their work directories.
pub(crate) fn make_private(dir: &Path, has_command_user: bool) -> io::Result<()> {
    let close = || {
        let mode = fs::metadata(dir)?.permissions().mode();
        if mode & STICKY_AND_WORLD_WRITABLE == STICKY_AND_WORLD_WRITABLE {
            return Err(io::Error::new(
                ErrorKind::PermissionDenied,
                "all accounts share it; use a directory inside it",
            ));
        }
        let private = (mode & !GROUP_AND_OTHERS) | if has_command_user { TRAVERSE } else { 0 };
        if private == mode { Ok(()) } else { fs::set_permissions(dir, Permissions::from_mode(private)) }
    };
    let explain = |error: io::Error| {
        io::Error::new(error.kind(), format!("cannot close {} to other accounts: {error}", dir.display()))
    };
    close().map_err(explain)
}
