//! Prints the part files of a query's job as one result.

use bytes::Bytes;
use dfs_client::jobs::{self, Output};
use dfs_client::{Client, DfsPath, FileStatus};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::io::AsyncWriteExt;

use super::table;
use crate::terminal::StdoutError;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Table,
    Csv,
    Tsv,
    /// One object on each line
    Json,
}

impl Format {
    /// The job output from which this format is printed.
    pub(super) fn output(self, dir: &DfsPath) -> Output {
        let mut output = Output::default();
        output.path = dir.to_string();
        output.header = self != Self::Json;
        output.format = if output.header { jobs::Format::Csv } else { jobs::Format::Jsonl };
        output.delimiter = (self == Self::Tsv).then(|| "\t".to_owned());
        output
    }

    pub(super) async fn print(self, client: &Client, parts: Vec<FileStatus>) -> anyhow::Result<()> {
        let mut chunks = std::pin::pin!(concatenate(client, parts, self != Self::Json));
        if self == Self::Table {
            return table::print(chunks).await;
        }
        let mut stdout = tokio::io::stdout();
        while let Some(chunk) = chunks.try_next().await? {
            stdout.write_all(&chunk).await.map_err(StdoutError)?;
        }
        Ok(stdout.flush().await.map_err(StdoutError)?)
    }
}

/// The parts' bytes in order, without the headers of all but the first.
fn concatenate(
    client: &Client,
    parts: Vec<FileStatus>,
    has_header: bool,
) -> impl Stream<Item = dfs_client::Result<Bytes>> {
    let open = move |(number, part)| {
        let mut in_header = has_header && number > 0;
        let mut quoted = false;
        let skip_header = move |mut chunk: Bytes| {
            let mut header_bytes = 0;
            while in_header && let Some(&byte) = chunk.get(header_bytes) {
                quoted ^= byte == b'"';
                in_header = quoted || byte != b'\n';
                header_bytes += 1;
            }
            chunk.split_off(header_bytes)
        };
        client.reader(part).map(|reader| reader.into_stream().map_ok(skip_header))
    };
    stream::iter(parts).enumerate().map(open).try_flatten()
}
