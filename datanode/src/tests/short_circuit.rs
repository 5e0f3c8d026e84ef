//! Short-circuit reads, which need a real disk.

use std::fs::File;
use std::io::IoSliceMut;
use std::os::unix::fs::FileExt;

use dfs_client::{Client, CreateOptions, FileReader};
use dfs_types::BlockId;
use rustix::io::{ReadWriteFlags, preadv2};
use tempfile::TempDir;
use tokio::task::JoinSet;

use super::files::{Cluster, path, rest_of, truncate_and_refill};
use super::{Arc, Config, DataNode, Error, Node, eventually, sample};

const LENGTH: usize = 3_000_001;

/// A cluster with one more DataNode, which holds a replica of `/f`.
struct LocalCluster {
    client: Client,
    node: Arc<Node>,
    block: BlockId,
    _running: (Cluster, JoinSet<Result<(), Error>>),
    dir: TempDir,
}

impl LocalCluster {
    async fn start() -> Self {
        let cluster = Cluster::start().await;
        let dir = tempfile::tempdir().unwrap();
        let mut task = JoinSet::new();
        let config = Config::new(vec![dir.path().into()], cluster.client.namenode().clone());
        let datanode = DataNode::start(config).await.unwrap();
        let node = datanode.node.clone();
        let client = cluster.client.near(datanode.node.info.id);
        task.spawn(datanode.run());
        eventually("it has joined", async || client.cluster().await.unwrap().datanodes.len() == 4).await;
        let mut writer = client.create(&path("/f"), CreateOptions::default().replication(4)).await.unwrap();
        writer.write(sample(LENGTH).into()).await.unwrap();
        writer.close().await.unwrap();
        Self { client, block: node.store.block_ids()[0], node, _running: (cluster, task), dir }
    }

    async fn open(&self) -> FileReader {
        self.client.open(&path("/f")).await.unwrap()
    }

    fn replica(&self) -> File {
        let path = self.dir.path().join(format!("blocks/000/blk_{}", self.block));
        File::options().read(true).write(true).open(path).unwrap()
    }
}

#[tokio::test]
async fn any_range_is_short_circuited_where_the_filesystem_allows_and_counts_as_served() {
    let cluster = LocalCluster::start().await;
    let data = sample(LENGTH);
    let can_poll = preadv2(cluster.replica(), &mut [IoSliceMut::new(&mut [0])], 0, ReadWriteFlags::NOWAIT).is_ok();
    let mut reader = cluster.open().await;
    let first = reader.read().await.unwrap().unwrap();
    assert_eq!(first.len() == 1 << 20, can_poll, "no packet is as long as a piece that is read directly");
    assert_eq!([&first[..], &rest_of(&mut reader).await.unwrap()].concat(), data);
    for range in [1..2, 511..70_000, 2_999_999..LENGTH, 1000..LENGTH - 1] {
        reader.seek(range.start as u64);
        reader.set_limit(range.end as u64);
        assert_eq!(rest_of(&mut reader).await.unwrap(), data[range]);
    }
    let read = reader.traffic();
    eventually("every byte is counted", async || cluster.node.usage().await.bytes_served == read.local).await;
    assert_eq!(read.remote, 0);
    drop(reader);
    eventually("the short-circuit read has ended", async || cluster.node.usage().await.transfers == 0).await;
}

#[tokio::test]
async fn a_reader_fails_over_when_its_local_replica_is_corrupted_or_truncated() {
    let corrupt: [fn(File); 2] =
        [|file| file.write_all_at(b"spoilt", 2_500_000).unwrap(), |file| file.set_len(2_500_000).unwrap()];
    for corrupt in corrupt {
        let cluster = LocalCluster::start().await;
        let mut reader = cluster.open().await;
        reader.set_limit(100_000);
        let start = rest_of(&mut reader).await.unwrap();
        corrupt(cluster.replica());
        reader.set_limit(u64::MAX);
        assert_eq!([start, rest_of(&mut reader).await.unwrap()].concat(), sample(LENGTH));
        assert!(reader.traffic().remote > 0);
    }
}

#[tokio::test]
async fn open_files_are_not_read_once_their_replica_is_truncated_and_refilled() {
    let cluster = LocalCluster::start().await;
    let mut reader = cluster.open().await;
    reader.set_limit(1 << 20);
    rest_of(&mut reader).await.unwrap();
    truncate_and_refill(&cluster.client, "/f").await;
    reader.set_limit(LENGTH as u64);
    let error = rest_of(&mut reader).await.map(|rest| rest.len()).unwrap_err();
    assert!(error.to_string().contains("it was truncated"), "{error}");
}
