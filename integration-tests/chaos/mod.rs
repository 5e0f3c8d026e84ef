//! Clients and jobs work while servers are killed, paused and rolled back, disks fill up, and every link misbehaves. A
//! call or a job may fail, but no read may give a wrong byte or row or miss an acknowledged one, no server may exit,
//! work must go on after each round of faults, and the cluster must heal.
//!
//! A round has each kind of fault. `DFS_CHAOS_FAULTS` repeats rounds until that many have struck in each test.
//! `DFS_CHAOS_SEED` fixes the choices, though not their timing.

mod faults;
mod links;
mod rollback;
mod server;
mod servers;
mod tally;
mod workload;

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use chrono::Utc;
use fastrand::Rng;

use self::faults::Fault;
use self::server::Role;
use self::servers::Servers;
use self::tally::Tally;
use self::workload::Workload;
use crate::mounts::{Mounts, with_own_mounts};
use crate::wait::{DEADLINE, block_on, wait_until};

const FAULTS_AT_ONCE: usize = 4;

#[test]
fn nothing_is_lost_and_no_row_is_wrong_with_one_namenode() {
    with_own_mounts(|mounts| run(1, mounts));
}

#[test]
fn nothing_is_lost_and_no_row_is_wrong_with_three_namenodes() {
    with_own_mounts(|mounts| run(3, mounts));
}

fn run(namenodes: usize, mounts: Option<Mounts>) {
    let seed = env_number("DFS_CHAOS_SEED").unwrap_or(0);
    log(format_args!("DFS_CHAOS_SEED={seed}"));
    if mounts.is_none() {
        log("without user namespaces no disk can be filled, so only DataNodes run out of space, by their --reserve");
    }
    let mut random = Rng::with_seed(seed);
    let servers = Servers::start(namenodes, mounts);
    let workload = Workload::new(&servers);
    let tally = Tally::default();
    let workers = workload.run_during(random.fork(), || {
        workload.wait_for_progress();
        rollback::take_copies(&servers);
        while tally.total() < env_number("DFS_CHAOS_FAULTS").unwrap_or(1) {
            inject_round(&servers, &workload, &tally, &mut random);
            log(format_args!("{} faults have struck", tally.total()));
            workload.wait_for_progress();
        }
    });
    wait_until_healed(&servers);
    workers.into_iter().for_each(|mut worker| worker.check_at_rest());
    workload.check_files();
    servers.assert_running();
    eprintln!("With {namenodes} NameNode(s), {tally}");
}

/// A fault that found no traffic to strike is tried again after the others.
fn inject_round(servers: &Servers, workload: &Workload, tally: &Tally, random: &mut Rng) {
    let waiting = Mutex::new(VecDeque::from(Fault::round(servers, random)));
    let next = || waiting.lock().unwrap().pop_front().filter(|_| !workload.is_stopped());
    let began = Instant::now();
    let inject = |mut random: Rng| {
        let _stop_on_panic = workload.stop_on_panic();
        while let Some(fault) = next() {
            if fault.inject(servers, workload, &mut random) {
                tally.add(&fault);
            } else {
                assert!(began.elapsed() < 2 * DEADLINE, "{fault:?} never struck");
                if fault.link().is_some_and(|link| link.to == Role::Worker) {
                    restart_avoided_workers(servers);
                }
                waiting.lock().unwrap().push_back(fault);
            }
        }
    };
    thread::scope(|scope| {
        for random in (0..FAULTS_AT_ONCE).map(|_| random.fork()) {
            scope.spawn(move || inject(random));
        }
    });
}

/// After a full disk the scheduler avoids a worker for minutes, and the other then has nobody to fetch from.
fn restart_avoided_workers(servers: &Servers) {
    let workers = block_on(servers.client().workers());
    if workers.is_ok_and(|workers| workers.iter().any(|worker| worker.live && worker.avoided)) {
        log("restart the workers, since one is avoided");
        for mut worker in servers.lock(|server| server.role == Role::Worker) {
            worker.assert_running();
            worker.kill();
            worker.start();
        }
    }
}

fn wait_until_healed(servers: &Servers) {
    wait_until("every file is closed, and every draft gone", || {
        let listing = servers.dfs("ls -R --json /").run();
        listing.code == Some(0) && listing.json().as_array().unwrap().iter().all(|entry| entry["open"] == false)
    });
    for check in ["fsck /", "fsck --verify /", "admin namenodes verify"] {
        wait_until(&format!("`dfs {check}` passes"), || servers.dfs(check).run().code == Some(0));
    }
}

/// Timestamped like the servers' logs.
fn log(event: impl Display) {
    eprintln!("{} {event}", Utc::now().format("%T%.3f"));
}

fn env_number(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect(name))
}
