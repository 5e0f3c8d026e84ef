//! How the scheduler's calls to the NameNode treat a missing file, a NameNode that is away, and a bad reply.

use std::time::Duration;

use dfs_net::Backoff;
use dfs_types::{Error, Result};

/// How often an error that a damaged request or reply could have caused is taken for one.
const MAX_DOUBTS: usize = 4;

pub(super) fn if_present<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::NotFound { .. }) => Ok(None),
        other => other.map(Some),
    }
}

/// Tries until the NameNode answers. There is no limit, as a scheduler can do nothing without it.
pub(super) async fn retry_forever<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(2));
    let mut doubts = 0;
    loop {
        match attempt().await {
            Err(
                error @ (Error::Unreachable { .. }
                | Error::SafeMode { .. }
                | Error::ReadOnly { .. }
                | Error::TryAgain { .. }
                | Error::NotLeader),
            ) => {
                if backoff.is_capped() {
                    tracing::warn!(%error, "waiting for the NameNode");
                }
                backoff.wait().await;
            }
            Err(error @ (Error::Internal { .. } | Error::InvalidArgument { .. })) if doubts < MAX_DOUBTS => {
                tracing::debug!(%error, "trying a call again");
                doubts += 1;
                backoff.wait().await;
            }
            answer => return answer,
        }
    }
}
