//! Block tokens across pipeline recovery, expiry and rotation of the secret.

use std::fs;
use std::io::ErrorKind;

use dfs_client::{Bytes, Client, CreateOptions, DfsPath, Error, FileReader, FileStatus, LocatedBlock};
use dfs_hadoop_wire::block_token::{BlockAccess, BlockTokenIdentifier};
use dfs_net::security::Secret;
use dfs_types::calls::repair::ReportCorrupt;

use crate::cluster::{Cluster, Transport, random_bytes};
use crate::command::dfs;
use crate::wait::{block_on, wait_until};

const SHORT_LIVED: [(&str, &str); 1] = [("DFS_BLOCK_TOKEN_TTL", "3s")];

fn path(text: &str) -> DfsPath {
    text.parse().unwrap()
}

pub(super) fn locate(client: &Client, name: &str) -> (FileStatus, Vec<LocatedBlock>) {
    let file = block_on(async { client.flushed(client.status(&path(name)).await?).await }).unwrap();
    let blocks = block_on(client.locate(&file)).unwrap();
    (file, blocks)
}

fn read_to_end(reader: &mut FileReader) -> dfs_client::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(piece) = block_on(reader.read())? {
        bytes.extend(piece);
    }
    Ok(bytes)
}

/// Waits until every token issued so far has expired.
fn wait_for_token_expiry(cluster: &Cluster, name: &str) {
    let LocatedBlock { pool, block, token, .. } = locate(&cluster.client(), name).1.remove(0);
    let grant = BlockTokenIdentifier::verify(&token, &Secret::open(&cluster.secret_file()).unwrap()).unwrap();
    wait_until("the token expires", || grant.check(&pool, block.id, BlockAccess::Read).is_err());
}

#[test]
fn a_reader_renews_its_tokens_for_as_long_as_it_may_read() {
    let (cluster, data) = (Cluster::start_secured(Transport::Plain, &[], &SHORT_LIVED), random_bytes(20_000));
    cluster.put("/f", &data, &["--block-size", "4096"]);
    let ann = cluster.client_with(Some(&cluster.token(&["ann"])));
    let [mut reader, mut too_late] = [(); 2].map(|()| block_on(ann.open(&path("/f"))).unwrap());
    let (file, blocks) = locate(&ann, "/f");
    reader.set_limit(10_000);
    assert_eq!(read_to_end(&mut reader).unwrap(), data[..10_000]);
    wait_for_token_expiry(&cluster, "/f");

    reader.set_limit(u64::MAX);
    assert_eq!(read_to_end(&mut reader).unwrap(), data[10_000..]);
    assert!(block_on(ann.verify_replica(&file, &blocks[2], &blocks[2].locations[0])).unwrap().is_none());
    assert_eq!(block_on(ann.checksum(&file)), block_on(cluster.client().checksum(&file)));

    cluster.typed("chmod 600 /f").ok();
    assert!(matches!(read_to_end(&mut too_late), Err(Error::PermissionDenied { .. })));
}

#[test]
fn a_writer_recovers_its_pipeline_long_after_its_token_has_expired() {
    let mut cluster = Cluster::start_secured(Transport::Tls, &["--datanodes", "4"], &SHORT_LIVED);
    let (ann, data) = (cluster.client_with(Some(&cluster.token(&["ann"]))), Bytes::from(random_bytes(1_500_000)));
    let name = "/user/ann/f";
    let mut writer = block_on(ann.create(&path(name), CreateOptions::default())).unwrap();
    block_on(writer.write(data.slice(..700_001))).and_then(|()| block_on(writer.hflush())).unwrap();
    wait_for_token_expiry(&cluster, name);

    let pipeline = || locate(&ann, name).1.remove(0).locations;
    let (first, datanodes) = (pipeline().remove(0), cluster.processes("datanode"));
    let victim = datanodes.iter().find(|node| node.url().ends_with(&format!(":{}", first.http_port))).unwrap();
    cluster.kill(&victim.name);
    block_on(writer.write(data.slice(700_001..1_000_000))).and_then(|()| block_on(writer.hflush())).unwrap();
    assert!(pipeline().len() == 3 && !pipeline().contains(&first));
    block_on(writer.close()).unwrap();

    let mut writer = block_on(ann.append(&path(name))).unwrap();
    block_on(writer.write(data.slice(1_000_000..))).and_then(|()| block_on(writer.hflush())).unwrap();
    block_on(ann.recover_lease(&path(name))).unwrap();
    wait_until("the file is closed", || !block_on(ann.status(&path(name))).unwrap().open);
    assert!(cluster.cat(name) == data);
}

