//! One server of the chaos test, with a disk of its own, and a proxy in front of its ports.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use dfs_client::Url;
use rustix::process::Signal;

use crate::cluster::{Port, try_serve};
use crate::command::Running;
use crate::proxy::{ADVERTISED, Proxy};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Role {
    NameNode,
    DataNode,
    Scheduler,
    Worker,
}

pub(super) struct Server {
    pub(super) role: Role,
    pub(super) name: String,
    /// Holds its directory, and the older copy of that.
    pub(super) disk: PathBuf,
    pub(super) proxy: Proxy,
    /// For HTTP, and for its second port if it has one.
    ports: [Port; 2],
    process: Mutex<Process>,
}

#[derive(Default)]
struct Process {
    flags: String,
    running: Option<Running>,
    /// What its earlier runs logged.
    log: String,
}

impl Server {
    pub(super) fn new(role: Role, index: usize, root: &Path) -> Self {
        let name = format!("{role:?}-{index}").to_lowercase();
        let ports = [(); 2].map(|()| Port::reserve());
        let proxy = Proxy::in_front_of(&ports.each_ref().map(Port::address));
        Self { role, disk: root.join(&name), name, proxy, ports, process: Mutex::default() }
    }

    pub(super) fn dir(&self) -> PathBuf {
        self.disk.join("data")
    }

    /// Its own address, which bypasses the proxy.
    pub(super) fn direct_url(&self) -> Url {
        format!("http://{}", self.ports[0].address()).parse().unwrap()
    }

    /// Waits until no other fault has it. Take several in the order of [`Servers`](super::servers::Servers).
    pub(super) fn lock(&self) -> Locked<'_> {
        Locked { server: self, process: self.process.lock().unwrap_or_else(PoisonError::into_inner) }
    }

    fn command(&self) -> String {
        let [http, second] = self.ports.each_ref().map(Port::address);
        let role = match self.role {
            Role::NameNode => format!("namenode --rpc-listen {second}"),
            Role::DataNode => format!("datanode --data-listen {second}"),
            Role::Scheduler => "scheduler".to_owned(),
            Role::Worker => "worker".to_owned(),
        };
        format!("{role} --listen {http} --advertise {ADVERTISED}")
    }
}

/// A server whose process only the holder may stop and start.
pub(super) struct Locked<'a> {
    pub(super) server: &'a Server,
    process: MutexGuard<'a, Process>,
}

impl Locked<'_> {
    /// It keeps `flags` across restarts.
    pub(super) fn start_first(&mut self, flags: String) {
        self.process.flags = flags;
        self.start();
    }

    pub(super) fn start(&mut self) {
        self.try_start("").unwrap_or_else(|reason| panic!("{} did not start: {reason}", self.server.name));
    }

    pub(super) fn try_start(&mut self, more_flags: &str) -> Result<(), String> {
        let words = format!("{} {} {more_flags}", self.server.command(), self.process.flags);
        self.process.running = Some(try_serve(&words, &self.server.dir())?);
        Ok(())
    }

    fn has_exited(&mut self) -> bool {
        self.process.running.as_mut().is_none_or(Running::has_ended)
    }

    pub(super) fn assert_running(&mut self) {
        if self.has_exited() {
            let log = self.process.running.as_ref().map(Running::stderr).unwrap_or_default();
            panic!("{} has exited by itself: {}", self.server.name, log.lines().last().unwrap_or_default());
        }
    }

    pub(super) fn signal(&mut self, signal: Signal) {
        self.process.running.iter_mut().for_each(|running| running.signal(signal));
    }

    /// Sends SIGKILL, and waits until the process is gone.
    pub(super) fn kill(&mut self) {
        self.signal(Signal::KILL);
        if let Some(mut running) = self.process.running.take() {
            self.process.log += &format!("{}--- killed\n", running.wait().stderr);
        }
    }

    pub(super) fn save_log(&self, dir: &Path) {
        let latest = self.process.running.as_ref().map(Running::stderr).unwrap_or_default();
        let file = fs::create_dir_all(dir).and_then(|()| File::create(dir.join(&self.server.name)));
        if let Err(error) = file.and_then(|mut file| write!(file, "{}{latest}", self.process.log)) {
            eprintln!("cannot save the log of {}: {error}", self.server.name);
        }
    }
}
