//! A thousand workers under a seeded, mixed load: a few huge jobs, many middling ones, and a stream of small ones.
//!
//! Some workers are slow, some fail every task, and some crash. `DFS_SIMULATION_SEEDS` sets how many seeds run.

use dfs_job_spec::Counters;
use dfs_types::blocks::DataNodeInfo;
use fastrand::Rng;

use super::fixture::{PLAIN, TIMING, job, worker};
use super::*;
use crate::error::TaskError;
use crate::ids::AttemptId;
use crate::messages::{Assignment, TaskMetrics};
use crate::source::splits::tests::node;

const WORKERS: usize = 1000;
const WORKERS_PER_RACK: usize = 40;
const SLOTS: usize = 4;
const TICK: Millis = 1000;
/// Jobs arrive for this long.
const BUSY_FOR: Millis = 120_000;
const TASK_TIMES: std::ops::Range<Millis> = 3000..12_000;

#[derive(Clone, Copy, PartialEq)]
enum Health {
    Healthy,
    Slow,
    Failing,
    CrashesAt(Millis),
}

struct Machine {
    node: DataNodeInfo,
    health: Health,
    received: u64,
    /// Each attempt, with the time at which it will stop, and how.
    running: Vec<(AttemptId, Millis, Option<TaskError>)>,
}

struct World {
    random: Rng,
    state: SchedulerState,
    machines: Vec<Machine>,
    now: Millis,
    /// The jobs that have not started a task yet, and when each arrived.
    unserved: BTreeMap<JobId, Millis>,
    longest_wait: Millis,
    busiest: usize,
    totals: Counters,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut state = SchedulerState::new(TIMING);
        let machine = |n: usize| {
            let node = DataNodeInfo { rack: format!("/rack-{}", n / WORKERS_PER_RACK), ..node(n as u16) };
            state.register(WorkerId(n as u64), worker(&node, SLOTS), 0);
            let health = match random.u32(..1000) {
                0..5 => Health::Slow,
                5..8 => Health::Failing,
                8..11 => Health::CrashesAt(random.u64(..BUSY_FOR)),
                _ => Health::Healthy,
            };
            Machine { node, health, received: 0, running: Vec::new() }
        };
        let machines = (0..WORKERS).map(machine).collect();
        let (unserved, totals) = Default::default();
        Self { random, state, machines, now: 0, unserved, longest_wait: 0, busiest: 0, totals }
    }

    fn submit(&mut self, maps: usize) {
        let name = format!("user{}-{:07}-{maps}", self.random.u8(..8), self.now);
        let mut replica = || self.machines[self.random.usize(..WORKERS)].node.clone();
        let preferred_nodes = (0..maps).map(|_| vec![replica(), replica(), replica()]).collect();
        let reducers = if maps < 1000 { self.random.usize(..4) } else { 0 };
        self.state.add(job(&name, preferred_nodes, reducers, PLAIN));
        self.unserved.insert(JobId(name), self.now);
    }

    fn submit_arrivals(&mut self) {
        let kinds = [(60_000, 10_000..15_000), (5000, 100..1000), (TICK, 1..20)];
        for (every, maps) in kinds {
            if self.now < BUSY_FOR && self.now.is_multiple_of(every) {
                let maps = self.random.usize(maps);
                self.submit(maps);
            }
        }
    }

    fn is_down(&self, n: usize) -> bool {
        matches!(self.machines[n].health, Health::CrashesAt(time) if time <= self.now)
    }

    fn tick(&mut self) {
        self.submit_arrivals();
        let alive: Vec<usize> = (0..WORKERS).filter(|&n| !self.is_down(n)).collect();
        alive.iter().for_each(|&n| self.report(n));
        for (id, result) in self.state.advance(self.now).ended {
            assert!(matches!(result, JobResult::Succeeded(_)), "{id}: {result:?}");
            self.totals += &self.state.jobs()[&id].report().counters;
            self.state.remove(&id);
        }
        alive.iter().for_each(|&n| self.run_commands(n));
        self.busiest = self.busiest.max(self.machines.iter().map(|machine| machine.running.len()).sum());
        self.now += TICK;
    }

    fn report(&mut self, n: usize) {
        let worker = WorkerId(n as u64);
        let machine = &mut self.machines[n];
        self.state.heartbeat(&PollCommands { worker, received: machine.received }, self.now);
        for (attempt, _, error) in machine.running.extract_if(.., |(_, stops, _)| *stops <= self.now) {
            let mut metrics = TaskMetrics::default();
            metrics.counters.output_records = 1;
            self.state.attempt_stopped(ReportAttempt { worker, attempt, error, metrics }, self.now);
        }
    }

    fn run_commands(&mut self, n: usize) {
        let poll = PollCommands { worker: WorkerId(n as u64), received: self.machines[n].received };
        for command in self.state.commands(&poll).unwrap() {
            self.machines[n].received += 1;
            let mut cancel = |matches: &dyn Fn(&AttemptId) -> bool| {
                let attempts = self.machines[n].running.iter_mut().filter(|(id, ..)| matches(id));
                attempts
                    .for_each(|attempt| (attempt.1, attempt.2) = (0, Some(TaskError::Transient("cancelled".into()))));
            };
            match command {
                WorkerCommand::Cancel(attempt) => cancel(&|id| *id == attempt),
                WorkerCommand::RemoveJob(job) => cancel(&|id| id.job == job),
                WorkerCommand::Run(assignment) => self.run(n, assignment),
            }
        }
    }

    fn run<Stage>(&mut self, n: usize, Assignment { id, fetches, .. }: Assignment<Stage>) {
        if let Some(arrived) = self.unserved.remove(&id.job) {
            self.longest_wait = self.longest_wait.max(self.now - arrived);
        }
        let holder = |url: &url::Url| url.host_str().unwrap().trim_start_matches("worker-").parse().unwrap();
        let lost = fetches.values().flat_map(|fetch| &fetch.producers).find(|(_, url)| self.is_down(holder(url)));
        let (time, error) = match (self.machines[n].health, lost) {
            (Health::Failing, _) => (0, Some(TaskError::Transient("disk".into()))),
            (_, Some((id, _))) => {
                (0, Some(TaskError::FetchFailed { producer: id.clone(), reason: "refused".into(), unreachable: true }))
            }
            // So slow that only a speculative attempt lets the job end in time.
            (Health::Slow, _) => (100 * self.random.u64(TASK_TIMES), None),
            _ => (self.random.u64(TASK_TIMES), None),
        };
        self.machines[n].running.push((id, self.now + time, error));
        assert!(self.machines[n].running.len() <= SLOTS, "worker {n} was given more tasks than it has slots");
    }
}

