//! Whole files, through the client library and a real NameNode.

use dfs_client::{Bytes, Client, CreateOptions, DfsPath, Error, FileReader, FileStatus, Result, Traffic};
use dfs_namenode::NameNode;
use futures::TryStreamExt;
use tempfile::TempDir;
use tokio::task::JoinSet;

use super::{TestNode, eventually, sample};

pub(super) struct Cluster {
    pub(super) client: Client,
    nodes: Vec<TestNode>,
    _namenode: JoinSet<Result<()>>,
    _dir: TempDir,
}

impl Cluster {
    pub(super) async fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mut config = dfs_namenode::Config::new(dir.path());
        config.init = true;
        config.superuser = "ann".into();
        let namenode = NameNode::start(config).await.unwrap();
        let client = Client::new(namenode.url().clone(), "ann").unwrap();
        let mut task = JoinSet::new();
        task.spawn(namenode.run());
        let mut nodes = Vec::new();
        for _ in 0..3 {
            nodes.push(TestNode::start(client.namenode()).await);
        }
        let live = async || client.cluster().await.unwrap().datanodes.iter().filter(|node| node.live).count();
        eventually("three DataNodes are live", async || live().await == 3).await;
        Self { client, nodes, _namenode: task, _dir: dir }
    }

    async fn put(&self, name: &str, data: &[u8], block_size: u64) -> Result<FileStatus> {
        let options = CreateOptions::default().block_size(block_size).atomic(true);
        let mut writer = self.client.create(&path(name), options).await?;
        // Pieces of uneven sizes, so that some are gathered into packets and some are cut.
        let mut rest = Bytes::copy_from_slice(data);
        let mut random = fastrand::Rng::with_seed(block_size);
        while !rest.is_empty() {
            writer.write(rest.split_to(random.usize(..=rest.len()))).await?;
        }
        writer.close().await
    }

    async fn get(&self, name: &str) -> Result<Vec<u8>> {
        rest_of(&mut self.client.open(&path(name)).await?).await
    }

    /// A reader that prefers the first node.
    async fn open_near(&self, name: &str) -> FileReader {
        self.client.near(self.nodes[0].node.info.id).open(&path(name)).await.unwrap()
    }

    async fn names(&self) -> Vec<String> {
        self.client.list(&DfsPath::root()).map_ok(|entry| entry.path.name().to_owned()).try_collect().await.unwrap()
    }
}

/// Cuts a file inside its first block, and fills it to its old length with other bytes.
pub(super) async fn truncate_and_refill(client: &Client, name: &str) {
    let length = client.status(&path(name)).await.unwrap().length as usize;
    client.truncate(&path(name), 100).await.unwrap();
    eventually("the file is closed", async || !client.status(&path(name)).await.unwrap().open).await;
    append(client, name, vec![7; length]).await;
}

async fn append(client: &Client, name: &str, bytes: Vec<u8>) {
    let mut writer = client.append(&path(name)).await.unwrap();
    writer.write(bytes.into()).await.unwrap();
    writer.close().await.unwrap();
}

pub(super) fn path(text: &str) -> DfsPath {
    text.parse().unwrap()
}

pub(super) async fn rest_of(reader: &mut FileReader) -> Result<Vec<u8>> {
    let mut all = Vec::new();
    while let Some(bytes) = reader.read().await? {
        all.extend_from_slice(&bytes);
    }
    Ok(all)
}

#[tokio::test]
async fn closed_files_of_any_length_survive_a_power_cut_on_every_datanode() {
    let mut cluster = Cluster::start().await;
    let shapes = [(0, 512), (1, 512), (1024, 1024), (1025, 1024), (20_000, 512), (3_000_001, 1_300_480)];
    for (length, block_size) in shapes {
        let status = cluster.put(&format!("/{length}"), &sample(length), block_size).await.unwrap();
        assert_eq!(cluster.client.locate(&status).await.unwrap().len() as u64, status.length.div_ceil(block_size));
    }
    for datanode in &mut cluster.nodes {
        datanode.kill().await;
        *datanode = TestNode::start_on(datanode.disk.power_cut(), cluster.client.namenode()).await;
        assert_eq!(datanode.node.store.usage().replicas, 47);
    }
    for (length, _) in shapes {
        let name = format!("/{length}");
        eventually("the file reads back", async || cluster.get(&name).await == Ok(sample(length))).await;
    }
}

