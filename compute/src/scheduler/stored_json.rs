//! The scheduler's JSON files in the filesystem.
//!
//! A file is normally in blocks. When no DataNode has room, a small one can be an empty file whose extended attributes
//! hold the JSON, since those need only the NameNode.

use std::fmt::Display;

use dfs_client::{Client, CreateOptions, Xattr, XattrFlag};
use dfs_types::{DfsPath, Error, Result};
use futures::TryStreamExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::namenode_calls::if_present;

const FORMAT_VERSION: u32 = 1;
const PRIVATE_FILE: u16 = 0o600;
/// The attributes have this name and then a number.
const XATTR_PREFIX: &str = "user.dfs.json.";
const BYTES_PER_XATTR: usize = 16_000;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    content: T,
}

pub(super) async fn write<T: Serialize>(client: &Client, path: &DfsPath, content: &T) -> Result<()> {
    write_private(client, path, encode(path, content)?).await
}

/// It takes several edits, so the file must be a draft that nobody reads yet.
pub(super) async fn write_without_blocks<T: Serialize>(client: &Client, path: &DfsPath, content: &T) -> Result<()> {
    write_private(client, path, Vec::new()).await?;
    for (number, piece) in encode(path, content)?.chunks(BYTES_PER_XATTR).enumerate() {
        let xattr = Xattr { name: format!("{XATTR_PREFIX}{number:02}").parse()?, value: piece.to_vec() };
        client.set_xattr(path, xattr, XattrFlag::CreateOrReplace).await?;
    }
    Ok(())
}

pub(super) async fn read<T: DeserializeOwned>(client: &Client, path: &DfsPath) -> Result<Option<T>> {
    let Some(reader) = if_present(client.open(path).await)? else { return Ok(None) };
    let mut json = reader.into_stream().try_collect::<Vec<_>>().await?.concat();
    if json.is_empty() {
        let pieces = client.xattrs(path, &[]).await?.into_iter();
        json.extend(pieces.filter(|it| it.name.to_string().starts_with(XATTR_PREFIX)).flat_map(|it| it.value));
    }
    let stored: Versioned<serde_json::Value> = serde_json::from_slice(&json).map_err(|error| damaged(path, &error))?;
    if stored.version > FORMAT_VERSION {
        return Err(damaged(path, &format!("format {} is from a newer version of dfs", stored.version)));
    }
    serde_json::from_value(stored.content).map(Some).map_err(|error| damaged(path, &error))
}

fn encode<T: Serialize>(path: &DfsPath, content: &T) -> Result<Vec<u8>> {
    serde_json::to_vec(&Versioned { version: FORMAT_VERSION, content }).map_err(|error| damaged(path, &error))
}

async fn write_private(client: &Client, path: &DfsPath, bytes: Vec<u8>) -> Result<()> {
    // Create no parents: a missing directory was deleted by a newer scheduler, and must stay deleted.
    let options = CreateOptions::default().mode(PRIVATE_FILE).parents(false).atomic(true).overwrite(true);
    let mut writer = client.create(path, options).await?;
    writer.write(bytes.into()).await?;
    writer.close().await.map(drop)
}

fn damaged(path: &DfsPath, reason: &dyn Display) -> Error {
    Error::Internal { reason: format!("{path}: {reason}") }
}
