//! Standby mode: waiting to take over from the active scheduler, and gating requests until then.
//!
//! It does not matter whether the active scheduler is really dead. Registering raises the epoch, after which the
//! NameNode refuses to publish the old scheduler's outputs, job records and outcomes.

use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::Method;
use axum::middleware::{self, Next};
use axum::response::Response;
use dfs_client::Client;
use dfs_net::silence;
use dfs_types::calls::namespace::FindScheduler;
use dfs_types::{Error, Result};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use url::Url;

/// The number of health probes per takeover timeout.
const PROBES: u32 = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    StandingBy,
    Recovering,
    Serving,
}

/// Returns once no other scheduler has answered for `takeover_after`.
pub(super) async fn wait_for_takeover(client: &Client, own: &Url, takeover_after: Duration) {
    tracing::info!("standing by");
    let mut silence: Option<(Option<Url>, Instant)> = None;
    loop {
        let asked = Instant::now();
        let silent = match client.call(&FindScheduler {}).await {
            Ok(current) if current == *own => return,
            Ok(current) => (!is_healthy(client, &current, takeover_after / 2).await).then_some(Some(current)),
            Err(Error::NoScheduler) => Some(None),
            // Without the NameNode, the active scheduler is unknown and a takeover is impossible.
            Err(_) => None,
        };
        silence = match (silent, silence) {
            (Some(who), Some((same, since))) if who == same && since.elapsed() >= takeover_after => {
                return tracing::warn!(from = who.as_ref().map(Url::authority), "taking over");
            }
            (Some(who), Some((same, since))) if who == same => Some((who, since)),
            (silent, _) => silent.map(|who| (who, asked)),
        };
        sleep(takeover_after / PROBES).await;
    }
}

async fn is_healthy(client: &Client, scheduler: &Url, within: Duration) -> bool {
    let probe = client.http().send(client.http().request(Method::GET, scheduler, "/healthz"));
    matches!(silence::timeout(within, probe).await, Ok(Ok(_)))
}

/// Holds requests during recovery. Health checks are still answered, or a standby would mistake a long recovery for a
/// crash.
pub(super) fn gate(routes: Router, phase: watch::Receiver<Phase>) -> Router {
    routes.layer(middleware::from_fn_with_state(phase, admit))
}

async fn admit(State(mut phase): State<watch::Receiver<Phase>>, request: Request, next: Next) -> Result<Response> {
    if matches!(request.uri().path(), "/healthz" | "/metrics") {
        return Ok(next.run(request).await);
    }
    let is_serving =
        phase.wait_for(|&phase| phase != Phase::Recovering).await.is_ok_and(|phase| *phase == Phase::Serving);
    if !is_serving {
        return Err(Error::TryAgain { reason: "this scheduler is standing by".to_owned() });
    }
    Ok(next.run(request).await)
}
