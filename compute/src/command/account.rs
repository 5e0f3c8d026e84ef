//! The system account under which commands run, and the proof at start that it cannot reach the cluster's keys.
//!
//! All users' commands share the account, but each user's have a group of their own. That keeps them out of one
//! another's directories, and Linux lets a process trace another, or look into its `/proc`, only if their groups match.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io;
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::{PermissionsExt, chown, fchown, lchown};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tokio::process::Command;

use super::process_guard::{shell, spawn};

/// No system hands these out, not even to containers.
const SPARE_GROUPS: Range<u32> = 0x7000_0000..0x7FFE_0000;
const CAN_ACCESS_FILE: &str = r#"[ -r "$1" ] || [ -w "$1" ] || [ -O "$1" ]"#;
/// Whoever can put a file beside the secret can add a secret of their own, as a rotation does.
const CAN_ADD_FILE: &str = r#"[ -w "$1" ] || [ -O "$1" ]"#;
const CAN_REPLACE_CHILD: &str = r#"[ -w "$1" ] && [ ! -k "$1" ] || [ -O "$1" ]"#;
const CAN_ENTER: &str = r#"cd "$1" 2>/dev/null"#;

#[derive(Debug, Clone)]
pub(crate) struct Account {
    name: String,
    uid: u32,
    gid: u32,
}

impl Account {
    pub(crate) fn named(name: &str) -> io::Result<Self> {
        let entry = uzers::get_user_by_name(name).ok_or_else(|| io::Error::other("there is no such account"))?;
        if entry.uid() == 0 {
            return Err(io::Error::other("commands need an unprivileged account"));
        }
        // Leaving root drops every capability. Leaving another account would hand commands the right to switch back.
        if uzers::get_effective_uid() != 0 {
            return Err(io::Error::other("only a worker that runs as root can switch to it"));
        }
        Ok(Self { name: name.to_owned(), uid: entry.uid(), gid: SPARE_GROUPS.start })
    }

    /// With the group of one of the cluster's users, which is the same on every worker and after every restart.
    pub(crate) fn of_user(&self, user: &str) -> Self {
        let hash = u32::from_be_bytes(*Sha256::digest(user).first_chunk().expect("a digest has 32 bytes"));
        Self { gid: SPARE_GROUPS.start + hash % (SPARE_GROUPS.end - SPARE_GROUPS.start), ..self.clone() }
    }

    /// Asks the system rather than reading modes, so that ACLs and the directories above count too.
    pub(crate) async fn check(&self, keys: &[PathBuf], work_dir: &Path) -> io::Result<()> {
        for key in keys {
            for path in [std::path::absolute(key)?].into_iter().chain(key.canonicalize().ok()) {
                self.check_key(&path).await?;
            }
        }
        if !self.passes(CAN_ENTER, &std::path::absolute(work_dir)?).await? {
            let advice = "every directory above it needs `chmod o+x`";
            return Err(io::Error::other(format!("it cannot enter {}; {advice}", work_dir.display())));
        }
        if File::open("/dev/tty").is_ok() {
            tracing::warn!("commands can reach this terminal; run the worker as a service, or under `setsid`");
        }
        Ok(())
    }

    async fn check_key(&self, key: &Path) -> io::Result<()> {
        for (height, path) in key.ancestors().enumerate() {
            let (test, danger, advice) = match height {
                0 => (CAN_ACCESS_FILE, "read or change", "close that to all but the servers"),
                1 => (CAN_ADD_FILE, "write to", "keep the cluster's keys elsewhere"),
                _ => (CAN_REPLACE_CHILD, "write to", "keep the cluster's keys elsewhere"),
            };
            if self.passes(test, path).await? {
                return Err(io::Error::other(format!("it can {danger} {}; {advice}", path.display())));
            }
        }
        Ok(())
    }

    async fn passes(&self, test: &str, path: &Path) -> io::Result<bool> {
        let mut probe = shell(&format!("if {test}; then echo yes; else echo no; fi"));
        self.apply_to(
            probe.arg("probe").arg(path).current_dir("/").stdout(std::process::Stdio::piped()),
            "/".as_ref(),
        )?;
        let refused =
            |error| io::Error::other(format!("cannot become user {} in group {}: {error}", self.uid, self.gid));
        let answer = spawn(&mut probe).map_err(refused)?.wait_with_output().await?;
        match &answer.stdout[..] {
            b"yes\n" => Ok(true),
            b"no\n" => Ok(false),
            _ => Err(io::Error::other(format!("a trial command ended with {}", answer.status))),
        }
    }

    /// Makes `command` run as this account, with no other groups, and without root's environment. Start it on this thread.
    pub(super) fn apply_to(&self, command: &mut Command, home: &Path) -> io::Result<()> {
        // The thread's children inherit this, so that `sg` or `sudo` cannot give the account's own rights back to them.
        #[cfg(target_os = "linux")]
        rustix::thread::set_no_new_privs(true)?;
        // With a new user, the standard library also drops the supplementary groups.
        command.uid(self.uid).gid(self.gid).env_clear().envs(std::env::vars_os().filter(|(name, _)| is_harmless(name)));
        command.env("HOME", home).env("USER", &self.name).env("LOGNAME", &self.name);
        Ok(())
    }

    /// Lets this group, and no other, pass through a directory.
    pub(crate) fn allow_traversal(&self, dir: &Path) -> io::Result<()> {
        chown(dir, None, Some(self.gid))?;
        std::fs::set_permissions(dir, Permissions::from_mode(0o710))
    }

    /// Hands over all that `dir` holds, and then opens the way to it. Until then, no command can put a link in our way.
    pub(crate) fn chown_tree(&self, dir: &Path) -> io::Result<()> {
        for entry in walkdir::WalkDir::new(dir).min_depth(1) {
            lchown(entry?.path(), Some(self.uid), Some(self.gid))?;
        }
        self.allow_traversal(dir)
    }

    /// Only a pipe's owner can open it again, as `> /dev/stderr` does.
    pub(super) fn chown_pipe(&self, pipe: impl AsFd) -> io::Result<()> {
        if cfg!(target_os = "linux") { fchown(pipe, Some(self.uid), Some(self.gid)) } else { Ok(()) }
    }
}

fn is_harmless(variable: &OsStr) -> bool {
    variable.to_str().is_some_and(|name| matches!(name, "PATH" | "LANG" | "TZ") || name.starts_with("LC_"))
}
