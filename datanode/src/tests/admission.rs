//! A DataNode without a secret, and accounts that it does not deal with.

use dfs_disk::SimulatedDisk;
use dfs_hadoop_wire::transfer::Request;
use dfs_net::admission::{AllowedCallers, ServerAccounts};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::TestNode;
use super::peer::{BLOCK, Peer, read_request, write_request};
use super::scripted::ScriptedNameNode;

#[tokio::test]
async fn the_data_port_tells_a_stranger_how_to_share_in_both_its_protocols() {
    let namenode = ScriptedNameNode::start().await;
    let nobody = AllowedCallers::Accounts { uids: Vec::new(), command_uid: None };
    let datanode = namenode.add_node_with(|config| config.data_listen.admission = nobody).await;
    for request in [read_request(0, 1), Request::Write(write_request(&[]))] {
        let response = Peer::connect(&datanode).await.request(request).await;
        assert!(!response.is_success() && response.message().contains("--insecure"), "{response:?}");
    }
    assert_eq!(datanode.node.store.replica_info(BLOCK), None);

    let Peer(mut rpc) = Peer::connect(&datanode).await;
    rpc.write_all(b"hrpc\x09\0\0").await.unwrap();
    let mut refusal = Vec::new();
    rpc.read_to_end(&mut refusal).await.unwrap();
    let refusal = String::from_utf8_lossy(&refusal);
    assert!(refusal.contains("AccessControlException") && refusal.contains("--insecure"), "{refusal}");
}

#[tokio::test]
async fn a_pipeline_does_not_go_on_to_a_stranger() {
    let namenode = ScriptedNameNode::start().await;
    let next = [namenode.add_node().await];
    let first = TestNode::start_with(SimulatedDisk::new(1 << 30), &namenode.url, |config| {
        config.listen.security.server_accounts = Some(ServerAccounts { uids: Vec::new() });
    })
    .await;
    let response = Peer::connect(&first).await.request(Request::Write(write_request(&next))).await;
    assert!(!response.is_success() && response.message().contains("--server-users"), "{response:?}");
    assert_eq!(next[0].node.store.replica_info(BLOCK), None);
}
