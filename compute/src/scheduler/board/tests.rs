//! Stories of the board, with the tests playing the workers and the clock.

use std::sync::Arc;

use dfs_protocol::jobs::Counters;

use super::fixture::{DEAD_AFTER, PLAIN, STRAGGLER_AFTER, TIMING, WAIT, job, worker};
use super::*;
use crate::fault::Fault;
use crate::messages::{Assignment, StageSpec, Tally};
use crate::scheduler::stage::Nature;
use crate::splits::tests::node;

/// Worker `n` has one slot, beside node `n`.
struct Story {
    board: Board,
    now: Millis,
    /// How many orders each worker that still polls has seen.
    seen: BTreeMap<u16, u64>,
    running: BTreeMap<u16, Assignment<Option<Arc<StageSpec>>>>,
    /// The workers that were told to cancel an attempt.
    cancelled: Vec<u16>,
    ended: Vec<Ending>,
}

impl Story {
    fn new(workers: &[u16]) -> Self {
        Self::with_timing(workers, TIMING)
    }

    fn with_timing(workers: &[u16], timing: Timing) -> Self {
        let mut board = Board::new(timing);
        workers.iter().for_each(|&n| board.register(WorkerId(n.into()), worker(&node(n), 1), 0));
        Self {
            board,
            now: 0,
            seen: workers.iter().map(|&n| (n, 0)).collect(),
            running: BTreeMap::new(),
            cancelled: Vec::new(),
            ended: Vec::new(),
        }
    }

    /// One map task for the block on each of `homes`, then `reducers` reduce tasks. `name` starts with its user's.
    fn submit(&mut self, name: &str, homes: &[u16], reducers: usize, nature: Nature) {
        self.board.add(job(name, homes.iter().map(|&home| vec![node(home)]).collect(), reducers, nature));
        self.pass(0);
    }

    fn pass(&mut self, time: Millis) {
        self.now += time;
        let poll = |(&n, &seen): (&u16, &u64)| (n, PollOrders { worker: WorkerId(n.into()), seen });
        let polls: Vec<_> = self.seen.iter().map(poll).collect();
        polls.iter().for_each(|(_, poll)| self.board.heard_from(poll, self.now));
        self.ended.extend(self.board.advance(self.now).ended.into_iter().map(|(_, ending)| ending));
        for (n, poll) in polls {
            for order in self.board.orders(&poll).unwrap() {
                *self.seen.get_mut(&n).unwrap() += 1;
                match order {
                    Order::Run(assignment) => assert!(self.running.insert(n, assignment).is_none(), "{n} has one slot"),
                    Order::Cancel(_) => self.cancelled.push(n),
                    Order::Forget(_) => {}
                }
            }
        }
    }

    fn stop(&mut self, worker: u16, fault: Option<Fault>) {
        self.report(worker, fault, Tally::default());
    }

    fn report(&mut self, worker: u16, fault: Option<Fault>, mut tally: Tally) {
        let attempt = self.running.remove(&worker).unwrap().id;
        (tally.counters.output_records, tally.counters.shuffle_records) = (1, 1);
        self.board.attempt_stopped(ReportAttempt { worker: WorkerId(worker.into()), attempt, fault, tally }, self.now);
        self.pass(0);
    }

    fn finish_all(&mut self) {
        while let Some(&worker) = self.running.keys().next() {
            self.stop(worker, None);
        }
    }

    fn crash(&mut self, worker: u16) {
        self.seen.remove(&worker);
        self.running.remove(&worker);
    }

    /// Each busy worker, with the stage and task that it runs.
    fn busy(&self) -> Vec<(u16, usize, usize)> {
        self.running.iter().map(|(&worker, assignment)| (worker, assignment.id.stage, assignment.id.task)).collect()
    }

    fn counters(&self) -> Counters {
        self.board.jobs().values().next().unwrap().report().counters
    }
}

#[test]
fn a_task_waits_for_its_node_then_its_rack_then_goes_anywhere() {
    let mut story = Story::new(&[1, 2, 11]);
    story.submit("job", &[1, 1, 1, 1], 0, PLAIN);
    assert_eq!(story.busy(), [(1, 0, 0)]);
    story.pass(WAIT - 1);
    // A local launch does not renew the wait.
    story.stop(1, None);
    assert_eq!(story.busy(), [(1, 0, 1)]);
    story.pass(1);
    assert_eq!(story.busy(), [(1, 0, 1), (2, 0, 2)]);
    story.pass(WAIT);
    assert_eq!(story.busy(), [(1, 0, 1), (2, 0, 2), (11, 0, 3)]);
    story.finish_all();
    let counters = story.counters();
    assert_eq!((counters.data_local_tasks, counters.rack_local_tasks, counters.remote_tasks), (2, 1, 1));
}

#[test]
fn without_locality_tasks_go_out_in_order() {
    let mut story = Story::with_timing(&[1, 11], Timing { locality_wait: None, ..TIMING });
    story.submit("job", &[11, 1], 1, PLAIN);
    assert_eq!(story.busy(), [(1, 0, 0), (11, 0, 1)]);
    story.finish_all();
    assert_eq!((story.counters().remote_tasks, story.counters().reduce_tasks), (2, 1));
}

