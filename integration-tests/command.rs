//! Running the `dfs` binary, and asserting on how it ends.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::wait::wait_for;

/// The user that test commands act as, and the superuser of test clusters, whoever runs the tests.
pub(crate) const USER: &str = "ada";

/// A `dfs` command that has not started yet. It inherits no setting from whoever runs the tests.
pub(crate) struct Dfs {
    command: Command,
    stdout: File,
    stderr: File,
}

pub(crate) fn dfs(arguments: &[impl AsRef<OsStr>]) -> Dfs {
    let stdout = tempfile::tempfile().unwrap();
    let stderr = tempfile::tempfile().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_dfs"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"DFS_")) {
        command.env_remove(name);
    }
    command.args(arguments).env_remove("RUST_LOG").env("HADOOP_USER_NAME", USER).env("TZ", "UTC");
    command.env("DFS_SUPERUSER", USER);
    command.stdin(Stdio::null()).stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
    Dfs { command, stdout, stderr }
}

impl Dfs {
    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub(crate) fn envs(mut self, variables: &[(impl AsRef<OsStr>, impl AsRef<OsStr>)]) -> Self {
        self.command.envs(variables.iter().map(|(name, value)| (name, value)));
        self
    }

    /// Acts as someone else than the superuser.
    pub(crate) fn user(self, name: &str) -> Self {
        self.env("HADOOP_USER_NAME", name)
    }

    /// On a secured cluster, acts as the bearer of `token`. An empty one is none.
    pub(crate) fn token(self, token: &str) -> Self {
        self.env("DFS_TOKEN", token)
    }

    pub(crate) fn current_dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.command.current_dir(dir);
        self
    }

    pub(crate) fn stdin(mut self, bytes: impl AsRef<[u8]>) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes.as_ref()).and_then(|()| file.rewind()).unwrap();
        self.command.stdin(file);
        self
    }

    /// Starts the command, and leaves it running.
    pub(crate) fn spawn(mut self) -> Running {
        Running { child: self.command.spawn().unwrap(), stdout: self.stdout, stderr: self.stderr }
    }

    /// Starts the command between two pipes, of which the test holds the other ends.
    pub(crate) fn spawn_piped(mut self) -> (Running, ChildStdin, ChildStdout) {
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut running = self.spawn();
        let stdin = running.child.stdin.take().unwrap();
        let stdout = running.child.stdout.take().unwrap();
        (running, stdin, stdout)
    }

    #[track_caller]
    pub(crate) fn run(self) -> Outcome {
        self.spawn().wait()
    }

    /// Asserts success, and gives standard output.
    #[track_caller]
    pub(crate) fn bytes(self) -> Vec<u8> {
        let description = format!("{:?}", self.command.get_args().collect::<Vec<_>>());
        let outcome = self.run();
        assert_eq!(outcome.code, Some(0), "dfs {description}: {}", outcome.stderr);
        outcome.stdout
    }

    /// Asserts success, and gives standard output as text.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    /// Asserts success, and gives standard output as JSON.
    #[track_caller]
    pub(crate) fn json(self) -> Value {
        serde_json::from_slice(&self.bytes()).unwrap()
    }

    /// Asserts exit code 1 and one line of error that holds all of `words`.
    #[track_caller]
    pub(crate) fn fails_with(self, words: &[&str]) {
        let Outcome { code, stderr, .. } = self.run();
        assert_eq!((code, stderr.lines().count()), (Some(1), 1), "{stderr}");
        assert!(words.iter().all(|word| stderr.contains(word)), "expected {words:?} in {stderr}");
    }
}

/// A running `dfs` process. Dropping this kills it.
pub(crate) struct Running {
    child: Child,
    stdout: File,
    stderr: File,
}

impl Running {
    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Keeps its standard input open for as long as it runs.
    pub(crate) fn hold_open(&mut self, stdin: ChildStdin) {
        self.child.stdin = Some(stdin);
    }

    pub(crate) fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub(crate) fn signal(&mut self, signal: Signal) {
        if !self.has_ended() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// What it has written so far.
    pub(crate) fn stdout(&self) -> Vec<u8> {
        contents(&self.stdout)
    }

    pub(crate) fn stderr(&self) -> String {
        String::from_utf8_lossy(&contents(&self.stderr)).into_owned()
    }

    #[track_caller]
    pub(crate) fn wait(&mut self) -> Outcome {
        let status = wait_for("the command ends", || self.child.try_wait().unwrap());
        Outcome { code: status.code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// Reads without moving the offset, which the process shares.
fn contents(file: &File) -> Vec<u8> {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    bytes
}

pub(crate) struct Outcome {
    /// `None` if a signal ended the process.
    pub(crate) code: Option<i32>,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

impl Outcome {
    pub(crate) fn text(&self) -> &str {
        std::str::from_utf8(&self.stdout).unwrap()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.stdout).unwrap()
    }
}
