//! The methods about the cluster as a whole, and the probes for what it does not have.

use dfs_hadoop_wire::transfer::messages::Checksum;
use dfs_types::Result;
use dfs_types::blocks::{DEFAULT_BLOCK_SIZE, DEFAULT_REPLICATION};
use dfs_types::calls::admin::{DeleteUnknownBlocks, SetSafeMode};
use dfs_types::cluster::{BlockHealth, DataNodeReport, Duty, Usage};
use prost::Message;

use super::replies::{Counters, Defaults, Flag, Many, NoZones, Node, Number, One};
use super::{CallContext, invalid};
use crate::frontend::hadoop::{BUFFER_BYTES, PACKET_BYTES, trash_minutes};

const ACTIVE: u64 = 1;
const STANDBY: u64 = 2;

/// A follower's response, if `method` is the one that a follower serves.
pub(super) fn standby_response(method: &str) -> Option<Vec<u8>> {
    (method == "getHAServiceState").then(|| Number { value: STANDBY }.encode_to_vec())
}

impl CallContext<'_> {
    pub(super) async fn server_defaults(&self, (): ()) -> Result<One<Defaults>> {
        Ok(One::from(Defaults {
            block_size: DEFAULT_BLOCK_SIZE,
            chunk_bytes: Checksum::CRC32C.chunk_bytes,
            packet_bytes: PACKET_BYTES,
            replication: DEFAULT_REPLICATION.into(),
            buffer_bytes: BUFFER_BYTES,
            trash_minutes: trash_minutes(self.service),
            checksum_kind: Checksum::CRC32C.kind,
        }))
    }

    pub(super) async fn usage(&self, (): ()) -> Result<Counters> {
        let report = self.service.admin().cluster_report().await?;
        let sum = |figure: fn(&Usage) -> u64| report.total(figure);
        let capacity = sum(|of| of.capacity);
        let used = sum(|of| of.used);
        let remaining = sum(|of| of.remaining);
        let BlockHealth { under_replicated_blocks, corrupt_replicas, missing_blocks, .. } = report.health;
        Ok([capacity, used, remaining, under_replicated_blocks, corrupt_replicas, missing_blocks].into())
    }

    /// The two zeros are counts that we do not keep: missing blocks of replication 1, and blocks "in the future".
    pub(super) async fn block_health(&self, (): ()) -> Result<Counters> {
        let BlockHealth { under_replicated_blocks, corrupt_replicas, missing_blocks, replicas_to_delete, .. } =
            self.service.admin().cluster_report().await?.health;
        Ok([under_replicated_blocks, corrupt_replicas, missing_blocks, 0, 0, replicas_to_delete].into())
    }

    /// `kind` is Hadoop's `DatanodeReportTypeProto`.
    pub(super) async fn datanodes(&self, kind: u32) -> Result<Many<Node>> {
        let is_wanted: fn(&&DataNodeReport) -> bool = match kind {
            1 => |_| true,
            2 => |node| node.live,
            3 => |node| !node.live,
            4 => |node| node.duty == Duty::Decommission && node.blocks_to_hand_over > 0,
            5 => |node| matches!(node.duty, Duty::Maintenance { .. }) && node.blocks_to_hand_over > 0,
            6 => |node| matches!(node.duty, Duty::Maintenance { .. }) && node.blocks_to_hand_over == 0,
            _ => return Err(invalid(format!("there is no DataNode report of type {kind}"))),
        };
        let nodes = self.service.admin().cluster_report().await?.datanodes;
        Ok(Many { values: nodes.iter().filter(is_wanted).map(Node::from).collect() })
    }

    pub(super) async fn safe_mode(&self, action: u32) -> Result<Flag> {
        const LEAVE: u32 = 1;
        const ENTER: u32 = 2;
        const GET: u32 = 3;
        const FORCE_EXIT: u32 = 4;
        match action {
            FORCE_EXIT => self.service.admin().delete_unknown_blocks(self.caller(), DeleteUnknownBlocks {}).await?,
            LEAVE | ENTER => {
                self.service.admin().set_safe_mode(self.caller(), SetSafeMode { on: action == ENTER }).await?
            }
            GET => {}
            _ => return Err(invalid(format!("there is no safe mode action {action}"))),
        }
        Ok(self.service.admin().cluster_report().await?.safe_mode.into())
    }

    pub(super) async fn ha_state(&self, (): ()) -> Result<Number> {
        Ok(Number { value: ACTIVE })
    }

    pub(super) async fn nothing(&self, (): ()) -> Result<()> {
        Ok(())
    }

    pub(super) async fn no_zones(&self, (): ()) -> Result<NoZones> {
        Ok(NoZones { has_more: false })
    }

    pub(super) async fn no_block_groups(&self, (): ()) -> Result<Counters> {
        Ok(Counters::default())
    }

    pub(super) async fn enclosing_root(&self, (): ()) -> Result<String> {
        Ok("/".to_owned())
    }
}
