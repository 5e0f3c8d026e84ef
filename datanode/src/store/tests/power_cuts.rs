//! Random sequences of operations on a replica, each crashed at every change to the disk. After a restart, every byte
//! guaranteed to the writer must be there, and no byte that was never written.

use fastrand::Rng;

use super::*;

const SCENARIOS: u64 = 60;
const STEPS: usize = 10;
/// Two, so that a copy may land beside the replica that it replaces, or on another disk.
const DIRS: [&str; 2] = ["/a", "/b"];

/// The guarantees that the writer has. A step weakens them before it begins, and strengthens them once it succeeds.
#[derive(Debug)]
struct Expected {
    stamp: GenStamp,
    /// All that was sent.
    content: Vec<u8>,
    flushed: usize,
    synced: usize,
    closed: bool,
}

struct Scenario<'a> {
    store: &'a Store,
    random: Rng,
    writer: Option<ReplicaWriter<'a>>,
    expected: Expected,
}

impl<'a> Scenario<'a> {
    /// Returns the guarantees at the end, and whether all steps ran before the disk failed.
    fn run(store: &'a Store, seed: u64) -> (Expected, bool) {
        let expected = Expected { stamp: STAMP, content: Vec::new(), flushed: 0, synced: 0, closed: false };
        let mut scenario = Self { store, random: Rng::with_seed(seed), writer: None, expected };
        let outcome = scenario.begin().and_then(|()| (0..STEPS).try_for_each(|_| scenario.step()));
        if let Err(error) = &outcome {
            assert_eq!(error.to_string(), "the disk has lost power", "seed {seed}");
        }
        (scenario.expected, outcome.is_ok())
    }

    fn begin(&mut self) -> io::Result<()> {
        if self.random.u8(..4) == 0 {
            self.add_content(1500);
            return self.copy();
        }
        self.writer = Some(self.store.create(BLOCK, STAMP, 0)?);
        self.write()
    }

    fn step(&mut self) -> io::Result<()> {
        match (self.writer.as_mut(), self.random.u8(..10)) {
            (Some(_), 0..5) => self.write(),
            (Some(writer), 5..7) => {
                if self.random.bool() {
                    writer.sync()?;
                } else {
                    self.store.sync(version(self.expected.stamp, self.expected.content.len()))?;
                }
                writer.ack_recorder().acknowledge(writer.length());
                self.record_synced(self.expected.stamp, self.expected.content.len());
                Ok(())
            }
            (Some(_), 7) => self.close(),
            (Some(_), 8) => self.reopen(self.next_stamp()),
            (None, 0..3) => self.reopen(self.next_stamp()),
            (None, 3..6) => self.reopen(self.expected.stamp),
            (None, 6..8) => self.copy(),
            _ => self.recover(),
        }
    }

    /// Resends a partial chunk as Java does, or continues from its middle as other clients do.
    fn write(&mut self) -> io::Result<()> {
        let length = self.expected.content.len();
        let (offset, max) = if self.random.bool() { (length / 512 * 512, 1200) } else { (length, 512 - length % 512) };
        self.add_content(max);
        let writer = self.writer.as_mut().unwrap();
        write(writer, offset, &self.expected.content[offset..])?;
        if self.random.bool() {
            writer.ack_recorder().acknowledge(writer.length());
            self.expected.flushed = self.expected.content.len();
        }
        Ok(())
    }

    fn close(&mut self) -> io::Result<()> {
        self.writer.take().unwrap().finalize()?;
        self.record_synced(self.expected.stamp, self.expected.content.len());
        Ok(())
    }

    /// An append, or a pipeline recovery.
    fn reopen(&mut self, stamp: GenStamp) -> io::Result<()> {
        let Expected { stamp: old, flushed, closed, ref content, .. } = self.expected;
        let lengths = flushed as u64..=content.len() as u64;
        self.expected.closed = false;
        let reopen_request = ReopenRequest { stamps: old..=stamp, lengths, must_be_finalized: closed };
        self.writer = Some(self.store.reopen(BLOCK, &reopen_request)?);
        self.record_synced(stamp, flushed);
        Ok(())
    }

