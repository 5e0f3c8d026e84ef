//! The HTTP client. Each call is one attempt, and retries are left to the caller.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use dfs_types::calls::{Call, Caller, Envelope};
use dfs_types::security::Identity;
use dfs_types::{Error, Failure, RequestId, Result};
use serde::de::DeserializeOwned;
use url::Url;
use uuid::Uuid;

use crate::security::{Security, Tls};
use crate::{Trace, trace};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a peer may stay silent. Long polls end well before this.
const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// Well below the server's idle timeout, so that a request never races with the server's close.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// A pool of connections, and a source of request ids. Clones share both.
#[derive(Debug, Clone)]
pub struct Http {
    pool: reqwest::Client,
    security: Arc<Security>,
    id: Uuid,
    calls: Arc<AtomicU64>,
}

impl Http {
    pub fn new(security: &Security) -> Result<Self> {
        let tls = security.tls.as_ref().map_or_else(Tls::config_without_roots, |tls| (*tls.client_config()).clone());
        let pool = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            // A proxy that is set up for the internet must not see cluster traffic.
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build()
            .map_err(|error| Error::Internal { reason: format!("cannot make an HTTP client: {error}") })?;
        Ok(Self { pool, security: Arc::new(security.clone()), id: Uuid::new_v4(), calls: Arc::default() })
    }

    pub fn security(&self) -> &Security {
        &self.security
    }

    /// Draws a new request id. Use the same `Caller` for every attempt at one call.
    pub fn caller(&self, user: impl Into<Identity>) -> Caller {
        let call = self.calls.fetch_add(1, Ordering::Relaxed);
        Caller { user: user.into(), request: RequestId { client: self.id, call } }
    }

    pub async fn call<C: Call>(&self, server: &Url, caller: &Caller, call: &C) -> Result<C::Reply> {
        let body = Envelope { caller: caller.clone(), call };
        let request = self.request(reqwest::Method::POST, server, C::ROUTE).json(&body);
        json_reply(self.send(request).await?).await
    }

    pub async fn get<T: DeserializeOwned>(&self, server: &Url, route: &str) -> Result<T> {
        json_reply(self.send(self.request(reqwest::Method::GET, server, route)).await?).await
    }

    pub fn request(&self, method: reqwest::Method, server: &Url, route: &str) -> reqwest::RequestBuilder {
        let request = self.anonymous_request(method, server, route);
        match self.security.proof() {
            Some(token) => request.bearer_auth(token.reveal()),
            None => request,
        }
    }

    /// A request without credentials, for forwarding another's request, which must not gain this process's rights.
    pub fn anonymous_request(&self, method: reqwest::Method, server: &Url, route: &str) -> reqwest::RequestBuilder {
        let mut url = server.clone();
        url.set_path(route);
        // Override the URL's scheme, since it may have been stored before TLS was turned on or off.
        if url.scheme() != self.security.scheme() {
            url.set_scheme(self.security.scheme()).unwrap_or_default();
        }
        let request = self.pool.request(method, url);
        match Trace::current() {
            Some(trace) => request.header(trace::HEADER, trace.id.as_str()),
            None => request,
        }
    }

    /// Sends a request, and turns any answer but a success into its error.
    pub async fn send(&self, request: reqwest::RequestBuilder) -> Result<reqwest::Response> {
        let response = request.send().await.map_err(unreachable_error)?;
        if response.status().is_success() {
            return Ok(response);
        }
        let status = response.status();
        let server = response.url().origin().ascii_serialization();
        let body = response.bytes().await.map_err(unreachable_error)?;
        Err(match serde_json::from_slice::<Failure>(&body) {
            Ok(failure) => failure.error,
            Err(_) => Error::Internal { reason: format!("{server} answered {status}; is it the right dfs server?") },
        })
    }
}

/// Reads the body of a successful answer.
pub async fn json_reply<T: DeserializeOwned>(response: reqwest::Response) -> Result<T> {
    let url = response.url().clone();
    let body = response.bytes().await.map_err(unreachable_error)?;
    serde_json::from_slice(&body).map_err(|error| {
        let server = url.origin().ascii_serialization();
        Error::Internal { reason: format!("{server} gave an answer that makes no sense: {error}") }
    })
}

/// Names the peer and the root cause, without the layers in between.
pub fn unreachable_error(error: reqwest::Error) -> Error {
    let address = error.url().map_or_else(|| "the server".to_owned(), |url| url.origin().ascii_serialization());
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    Error::Unreachable { address, reason: causes.last().map(ToString::to_string).unwrap_or_default() }
}
