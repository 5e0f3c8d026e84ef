//! Tests of the store on simulated disks, and their helpers.

mod damage;
mod disks;
mod power_cuts;
mod writing;

use std::io::ErrorKind;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dfs_disk::{Disk, SimulatedDisk};
use dfs_hadoop_wire::transfer::checksums;
use dfs_types::calls::datanode::ReplicaState;
use dfs_types::{ClusterId, GenStamp};
use uuid::Uuid;

use super::*;

const BLOCK: BlockId = BlockId(1 << 30);
const STAMP: GenStamp = GenStamp(1001);
const NEXT_STAMP: GenStamp = GenStamp(1002);
const DATA_FILE: &str = "/a/blocks/000/blk_1073741824";
const META_FILE: &str = "/a/blocks/000/blk_1073741824_1001.meta";

fn open(disk: &SimulatedDisk, dirs: &[&str]) -> Result<Store, Error> {
    let disk: Arc<dyn Disk> = Arc::new(disk.clone());
    Store::open(&dirs.iter().map(|dir| (disk.clone(), PathBuf::from(dir))).collect::<Vec<_>>(), SpaceLimits::default())
}

fn fresh() -> (SimulatedDisk, Store) {
    let disk = SimulatedDisk::new(1 << 20);
    let store = open(&disk, &["/a"]).unwrap();
    (disk, store)
}

fn sample(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

fn sums(data: &[u8]) -> Vec<u8> {
    let mut sums = Vec::new();
    checksums::append(data, &mut sums);
    sums
}

fn write(writer: &mut ReplicaWriter, offset: usize, data: &[u8]) -> io::Result<()> {
    writer.write(offset as u64, data, &sums(data))
}

fn put(store: &Store, block: BlockId, data: &[u8]) -> io::Result<()> {
    let mut writer = store.create(block, STAMP, data.len() as u64)?;
    write(&mut writer, 0, data)?;
    writer.finalize().map(drop)
}

/// The whole replica, verified.
fn contents(store: &Store) -> io::Result<Vec<u8>> {
    let reader = store.read(BLOCK, STAMP, 0)?;
    let mut data = vec![0; reader.length() as usize];
    store.read_verified(&reader, 0, &mut data, &mut Vec::new()).map(|()| data)
}

fn version(stamp: GenStamp, length: usize) -> Block {
    Block { id: BLOCK, stamp, length: length as u64 }
}

fn copy_in(store: &Store, stamp: GenStamp, data: &[u8]) -> io::Result<()> {
    let mut copy = store.begin_copy(version(stamp, data.len()))?;
    copy.write(0, data, &sums(data))?;
    copy.install(ReplicaState::Finalized).map(drop)
}

fn appending(stamps: RangeInclusive<GenStamp>, length: usize) -> ReopenRequest {
    ReopenRequest { stamps, lengths: length as u64..=length as u64, must_be_finalized: true }
}

fn truncate(store: &Store, old: GenStamp, new: GenStamp, length: usize) -> io::Result<()> {
    store.init_recovery(version(old, length), new)?;
    store.finalize_recovery(version(new, length), false).map(drop)
}
