//! The commands that read, truncate or concatenate files.

mod cat;
mod checksum;
mod concat;
mod head;
mod tail;
mod text;
mod truncate;

use bytes::Bytes;
use futures::Stream;

pub(super) use self::cat::Cat;
pub(super) use self::checksum::Checksum;
pub(super) use self::concat::Concat;
pub(super) use self::head::Head;
pub(super) use self::tail::Tail;
pub(super) use self::text::Text;
pub(super) use self::truncate::Truncate;
use super::local::{download, raw_stdout};
use crate::terminal::StdoutError;

async fn copy_to_stdout(chunks: impl Stream<Item = dfs_client::Result<Bytes>> + Unpin) -> anyhow::Result<()> {
    Ok(download(chunks, raw_stdout()?, |_| {}).await?.map_err(StdoutError)?)
}
