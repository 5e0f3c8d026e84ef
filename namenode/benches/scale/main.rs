//! A NameNode with millions of files: its memory, its restart, and how long calls wait while it is busy.
//!
//! `cargo bench -p dfs-namenode` runs it. `DFS_BENCH_FILES` sets the number of files.

mod load;
mod probe;
mod server;

use std::time::Instant;

use anyhow::Result;
use dfs_types::DfsPath;

use crate::probe::Probe;
use crate::server::Server;

/// As in the `dfs` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FILES: u64 = 5_000_000;
/// A fifth of the files lie here, and the rest in directories of a thousand.
const BIG_DIRECTORY: &str = "/big";
/// One checkpoint's worth, and most of the next: the log is then at its longest, in memory and to replay.
const EDITS: u64 = 190_000;

#[tokio::main]
async fn main() -> Result<()> {
    if let Some(dir) = std::env::var_os(server::DIR_VARIABLE) {
        return server::serve(dir.as_ref()).await;
    }
    let files = std::env::var("DFS_BENCH_FILES").map_or(Ok(FILES), |count| count.parse())?;
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    eprintln!("Making {files} files...");
    let blocks = dfs_namenode::synthesize(&server::config(dir.path()), (0..files).map(path))?;

    println!("| Measure | Result |\n|---|---|");
    let server = start(dir.path(), "Start from a snapshot").await?;
    timed("Take in three replicas of each block", load::report_replicas(&server, &blocks)).await?;
    load::until_healthy(&server).await?;
    show_memory(&server, "at rest").await?;

    let listing = load::list(&server, BIG_DIRECTORY.parse()?, files.div_ceil(5));
    probed(&server, &format!("List a directory of {} entries", files.div_ceil(5)), listing).await?;
    probed(&server, &format!("Make {EDITS} edits, across a snapshot"), load::edit(&server, EDITS)).await?;
    show_memory(&server, "after those edits").await?;

    server.kill().await?;
    start(dir.path(), "Restart after SIGKILL, replaying the log").await?.kill().await
}

/// Names have 20 bytes, and are not made in their order.
fn path(number: u64) -> DfsPath {
    let name = format!("part{:016x}", number.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let dir = if number.is_multiple_of(5) { BIG_DIRECTORY.to_owned() } else { format!("/data/{:020}", number / 1250) };
    format!("{dir}/{name}").parse().expect("it is a path")
}

async fn start(dir: &std::path::Path, measure: &str) -> Result<Server> {
    timed(measure, async {
        let server = Server::start(dir).await?;
        server.status(path(0)).await.map(|_| server)
    })
    .await
}

async fn timed<T>(measure: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let began = Instant::now();
    let outcome = work.await?;
    println!("| {measure} | {:.2} s |", began.elapsed().as_secs_f64());
    Ok(outcome)
}

async fn probed(server: &Server, measure: &str, work: impl Future<Output = Result<()>>) -> Result<()> {
    let probe = Probe::start(server.url().clone(), path(1));
    timed(measure, work).await?;
    let [reads, writes] = probe.stop()?;
    println!("| Reads meanwhile | {reads} |\n| Writes meanwhile | {writes} |");
    Ok(())
}

async fn show_memory(server: &Server, moment: &str) -> Result<()> {
    let (bytes, files) = (server.resident_bytes().await?, server.report().await?.files);
    println!("| Resident memory {moment} | {} MiB, {} bytes a file |", bytes >> 20, bytes.div_ceil(files));
    Ok(())
}
