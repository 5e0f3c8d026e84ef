//! `datanode.json`, which names the node and cluster that own a data directory. Each of a node's directories has a
//! copy.

use std::io::{self, ErrorKind};

use dfs_types::calls::datanode::Registration;
use dfs_types::{ClusterId, DataNodeId};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::layout::{BLOCKS_DIR, FORMAT, STORAGE_INFO_FILE};
use super::volume::Volume;
use crate::Error;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StorageInfo {
    format: u32,
    pub(super) node: DataNodeId,
    /// Absent until the first registration.
    pub(super) membership: Option<Membership>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Membership {
    pub(crate) cluster: ClusterId,
    pub(crate) pool: String,
}

impl From<&Registration> for Membership {
    fn from(registration: &Registration) -> Self {
        Self { cluster: registration.cluster, pool: registration.pool.clone() }
    }
}

/// The one field that every format has.
#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

impl StorageInfo {
    pub(super) fn new(node: DataNodeId, membership: Option<Membership>) -> Self {
        Self { format: FORMAT, node, membership }
    }

    /// The storage info that the volumes share, or a new one if none has any.
    pub(super) fn shared_by(volumes: &[(Option<Self>, Volume)]) -> Result<Self, Error> {
        let mut known = volumes.iter().filter_map(|(stored, volume)| Some((stored.as_ref()?, volume)));
        // A crash while joining a cluster leaves some volumes without the membership.
        let Some((storage_info, one)) = known.clone().max_by_key(|(storage_info, _)| storage_info.membership.is_some())
        else {
            return Ok(Self::new(DataNodeId(Uuid::new_v4()), None));
        };
        match known.find(|(other, _)| other.node != storage_info.node) {
            Some((_, other)) => Err(Error::MixedDirectories { one: one.dir.clone(), other: other.dir.clone() }),
            None => Ok(storage_info.clone()),
        }
    }

    pub(super) fn save(&self, volume: &Volume) -> Result<(), Error> {
        let path = volume.dir.join(STORAGE_INFO_FILE);
        let text = serde_json::to_vec_pretty(self).map_err(io::Error::from);
        text.and_then(|text| volume.disk.write_atomically(&path, &text)).map_err(Error::at(&path))
    }

    pub(super) fn load(volume: &Volume) -> Result<Option<Self>, Error> {
        let path = volume.dir.join(STORAGE_INFO_FILE);
        let text = match volume.disk.read(&path) {
            Ok(text) => text,
            // Blocks without this file may belong to another cluster, and our NameNode would delete them.
            Err(error) if error.kind() == ErrorKind::NotFound && !Self::has_blocks(volume)? => return Ok(None),
            Err(error) => return Err(Error::at(&path)(error)),
        };
        let corrupt = |error| Error::at(&path)(io::Error::other(format!("the file is damaged: {error}")));
        let Versioned { format } = serde_json::from_slice(&text).map_err(corrupt)?;
        if format > FORMAT {
            return Err(Error::NewerFormat { dir: volume.dir.clone(), found: format, known: FORMAT });
        }
        serde_json::from_slice(&text).map(Some).map_err(corrupt)
    }

    fn has_blocks(volume: &Volume) -> Result<bool, Error> {
        let entries = volume.disk.list(&volume.dir).map_err(Error::at(&volume.dir))?;
        Ok(entries.iter().any(|entry| entry.name == BLOCKS_DIR))
    }
}
