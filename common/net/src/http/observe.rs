//! Middleware that gives every request an id, a log line and metrics.

use std::net::SocketAddr;
use std::time::Instant;

use axum::extract::{ConnectInfo, MatchedPath, Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;

use crate::metrics::Requests;
use crate::trace::{HEADER, PARAMETER};
use crate::{Trace, TraceId};

/// Marks the response of a documented route. A server asserts that every success under `/api/v1` has it.
#[derive(Debug, Clone, Copy)]
pub struct Described;

pub(super) async fn observe(
    State(requests): State<Requests>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    let id = incoming_id(&request).unwrap_or_else(TraceId::random);
    let from = peer.ip().to_canonical();
    let header = HeaderValue::from_str(id.as_str()).expect("an id is plain text");
    let method = request.method().clone();
    let uri = request.uri().clone();
    let route = request.extensions().get::<MatchedPath>().cloned();
    request.extensions_mut().insert(requests.clone());
    let answer = async {
        let start = Instant::now();
        let mut response = next.run(request).await;
        let status = response.status();
        let took = start.elapsed();
        let route = route.as_ref().map_or("none", MatchedPath::as_str);
        debug_assert!(
            !route.starts_with("/api/") || !status.is_success() || response.extensions().get::<Described>().is_some(),
            "{route} must be added through `Api`, which describes it"
        );
        requests.count(route, status, took);
        // The query stays out of the log, since Hadoop's clients put tokens there.
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::warn!(%from, %method, path = uri.path(), ?took, "a request failed");
        } else {
            tracing::debug!(%from, %method, path = uri.path(), status = status.as_u16(), ?took, "answered");
        }
        response.headers_mut().insert(HEADER, header);
        response
    };
    Trace { id, from: Some(from) }.scope(answer).await
}

/// A malformed id is no reason to refuse a request: some proxy may have added it.
fn incoming_id(request: &Request) -> Option<TraceId> {
    let in_query =
        || request.uri().query()?.split('&').find_map(|pair| pair.strip_prefix(PARAMETER)?.strip_prefix('='));
    let in_header = request.headers().get(HEADER).and_then(|value| value.to_str().ok());
    in_header.into_iter().chain(in_query()).find_map(|text| text.parse().ok())
}
