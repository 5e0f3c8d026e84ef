//! The block manager and the real namespace, with model DataNodes, a faulty network and a fake clock.
//!
//! A run has three phases: faults, then recovery with the crashed nodes still down, then recovery with all nodes back.
//! After every step, no command may be in flight to delete a block's last good replica, and no node that is reported
//! safe to switch off may hold one. Each recovery phase must restore full replication.
//!
//! `DFS_SIMULATION_RUNS=10000` makes it longer, and `DFS_SIMULATION_SEED` repeats one run.

mod checks;
mod clients;
mod commands;
mod datanode;
mod faults;
mod network;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use dfs_types::{BlockId, DfsPath};
use fastrand::Rng;

use self::clients::Writing;
use self::datanode::DataNode;
use self::network::Network;
use super::BlockManager;
use crate::fixture::Fixture;
use crate::namespace::Change;
use crate::state::State;

const DEAD_AFTER: Duration = Duration::from_secs(10);
/// One heartbeat interval.
const STEP: Duration = Duration::from_secs(1);
/// Enough for several lost commands to time out, one after another.
const MAX_RECOVERY_STEPS: u64 = 600;

/// The size of a run. The seed alone decides it.
#[derive(Debug, Clone, Copy)]
struct Scale {
    nodes: usize,
    racks: usize,
    files: usize,
    fault_steps: u64,
}

impl Scale {
    fn of(seed: u64, random: &mut Rng) -> Self {
        if seed.is_multiple_of(100) {
            Self { nodes: 1000, racks: 25, files: 1500, fault_steps: 60 }
        } else {
            Self { nodes: random.usize(2..=9), racks: random.usize(1..=3), files: 12, fault_steps: 400 }
        }
    }
}

struct World {
    scale: Scale,
    random: Rng,
    step: u64,
    faults_enabled: bool,
    namenode: Fixture,
    network: Network,
    nodes: Vec<DataNode>,
    /// Each file has one block.
    files: Vec<(DfsPath, BlockId)>,
    writing: Vec<Writing>,
    /// The bytes of each block that its writer was told are safe.
    acked_length: BTreeMap<BlockId, u64>,
    /// The nodes that have ever had each block, which saves searching a thousand disks.
    ever_stored_on: BTreeMap<BlockId, BTreeSet<usize>>,
    /// Blocks of which every replica was damaged at once.
    fully_corrupt: BTreeSet<BlockId>,
    /// Blocks that were being written to a node when it was decommissioned. If it is dead, their bytes are given up.
    abandoned: BTreeSet<BlockId>,
    /// How often each kind of thing happened.
    event_counts: BTreeMap<&'static str, u64>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let scale = Scale::of(seed, &mut random);
        let mut namenode = Fixture::new();
        namenode.state.blocks = BlockManager::new(DEAD_AFTER, random.u64(..), namenode.now);
        let nodes = (0..scale.nodes).map(|number| DataNode::new(number, number % scale.racks)).collect();
        let (network, files, writing, acked_length, ever_stored_on, fully_corrupt, abandoned, event_counts) =
            Default::default();
        Self {
            scale,
            random,
            step: 0,
            faults_enabled: false,
            namenode,
            network,
            nodes,
            files,
            writing,
            acked_length,
            ever_stored_on,
            fully_corrupt,
            abandoned,
            event_counts,
        }
    }

    fn run(&mut self) {
        self.run_until("the nodes join", Self::check_converged);
        (0..self.scale.files).for_each(|_| self.create());
        self.faults_enabled = true;
        for _ in 0..self.scale.fault_steps {
            for _ in 0..1 + self.scale.nodes / 50 {
                self.use_files();
                self.inject_fault();
            }
            self.advance();
        }
        self.faults_enabled = false;
        self.end_operations();
        self.run_until("the faults stop", Self::check_replication);
        (0..self.nodes.len()).for_each(|node| self.nodes[node].is_up = true);
        self.run_until("every node is back", Self::check_converged);
    }

    fn run_until(&mut self, when: &str, check: fn(&Self) -> Result<(), String>) {
        let end = self.step + MAX_RECOVERY_STEPS;
        loop {
            (0..5).for_each(|_| self.advance());
            match check(self) {
                Ok(()) => return,
                Err(fault) => assert!(self.step < end, "{MAX_RECOVERY_STEPS} steps after {when}, {fault}"),
            }
        }
    }

    fn advance(&mut self) {
        self.step += 1;
        self.namenode.now += STEP;
        self.tick();
        for node in 0..self.nodes.len() {
            if self.nodes[node].is_up {
                self.execute_commands(node);
                self.send_calls(node);
            }
        }
        self.deliver();
        self.continue_writes();
        self.check_deletions_are_safe();
        self.check_released_nodes_are_unneeded();
    }

    fn tick(&mut self) {
        let (State { namespace, blocks, .. }, now) = (&mut self.namenode.state, self.namenode.now);
        while blocks.tick(namespace, self.step * STEP.as_millis() as u64, now) {}
        for block in blocks.stalled_recoveries(namespace, now) {
            self.namenode.edit(Change::RetryRecovery { block }).unwrap();
            self.count_event("recovery retried");
        }
    }

    fn one_in(&mut self, chances: u32) -> bool {
        self.random.u32(..chances) == 0
    }

    fn count_event(&mut self, what: &'static str) {
        *self.event_counts.entry(what).or_default() += 1;
    }
}

/// Names the seed, whichever assertion fails.
struct Run(u64);

impl Drop for Run {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("Repeat this failure with DFS_SIMULATION_SEED={}", self.0);
        }
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().expect(name))
}

#[test]
fn faults_lose_no_block_and_replication_recovers_afterwards() {
    let one_seed = setting("DFS_SIMULATION_SEED");
    let seeds = one_seed.map_or(0..setting("DFS_SIMULATION_RUNS").unwrap_or(40), |seed| seed..seed + 1);
    let mut event_counts = BTreeMap::<_, u64>::new();
    for seed in seeds {
        let (_run, mut world) = (Run(seed), World::new(seed));
        world.run();
        world.event_counts.into_iter().for_each(|(what, count)| *event_counts.entry(what).or_default() += count);
    }
    println!("{event_counts:#?}");
    for what in ["copied", "deleted a live block's replica", "replaced a damaged replica", "recovered", "moved"] {
        assert!(one_seed.is_some() || event_counts.contains_key(what), "no run has {what}, so the runs prove little");
    }
}
