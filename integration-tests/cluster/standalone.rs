//! Servers that a test starts one by one, as an operator would, without `dfs up`.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use tokio::net::TcpSocket;

use crate::command::{Running, dfs};

/// A port that stays reserved across restarts of the process that listens on it.
pub(crate) struct Port(TcpSocket);

impl Port {
    pub(crate) fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).and_then(|()| socket.bind(([0, 0, 0, 0], 0).into())).unwrap();
        Self(socket)
    }

    pub(crate) fn address(&self) -> SocketAddr {
        ([127, 0, 0, 1], self.0.local_addr().unwrap().port()).into()
    }
}

/// Runs `dfs` with these words as a server that ends with the test, however that ends.
#[track_caller]
pub(crate) fn serve(words: &str, dir: PathBuf) -> Running {
    try_serve(words, &dir).unwrap()
}

/// The error is what a server said that refused to start.
pub(crate) fn try_serve(words: &str, dir: &Path) -> Result<Running, String> {
    let words: Vec<_> = words.split_whitespace().chain(["--supervised", "--dir", dir.to_str().unwrap()]).collect();
    let (mut running, stdin, stdout) = dfs(&words).spawn_piped();
    running.hold_open(stdin);
    let report = BufReader::new(stdout).lines().next().transpose().unwrap().unwrap_or_default();
    if report.starts_with(r#"{"Ok""#) { Ok(running) } else { Err(format!("{report} {}", running.stderr())) }
}