    /// A truncation, or the recovery of a writer's block.
    fn recover(&mut self) -> io::Result<()> {
        let stamp = self.next_stamp();
        let expected = &mut self.expected;
        let min = if self.writer.take().is_some() { expected.flushed } else { 0 };
        let length = self.random.usize(min..=expected.content.len());
        expected.flushed = expected.flushed.min(length);
        expected.synced = expected.synced.min(length);
        expected.closed = false;
        truncate(self.store, expected.stamp, stamp, length)?;
        self.record_synced(stamp, length);
        Ok(())
    }

    fn copy(&mut self) -> io::Result<()> {
        copy_in(self.store, self.expected.stamp, &self.expected.content)?;
        self.record_synced(self.expected.stamp, self.expected.content.len());
        Ok(())
    }

    fn add_content(&mut self, max: usize) {
        let count = self.random.usize(1..=max);
        self.expected.content.extend(std::iter::repeat_with(|| self.random.u8(..)).take(count));
    }

    fn next_stamp(&self) -> GenStamp {
        GenStamp(self.expected.stamp.0 + 1)
    }

    /// Records that the replica is synced, at exactly this length.
    fn record_synced(&mut self, stamp: GenStamp, length: usize) {
        let content = self.expected.content[..length].to_vec();
        self.expected = Expected { stamp, content, flushed: length, synced: length, closed: self.writer.is_none() };
    }
}

/// Opens the store, recovers the replica, and checks that at least `min` bytes survive one more power cut.
#[track_caller]
fn assert_kept(disk: &SimulatedDisk, expected: &Expected, min: usize, case: &str) {
    let store = open(disk, &DIRS).unwrap();
    let Some(Replica { block, state }) = store.replica_info(BLOCK) else {
        return assert!(min == 0 && !expected.closed, "{case}: the replica is gone");
    };
    assert!(block.stamp >= expected.stamp, "{case}: the replica is stale");
    assert!(state == ReplicaState::Finalized || !expected.closed, "{case}: the replica is open again");
    let mut length = block.length as usize;
    if state != ReplicaState::Finalized {
        let recovery = GenStamp(block.stamp.0 + 1);
        length =
            store.init_recovery(version(expected.stamp, expected.synced), recovery).unwrap().unwrap().length as usize;
        if length == 0 && min == 0 {
            return;
        }
        store.finalize_recovery(version(recovery, length), false).expect(case);
    }
    assert!(length >= min, "{case}: {length} bytes are left of {min}");
    let store = open(&disk.power_cut(), &DIRS).unwrap();
    assert_eq!(store.replica_info(BLOCK).map(|replica| replica.state), Some(ReplicaState::Finalized), "{case}");
    assert!(Some(&contents(&store).expect(case)[..]) == expected.content.get(..length), "{case}: the bytes differ");
}

/// `crash` gives the disk as the next start finds it, and how many bytes must be on it.
fn crash_at_every_change(crash: impl Fn(&SimulatedDisk, &Expected, &mut Rng) -> (SimulatedDisk, usize)) {
    for seed in 0..SCENARIOS {
        let mut random = Rng::with_seed(seed);
        for changes in 0.. {
            let disk = SimulatedDisk::new(1 << 20);
            let store = open(&disk, &DIRS).unwrap();
            disk.fail_after(changes);
            let (expected, completed) = Scenario::run(&store, seed);
            let (disk, min) = crash(&disk, &expected, &mut random);
            assert_kept(&disk, &expected, min, &format!("seed {seed}, after {changes} changes"));
            if completed {
                break;
            }
        }
    }
}

#[test]
fn synced_bytes_outlive_the_loss_of_all_that_was_not_synced() {
    crash_at_every_change(|disk, expected, _| (disk.power_cut(), expected.synced));
}

#[test]
fn synced_bytes_outlive_a_power_cut_that_spares_some_sectors() {
    crash_at_every_change(|disk, expected, random| (disk.ragged_power_cut(|| random.bool()), expected.synced));
}

#[test]
fn flushed_bytes_outlive_the_process() {
    crash_at_every_change(|disk, expected, _| (disk.kill_process(), expected.flushed));
}
