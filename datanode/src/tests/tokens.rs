//! Every operation of the data port, with each kind of invalid block token and with the valid one.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::time::Duration;

use dfs_hadoop_wire::block_token::BlockAccess::{Copy, Read, Replace, Write};
use dfs_hadoop_wire::block_token::{BlockAccess, BlockTokenIdentifier};
use dfs_hadoop_wire::transfer::messages::*;
use dfs_hadoop_wire::transfer::{PacketHead, Request, read_message_async};
use dfs_net::security::Secret;
use dfs_types::blocks::Block;
use dfs_types::calls::replicas::{GetReplicaLength, url_of};
use dfs_types::security::BlockToken;
use dfs_types::{BlockId, Error};
use tokio::io::AsyncWriteExt;

use super::peer::*;
use super::scripted::{POOL, STAMP, ScriptedNameNode};
use super::{TestNode, sample};

const LENGTH: u64 = 700;

/// Makes a request about [`BLOCK`]. A copy goes to the target.
type Operation = fn(OperationHeader, Target) -> Request;

const OPERATIONS: &[(BlockAccess, Operation)] = &[
    (Read, |header, _| Request::Read(ReadBlock { header, offset: 0, length: LENGTH, ..ReadBlock::default() })),
    (Read, |header, _| Request::Checksum(ChecksumBlock { header: header.base, options: None })),
    (Copy, |header, to| Request::Transfer(TransferBlock { header, targets: vec![to], timeout_millis: None })),
    (Write, |header, _| Request::Write(writing(header, Stage::Create))),
    (Write, |header, _| Request::Write(writing(header, Stage::Append))),
    (Write, |header, _| Request::Write(writing(header, Stage::AppendRecovery))),
    (Write, |header, _| Request::Write(writing(header, Stage::StreamingRecovery))),
    (Write, |header, _| Request::Write(writing(header, Stage::CloseRecovery))),
    (Replace, |header, _| Request::Write(writing(header, Stage::TransferBeingWritten))),
    (Replace, |header, _| Request::Write(writing(header, Stage::TransferFinalized))),
];

fn writing(header: OperationHeader, stage: Stage) -> WriteBlock {
    let stage = stage.into();
    let latest_stamp = STAMP.0 + 1;
    let min_bytes_received = LENGTH;
    let max_bytes_received = LENGTH;
    WriteBlock { header, stage, latest_stamp, min_bytes_received, max_bytes_received, ..write_request(&[]) }
}

fn new_secret() -> Secret {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, Secret::generate().unwrap()).unwrap();
    Secret::open(file.path()).unwrap()
}

fn header_with(token: Option<&BlockToken>) -> OperationHeader {
    let mut header = header();
    header.base.token = token.map(Token::from);
    header
}

/// A node that holds [`BLOCK`], and a spare one.
struct SecureCluster {
    secret: Secret,
    holder: TestNode,
    spare: TestNode,
    _namenode: ScriptedNameNode,
}

impl SecureCluster {
    async fn start() -> Self {
        let namenode = ScriptedNameNode::start().await;
        let secret = new_secret();
        let add_node = || namenode.add_node_with(|config| config.listen.security.secret = Some(secret.clone()));
        let holder = add_node().await;
        let spare = add_node().await;
        let cluster = Self { secret, holder, spare, _namenode: namenode };
        let request = WriteBlock { header: header_with(Some(&cluster.token(Write))), ..write_request(&[]) };
        let mut writer = pipeline_for(&cluster.holder, request).await;
        writer.send(PacketHead::data(0, 0, LENGTH as usize), &sample(LENGTH as usize)).await;
        assert_eq!(writer.send(PacketHead::end(1, LENGTH), &[]).await.first_failure(), None);
        cluster
    }

    fn target(&self) -> Target {
        (&self.spare.node.info).into()
    }

    fn identifier(&self, pool: &str, block: BlockId, access: BlockAccess, life: Duration) -> BlockTokenIdentifier {
        BlockTokenIdentifier::new(pool, block, access, life).with_destinations([self.target()])
    }

    fn token(&self, access: BlockAccess) -> BlockToken {
        self.identifier(POOL, BLOCK, access, BlockTokenIdentifier::DEFAULT_LIFETIME).sign(&self.secret)
    }

    /// Invalid tokens, each with a part of its expected error message.
    fn wrong_tokens(&self, access: BlockAccess) -> Vec<(Option<BlockToken>, &'static str)> {
        let life = BlockTokenIdentifier::DEFAULT_LIFETIME;
        let signed = |identifier: BlockTokenIdentifier| Some(identifier.sign(&self.secret));
        let other_kinds = (0..256).filter_map(|kind| BlockAccess::try_from(kind).ok()).filter(|&kind| kind != access);
        let mut tokens = vec![
            (None, "needs a block token"),
            (Some(BlockToken::default()), "needs a block token"),
            (Some(self.identifier(POOL, BLOCK, access, life).sign(&new_secret())), "not signed"),
            (signed(self.identifier(POOL, BLOCK, access, Duration::ZERO)), "expired"),
            (signed(self.identifier(POOL, BlockId(BLOCK.0 + 1), access, life)), "is not for block"),
            (signed(self.identifier("another pool", BLOCK, access, life)), "is not for block"),
        ];
        tokens.extend(other_kinds.map(|kind| (Some(self.token(kind)), "does not give")));
        tokens
    }