#[test]
fn the_wait_starts_only_when_a_slot_goes_idle() {
    let mut story = Story::new(&[1, 2]);
    story.submit("job", &[1, 2, 1], 0, PLAIN);
    story.pass(10 * WAIT);
    story.stop(2, None);
    assert_eq!(story.busy(), [(1, 0, 0)]);
}

#[test]
fn a_failed_attempt_is_retried_elsewhere_and_counted_once() {
    let mut story = Story::new(&[1, 2]);
    story.submit("job", &[1], 0, PLAIN);
    story.stop(1, Some(Fault::Transient("disk".into())));
    assert_eq!(story.busy(), [(2, 0, 0)]);
    story.stop(2, None);
    assert!(matches!(&story.ended[..], [Ending::Finished(winners)] if winners[0].attempt == 1));
    assert_eq!((story.counters().failed_attempts, story.counters().output_records), (1, 1));
}

#[test]
fn four_failures_or_one_fatal_fault_end_the_job() {
    let mut story = Story::new(&[1]);
    story.submit("a", &[1], 0, PLAIN);
    (0..4).for_each(|_| story.stop(1, Some(Fault::Transient("disk".into()))));
    story.submit("b", &[1], 0, PLAIN);
    story.stop(1, Some(Fault::Fatal("bad record".into())));
    let reasons = ["task 0 of stage 0 failed 4 times: disk", "bad record"];
    assert_eq!(story.ended, reasons.map(|reason| Ending::Failed(reason.into())));
    assert_eq!(story.busy(), []);
}

#[test]
fn a_dead_workers_tasks_and_shuffle_output_are_made_again() {
    let mut story = Story::new(&[1, 2]);
    story.submit("job", &[1, 1, 2], 1, Nature { speculate: false, ..PLAIN });
    story.stop(1, None);
    story.crash(1);
    story.stop(2, None);
    story.pass(DEAD_AFTER);
    assert_eq!(story.busy(), []);
    story.pass(1);
    // They first wait for the node that they will not get.
    story.pass(WAIT);
    story.finish_all();
    assert!(matches!(&story.ended[..], [Ending::Finished(_)]));
    let report = story.board.jobs().values().next().unwrap().report();
    assert_eq!(report.stages[0].workers, BTreeMap::from([("worker-2".into(), 3)]));
}

#[test]
fn a_lost_output_runs_its_task_again_and_its_readers_too_if_it_may_differ() {
    for (repeatable, reduce_attempts) in [(true, 3), (false, 4)] {
        let mut story = Story::new(&[1, 2]);
        story.submit("job", &[1, 2], 2, Nature { repeatable, ..PLAIN });
        [1, 2, 1].into_iter().for_each(|worker| story.stop(worker, None));
        let producer = story.running[&2].fetches[&0].producers[0].0.clone();
        story.stop(2, Some(Fault::OutputLost { producer, reason: "gone".into() }));
        // The producer's worker is under suspicion until it polls again.
        assert_eq!(story.busy(), []);
        story.pass(0);
        assert_eq!(story.busy(), [(1, 0, 0)]);
        story.finish_all();
        assert!(matches!(&story.ended[..], [Ending::Finished(_)]));
        let attempts = story.board.jobs().values().next().unwrap().attempts();
        assert_eq!(attempts.iter().filter(|attempt| attempt.stage == 1).count(), reduce_attempts);
    }
}

#[test]
fn a_small_job_does_not_wait_for_a_large_one() {
    for workers in [&[1][..], &[1, 2]] {
        let mut story = Story::new(workers);
        story.submit("ann-large", &workers.repeat(3), 0, PLAIN);
        story.submit("ann-small", &[1], 0, PLAIN);
        story.stop(1, None);
        assert_eq!(story.running[&1].id.job.0, "ann-small");
    }
}

#[test]
fn an_order_is_repeated_until_it_is_confirmed() {
    let mut story = Story::new(&[1]);
    story.submit("job", &[1], 0, PLAIN);
    let poll = |seen| PollOrders { worker: WorkerId(1), seen };
    assert_eq!(story.board.orders(&poll(0)).unwrap().len(), 1);
    assert!(story.board.orders(&poll(1)).unwrap().is_empty());
    assert!(story.board.orders(&PollOrders { worker: WorkerId(9), seen: 0 }).is_none());
}

#[test]
fn users_share_slots_equally_however_many_jobs_each_has() {
    let mut story = Story::new(&[1, 2, 3, 4]);
    let everywhere = [1, 2, 3, 4].repeat(4);
    ["ann-1", "ann-2", "ann-3", "bob-1"].iter().for_each(|name| story.submit(name, &everywhere, 0, PLAIN));
    (1..=4).for_each(|worker| story.stop(worker, None));
    assert_eq!(story.running.values().filter(|assignment| assignment.id.job.0 == "bob-1").count(), 2);
}

