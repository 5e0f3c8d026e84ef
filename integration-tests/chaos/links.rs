//! The links between roles, and the injection of a network fault into one.

use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::server::Role;
use super::servers::Servers;
use crate::proxy::{self, Injection, Proxy};

/// How long a fault waits for a message. Another fault may have stopped the traffic.
const PATIENCE: Duration = Duration::from_millis(2500);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Lets a fault fall on any step of an exchange.
const MAX_SKIPPED_MESSAGES: usize = 3;

/// The messages to servers in one role that hold a text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Link {
    pub(super) name: &'static str,
    pub(super) to: Role,
    pub(super) text: &'static str,
}

const fn link(name: &'static str, to: Role, text: &'static str) -> Link {
    Link { name, to, text }
}

pub(super) const HEARTBEATS: Link = link("DataNode to NameNode", Role::NameNode, r#""user":"datanode""#);
const RAFT: Link = link("NameNode to NameNode", Role::NameNode, r#""user":"namenode-"#);
const BLOCKS: Link = link("anybody to DataNode", Role::DataNode, "");
const LINKS: [Link; 10] = [
    link("client to NameNode", Role::NameNode, r#""user":"ada""#),
    link("client to NameNode, about jobs", Role::NameNode, "/api/v1/jobs"),
    link("worker or scheduler to NameNode, for a job", Role::NameNode, r#""user":"joe""#),
    link("scheduler to NameNode", Role::NameNode, r#""user":"dfs""#),
    link("NameNode to scheduler", Role::Scheduler, "/api/v1/jobs"),
    link("worker to scheduler", Role::Scheduler, r#""user":"worker""#),
    link("worker to worker (shuffle)", Role::Worker, ""),
    HEARTBEATS,
    RAFT,
    BLOCKS,
];

impl Link {
    pub(super) fn all(servers: &Servers) -> Vec<Self> {
        LINKS.into_iter().filter(|&link| link != RAFT || servers.has_group()).collect()
    }

    /// Blocks do not travel in HTTP requests, which alone can be repeated.
    pub(super) fn suits(self, fault: Option<proxy::Fault>) -> bool {
        self != BLOCKS || !matches!(fault, Some(proxy::Fault::Repeat(_)))
    }

    /// Returns whether it struck.
    pub(super) fn inject(self, fault: proxy::Fault, servers: &Servers, random: &mut Rng) -> bool {
        let skip = random.usize(..=MAX_SKIPPED_MESSAGES);
        let proxies = self.proxies(servers, random);
        let injections: Vec<_> = proxies.iter().map(|proxy| proxy.once_after(skip, self.text, fault)).collect();
        let until_repeat = if let proxy::Fault::Repeat(after) = fault { after } else { Duration::ZERO };
        strikes_within(&injections, PATIENCE + until_repeat)
    }

    /// Returns whether there was a message to hold back.
    pub(super) fn hold(self, length: Duration, servers: &Servers, random: &mut Rng) -> bool {
        let holds: Vec<_> = self.proxies(servers, random).iter().map(|proxy| proxy.hold(self.text)).collect();
        strikes_within(&holds, PATIENCE).then(|| sleep(length)).is_some()
    }

    /// One server's proxy, or every NameNode's for calls that go only to the leader.
    fn proxies<'a>(self, servers: &'a Servers, random: &mut Rng) -> Vec<&'a Proxy> {
        let all: Vec<_> = servers.with(self.to).map(|server| &server.proxy).collect();
        if self.to == Role::NameNode && self != RAFT { all } else { random.choose_multiple(all, 1) }
    }
}

fn strikes_within(injections: &[Injection], limit: Duration) -> bool {
    let began = Instant::now();
    let has_struck = || injections.iter().any(Injection::has_struck);
    while !has_struck() && began.elapsed() < limit {
        sleep(POLL_INTERVAL);
    }
    has_struck()
}
