//! The faults that are injected into the servers, and undone a little later.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;

use super::log;
use crate::cluster::Cluster;

/// Some faults pass unnoticed, and others outlast `--dead-after` and a lease.
const MAX_FAULT_MILLIS: u64 = 3500;

#[derive(Debug, Clone, Copy)]
pub(super) enum Fault {
    Kill(Targets),
    Pause(Targets),
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Targets {
    NameNode,
    DataNodes(usize),
    All,
}

impl Fault {
    pub(super) const ALL: [Self; 7] = [
        Self::Kill(Targets::NameNode),
        Self::Kill(Targets::DataNodes(1)),
        Self::Kill(Targets::DataNodes(3)),
        Self::Kill(Targets::All),
        Self::Pause(Targets::NameNode),
        Self::Pause(Targets::DataNodes(1)),
        Self::Pause(Targets::DataNodes(2)),
    ];

    pub(super) fn inject(self, cluster: &mut Cluster, random: &mut Rng) {
        let (Self::Kill(targets) | Self::Pause(targets)) = self;
        let names = targets.choose(cluster, random);
        let length = Duration::from_millis(random.u64(..MAX_FAULT_MILLIS));
        log(format_args!("{self:?} for {length:?}: {names:?}"));
        match self {
            Self::Kill(_) => names.iter().for_each(|name| cluster.kill(name)),
            Self::Pause(_) => names.iter().for_each(|name| cluster.pause(name)),
        }
        sleep(length);
        match self {
            Self::Kill(_) => names.iter().for_each(|name| cluster.restart(name)),
            Self::Pause(_) => names.iter().for_each(|name| cluster.resume(name)),
        }
    }
}

impl Targets {
    fn choose(self, cluster: &Cluster, random: &mut Rng) -> Vec<String> {
        let named = |role| cluster.processes(role).into_iter().map(|process| process.name);
        let mut names: Vec<_> = match self {
            Self::NameNode => named("namenode").collect(),
            Self::DataNodes(count) => random.choose_multiple(named("datanode"), count),
            Self::All => named("namenode").chain(named("datanode")).collect(),
        };
        random.shuffle(&mut names);
        names
    }
}
