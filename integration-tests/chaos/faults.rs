//! The kinds of fault, each of which is injected, and undone a little later.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;

use super::links::Link;
use super::server::Role::{DataNode, NameNode, Scheduler, Worker};
use super::server::{Locked, Role};
use super::servers::Servers;
use super::workload::Workload;
use super::{log, rollback};
use crate::proxy;

/// Most faults are far shorter, and some outlast `--dead-after`, a lease and an election timeout.
const LONGEST: Duration = Duration::from_millis(3500);
const SHORTEST: Duration = Duration::from_millis(50);
/// Long enough for a server to want to write.
const SHORTEST_FULL_DISK: Duration = Duration::from_millis(500);
/// With this, a round has about as many faults in the network as elsewhere.
const FAULTS_PER_LINK: usize = 2;

#[derive(Debug, Clone, Copy)]
pub(super) enum Fault {
    Kill(Role, usize),
    KillAll,
    Pause(Role, usize),
    FillDisk(Role, usize),
    RollBack(Role),
    Message(Link, proxy::Fault),
    Hold(Link),
}

impl Fault {
    /// Every kind of fault, and some on every link, in a random order.
    pub(super) fn round(servers: &Servers, random: &mut Rng) -> Vec<Self> {
        let mut faults =
            vec![Self::KillAll, Self::Kill(DataNode, 3), Self::Pause(DataNode, 2), Self::FillDisk(DataNode, 4)];
        for role in [NameNode, DataNode, Scheduler, Worker] {
            faults.extend([Self::Kill(role, 1), Self::Pause(role, 1), Self::RollBack(role)]);
            faults.extend((servers.mounts.is_some() || role == DataNode).then_some(Self::FillDisk(role, 1)));
        }
        (0..FAULTS_PER_LINK).for_each(|_| faults.extend(Self::one_on_each_link(servers, random)));
        random.shuffle(&mut faults);
        faults
    }

    fn one_on_each_link(servers: &Servers, random: &mut Rng) -> Vec<Self> {
        let mut kinds: Vec<_> = proxy::Fault::each(random, LONGEST).map(Some).into_iter().chain([None]).collect();
        random.shuffle(&mut kinds);
        let mut links = Link::all(servers);
        random.shuffle(&mut links);
        while !links.iter().zip(kinds.iter().cycle()).all(|(link, &kind)| link.suits(kind)) {
            random.shuffle(&mut links);
        }
        let pairs = links.into_iter().zip(kinds.into_iter().cycle());
        pairs.map(|(link, kind)| kind.map_or(Self::Hold(link), |kind| Self::Message(link, kind))).collect()
    }

    /// Returns whether it struck.
    pub(super) fn inject(self, servers: &Servers, workload: &Workload, random: &mut Rng) -> bool {
        let shortest = if let Self::FillDisk(..) = self { SHORTEST_FULL_DISK } else { SHORTEST };
        let length = LONGEST.mul_f64(random.f64().powi(3)).max(shortest);
        let targets = match self {
            Self::Message(link, fault) => return self.log_if(link.inject(fault, servers, random)),
            Self::Hold(link) => return self.log_if(link.hold(length, servers, random)),
            Self::RollBack(role) => return rollback::inject(role, servers, workload, random),
            Self::KillAll => servers.lock(|_| true),
            Self::Kill(role, count) | Self::Pause(role, count) | Self::FillDisk(role, count) => {
                servers.lock_some(role, count, random)
            }
        };
        let names: Vec<_> = targets.iter().map(|target| &target.server.name).collect();
        log(format_args!("{} for {length:.1?}: {names:?}", self.kind()));
        match self {
            Self::Pause(..) => pause(targets, length),
            Self::FillDisk(..) => fill_disks(targets, servers, length),
            _ => kill(targets, length, random),
        }
        true
    }

    fn log_if(self, has_struck: bool) -> bool {
        if let Some(link) = self.link().filter(|_| has_struck) {
            log(format_args!("{}: {}", self.kind(), link.name));
        }
        has_struck
    }

    pub(super) fn kind(&self) -> String {
        match self {
            Self::Kill(role, count) => format!("kill {count} {role:?}"),
            Self::KillAll => "kill every server".to_owned(),
            Self::Pause(role, count) => format!("pause {count} {role:?}"),
            Self::FillDisk(role, count) => format!("fill the disk of {count} {role:?}"),
            Self::RollBack(role) => format!("roll back the directory of 1 {role:?}"),
            Self::Message(_, proxy::Fault::CutRequest) => "network: cut a request short".to_owned(),
            Self::Message(_, proxy::Fault::CutReply) => "network: cut a reply short".to_owned(),
            Self::Message(_, proxy::Fault::Reset) => "network: reset".to_owned(),
            Self::Message(_, proxy::Fault::LoseReply) => "network: lose a reply".to_owned(),
            Self::Message(_, proxy::Fault::Delay(_)) => "network: delay a message".to_owned(),
            Self::Message(_, proxy::Fault::Repeat(_)) => "network: repeat a request".to_owned(),
            Self::Hold(_) => "network: hold a link back".to_owned(),
        }
    }

    pub(super) fn link(&self) -> Option<Link> {
        if let Self::Message(link, _) | Self::Hold(link) = self { Some(*link) } else { None }
    }
}

fn kill(mut targets: Vec<Locked>, length: Duration, random: &mut Rng) {
    targets.iter_mut().for_each(|target| target.signal(Signal::KILL));
    targets.iter_mut().for_each(Locked::kill);
    sleep(length);
    random.shuffle(&mut targets);
    targets.iter_mut().for_each(Locked::start);
}

fn pause(mut targets: Vec<Locked>, length: Duration) {
    targets.iter_mut().for_each(|target| target.signal(Signal::STOP));
    sleep(length);
    targets.iter_mut().for_each(|target| target.signal(Signal::CONT));
}

/// Fills them to the last byte. Without small disks, it restarts DataNodes with a reserve that no disk has.
fn fill_disks(mut targets: Vec<Locked>, servers: &Servers, length: Duration) {
    if let Some(mounts) = servers.mounts {
        let _ballast: Vec<_> = targets.iter().map(|target| mounts.fill(&target.server.disk, 0)).collect();
        return sleep(length);
    }
    let mut restart = |flags| {
        for target in &mut targets {
            target.assert_running();
            target.kill();
            target.try_start(flags).unwrap();
        }
    };
    restart("--reserve 1000t");
    sleep(length);
    restart("");
}
