//! The chaos test's cluster. Every timeout is short, so that a fault can outlast it.

use std::fs;
use std::path::Path;

use dfs_client::Client;
use fastrand::Rng;
use tempfile::TempDir;

use super::server::{Locked, Role, Server};
use crate::command::{Dfs, USER, dfs};
use crate::mounts::Mounts;
use crate::wait::{block_on, wait_until};

const DATANODES: usize = 4;
const WORKERS: usize = 2;
const DISK_BYTES: u64 = 256 << 20;
const NAMENODE_FLAGS: &str =
    "--init --dead-after 2s --lease-soft-limit 1s --lease-hard-limit 3s --trash-keep 5s --audit-size 1m";

pub(super) struct Servers {
    all: Vec<Server>,
    pub(super) mounts: Option<Mounts>,
    _root: TempDir,
}

impl Servers {
    pub(super) fn start(namenodes: usize, mounts: Option<Mounts>) -> Self {
        let root = TempDir::new().unwrap();
        let counts =
            [(Role::NameNode, namenodes), (Role::DataNode, DATANODES), (Role::Scheduler, 1), (Role::Worker, WORKERS)];
        let roles = counts.into_iter().flat_map(|(role, count)| (0..count).map(move |index| (role, index)));
        let all = roles.clone().map(|(role, index)| Server::new(role, index, root.path())).collect();
        let servers = Self { all, mounts, _root: root };
        for (server, (role, index)) in servers.all.iter().zip(roles) {
            match mounts {
                Some(mounts) => mounts.small_disk(&server.disk, DISK_BYTES),
                None => fs::create_dir(&server.disk).unwrap(),
            }
            server.lock().start_first(servers.flags(role, index));
        }
        let client = servers.client();
        wait_until("every server has joined", || {
            block_on(client.cluster()).is_ok_and(|cluster| cluster.datanodes.len() == DATANODES)
                && block_on(client.workers()).is_ok_and(|workers| workers.len() == WORKERS)
        });
        servers
    }

    fn flags(&self, role: Role, index: usize) -> String {
        let namenodes = self.namenode_urls().join(",");
        match role {
            Role::NameNode if self.has_group() => format!("{NAMENODE_FLAGS} --peers {namenodes}"),
            Role::NameNode => NAMENODE_FLAGS.to_owned(),
            Role::DataNode => format!("--namenode {namenodes}"),
            Role::Scheduler => format!("--namenode {namenodes} --dead-after 2s --locality-wait 100ms"),
            Role::Worker => {
                let datanode = self.with(Role::DataNode).nth(index).unwrap().direct_url();
                format!("--namenode {namenodes} --datanode {datanode} --slots 2")
            }
        }
    }

    /// The proxies' addresses, by which everybody knows the NameNodes.
    fn namenode_urls(&self) -> Vec<String> {
        self.with(Role::NameNode).map(|server| server.proxy.url()).collect()
    }

    pub(super) fn has_group(&self) -> bool {
        self.with(Role::NameNode).count() > 1
    }

    pub(super) fn client(&self) -> Client {
        Client::with_namenodes(self.namenode_urls().iter().map(|url| url.parse().unwrap()), USER).unwrap()
    }

    /// A client command, from the words that would follow `dfs`.
    pub(super) fn dfs(&self, line: &str) -> Dfs {
        dfs(&line.split(' ').collect::<Vec<_>>()).env("DFS_NAMENODE", self.namenode_urls().join(","))
    }

    pub(super) fn with(&self, role: Role) -> impl Iterator<Item = &Server> {
        self.all.iter().filter(move |server| server.role == role)
    }

    /// Locks the servers that are `wanted`, always in the same order, so that two faults never wait for each other.
    pub(super) fn lock(&self, wanted: impl Fn(&Server) -> bool) -> Vec<Locked<'_>> {
        let mut locked: Vec<_> = self.all.iter().filter(|server| wanted(server)).map(Server::lock).collect();
        locked.iter_mut().for_each(Locked::assert_running);
        locked
    }

    pub(super) fn lock_some(&self, role: Role, count: usize, random: &mut Rng) -> Vec<Locked<'_>> {
        let chosen = random.choose_multiple(self.with(role).map(|server| &server.name), count);
        self.lock(|server| chosen.contains(&&server.name))
    }

    pub(super) fn assert_running(&self) {
        self.lock(|_| true);
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("chaos-{}", std::process::id()));
            self.all.iter().for_each(|server| server.lock().save_log(&dir));
            eprintln!("The servers' logs are in {}", dir.display());
        }
    }
}
