//! Writers, appenders and readers work while servers are killed, paused and restarted. A call may fail, but no read
//! may give a wrong byte or miss an acknowledged one, work must go on after each fault, and the cluster must heal.
//!
//! `DFS_CHAOS_ROUNDS` runs every fault that many times. `DFS_CHAOS_SEED` fixes the choices, though not their timing.

mod faults;
mod model;
mod workers;

use std::fmt::Display;
use std::sync::atomic::Ordering;
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use chrono::Utc;
use fastrand::Rng;

use self::faults::Fault;
use self::model::Model;
use self::workers::{Role, Workload};
use crate::cluster::Cluster;
use crate::wait::{block_on, wait_until};

/// Every timeout is short, so that a pause outlasts it.
const TIMEOUT: Duration = Duration::from_secs(1);
const FLAGS: [&str; 4] = ["--datanodes", "4", "--dead-after", "2s"];
const LEASES: [(&str, &str); 2] = [("DFS_LEASE_SOFT_LIMIT", "1s"), ("DFS_LEASE_HARD_LIMIT", "3s")];
const ROLES: [Role; 5] = [Role::Writer, Role::Writer, Role::Appender, Role::Appender, Role::Reader];

#[test]
fn acknowledged_writes_read_back_intact_under_faults() {
    let seed = env_number("DFS_CHAOS_SEED").unwrap_or(0);
    eprintln!("DFS_CHAOS_SEED={seed}");
    let mut random = Rng::with_seed(seed);
    let mut cluster = Cluster::start_with_env(&FLAGS, &LEASES);
    let model = Model::default();
    let workload = Workload::new(cluster.client().with_timeout(TIMEOUT), &model, &ROLES);

    thread::scope(|scope| {
        let workers = workload.start(scope, &mut random);
        let _stop_guard = workload.stop_guard();
        for _ in 0..env_number("DFS_CHAOS_ROUNDS").unwrap_or(1) {
            let mut faults = Fault::ALL;
            random.shuffle(&mut faults);
            for fault in faults {
                wait_for_progress(&workload, &workers);
                fault.inject(&mut cluster, &mut random);
            }
        }
        wait_for_progress(&workload, &workers);
    });

    log("the faults are over");
    wait_until("every file is closed, and every draft gone", || {
        let entries = cluster.dfs(&["ls", "-R", "--json", "/"]).json();
        entries.as_array().unwrap().iter().all(|entry| entry["open"] == false)
    });
    wait_until("every block has its replicas", || cluster.dfs(&["fsck", "/"]).run().code == Some(0));
    cluster.dfs(&["fsck", "--verify", "/"]).ok();
    let present = block_on(model.check_all(&cluster.client()));
    assert_eq!(cluster.tree("/"), present);
}

/// Timestamped like the servers' logs, which a failed test also prints.
fn log(event: impl Display) {
    eprintln!("{} {event}", Utc::now().format("%T%.3f"));
}

fn env_number(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect(name))
}

/// Waits until every worker has had another success.
fn wait_for_progress(workload: &Workload, workers: &[ScopedJoinHandle<()>]) {
    let successes = || workload.successes.iter().map(|count| count.load(Ordering::Relaxed));
    let before: Vec<_> = successes().collect();
    wait_until("every worker makes progress", || {
        assert!(!workers.iter().any(ScopedJoinHandle::is_finished), "a worker has found a fault");
        successes().zip(&before).all(|(now, &before)| now > before)
    });
}