    /// Sends an empty last packet too, since a replica transfer is answered only once it is complete.
    async fn request(&self, request: &Request) -> Response {
        let mut peer = Peer::connect(&self.holder).await;
        let mut bytes = request.encode();
        PacketHead::end(0, 0).encode(&mut bytes);
        peer.0.write_all(&bytes).await.unwrap();
        read_message_async(&mut peer.0).await.unwrap()
    }

    fn replicas(&self) -> [Option<Block>; 2] {
        [&self.holder, &self.spare].map(|datanode| datanode.node.store.replica_info(BLOCK).map(|replica| replica.block))
    }
}

#[test]
fn the_table_has_every_operation_and_every_stage_of_a_write() {
    let requests: Vec<_> = OPERATIONS.iter().map(|(_, operation)| operation(header(), Target::default())).collect();
    let version = &requests[0].encode()[..2];
    let is_served = |code: &u8| {
        let outcome = Request::read(&mut &[version, &[*code]].concat()[..]);
        !outcome.is_err_and(|error| error.kind() == ErrorKind::Unsupported)
    };
    let codes: BTreeSet<_> = requests.iter().map(|request| request.encode()[2]).collect();
    assert_eq!(codes, (0..=u8::MAX).filter(is_served).collect());

    let stage = |request: &Request| if let Request::Write(write) = request { Some(write.stage) } else { None };
    let stages: BTreeSet<_> = requests.iter().filter_map(stage).collect();
    assert_eq!(stages, (0..256).filter(|&stage| Stage::is_valid(stage)).collect());
}

#[tokio::test]
async fn every_operation_needs_a_token_for_its_block_and_its_kind_of_access() {
    for &(access, operation) in OPERATIONS {
        let cluster = SecureCluster::start().await;
        let before = cluster.replicas();
        for (token, cause) in cluster.wrong_tokens(access) {
            let request = operation(header_with(token.as_ref()), cluster.target());
            let response = cluster.request(&request).await;
            assert!(response.is_token_error() && response.message().contains(cause), "{request:?}: {response:?}");
            assert_eq!(cluster.replicas(), before);
        }
        let request = operation(header_with(Some(&cluster.token(access))), cluster.target());
        let response = cluster.request(&request).await;
        assert!(response.is_success(), "{request:?}: {response:?}");
    }
}

#[tokio::test]
async fn getting_a_replicas_length_needs_a_read_token() {
    let cluster = SecureCluster::start().await;
    let http = cluster.spare.node.client.http();
    let url = url_of(&cluster.holder.node.info).unwrap();
    let replica_length = async |token| {
        let call = GetReplicaLength { pool: POOL.into(), block: header().base.block.block(), token };
        http.call(&url, &http.caller("ann"), &call).await
    };
    for (token, cause) in cluster.wrong_tokens(Read) {
        let outcome = replica_length(token.unwrap_or_default()).await;
        assert!(matches!(&outcome, Err(Error::Unauthenticated { reason }) if reason.contains(cause)), "{outcome:?}");
    }
    assert_eq!(replica_length(cluster.token(Read)).await.unwrap().unwrap().length, LENGTH);
}

#[tokio::test]
async fn a_copy_goes_only_where_the_namenode_said() {
    let cluster = SecureCluster::start().await;
    let elsewhere = Target::from(&cluster.holder.node.info);
    let token = BlockTokenIdentifier::new(POOL, BLOCK, Copy, BlockTokenIdentifier::DEFAULT_LIFETIME)
        .with_destinations([elsewhere]);
    let header = header_with(Some(&token.sign(&cluster.secret)));
    let request = TransferBlock { header, targets: vec![cluster.target()], timeout_millis: None };
    let response = cluster.request(&Request::Transfer(request)).await;
    assert!(response.is_token_error() && response.message().contains("allows no copy to"), "{response:?}");
    assert_eq!(cluster.replicas()[1], None);
}

#[tokio::test]
async fn a_connection_that_is_kept_open_needs_a_token_for_each_request() {
    let cluster = SecureCluster::start().await;
    let mut peer = Peer::connect(&cluster.holder).await;
    assert_eq!(peer.read_with(header_with(Some(&cluster.token(Read))), 0, LENGTH).await.1, sample(LENGTH as usize));
    assert!(peer.request(read_request(0, LENGTH)).await.is_token_error());
}

#[tokio::test]
async fn every_node_of_a_pipeline_checks_the_token_itself() {
    let namenode = ScriptedNameNode::start().await;
    let cluster = SecureCluster::start().await;
    let request = Request::Write(write_request(std::slice::from_ref(&cluster.spare)));
    let unsecured = namenode.add_node().await;
    let response = Peer::connect(&unsecured).await.request(request).await;
    assert!(response.is_token_error() && response.first_bad_link() == cluster.target().link(), "{response:?}");
}
