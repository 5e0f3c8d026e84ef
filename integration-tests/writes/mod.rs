//! Writes that outlive their DataNodes, their NameNode and their writer.

mod appends;
mod crashed_writers;
mod disks;
mod pipelines;

use std::fs;

use dfs_client::{Bytes, Client, CreateOptions, DfsPath, FileStatus, FileWriter, LocatedBlock};

use crate::cluster::{Cluster, Process};
use crate::wait::{block_on, wait_until};

fn path(text: &str) -> DfsPath {
    text.parse().unwrap()
}

#[track_caller]
fn create(client: &Client, name: &str, block_size: u64) -> FileWriter {
    block_on(client.create(&path(name), CreateOptions::default().block_size(block_size))).unwrap()
}

fn write_and_flush(writer: &mut FileWriter, bytes: &[u8]) -> dfs_client::Result<()> {
    block_on(writer.write(Bytes::copy_from_slice(bytes)))?;
    block_on(writer.hflush())
}

#[track_caller]
fn append(client: &Client, name: &str, bytes: &[u8]) {
    let mut writer = block_on(client.append(&path(name))).unwrap();
    block_on(writer.write(Bytes::copy_from_slice(bytes))).unwrap();
    block_on(writer.close()).unwrap();
}

#[track_caller]
fn status(cluster: &Cluster, name: &str) -> FileStatus {
    block_on(cluster.client().status(&path(name))).unwrap()
}

/// Those that hold flushed bytes.
fn blocks(cluster: &Cluster, name: &str) -> Vec<LocatedBlock> {
    let client = cluster.client();
    let file = block_on(client.flushed(status(cluster, name))).unwrap();
    block_on(client.locate(&file)).unwrap()
}

/// The DataNodes of a file's last block. If it is being written, they are in the order of its pipeline.
fn holders(cluster: &Cluster, name: &str) -> Vec<Process> {
    let last = blocks(cluster, name).pop().unwrap();
    let datanodes = cluster.processes("datanode");
    let on_port = |port| datanodes.iter().find(|node| node.url().ends_with(&format!(":{port}"))).unwrap().clone();
    last.locations.iter().map(|node| on_port(node.http_port)).collect()
}

/// Waits until the disks hold three right replicas of each of a file's blocks, and no wrong one.
#[track_caller]
fn wait_for_three_replicas(cluster: &Cluster, name: &str, contents: &[u8]) {
    assert!(cluster.cat(name) == contents, "{name} differs");
    let blocks = blocks(cluster, name);
    wait_until("every block has three replicas, and all are right", || {
        let stored: Vec<_> = cluster.processes("datanode").iter().flat_map(Process::replicas).collect();
        blocks.iter().all(|LocatedBlock { block, offset, .. }| {
            let expected = &contents[*offset as usize..][..block.length as usize];
            let replicas = stored.iter().filter(|replica| replica.ends_with(format!("blk_{}", block.id)));
            replicas.map(|replica| fs::read(replica).is_ok_and(|bytes| bytes == expected)).eq([true; 3])
        })
    });
    wait_until("the NameNode knows it", || cluster.dfs(&["fsck", name]).run().code == Some(0));
}
