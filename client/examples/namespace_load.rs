//! Loads a NameNode from many clients at once, for `bench/run`: `namespace_load URL USER CLIENTS`.
//!
//! Each line of input is `create DIR FILES CALLS` or `stat DIR FILES CALLS`. Every client makes CALLS calls, going round
//! FILES files in a directory of its own. The answer is a line with the number of calls that found an empty file.

use std::error::Error;
use std::io;

use dfs_client::{Client, CreateOptions, FileKind};
use futures::future::try_join_all;

/// As in `dfs` itself.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone, Copy)]
enum Call {
    Create,
    Stat,
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [url, user, clients] = &arguments[..] else { return Err("give a URL, a user and a number of clients".into()) };
    let url: dfs_client::Url = url.parse()?;
    let runtime = tokio::runtime::Runtime::new()?;
    let clients = (0..clients.parse::<usize>()?).map(|_| Client::new(url.clone(), user));
    let clients = clients.collect::<Result<Vec<_>, _>>()?;
    for line in io::stdin().lines() {
        println!("{}", runtime.block_on(run_line(&clients, &line?))?);
    }
    Ok(())
}

async fn run_line(clients: &[Client], line: &str) -> Result<usize, Box<dyn Error>> {
    let (call, dir, files, calls) = match line.split(' ').collect::<Vec<_>>()[..] {
        ["create", dir, files, calls] => (Call::Create, dir, files.parse()?, calls.parse()?),
        ["stat", dir, files, calls] => (Call::Stat, dir, files.parse()?, calls.parse()?),
        _ => return Err(format!("not an order: {line}").into()),
    };
    let tasks = clients
        .iter()
        .enumerate()
        .map(|(index, client)| tokio::spawn(repeat(client.clone(), call, format!("{dir}/{index}"), files, calls)));
    Ok(try_join_all(tasks).await?.into_iter().sum::<dfs_client::Result<usize>>()?)
}

async fn repeat(client: Client, call: Call, dir: String, files: usize, calls: usize) -> dfs_client::Result<usize> {
    let mut found = 0;
    for file in (0..files).cycle().take(calls) {
        let path = client.resolve(&format!("{dir}/{file}"))?;
        let status = match call {
            Call::Create => client.create(&path, CreateOptions::default().parents(true)).await?.close().await?,
            Call::Stat => client.status(&path).await?,
        };
        found += usize::from(status.kind == FileKind::File && status.length == 0);
    }
    Ok(found)
}
