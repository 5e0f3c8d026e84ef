//! Closes a data directory to the machine's other accounts, which could otherwise read past every permission.
//!
//! A directory is checked before anything is written there, and closed once its server has accepted and locked it.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use dfs_net::admission::{ROOT, ServerAccounts, own_uid};
use dfs_net::security::Security;

const PERMISSIONS: u32 = 0o7777;
const GROUP_AND_OTHERS: u32 = 0o077;
const OTHERS: u32 = 0o007;
const OTHERS_WRITE: u32 = 0o002;
const TRAVERSE: u32 = 0o011;
const STICKY_AND_WORLD_WRITABLE: u32 = 0o1002;
const OWNER_ONLY_FILE: u32 = 0o600;
const USE_A_SUBDIRECTORY: &str = "use a directory inside it";

/// What becomes of a directory's mode. `is_ours` knows the names of the entries that the process itself makes.
#[derive(Clone, Copy)]
pub(crate) enum Closing {
    /// Mode 700.
    Fully,
    /// Mode 711, so that commands reach their work directories. It is refused if that would expose other things.
    ExceptToCommands { is_ours: fn(&str) -> bool },
    /// As one of the above, but left alone if it holds other things. Each of our entries is private by itself.
    IfOnlyOurs { is_ours: fn(&str) -> bool, lets_commands_pass: bool },
}

/// The accounts that may own a directory.
#[derive(Clone)]
pub(crate) enum Trusted {
    Everyone,
    Accounts(ServerAccounts),
}

impl Trusted {
    pub(crate) fn new(security: &Security, insecure: bool) -> Self {
        if insecure {
            return Self::Everyone;
        }
        Self::Accounts(security.server_accounts.clone().unwrap_or_else(|| ServerAccounts::own_root_and([])))
    }
}

/// A directory that is fit for data, or does not exist yet.
pub(crate) struct PrivateDir {
    path: PathBuf,
    closing: Closing,
    trusted: Trusted,
    /// Nobody needs to be told about the mode of a directory that we made.
    existed: bool,
}

impl PrivateDir {
    /// Changes nothing. A path that is no directory is left for the server to make, or to report.
    pub(crate) fn check(path: PathBuf, closing: Closing, trusted: Trusted) -> anyhow::Result<Self> {
        let mut dir = Self { path, closing, trusted, existed: false };
        dir.existed = dir.modes()?.is_some();
        Ok(dir)
    }

    /// Checks again, since another account may have made the directory meanwhile.
    pub(crate) fn close(&self) -> anyhow::Result<()> {
        let Some((mode, wanted)) = self.modes()?.filter(|(mode, wanted)| mode != wanted) else { return Ok(()) };
        let dir = self.path.display();
        match fs::set_permissions(&self.path, Permissions::from_mode(wanted)) {
            Ok(()) if self.existed => tracing::info!("changed the mode of {dir} from {mode:o} to {wanted:o}"),
            Ok(()) => {}
            Err(error) if is_refusal(&error) && !self.may_stay(mode) => {
                bail!("cannot close {dir} to other accounts: {error}")
            }
            // After any other error the disk has failed, and a DataNode carries on with its others.
            Err(error) => tracing::warn!(%error, "{dir} keeps its mode {mode:o}"),
        }
        Ok(())
    }

    /// The directory's mode and the one that it should have, if it exists.
    fn modes(&self) -> anyhow::Result<Option<(u32, u32)>> {
        let Some(found) = fs::metadata(&self.path).ok().filter(Metadata::is_dir) else { return Ok(None) };
        let mode = found.mode() & PERMISSIONS;
        let wanted = self.wanted_mode(found.uid(), mode);
        Ok(Some((mode, wanted.with_context(|| format!("cannot keep data in {}", self.path.display()))?)))
    }

    fn wanted_mode(&self, owner: u32, mode: u32) -> anyhow::Result<u32> {
        let is_like_tmp = mode & STICKY_AND_WORLD_WRITABLE == STICKY_AND_WORLD_WRITABLE;
        ensure!(!is_like_tmp, "all accounts share it; {USE_A_SUBDIRECTORY}");
        if let Trusted::Accounts(accounts) = &self.trusted {
            let advice =
                format!("run the server under that account, chown it, or trust it with --server-users {owner}");
            ensure!(accounts.uids.contains(&owner), "it belongs to another account (uid {owner}); {advice}");
        }
        let closed = mode & !GROUP_AND_OTHERS;
        let wanted = match self.closing {
            Closing::Fully => closed,
            Closing::ExceptToCommands { is_ours } => {
                let exposes = mode & TRAVERSE != TRAVERSE && self.holds_other_things(is_ours)?;
                ensure!(!exposes, "commands must pass through it, and it holds other things; {USE_A_SUBDIRECTORY}");
                closed | TRAVERSE
            }
            Closing::IfOnlyOurs { is_ours, .. } if self.holds_other_things(is_ours)? => {
                let is_safe = mode & OTHERS_WRITE == 0 || matches!(self.trusted, Trusted::Everyone);
                ensure!(is_safe, "all accounts can write to it, and it holds other things; {USE_A_SUBDIRECTORY}");
                return Ok(mode);
            }
            Closing::IfOnlyOurs { lets_commands_pass: true, .. } => closed | TRAVERSE,
            Closing::IfOnlyOurs { lets_commands_pass: false, .. } => closed,
        };
        let can_close = wanted == mode || [owner, ROOT].contains(&own_uid());
        ensure!(
            can_close || self.may_stay(mode),
            "it is open to all, and only its owner can close it; {USE_A_SUBDIRECTORY}"
        );
        Ok(wanted)
    }

    /// Whether this mode will do if we cannot change it, as for a mount point that root has given to our group.
    fn may_stay(&self, mode: u32) -> bool {
        mode & OTHERS == 0 || matches!(self.trusted, Trusted::Everyone)
    }

    fn holds_other_things(&self, is_ours: fn(&str) -> bool) -> io::Result<bool> {
        for entry in fs::read_dir(&self.path)? {
            if !entry?.file_name().to_str().is_some_and(|name| is_ours(name) || name == "lost+found") {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn is_refusal(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported)
}

/// Creates or empties a file, in a directory that may stay open.
pub(crate) fn create_private_file(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(OWNER_ONLY_FILE).open(path)
}
