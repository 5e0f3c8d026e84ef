//! `dfs checksum`.

use dfs_client::{DfsPath, FileStatus};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::shell::{FileCommand, Shell};
use crate::terminal::{print_json, print_raw, printable};

#[derive(clap::Args)]
pub(crate) struct Checksum {
    /// Give the content's SHA-256, as `sha256sum` would, rather than HDFS's MD5 of CRCs
    #[arg(long)]
    sha256: bool,
    /// Give HDFS's composite CRC, which is the content's CRC32C whatever the block size
    #[arg(long, conflicts_with = "sha256")]
    composite_crc: bool,
    /// Print the block size too, on which HDFS's checksum depends
    #[arg(short, conflicts_with = "json")]
    verbose: bool,
    /// Print one JSON array
    #[arg(long)]
    json: bool,
    /// Files or globs
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    path: DfsPath,
    algorithm: String,
    checksum: String,
    block_size: u64,
}

impl FileCommand for Checksum {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let mut rows = Vec::new();
        for operand in shell.expand(&self.paths).await? {
            let display_path = printable(&operand.display_path());
            let Some(row) = shell.ok_or_report(self.compute(shell, operand.status).await)? else { continue };
            if self.json {
                rows.push(row);
            } else {
                let block_size = if self.verbose { format!("\tBlockSize={}", row.block_size) } else { String::new() };
                print_raw(format_args!("{display_path}\t{}\t{}{block_size}\n", row.algorithm, row.checksum))?;
            }
        }
        if self.json { print_json(&rows) } else { Ok(()) }
    }
}

impl Checksum {
    async fn compute(&self, shell: &Shell, file: FileStatus) -> dfs_client::Result<Row> {
        let mut reader = shell.reader(file.clone()).await?;
        let (algorithm, bytes) = if self.sha256 {
            let mut sha256 = Sha256::new();
            while let Some(bytes) = reader.read().await? {
                sha256.update(bytes);
            }
            ("SHA-256".to_owned(), sha256.finalize().to_vec())
        } else if self.composite_crc || shell.properties.composite_crc == Some(true) {
            ("COMPOSITE-CRC32C".to_owned(), shell.client.composite_crc(reader.status()).await?.to_be_bytes().to_vec())
        } else {
            let checksum = shell.client.checksum(reader.status()).await?;
            (checksum.algorithm(), checksum.to_bytes())
        };
        Ok(Row { path: file.path, algorithm, checksum: hex::encode(bytes), block_size: file.block_size })
    }
}
