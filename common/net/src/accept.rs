//! Accepts connections up to a limit, whatever protocol they speak.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use dfs_types::Error;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::admission::AllowedCallers;

const MAX_CONNECTIONS: u64 = 10_000;
/// How many connections over the limit get an error at a time, and the timeout for sending it. Others are just closed.
const MAX_REFUSALS: usize = 64;
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(5);
/// An accept fails when the process is out of descriptors, so wait for some to be freed.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// A bound port, and who may use it.
#[derive(Debug)]
pub struct ServerSocket {
    pub tcp: TcpListener,
    pub admission: AllowedCallers,
}

/// A port gets at most a third of the process's descriptors, so that a NameNode with both ports full can still open its
/// own files.
pub fn connection_limit() -> usize {
    let wanted = 3 * MAX_CONNECTIONS;
    let files = getrlimit(Resource::Nofile);
    let mut allowed = files.current.unwrap_or(wanted);
    let raised = wanted.min(files.maximum.unwrap_or(wanted));
    if raised > allowed && setrlimit(Resource::Nofile, Rlimit { current: Some(raised), ..files }).is_ok() {
        allowed = raised;
    }
    (allowed.min(wanted) / 3) as usize
}

/// The error for a connection over the limit.
pub fn busy(limit: usize) -> Error {
    Error::TryAgain { reason: format!("the server has its limit of {limit} connections") }
}

/// Hands each connection to `serve`, or past the limit to `refuse`. Dropping the future closes them all.
pub async fn accept<S, R>(
    socket: TcpListener,
    limit: usize,
    serve: impl Fn((TcpStream, SocketAddr)) -> S,
    refuse: impl Fn((TcpStream, SocketAddr)) -> R,
) -> Infallible
where
    S: Future<Output: Send> + Send + 'static,
    R: Future<Output: Send> + Send + 'static,
{
    let mut served = JoinSet::new();
    let mut refused = JoinSet::new();
    loop {
        let accepted = socket.accept().await;
        while served.try_join_next().is_some() || refused.try_join_next().is_some() {}
        match accepted {
            Ok(peer) if served.len() < limit => drop(served.spawn(serve(peer))),
            Ok(peer) if refused.len() < MAX_REFUSALS => drop(refused.spawn(timeout(REFUSAL_TIMEOUT, refuse(peer)))),
            Ok(_) => {}
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(ACCEPT_BACKOFF).await;
            }
        }
    }
}