#[test]
fn a_job_whose_data_has_no_worker_is_not_starved_by_local_tasks() {
    let mut story = Story::new(&[1]);
    story.submit("ann-local", &[1; 20], 0, PLAIN);
    story.submit("bob-remote", &[11], 0, PLAIN);
    let turns = (0..20).position(|_| {
        story.pass(WAIT);
        story.stop(1, None);
        story.running[&1].id.job.0 == "bob-remote"
    });
    assert!(matches!(turns, Some(1..=7)), "{turns:?}");
}

#[test]
fn a_straggler_gets_one_rival_and_the_loser_is_cancelled() {
    for (winner, loser) in [(1, 2), (2, 1)] {
        let mut story = Story::new(&[1, 2, 3]);
        story.submit("job", &[1, 2], 1, PLAIN);
        story.crash(3);
        story.stop(2, None);
        story.pass(STRAGGLER_AFTER);
        assert_eq!(story.busy(), [(1, 0, 0)]);
        story.pass(1);
        assert_eq!(story.busy(), [(1, 0, 0), (2, 0, 0)]);
        story.stop(winner, None);
        assert_eq!(story.cancelled, [loser]);
        assert_eq!(story.running[&winner].fetches[&0].producers[0].0.attempt, usize::from(winner) - 1);
        // The loser finishes before it hears.
        story.stop(loser, None);
        story.finish_all();
        assert_eq!((story.counters().speculative_attempts, story.counters().output_records), (1, 3));
    }
}

#[test]
fn a_job_can_forbid_rivals() {
    let mut story = Story::new(&[1, 2]);
    story.submit("job", &[1, 2], 0, Nature { speculate: false, ..PLAIN });
    story.stop(2, None);
    story.pass(10 * STRAGGLER_AFTER);
    assert_eq!(story.busy(), [(1, 0, 0)]);
}

#[test]
fn a_worker_that_keeps_failing_is_avoided_for_a_while() {
    let mut story = Story::new(&[1, 2]);
    for name in ["a", "b", "c"] {
        story.submit(name, &[1], 0, PLAIN);
        story.stop(1, Some(Fault::Transient("disk".into())));
        story.stop(2, None);
    }
    story.submit("d", &[1], 0, PLAIN);
    story.pass(WAIT);
    assert_eq!(story.busy(), [(2, 0, 0)]);
    assert!(story.board.workers(story.now)[0].avoided);
    story.pass(10 * 60 * 1000);
    story.submit("e", &[1], 0, PLAIN);
    assert_eq!(story.running[&1].id.job.0, "e");
}

#[test]
fn a_job_that_fails_everywhere_is_no_workers_fault() {
    let mut story = Story::new(&[1, 2]);
    story.submit("job", &[1, 2, 1, 2, 1, 2], 0, PLAIN);
    while let Some(&worker) = story.running.keys().next() {
        story.stop(worker, Some(Fault::Transient("exit 1".into())));
    }
    assert!(matches!(&story.ended[..], [Ending::Failed(_)]));
    assert!(story.board.workers(story.now).iter().all(|worker| !worker.avoided));
}

#[test]
fn under_a_limit_a_stage_ends_once_it_has_enough_rows() {
    let mut story = Story::new(&[1, 2]);
    story.submit("job", &[1, 2].repeat(50), 1, Nature { enough_rows: Some(2), ..PLAIN });
    story.stop(1, None);
    story.stop(1, None);
    assert_eq!((story.cancelled.as_slice(), story.running[&1].fetches[&0].producers.len()), (&[2][..], 2));
    story.finish_all();
    assert!(matches!(&story.ended[..], [Ending::Finished(_)]));
    assert_eq!(story.counters().map_tasks, 2);
}

#[test]
fn a_shuffle_that_loses_or_doubles_rows_fails_its_job() {
    // Three maps write a row each. Each of two reducers gives a count for every time that it read all of its share.
    let ending = |counts: [&[u64]; 2]| {
        let mut story = Story::new(&[1]);
        story.submit("job", &[1, 1, 1], 2, PLAIN);
        (0..3).for_each(|_| story.stop(1, None));
        for rows in counts {
            let shares_read = rows.iter().map(|&rows| (0, rows)).collect();
            story.report(1, None, Tally { shares_read, ..Tally::default() });
        }
        story.ended.remove(0)
    };
    for counts in [[&[1][..], &[2]], [&[3], &[0]], [&[1], &[]], [&[], &[]]] {
        assert!(matches!(ending(counts), Ending::Finished(_)), "{counts:?}");
    }
    for (counts, words) in [
        ([&[1][..], &[1]], "stage 0 wrote 3 rows to its shuffle, but stage 1 read 2"),
        ([&[2], &[2]], "read 4"),
        ([&[4], &[]], "read 4"),
        ([&[1], &[1, 2]], "part 1 of the shuffle of stage 0 as 1 rows and as 2"),
    ] {
        assert!(matches!(ending(counts), Ending::Failed(reason) if reason.contains(words)), "{counts:?}");
    }
}

#[test]
fn a_worker_is_sent_each_stage_once() {
    let mut story = Story::new(&[1]);
    story.submit("job", &[1, 1], 2, PLAIN);
    for is_first in [true, false, true, false] {
        assert_eq!(story.running[&1].stage.is_some(), is_first);
        story.stop(1, None);
    }
}
