//! Which block token each request needs, on a cluster with authentication.

use dfs_hadoop_wire::block_token::{BlockAccess, BlockTokenIdentifier};
use dfs_hadoop_wire::transfer::Request;
use dfs_hadoop_wire::transfer::messages::{ExtendedBlock, Stage, Status};
use dfs_types::BlockId;
use dfs_types::security::BlockToken;

use super::TransferError;
use crate::Node;

pub(super) fn authorize(node: &Node, request: &Request) -> Result<(), TransferError> {
    let Some(secret) = &node.security().secret else { return Ok(()) };
    let (header, access, destinations) = match request {
        Request::Read(read) => (&read.header.base, BlockAccess::Read, &[][..]),
        Request::Checksum(digest) => (&digest.header, BlockAccess::Read, &[][..]),
        // No destination check: a pipeline forwards only the writer's own data, so it discloses nothing.
        Request::Write(write) => (&write.header.base, access_for(write.stage()), &[][..]),
        Request::Transfer(copy) => (&copy.header.base, BlockAccess::Copy, &copy.targets[..]),
    };
    let check = || {
        let token = header.token.as_ref().map(BlockToken::from).unwrap_or_default();
        let identifier = BlockTokenIdentifier::verify(&token, secret)?;
        identifier.check(&header.block.pool, BlockId(header.block.id), access)?;
        destinations.iter().try_for_each(|target| identifier.check_destination(target))
    };
    check().map_err(|error| TransferError::new(Status::ErrorAccessToken, error.to_string()))
}

fn access_for(stage: Stage) -> BlockAccess {
    match stage {
        Stage::TransferBeingWritten | Stage::TransferFinalized => BlockAccess::Replace,
        Stage::Create | Stage::Append | Stage::AppendRecovery | Stage::StreamingRecovery | Stage::CloseRecovery => {
            BlockAccess::Write
        }
    }
}

/// The token that this node presents when it copies a replica to another.
pub(super) fn token_for_copy(node: &Node, block: &ExtendedBlock) -> BlockToken {
    let Some(secret) = &node.security().secret else { return BlockToken::default() };
    let life = BlockTokenIdentifier::DEFAULT_LIFETIME;
    BlockTokenIdentifier::new(&block.pool, BlockId(block.id), BlockAccess::Replace, life).sign(secret)
}
