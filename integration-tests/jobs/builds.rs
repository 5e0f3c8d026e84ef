//! A scheduler and a worker of different builds never run a job together.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use dfs_types::calls::namespace::RegisterScheduler;
use dfs_types::version::ServerVersion;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::{WORD_COUNT, sorted, words};
use crate::cluster::Cluster;
use crate::http;
use crate::wait::{block_on, wait_until};

const OTHER_BUILD: &str = "0.0.1+0123456789abcdef";

/// Sends a worker's registration to the real scheduler.
fn register(cluster: &Cluster, call: &Value) -> http::Response {
    let url = format!("{}/rpc/v1/register-worker", cluster.process("scheduler").url());
    let body = json!({ "caller": cluster.client().http().caller("worker"), "call": call });
    http::request("POST", &url, &[("content-type", "application/json")], body.to_string().as_bytes())
}

#[test]
fn the_scheduler_refuses_a_worker_of_another_build_or_of_none() {
    let cluster = Cluster::start();
    let ours = format!("the scheduler runs build {}+", env!("CARGO_PKG_VERSION"));
    let other = json!({ "build": OTHER_BUILD, "info": { "a_later_field": 1 } });
    let unstated = json!({ "url": "http://127.0.0.1:1", "rack": "/", "slots": 1, "memory": 1 << 30 });
    for (call, theirs) in [(&other, OTHER_BUILD), (&other, OTHER_BUILD), (&unstated, "states no build")] {
        let response = register(&cluster, call);
        let message = response.json()["message"].as_str().unwrap().to_owned();
        assert_eq!(response.status, 409, "{message}");
        assert!(message.contains(theirs) && message.contains(&ours) && message.contains("restart"), "{message}");
    }
    assert_eq!(cluster.get("/api/v1/workers").as_array().unwrap().len(), cluster.processes("worker").len());
    wait_until("the last refusal is logged", || cluster.log().contains("states no build"));
    assert_eq!(cluster.log().matches("worker refused").count(), 2, "a repeat is not logged");
}

#[test]
fn a_refused_worker_says_why_once_and_joins_the_next_scheduler_of_its_build() {
    let mut cluster = Cluster::start_with(&["--datanodes", "1"]);
    let (text, counts) = words(5);
    cluster.put("/in", text, &["--replication", "1"]);
    let refusal = register(&cluster, &json!({ "build": OTHER_BUILD })).json();

    cluster.kill("scheduler");
    let refusals = Arc::new(AtomicUsize::new(0));
    let client = cluster.client();
    block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        tokio::spawn(refuse_all_workers(listener, refusal, refusals.clone()));
        client.call(&RegisterScheduler { url, version: ServerVersion::current() }).await.unwrap();
    });
    let logged = |cluster: &Cluster| {
        let is_refusal = |line: &&str| line.contains("refused by the scheduler") && line.contains(OTHER_BUILD);
        cluster.log().lines().filter(is_refusal).count()
    };
    wait_until("the worker has tried again", || refusals.load(Ordering::Relaxed) >= 3 && logged(&cluster) > 0);

    cluster.restart("scheduler");
    cluster.run_job(WORD_COUNT);
    assert_eq!(sorted(cluster.rows("/out")), counts);
    assert_eq!(logged(&cluster), 1);
}

/// Acts as a scheduler of another build: it knows no worker that polls, and refuses every one that registers.
async fn refuse_all_workers(listener: TcpListener, refusal: Value, refusals: Arc<AtomicUsize>) {
    while let Ok((mut stream, _)) = listener.accept().await {
        let Some(request_line) = read_request(&mut stream).await else { continue };
        let (status, body) = if request_line.contains("/register-worker") {
            refusals.fetch_add(1, Ordering::Relaxed);
            ("409 Conflict", refusal.to_string())
        } else {
            ("200 OK", "null".to_owned())
        };
        let response =
            format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        stream.write_all(response.as_bytes()).await.ok();
    }
}

/// Reads a whole request, and returns its first line.
async fn read_request(stream: &mut TcpStream) -> Option<String> {
    let mut lines = BufReader::new(stream).lines();
    let request_line = lines.next_line().await.ok()??;
    let mut length = 0;
    while let Some(header) = lines.next_line().await.ok()?.filter(|line| !line.is_empty()) {
        if let Some(value) = header.strip_prefix("content-length: ") {
            length = value.parse().ok()?;
        }
    }
    lines.into_inner().read_exact(&mut vec![0; length]).await.ok()?;
    Some(request_line)
}