#[tokio::test]
async fn any_sequence_of_seeks_and_limits_reads_the_right_bytes() {
    let cluster = Cluster::start().await;
    let data = sample(1_500_000);
    cluster.put("/f", &data, 600 << 10).await.unwrap();
    let mut reader = cluster.open_near("/f").await;
    let mut random = fastrand::Rng::with_seed(7);
    // The reader follows the file, not its name.
    cluster.client.rename(&path("/f"), &path("/moved"), false).await.unwrap();
    for _ in 0..200 {
        let nearby = (reader.position() as usize + random.usize(..1200)).saturating_sub(600);
        let start = if random.bool() { nearby } else { random.usize(..1_600_000) };
        let span = 1 << random.u32(..21);
        let end = data.len();
        let limit = start + random.usize(..span);
        reader.seek(start as u64);
        reader.set_limit(limit as u64);
        let expected = &data[start.min(end)..limit.min(end)];
        if random.bool() {
            assert!(rest_of(&mut reader).await.unwrap() == expected, "{start}..{limit}");
        } else {
            let bytes = reader.read().await.unwrap().unwrap_or_default();
            assert!(expected.starts_with(&bytes) && bytes.is_empty() == expected.is_empty(), "{start}..{limit}");
        }
    }
}

#[tokio::test]
async fn traffic_is_the_range_in_whole_chunks_and_agrees_with_the_datanodes() {
    let cluster = Cluster::start().await;
    let data = sample(10_000);
    cluster.put("/f", &data, 2048).await.unwrap();
    let mut reader = cluster.open_near("/f").await;
    reader.seek(1000);
    for (limit, received) in [(3000, 2560), (3072, 2560), (3073, 3072), (u64::MAX, 9488)] {
        let start = reader.position() as usize;
        reader.set_limit(limit);
        assert_eq!(rest_of(&mut reader).await.unwrap(), data[start..data.len().min(limit as usize)]);
        assert_eq!(reader.traffic(), Traffic { local: received, remote: 0 });
        assert_eq!(cluster.nodes[0].node.usage().await.bytes_served, received);
    }
}

#[tokio::test]
async fn a_block_is_read_as_long_as_each_chunk_is_good_somewhere() {
    let cluster = Cluster::start().await;
    let data = sample(4000);
    let file = cluster.put("/f", &data, 4096).await.unwrap();
    let block = cluster.client.locate(&file).await.unwrap()[0].block.id;
    for (node, offset) in [(0, 600), (1, 1600), (2, 1700), (0, 3999), (1, 3999)] {
        cluster.nodes[node].flip_byte(block, offset);
    }
    assert_eq!(rest_of(&mut cluster.open_near("/f").await).await.unwrap(), data);

    cluster.nodes[2].flip_byte(block, 3600);
    let mut reader = cluster.open_near("/f").await;
    let error = rest_of(&mut reader).await.unwrap_err();
    assert!(matches!(error, Error::BlockUnreadable { .. }) && error.to_string().contains("checksum"), "{error}");
    assert_eq!(reader.position(), 3584);
}

#[tokio::test]
async fn truncating_in_a_corrupt_chunk_keeps_a_good_replica_or_closes_the_file_with_the_corruption_visible() {
    for (damaged, readable) in [(2, 1200), (3, 1024)] {
        let cluster = Cluster::start().await;
        let data = sample(4000);
        let file = cluster.put("/f", &data, 4096).await.unwrap();
        let block = cluster.client.locate(&file).await.unwrap()[0].block.id;
        cluster.nodes[..damaged].iter().for_each(|node| node.flip_byte(block, 1100));
        cluster.client.truncate(&file.path, 1200).await.unwrap();
        eventually("the file is closed", async || !cluster.client.status(&file.path).await.unwrap().open).await;
        let mut reader = cluster.open_near("/f").await;
        assert_eq!(rest_of(&mut reader).await.is_ok(), readable == 1200);
        assert_eq!(reader.position(), readable as u64);
        reader.seek(0);
        reader.set_limit(readable as u64);
        assert_eq!(rest_of(&mut reader).await.unwrap(), data[..readable]);
    }
}

#[tokio::test]
async fn reads_and_writes_go_on_with_one_datanode_of_three() {
    let mut cluster = Cluster::start().await;
    let data = sample(5000);
    cluster.put("/before", &data, 512).await.unwrap();
    let mut reader = cluster.open_near("/before").await;
    assert_eq!(reader.read().await.unwrap().unwrap(), data[..512]);
    cluster.nodes[0].kill().await;
    cluster.nodes[1].kill().await;
    assert_eq!(rest_of(&mut reader).await.unwrap(), data[512..]);
    cluster.put("/after", &data, 512).await.unwrap();
    assert_eq!(cluster.get("/after").await.unwrap(), data);

    cluster.nodes[2].kill().await;
    assert!(matches!(cluster.get("/after").await, Err(Error::BlockUnreadable { .. })));
    let error = cluster.put("/never", &data, 512).await;
    assert!(matches!(error, Err(Error::NoDataNodes { .. })), "{error:?}");
}