#[test]
fn a_reader_and_a_writer_outlast_the_secret_that_signed_their_tokens() {
    let (cluster, data) = (Cluster::start_secured(Transport::Plain, &[], &[]), random_bytes(10_000));
    let (current, new) = (cluster.secret_file(), cluster.secret_file().with_extension("new"));
    let old_admin = cluster.token(&["boss", "--admin"]);
    cluster.put("/f", &data, &[]);
    dfs(&["secret".as_ref(), "create".as_ref(), new.as_os_str()]).ok();
    let admin = dfs(&["token", "create", "boss", "--admin"]).env("DFS_SECRET_FILE", &new).ok().trim_end().to_owned();
    let everyone_answers = |token: &str, status| {
        let mut servers = cluster.manifest.processes.iter();
        servers.all(|process| crate::http::get_with(token, &format!("{}/metrics", process.url())).status == status)
    };
    wait_until("the new secret is accepted", || everyone_answers(&admin, 200));
    let client = cluster.client_with(Some(&admin));
    let mut reader = block_on(client.open(&path("/f"))).unwrap();
    let mut writer = block_on(client.create(&path("/g"), CreateOptions::default().block_size(4096))).unwrap();
    block_on(writer.write(data[..1000].to_vec().into())).and_then(|()| block_on(writer.hflush())).unwrap();

    // A server that has not switched yet must still be accepted, so remove the old secret only once none signs with it.
    let old = current.with_extension("old");
    fs::hard_link(&current, &old).and_then(|()| fs::rename(&new, &current)).unwrap();
    let switched = std::time::Instant::now();
    wait_until("every server has read the files again", || {
        assert_eq!(cluster.typed("cat /f").token(&admin).bytes(), data);
        switched.elapsed().as_secs() >= 2
    });
    fs::remove_file(&old).unwrap();
    wait_until("the old secret is refused", || everyone_answers(&old_admin, 401));

    assert_eq!(read_to_end(&mut reader).unwrap(), data);
    block_on(writer.write(data[1000..].to_vec().into())).and_then(|()| block_on(writer.close())).unwrap();
    assert_eq!(cluster.typed("cat /g").token(&admin).bytes(), data);
}

#[test]
fn a_users_corrupt_report_counts_only_if_the_replica_is_corrupt() {
    let (cluster, data) = (Cluster::start_secured(Transport::Tls, &[], &[]), random_bytes(300_000));
    cluster.put("/f", &data, &[]);
    let bob = cluster.client_with(Some(&cluster.token(&["bob"])));
    let (file, mut blocks) = locate(&bob, "/f");
    let located = blocks.remove(0);
    for node in &located.locations {
        block_on(bob.call(&ReportCorrupt { block: located.block, node: node.id })).unwrap();
    }
    assert_eq!(locate(&bob, "/f").1[0].locations, located.locations);
    assert!(!cluster.log().contains("a replica is corrupt"));

    let replica = cluster.process("datanode-1").replicas().remove(0);
    fs::write(&replica, [&data[..200_000], &[!data[200_000]], &data[200_001..]].concat()).unwrap();
    let verify = |node| block_on(bob.verify_replica(&file, &located, node)).unwrap();
    let faults: Vec<_> = located.locations.iter().filter_map(verify).map(|fault| fault.kind()).collect();
    assert_eq!(faults, [ErrorKind::InvalidData]);
    wait_until("another DataNode has sent a good copy", || fs::read(&replica).is_ok_and(|bytes| bytes == data));
}
