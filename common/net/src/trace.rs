//! The request id, which follows a request through the logs of every role that works on it.
//!
//! It is task-local, so the code between a request handler and the next outgoing call need not pass it along. Unlike a
//! [`RequestId`](dfs_types::RequestId), it spans many calls and is used only for logging.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use dfs_types::{Error, Result};
use serde::{Deserialize, Serialize};
use tracing::Instrument;

/// Carries the id in a request and in its answer.
pub(crate) const HEADER: &str = "x-request-id";
/// Carries it through a redirect, after which a client sends only the headers that it chose itself.
pub const PARAMETER: &str = "request.id";
const MAX_ID_BYTES: usize = 64;

tokio::task_local! {
    static CURRENT: Trace;
}

/// A request id for logs. It needs no escaping in a header, a URL or a log line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TraceId(String);

impl TraceId {
    pub fn random() -> Self {
        Self(format!("{:016x}", fastrand::u64(..)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for TraceId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        if !(1..=MAX_ID_BYTES).contains(&text.len()) || !text.bytes().all(is_plain) {
            let reason = format!("a request id has 1 to {MAX_ID_BYTES} letters, digits, `-`, `_` and `.`");
            return Err(Error::InvalidArgument { reason });
        }
        Ok(Self(text))
    }
}

impl FromStr for TraceId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for TraceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The request that a task works for.
#[derive(Debug, Clone)]
pub struct Trace {
    pub id: TraceId,
    /// The peer that sent it to this process, if one did.
    pub from: Option<IpAddr>,
}

impl Trace {
    /// For a request that came without an id.
    pub fn new(from: IpAddr) -> Self {
        Self { id: TraceId::random(), from: Some(from.to_canonical()) }
    }

    pub fn current() -> Option<Self> {
        CURRENT.try_with(Self::clone).ok()
    }

    /// Gives the id to every line that `work` logs, and to every call that it makes.
    pub fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        // At this level the span is on whenever any line inside it is.
        let span = tracing::error_span!(parent: None, "request", id = %self.id);
        CURRENT.scope(self, work.instrument(span))
    }

    /// Keeps the current request for `work`, which is about to be spawned.
    pub fn carry<F: Future>(work: F) -> impl Future<Output = F::Output> {
        Self::current().unwrap_or_else(|| TraceId::random().into()).scope(work)
    }
}

impl From<TraceId> for Trace {
    fn from(id: TraceId) -> Self {
        Self { id, from: None }
    }
}
