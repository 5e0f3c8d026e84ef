//! Pipeline setup for `WRITE_BLOCK`: prepares the replica for the requested stage, and connects downstream.

use std::time::Duration;

use dfs_hadoop_wire::transfer::PipelineTimeout;
use dfs_hadoop_wire::transfer::messages::{Checksum, Stage, Status, WriteBlock};
use dfs_types::GenStamp;
use dfs_types::blocks::{Block, CHUNK_BYTES};
use dfs_types::calls::datanode::{InvalidateCommand, ReplicaState};

use super::link::Link;
use super::write::Pipeline;
use super::{SocketReader, TransferError, copy, requested_block};
use crate::Node;
use crate::store::{ReopenRequest, ReplicaWriter, Store};

/// Returns a pipeline that is ready for packets, or `None` if the stage needs none and is complete.
pub(super) fn prepare<'a>(
    node: &'a Node,
    request: WriteBlock,
    incoming: &mut SocketReader,
) -> Result<Option<Pipeline<'a>>, TransferError> {
    let stage = supported_stage(&request)?;
    let block = requested_block(node, &request.header.base)?;
    let store = &node.store;
    let permit = node.traffic.acquire_write_permit()?;
    let report_timeout = report_timeout(&request);
    let mut receive = |state| -> Result<_, TransferError> {
        let seq = copy::receive(node, block, state, incoming)?;
        store.pending_reports().wait_for_report(seq, report_timeout);
        Ok(None)
    };
    let replica = match stage {
        Stage::TransferFinalized => return receive(ReplicaState::Finalized),
        Stage::TransferBeingWritten => return receive(ReplicaState::BeingWritten),
        Stage::Create => create(store, block, &request)?,
        _ => store.reopen(block.id, &reopen_request(stage, block, &request))?,
    };
    let checksum = request.checksum;
    let downstream = match extend_pipeline(node, request) {
        Err(error) if stage == Stage::Create => {
            replica.discard()?;
            return Err(error);
        }
        downstream => downstream?,
    };
    if stage == Stage::CloseRecovery {
        store.pending_reports().wait_for_report(replica.finalize()?, report_timeout);
        return Ok(None);
    }
    Ok(Some(Pipeline { node, replica, downstream, checksum, report_timeout, _permit: permit }))
}

/// How long a response waits for a finalized replica to be reported. The data is safe either way, but a writer whose
/// next call overtook the report would be told to retry, and Go's client does not.
fn report_timeout(request: &WriteBlock) -> Duration {
    PipelineTimeout::from_wire(request.timeout_millis).extension()
}

fn supported_stage(request: &WriteBlock) -> Result<Stage, TransferError> {
    let reason = match Stage::try_from(request.stage) {
        Err(_) => format!("there is no pipeline stage {}", request.stage),
        // Spark's Structured Streaming writes its checkpoints with no checksums. Each node then computes its own.
        Ok(stage @ (Stage::Create | Stage::StreamingRecovery | Stage::CloseRecovery))
            if request.checksum == Checksum::NONE =>
        {
            return Ok(stage);
        }
        Ok(_) if request.checksum != Checksum::CRC32C => {
            format!("the only checksum supported is CRC32C over {CHUNK_BYTES} bytes")
        }
        Ok(stage) => return Ok(stage),
    };
    Err(TransferError::new(Status::ErrorUnsupported, reason))
}

fn create<'a>(store: &'a Store, block: Block, request: &WriteBlock) -> Result<ReplicaWriter<'a>, TransferError> {
    let mut stamp = block.stamp;
    if request.latest_stamp != 0 {
        stamp = GenStamp(request.latest_stamp);
        // A retried setup: replace the replica that the first attempt left, but never one whose stamp is as new.
        if store.replica_info(block.id).is_some() {
            store.delete(InvalidateCommand { block: block.id, stamp: GenStamp(stamp.0 - 1) })?;
        }
    }
    Ok(store.create(block.id, stamp, block.length)?)
}

/// `StreamingRecovery` accepts a finalized replica, because `hdfs-native` and our client use it for every recovery.
fn reopen_request(stage: Stage, block: Block, request: &WriteBlock) -> ReopenRequest {
    let min = request.min_bytes_received;
    let max = if stage == Stage::StreamingRecovery { request.max_bytes_received } else { min };
    let stamps = block.stamp..=GenStamp(request.latest_stamp);
    ReopenRequest { stamps, lengths: min..=max, must_be_finalized: stage == Stage::Append }
}

/// Forwards the request to the next node, if any, and waits until the rest of the pipeline is ready.
fn extend_pipeline(node: &Node, mut request: WriteBlock) -> Result<Option<Link>, TransferError> {
    if request.targets.is_empty() {
        return Ok(None);
    }
    let next = request.targets.remove(0);
    Link::open_or_reuse(node, &next, request).map(Some)
}