#[test]
fn under_mixed_load_nearly_all_tasks_are_local_and_no_job_starves() {
    for seed in 0..std::env::var("DFS_SIMULATION_SEEDS").map_or(1, |seeds| seeds.parse().unwrap()) {
        let mut world = World::new(seed);
        while world.now < BUSY_FOR || !world.state.jobs().is_empty() {
            world.tick();
            assert!(world.now < 20 * BUSY_FOR, "seed {seed}: {:?} never ended", world.state.jobs().keys());
        }
        let World { totals, longest_wait, busiest, now, .. } = world;
        let local = totals.data_local_tasks as f64 / totals.map_tasks as f64;
        println!("seed {seed}: {local:.4} local, longest wait {longest_wait} ms, done at {now} ms, {totals:?}");
        assert!(busiest >= WORKERS * SLOTS * 99 / 100, "seed {seed}: the load never filled the cluster");
        assert!(totals.failed_attempts > 0 && totals.speculative_attempts > 0, "seed {seed}: nothing went wrong");
        assert_eq!(totals.output_records, totals.map_tasks + totals.reduce_tasks, "seed {seed}");
        assert!(local >= 0.98, "seed {seed}: only {local} of map tasks were local");
        assert!(longest_wait <= TASK_TIMES.end, "seed {seed}: a job waited {longest_wait} ms for its first slot");
    }
}
