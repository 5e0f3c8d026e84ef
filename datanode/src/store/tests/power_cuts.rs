//! Random lives of a replica, each stopped at every single change to the disk. What its writer was promised by then
//! must be there at the next start, and no byte that was never written.

use fastrand::Rng;

use super::*;

const LIVES: u64 = 60;
const STEPS: usize = 10;
/// Two, so that a copy may land beside the replica that it replaces, or on another disk.
const DIRS: [&str; 2] = ["/a", "/b"];

/// What a replica's writer knows. A step lowers it before it begins, and raises it once it has succeeded.
#[derive(Debug)]
struct Promise {
    stamp: GenStamp,
    /// All that was sent.
    content: Vec<u8>,
    flushed: usize,
    synced: usize,
    closed: bool,
}

struct Life<'a> {
    store: &'a Store,
    random: Rng,
    writer: Option<ReplicaWriter<'a>>,
    promise: Promise,
}

impl<'a> Life<'a> {
    /// Also says whether the disk lasted to the end.
    fn live(store: &'a Store, seed: u64) -> (Promise, bool) {
        let promise = Promise { stamp: STAMP, content: Vec::new(), flushed: 0, synced: 0, closed: false };
        let mut life = Self { store, random: Rng::with_seed(seed), writer: None, promise };
        let outcome = life.begin().and_then(|()| (0..STEPS).try_for_each(|_| life.step()));
        if let Err(error) = &outcome {
            assert_eq!(error.to_string(), "the disk has lost power", "seed {seed}");
        }
        (life.promise, outcome.is_ok())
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
                    self.store.sync(version(self.promise.stamp, self.promise.content.len()))?;
                }
                writer.acknowledger().acknowledge(writer.length());
                self.settle(self.promise.stamp, self.promise.content.len());
                Ok(())
            }
            (Some(_), 7) => self.close(),
            (Some(_), 8) => self.resume(self.next_stamp()),
            (None, 0..3) => self.resume(self.next_stamp()),
            (None, 3..6) => self.resume(self.promise.stamp),
            (None, 6..8) => self.copy(),
            _ => self.recover(),
        }
    }

    /// Sends an unfinished chunk again as Java does, or goes on from its middle as others do.
    fn write(&mut self) -> io::Result<()> {
        let length = self.promise.content.len();
        let (offset, most) = if self.random.bool() { (length / 512 * 512, 1200) } else { (length, 512 - length % 512) };
        self.add_content(most);
        let writer = self.writer.as_mut().unwrap();
        write(writer, offset, &self.promise.content[offset..])?;
        if self.random.bool() {
            writer.acknowledger().acknowledge(writer.length());
            self.promise.flushed = self.promise.content.len();
        }
        Ok(())
    }

    fn close(&mut self) -> io::Result<()> {
        self.writer.take().unwrap().finalize()?;
        self.settle(self.promise.stamp, self.promise.content.len());
        Ok(())
    }

    /// An append, or a mended pipeline.
    fn resume(&mut self, stamp: GenStamp) -> io::Result<()> {
        let Promise { stamp: old, flushed, closed, ref content, .. } = self.promise;
        let lengths = flushed as u64..=content.len() as u64;
        self.promise.closed = false;
        let resumption = Resumption { stamps: old..=stamp, lengths, must_be_finalized: closed };
        self.writer = Some(self.store.resume(BLOCK, &resumption)?);
        self.settle(stamp, flushed);
        Ok(())
    }

    /// A truncation, or the recovery of a writer's block.
    fn recover(&mut self) -> io::Result<()> {
        let stamp = self.next_stamp();
        let promise = &mut self.promise;
        let least = if self.writer.take().is_some() { promise.flushed } else { 0 };
        let length = self.random.usize(least..=promise.content.len());
        promise.flushed = promise.flushed.min(length);
        promise.synced = promise.synced.min(length);
        promise.closed = false;
        truncate(self.store, promise.stamp, stamp, length)?;
        self.settle(stamp, length);
        Ok(())
    }

    fn copy(&mut self) -> io::Result<()> {
        copy_in(self.store, self.promise.stamp, &self.promise.content)?;
        self.settle(self.promise.stamp, self.promise.content.len());
        Ok(())
    }

    fn add_content(&mut self, most: usize) {
        let count = self.random.usize(1..=most);
        self.promise.content.extend(std::iter::repeat_with(|| self.random.u8(..)).take(count));
    }

    fn next_stamp(&self) -> GenStamp {
        GenStamp(self.promise.stamp.0 + 1)
    }

    /// The replica is synced, at exactly this length.
    fn settle(&mut self, stamp: GenStamp, length: usize) {
        let content = self.promise.content[..length].to_vec();
        self.promise = Promise { stamp, content, flushed: length, synced: length, closed: self.writer.is_none() };
    }
}

/// Starts on the disk, recovers the replica, and sees that at least `least` bytes then outlive one more power cut.
#[track_caller]
fn assert_kept(disk: &SimulatedDisk, promise: &Promise, least: usize, case: &str) {
    let store = open(disk, &DIRS).unwrap();
    let Some(Replica { block, state }) = store.describe(BLOCK) else {
        return assert!(least == 0 && !promise.closed, "{case}: the replica is gone");
    };
    assert!(block.stamp >= promise.stamp, "{case}: the replica is stale");
    assert!(state == ReplicaState::Finalized || !promise.closed, "{case}: the replica is open again");
    let mut length = block.length as usize;
    if state != ReplicaState::Finalized {
        let recovery = GenStamp(block.stamp.0 + 1);
        length = store.halt(version(promise.stamp, promise.synced), recovery).unwrap().unwrap().length as usize;
        if length == 0 && least == 0 {
            return;
        }
        store.seal(version(recovery, length), false).expect(case);
    }
    assert!(length >= least, "{case}: {length} bytes are left of {least}");
    let store = open(&disk.power_cut(), &DIRS).unwrap();
    assert_eq!(store.describe(BLOCK).map(|replica| replica.state), Some(ReplicaState::Finalized), "{case}");
    assert!(Some(&contents(&store).expect(case)[..]) == promise.content.get(..length), "{case}: the bytes differ");
}

/// `crash` gives the disk as the next start finds it, and how many bytes must be on it.
fn stop_everywhere(crash: impl Fn(&SimulatedDisk, &Promise, &mut Rng) -> (SimulatedDisk, usize)) {
    for seed in 0..LIVES {
        let mut random = Rng::with_seed(seed);
        for changes in 0.. {
            let disk = SimulatedDisk::new(1 << 20);
            let store = open(&disk, &DIRS).unwrap();
            disk.fail_after(changes);
            let (promise, lasted) = Life::live(&store, seed);
            let (disk, least) = crash(&disk, &promise, &mut random);
            assert_kept(&disk, &promise, least, &format!("seed {seed}, after {changes} changes"));
            if lasted {
                break;
            }
        }
    }
}

#[test]
fn synced_bytes_outlive_the_loss_of_all_that_was_not_synced() {
    stop_everywhere(|disk, promise, _| (disk.power_cut(), promise.synced));
}

#[test]
fn synced_bytes_outlive_a_power_cut_that_spares_some_sectors() {
    stop_everywhere(|disk, promise, random| (disk.ragged_power_cut(|| random.bool()), promise.synced));
}

#[test]
fn flushed_bytes_outlive_the_process() {
    stop_everywhere(|disk, promise, _| (disk.kill_process(), promise.flushed));
}
