//! Hadoop RPC on a DataNode of a cluster with a secret.

use std::fs;
use std::time::Duration;

use dfs_hadoop_wire::block_token::{BlockAccess, BlockTokenIdentifier};
use dfs_hadoop_wire::delegation_token::HadoopToken;
use dfs_hadoop_wire::exception::{ACCESS_CONTROL, INVALID_TOKEN};
use dfs_hadoop_wire::rpc::client::Client;
use dfs_hadoop_wire::transfer::messages;
use dfs_net::security::{Secret, Token};
use dfs_types::BlockId;
use dfs_types::security::{Claims, Identity};
use prost::Message;

use super::peer::{BLOCK, header};
use super::scripted::{POOL, ScriptedNameNode};
use crate::transfer::rpc::{ClientDatanodeProtocol, REPLICA_NOT_FOUND};

fn secret() -> Secret {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, Secret::generate().unwrap()).unwrap();
    Secret::open(file.path()).unwrap()
}

fn signed(identifier: &BlockTokenIdentifier, secret: &Secret) -> Option<HadoopToken> {
    let messages::Token { identifier, password, .. } = (&identifier.sign(secret)).into();
    Some(HadoopToken { identifier, password })
}

#[tokio::test]
async fn only_a_token_to_read_a_block_asks_for_its_length() {
    let namenode = ScriptedNameNode::start().await;
    let ours = secret();
    let life = BlockTokenIdentifier::DEFAULT_LIFETIME;
    let datanode = namenode.add_node_with(|config| config.listen.security.secret = Some(ours.clone())).await;
    let (read, write) = (BlockAccess::Read, BlockAccess::Write);
    let admin = Token::sign(&Claims::new(Identity { admin: true, .."boss".into() }, life).unwrap(), &ours);
    for (case, token, class) in [
        ("the right one", signed(&BlockTokenIdentifier::new(POOL, BLOCK, read, life), &ours), REPLICA_NOT_FOUND),
        ("none", None, ACCESS_CONTROL),
        ("forged", signed(&BlockTokenIdentifier::new(POOL, BLOCK, read, life), &secret()), INVALID_TOKEN),
        ("expired", signed(&BlockTokenIdentifier::new(POOL, BLOCK, read, Duration::ZERO), &ours), INVALID_TOKEN),
        ("another block's", signed(&BlockTokenIdentifier::new(POOL, BlockId(1), read, life), &ours), INVALID_TOKEN),
        ("another pool's", signed(&BlockTokenIdentifier::new("other", BLOCK, read, life), &ours), INVALID_TOKEN),
        ("a writer's", signed(&BlockTokenIdentifier::new(POOL, BLOCK, write, life), &ours), INVALID_TOKEN),
        ("a user's", HadoopToken::of(&admin).ok(), INVALID_TOKEN),
    ] {
        let asked = async {
            let mut client =
                Client::open(ClientDatanodeProtocol(datanode.node.clone()), token.as_ref(), "u", 1).await?;
            client.call("getReplicaVisibleLength", &header().base.encode_to_vec()).await
        };
        assert_eq!(asked.await, Err(class.to_owned()), "{case}");
    }
}
