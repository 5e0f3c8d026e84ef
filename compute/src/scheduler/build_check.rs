//! Refuses workers of another build than the scheduler's, so that no job runs on two builds.

use std::collections::BTreeSet;
use std::net::IpAddr;

use dfs_types::{Error, Result};
use parking_lot::Mutex;

use crate::messages::{BUILD, RegisterWorker, Registration};

/// After this many distinct refusals, earlier ones are forgotten and so logged again.
const MAX_REMEMBERED_REFUSALS: usize = 10_000;
/// A real build's name is far shorter.
const MAX_SHOWN_CHARS: usize = 100;

#[derive(Default)]
pub(super) struct BuildCheck {
    /// A refused worker keeps retrying, so each host and build is logged only once.
    logged: Mutex<BTreeSet<(IpAddr, String)>>,
}

impl BuildCheck {
    /// The worker's description, if the worker runs this build.
    pub(super) fn admit(&self, host: IpAddr, registration: RegisterWorker) -> Result<Registration> {
        let theirs = match registration.build.as_deref() {
            Some(BUILD) => {
                return serde_json::from_value(registration.info)
                    .map_err(|error| Error::InvalidArgument { reason: format!("the worker's `info`: {error}") });
            }
            Some(other) => format!("runs build {other:.MAX_SHOWN_CHARS$}"),
            None => "states no build".to_owned(),
        };
        let reason = format!(
            "the worker {theirs}, and the scheduler runs build {BUILD}; \
             restart the older of the two with the other's `dfs` binary"
        );
        if self.is_first_refusal(host, theirs) {
            tracing::warn!(%host, reason, "worker refused");
        }
        Err(Error::VersionMismatch { reason })
    }

    fn is_first_refusal(&self, host: IpAddr, build: String) -> bool {
        let mut logged = self.logged.lock();
        if logged.len() >= MAX_REMEMBERED_REFUSALS {
            logged.clear();
        }
        logged.insert((host, build))
    }
}