#[tokio::test]
async fn a_full_disk_is_named_as_the_cause_and_the_space_comes_back() {
    let cluster = Cluster::start().await;
    let mut writer = cluster.client.create(&path("/big"), CreateOptions::default().atomic(true)).await.unwrap();
    writer.write(sample(1 << 20).into()).await.unwrap();
    // Only now, or the NameNode might hear of it and choose other nodes.
    cluster.nodes.iter().for_each(|datanode| datanode.disk.set_capacity(2 << 20));
    let written = writer.write(sample(8 << 20).into()).await;
    let error = writer.close().await.unwrap_err();
    assert!(written.is_ok() || written == Err(error.clone()), "{written:?}");
    let error = error.to_string();
    assert!(error.starts_with("/big: ") && error.contains("its disk ran out of space"), "{error}");
    let empty = || cluster.nodes.iter().all(|datanode| datanode.node.store.usage().replicas == 0);
    eventually("the draft is gone", async || cluster.names().await.is_empty() && empty()).await;
    cluster.put("/small", &sample(900_000), 16 << 20).await.unwrap();
}

#[tokio::test]
async fn an_atomic_write_replaces_its_target_only_when_it_is_closed() {
    let cluster = Cluster::start().await;
    let name = format!("/{}", "n".repeat(255));
    cluster.put(&name, b"old", 512).await.unwrap();
    assert_eq!(cluster.put(&name, b"", 512).await, Err(Error::AlreadyExists { path: path(&name) }));
    assert_eq!(cluster.put("/", b"", 512).await, Err(Error::IsADirectory { path: DfsPath::root() }));
    for keep in [false, true] {
        let options = CreateOptions::default().atomic(true).overwrite(true).block_size(512);
        let mut writer = cluster.client.create(&path(&name), options).await.unwrap();
        writer.write(sample(2000).into()).await.unwrap();
        assert_eq!(cluster.get(&name).await.unwrap(), b"old");
        if keep {
            drop(writer.close().await.unwrap())
        } else {
            writer.abort().await.unwrap()
        }
        assert_eq!(cluster.names().await, [&name[1..]]);
    }
    assert_eq!(cluster.get(&name).await.unwrap(), sample(2000));
}

#[tokio::test]
async fn globs_walk_the_tree() {
    let cluster = Cluster::start().await;
    for name in ["/logs/a/1.txt", "/logs/a/2.csv", "/logs/b/1.txt", "/logs/file", "/logs/*", "/user/ann/x"] {
        cluster.put(name, b"", 512).await.unwrap();
    }
    for (glob, expected) in [
        ("/logs/*/1.txt", &["/logs/a/1.txt", "/logs/b/1.txt"][..]),
        ("hdfs://host:8020/logs/{b/*,a/*.csv,b/1.txt}", &["/logs/a/2.csv", "/logs/b/1.txt"]),
        (r"/logs/\*", &["/logs/*"]),
        ("../../logs/[a-e]/", &["/logs/a", "/logs/b"]),
        ("?", &["/user/ann/x"]),
        ("/", &["/"]),
        ("/logs/file/*", &[]),
        ("/logs/file/x", &[]),
        ("/nowhere/*", &[]),
    ] {
        let found = cluster.client.glob(glob).await.unwrap();
        assert_eq!(found.iter().map(|status| status.path.as_str()).collect::<Vec<_>>(), expected, "{glob}");
    }
}

#[tokio::test]
async fn a_reader_fails_rather_than_mix_bytes_from_before_and_after_a_truncation() {
    let cluster = Cluster::start().await;
    // One that has only located its block, one between two blocks, and one in the middle of a block that no socket's
    // buffers can hold.
    for (name, length, block_size, reads) in
        [("/located", 1000, 1 << 20, 0), ("/between", 2000, 1024, 1), ("/within", 24 << 20, 128 << 20, 1)]
    {
        cluster.put(name, &sample(length), block_size).await.unwrap();
        let mut reader = cluster.client.open(&path(name)).await.unwrap();
        for _ in 0..reads {
            reader.read().await.unwrap();
        }
        truncate_and_refill(&cluster.client, name).await;
        let error = rest_of(&mut reader).await.map(|rest| rest.len()).unwrap_err();
        assert_eq!(error.to_string(), format!("{name}: it was truncated while it was being read"));
    }
}

#[tokio::test]
async fn an_append_does_not_disturb_a_reader() {
    let cluster = Cluster::start().await;
    cluster.put("/f", &sample(1000), 1 << 20).await.unwrap();
    let mut reader = cluster.client.open(&path("/f")).await.unwrap();
    append(&cluster.client, "/f", vec![7; 1000]).await;
    assert_eq!(rest_of(&mut reader).await.unwrap(), sample(1000));
}
