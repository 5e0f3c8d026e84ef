//! A cluster for one test: `dfs up` on free ports, in a temporary directory that goes away with it.

mod faults;
mod process;
mod proxies;
mod secured;
mod standalone;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use dfs_client::{Client, Security};
use rustix::process::Signal;
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpSocket;

pub(crate) use self::process::Process;
pub(crate) use self::secured::Transport;
pub(crate) use self::standalone::{Port, serve, try_serve};
use crate::certificates::AUTHORITY;
use crate::command::{Dfs, Running, USER, dfs};
use crate::http;
use crate::wait::wait_for;

/// `cluster.json`.
#[derive(Deserialize)]
pub(crate) struct Manifest {
    pub(crate) namenode: String,
    pub(crate) hdfs: String,
    pub(crate) processes: Vec<Process>,
}

pub(crate) struct Cluster {
    pub(crate) manifest: Manifest,
    /// The `dfs up` process. Its standard error is the log of the whole cluster.
    pub(crate) up: Running,
    flags: Vec<String>,
    env: Vec<(String, String)>,
    /// The processes that `dfs up` did not start, dead or alive, by name.
    unsupervised: Vec<(String, Running)>,
    /// The reserved ports of killed processes, by name. A restarted process can still bind them.
    reserved_ports: HashMap<String, Vec<TcpSocket>>,
    admin_token: Option<String>,
    root: TempDir,
}

impl Cluster {
    /// Three DataNodes.
    pub(crate) fn start() -> Self {
        Self::start_with(&[])
    }

    /// `flags` go to `dfs up`.
    pub(crate) fn start_with(flags: &[&str]) -> Self {
        Self::start_with_env(flags, &[])
    }

    /// `env` reaches every server, and again whenever one is restarted.
    pub(crate) fn start_with_env(flags: &[&str], env: &[(&str, &str)]) -> Self {
        Self::start_in(TempDir::new().unwrap(), flags, env)
    }

    /// Starts on whatever `root/cluster` already holds.
    pub(crate) fn start_in(root: TempDir, flags: &[&str], env: &[(&str, &str)]) -> Self {
        fs::create_dir(root.path().join("local")).unwrap();
        let flags: Vec<_> = flags.iter().map(|flag| flag.to_string()).collect();
        let env: Vec<_> = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let (up, manifest) = up(root.path(), &flags, &env);
        Self {
            manifest,
            up,
            flags,
            env,
            unsupervised: Vec::new(),
            reserved_ports: HashMap::new(),
            admin_token: None,
            root,
        }
    }

    /// The NameNode's address, with no slash at the end, or several with commas between them.
    pub(crate) fn url(&self) -> &str {
        &self.manifest.namenode
    }

    /// The directory that `dfs up` was given.
    pub(crate) fn dir(&self) -> PathBuf {
        self.root.path().join("cluster")
    }

    /// A path in the directory in which commands run.
    pub(crate) fn local(&self, name: &str) -> PathBuf {
        self.root.path().join("local").join(name)
    }

    /// Writes a file, and the directories above it, where commands run.
    pub(crate) fn write_local(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.local(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, contents)).unwrap();
    }

    /// A client command that is aimed at this cluster.
    pub(crate) fn dfs(&self, arguments: &[&str]) -> Dfs {
        dfs(arguments).env("DFS_NAMENODE", self.url()).envs(&self.credentials()).current_dir(self.local(""))
    }

    /// A client command, from the shell-quoted line that would follow `dfs`.
    pub(crate) fn typed(&self, line: &str) -> Dfs {
        self.dfs(&shlex::split(line).unwrap().iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// The library's client, as the superuser. Wait for its calls with `block_on`.
    pub(crate) fn client(&self) -> Client {
        self.client_with(self.admin_token.as_deref())
    }

    pub(crate) fn client_with(&self, token: Option<&str>) -> Client {
        let mut security = Security::default();
        security.token = token.map(|token| token.parse().unwrap());
        security.tls = self.url().starts_with("https").then(|| AUTHORITY.trusted.clone());
        Client::with_security(self.url().split(',').map(|url| url.parse().unwrap()), USER, &security).unwrap()
    }

    /// Stores `contents` at `path`, whose directory must exist. `flags` go to `dfs put`.
    #[track_caller]
    pub(crate) fn put(&self, path: &str, contents: impl AsRef<[u8]>, flags: &[&str]) {
        self.dfs(&[&["put"], flags, &["-", path]].concat()).stdin(contents).ok();
    }

    #[track_caller]
    pub(crate) fn cat(&self, glob: &str) -> Vec<u8> {
        self.dfs(&["cat", glob]).bytes()
    }

    /// Every path below a directory.
    #[track_caller]
    pub(crate) fn tree(&self, path: &str) -> Vec<String> {
        self.dfs(&["ls", "-C", "-R", path]).ok().lines().map(str::to_owned).collect()
    }

    /// The JSON at one of the NameNode's routes, such as `/api/v1/cluster`.
    #[track_caller]
    pub(crate) fn get(&self, route: &str) -> Value {
        let url = format!("{}{route}", self.url().split(',').next().unwrap());
        let response = self.admin_token.as_ref().map_or_else(|| http::get(&url), |token| http::get_with(token, &url));
        assert_eq!(response.status, 200, "{route}: {}", response.json());
        response.json()
    }

    pub(crate) fn processes(&self, role: &str) -> Vec<Process> {
        self.manifest.processes.iter().filter(|process| process.role == role).cloned().collect()
    }

    /// By a name such as `namenode-0` or `datanode-2`.
    #[track_caller]
    pub(crate) fn process(&self, name: &str) -> &Process {
        self.manifest.processes.iter().find(|process| process.name == name).expect("no process has that name")
    }

    /// All that its processes have logged so far.
    pub(crate) fn log(&self) -> String {
        let unsupervised = self.unsupervised.iter().map(|(name, running)| format!("--- {name}\n{}", running.stderr()));
        self.up.stderr() + &unsupervised.collect::<String>()
    }

    /// Runs `dfs up` again on the same directory, once the last one has ended.
    pub(crate) fn start_again(&mut self) {
        (self.up, self.manifest) = up(self.root.path(), &self.flags, &self.env);
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The cluster's log:\n{}", self.log());
        }
        // Unlike SIGKILL, this returns only when no child can write to the directory any more.
        self.up.signal(Signal::TERM);
        self.up.wait();
    }
}

fn up(root: &Path, flags: &[String], env: &[(String, String)]) -> (Running, Manifest) {
    let manifest = root.join("cluster/cluster.json");
    let stale = fs::read(&manifest).ok();
    let fixed = ["up", "--dir", "cluster", "--port", "0", "--rpc-port", "0"].map(str::to_owned);
    let mut up = dfs(&[&fixed, flags].concat()).current_dir(root).envs(env).spawn();
    let text = wait_for("the cluster is ready", || {
        assert!(!up.has_ended(), "dfs up ended: {}", up.stderr());
        fs::read(&manifest).ok().filter(|text| Some(text) != stale.as_ref())
    });
    (up, serde_json::from_slice(&text).unwrap())
}

/// Random bytes, so that a misplaced block shows. The length is the seed.
pub(crate) fn random_bytes(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}
