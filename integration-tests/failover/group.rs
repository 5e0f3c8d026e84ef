//! Three NameNodes that were started as an operator would start them, each behind a proxy, and two DataNodes.

use std::sync::Mutex;

use dfs_client::{Client, Url};
use rustix::process::Signal;
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::cluster::{Port, serve};
use crate::command::{Running, USER};
use crate::proxy::{Injection, Proxy};
use crate::wait::{block_on, wait_for, wait_until};

pub(super) struct Group {
    /// The proxies' addresses, by which everybody knows the NameNodes.
    pub(super) urls: Vec<Url>,
    namenodes: Vec<Running>,
    datanodes: Vec<Running>,
    ports: [Port; 3],
    proxies: [Proxy; 3],
    partition: Mutex<Vec<Injection>>,
    root: TempDir,
}

impl Group {
    pub(super) fn start() -> Self {
        let ports = [(); 3].map(|()| Port::reserve());
        let proxies = ports.each_ref().map(|port| Proxy::to(port.address()));
        let urls = proxies.iter().map(|proxy| proxy.url().parse().unwrap()).collect();
        let namenodes = Vec::new();
        let datanodes = Vec::new();
        let root = TempDir::new().unwrap();
        let mut group = Self { urls, namenodes, datanodes, ports, proxies, partition: Mutex::default(), root };
        group.namenodes = (0..3).map(|index| group.namenode(index)).collect();
        let words = format!("datanode --namenode {} --listen 127.0.0.1:0 --data-listen 127.0.0.1:0", group.addresses());
        group.datanodes =
            (0..2).map(|index| serve(&words, group.root.path().join(format!("datanode-{index}")))).collect();
        let client = group.client();
        wait_until("the DataNodes have joined", || {
            block_on(client.cluster()).is_ok_and(|all| all.datanodes.len() == 2)
        });
        group
    }

    fn addresses(&self) -> String {
        self.urls.iter().map(Url::as_str).collect::<Vec<_>>().join(",")
    }

    fn namenode(&self, index: usize) -> Running {
        let peers = self.addresses();
        let listen = self.ports[index].address();
        let words = format!("namenode --init --peers {peers} --listen {listen} --rpc-listen 127.0.0.1:0");
        serve(&words, self.root.path().join(format!("namenode-{index}")))
    }

    pub(super) fn client(&self) -> Client {
        Client::with_namenodes(self.urls.clone(), USER).unwrap()
    }

    /// The index and id of the leader, once all three answer and only one says that it leads.
    pub(super) fn leader(&self) -> (usize, u64) {
        let client = self.client();
        wait_for("the group agrees on a leader", || {
            let all = block_on(client.namenodes()).ok()?;
            let answers: Vec<_> = all.iter().map(|node| node.answer.as_ref()).collect::<Option<_>>()?;
            let leader = all.iter().zip(&answers).find(|(_, answer)| answer.leads)?.0;
            let agreed = answers.iter().all(|answer| answer.term == answers[0].term);
            let index = self.urls.iter().position(|url| *url == leader.member.url)?;
            agreed.then_some((index, leader.member.id.0))
        })
    }

    pub(super) fn signal(&mut self, index: usize, signal: Signal) {
        self.namenodes[index].signal(signal);
    }

    pub(super) fn restart(&mut self, index: usize) {
        self.namenodes[index].wait();
        self.namenodes[index] = self.namenode(index);
    }

    /// Cuts a NameNode off from the others, which call as the user `namenode-ID`, but not from its clients.
    pub(super) fn isolate(&self, (index, id): (usize, u64)) {
        let hold = |(other, proxy): (usize, &Proxy)| {
            let caller = if other == index { String::new() } else { id.to_string() };
            proxy.hold(&format!(r#""user":"namenode-{caller}"#))
        };
        *self.partition.lock().unwrap() = self.proxies.iter().enumerate().map(hold).collect();
    }

    pub(super) fn heal(&self) {
        self.partition.lock().unwrap().clear();
    }

    /// How many DataNodes have a file of this block.
    pub(super) fn replicas(&self, block: u64) -> usize {
        let name = format!("blk_{block}");
        WalkDir::new(self.root.path()).into_iter().flatten().filter(|entry| entry.file_name() == name.as_str()).count()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.namenodes.iter().chain(&self.datanodes).for_each(|server| eprintln!("---\n{}", server.stderr()));
        }
    }
}
