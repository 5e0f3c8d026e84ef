//! The block manager and the real namespace, with model DataNodes, a hostile network and a clock of their own.
//!
//! A run is a storm of faults, then a calm in which the crashed nodes stay down, then one in which all are back. After
//! every step, no order may be on its way to a block's last good replica, and no node that the operator is told to
//! switch off may hold one. Each calm must bring every block back to full strength.
//!
//! `DFS_SIMULATION_RUNS=10000` makes it longer, and `DFS_SIMULATION_SEED` repeats one run.

mod checks;
mod clients;
mod datanode;
mod faults;
mod network;
mod orders;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use dfs_protocol::{BlockId, DfsPath};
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
/// Enough for several lost orders to time out, one after another.
const MAX_CALM: u64 = 600;

/// The size of a run. The seed alone decides it.
#[derive(Debug, Clone, Copy)]
struct Shape {
    nodes: usize,
    racks: usize,
    files: usize,
    storm_steps: u64,
}

impl Shape {
    fn of(seed: u64, random: &mut Rng) -> Self {
        if seed.is_multiple_of(100) {
            Self { nodes: 1000, racks: 25, files: 1500, storm_steps: 60 }
        } else {
            Self { nodes: random.usize(2..=9), racks: random.usize(1..=3), files: 12, storm_steps: 400 }
        }
    }
}

struct World {
    shape: Shape,
    random: Rng,
    step: u64,
    stormy: bool,
    namenode: Fixture,
    network: Network,
    nodes: Vec<DataNode>,
    /// Each file has one block.
    files: Vec<(DfsPath, BlockId)>,
    writing: Vec<Writing>,
    /// The bytes of each block that its writer was told are safe.
    promised: BTreeMap<BlockId, u64>,
    /// The nodes that have ever had each block, which saves searching a thousand disks.
    been_on: BTreeMap<BlockId, BTreeSet<usize>>,
    /// Blocks of which every replica was damaged at once.
    ruined: BTreeSet<BlockId>,
    /// Blocks that were being written to a node when it was decommissioned. If it is dead, their bytes are given up.
    forsaken: BTreeSet<BlockId>,
    /// How often each kind of thing happened.
    tally: BTreeMap<&'static str, u64>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let shape = Shape::of(seed, &mut random);
        let mut namenode = Fixture::new();
        namenode.state.blocks = BlockManager::new(DEAD_AFTER, random.u64(..), namenode.now);
        let nodes = (0..shape.nodes).map(|number| DataNode::new(number, number % shape.racks)).collect();
        let (network, files, writing, promised, been_on, ruined, forsaken, tally) = Default::default();
        Self {
            shape,
            random,
            step: 0,
            stormy: false,
            namenode,
            network,
            nodes,
            files,
            writing,
            promised,
            been_on,
            ruined,
            forsaken,
            tally,
        }
    }

    fn run(&mut self) {
        self.calm_down("the nodes join", Self::check_all_is_tidy);
        (0..self.shape.files).for_each(|_| self.create());
        self.stormy = true;
        for _ in 0..self.shape.storm_steps {
            for _ in 0..1 + self.shape.nodes / 50 {
                self.use_files();
                self.strike();
            }
            self.advance();
        }
        self.stormy = false;
        self.end_operations();
        self.calm_down("the faults stop", Self::check_full_strength);
        (0..self.nodes.len()).for_each(|node| self.nodes[node].is_up = true);
        self.calm_down("every node is back", Self::check_all_is_tidy);
    }

    fn calm_down(&mut self, when: &str, check: fn(&Self) -> Result<(), String>) {
        let end = self.step + MAX_CALM;
        loop {
            (0..5).for_each(|_| self.advance());
            match check(self) {
                Ok(()) => return,
                Err(fault) => assert!(self.step < end, "{MAX_CALM} steps after {when}, {fault}"),
            }
        }
    }

    fn advance(&mut self) {
        self.step += 1;
        self.namenode.now += STEP;
        self.tick();
        for node in 0..self.nodes.len() {
            if self.nodes[node].is_up {
                self.carry_out_orders(node);
                self.talk(node);
            }
        }
        self.deliver();
        self.go_on_writing();
        self.check_orders_are_safe();
        self.check_leavers_are_spare();
    }

    fn tick(&mut self) {
        let (State { namespace, blocks }, now) = (&mut self.namenode.state, self.namenode.now);
        while blocks.tick(namespace, self.step * STEP.as_millis() as u64, now) {}
        for block in blocks.stalled_recoveries(namespace, now) {
            self.namenode.edit(Change::RetryRecovery { block }).unwrap();
            self.note("recovery retried");
        }
    }

    fn one_in(&mut self, chances: u32) -> bool {
        self.random.u32(..chances) == 0
    }

    fn note(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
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
fn no_storm_loses_a_block_and_every_calm_restores_full_strength() {
    let one_seed = setting("DFS_SIMULATION_SEED");
    let seeds = one_seed.map_or(0..setting("DFS_SIMULATION_RUNS").unwrap_or(40), |seed| seed..seed + 1);
    let mut tally = BTreeMap::<_, u64>::new();
    for seed in seeds {
        let (_run, mut world) = (Run(seed), World::new(seed));
        world.run();
        world.tally.into_iter().for_each(|(what, count)| *tally.entry(what).or_default() += count);
    }
    println!("{tally:#?}");
    for what in ["copied", "deleted a live block's replica", "replaced a damaged replica", "recovered", "moved"] {
        assert!(one_seed.is_some() || tally.contains_key(what), "no run has {what}, so the runs prove little");
    }
}
