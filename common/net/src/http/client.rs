//! The HTTP client. Each call is one attempt, and retries are left to the caller.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use dfs_types::calls::{Call, Caller, Envelope};
use dfs_types::security::Identity;
use dfs_types::{Error, Failure, RequestId, Result};
use hyper_util::client::legacy::connect::{Connection, HttpInfo};
use serde::de::DeserializeOwned;
use tower::BoxError;
use tower::util::AndThenLayer;
use url::Url;
use uuid::Uuid;

use super::bodies::{Progress, root_cause, with_silence_limit};
use crate::admission::ServerAccounts;
use crate::security::{Security, Tls};
use crate::silence::{self, Silent};
use crate::{Trace, trace};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a peer may stay silent. Long polls end well before this.
const SILENCE_LIMIT: Duration = Duration::from_secs(60);
/// How many silences a patient client sits out. A healthy server may still have lost the request.
const PATIENT_SILENCES: u32 = 30;
/// Well below the server's idle timeout, so that a request never races with the server's close.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// A pool of connections, and a source of request ids. Clones share both.
#[derive(Debug, Clone)]
pub struct Http {
    pool: reqwest::Client,
    security: Arc<Security>,
    id: Uuid,
    calls: Arc<AtomicU64>,
    silence_limit: Duration,
    /// How many silences to sit out, if the server answers a health check after each.
    patience: u32,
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
            .pool_idle_timeout(IDLE_TIMEOUT);
        // The default would drop, after 30 seconds, a server that is slow to take an upload.
        #[cfg(target_os = "linux")]
        let pool = pool.tcp_user_timeout(None);
        let pool = match security.server_accounts.clone() {
            Some(accounts) => pool.connector_layer(AndThenLayer::new(move |new| check_server(accounts, new))),
            None => pool,
        };
        let pool =
            pool.build().map_err(|error| Error::Internal { reason: format!("cannot make an HTTP client: {error}") })?;
        let security = Arc::new(security.clone());
        Ok(Self {
            pool,
            security,
            id: Uuid::new_v4(),
            calls: Arc::default(),
            silence_limit: SILENCE_LIMIT,
            patience: 0,
        })
    }

    /// For requests that take long to answer, such as the planning of a job: waits while the server shows that it lives.
    pub fn patient(&self) -> Self {
        Self { patience: PATIENT_SILENCES, ..self.clone() }
    }

    pub fn with_silence_limit(self, silence_limit: Duration) -> Self {
        Self { silence_limit, ..self }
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

    /// Sends a request, and gives the answer whatever its status. Unlike reqwest's `send`, it gives up on a silent server,
    /// and so does the answer's body. The time that either body waits for this process is not silence.
    pub async fn exchange(&self, request: reqwest::RequestBuilder) -> Result<reqwest::Response> {
        let mut request = request.build().map_err(unreachable_error)?;
        let server = request.url().clone();
        let progress = Progress::of(&mut request);
        tokio::select! {
            biased;
            answer = self.pool.execute(request) => {
                Ok(with_silence_limit(answer.map_err(unreachable_error)?, self.silence_limit))
            }
            // Boxed, so that the future of every call stays small.
            silent = Box::pin(self.until_silent(&server, progress)) => {
                Err(Error::Unreachable { address: server.origin().ascii_serialization(), reason: silent.to_string() })
            }
        }
    }

    async fn until_silent(&self, server: &Url, mut progress: Progress) -> Silent {
        let mut silent = progress.until_silent(self.silence_limit).await;
        for _ in 0..self.patience {
            let check = self.anonymous_request(reqwest::Method::GET, server, "/healthz").send();
            if !matches!(silence::timeout(CONNECT_TIMEOUT.min(self.silence_limit), check).await, Ok(Ok(_))) {
                break;
            }
            silent = progress.until_silent(self.silence_limit).await;
        }
        silent
    }

    /// Sends a request, and turns any answer but a success into its error.
    pub async fn send(&self, request: reqwest::RequestBuilder) -> Result<reqwest::Response> {
        let response = self.exchange(request).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let status = response.status();
        let server = response.url().origin().ascii_serialization();
        let body = response.bytes().await.map_err(unreachable_error)?;
        Err(match serde_json::from_slice::<Failure>(&body) {
            Ok(failure) => failure.error,
            // A proxy on the way answers so for a server that it cannot reach.
            Err(_) if status.is_server_error() => Error::Unreachable { address: server, reason: status.to_string() },
            Err(_) => Error::Internal { reason: format!("{server} answered {status}; is it the right dfs server?") },
        })
    }
}

/// Passes on a new connection, unless a stranger listens at its other end.
async fn check_server<C: Connection>(accounts: ServerAccounts, connection: C) -> Result<C, BoxError> {
    let mut extras = http::Extensions::new();
    connection.connected().get_extras(&mut extras);
    let ends = extras.remove::<HttpInfo>().ok_or("the connection was reset")?;
    accounts.check(ends.local_addr(), ends.remote_addr()).await?;
    Ok(connection)
}

/// Reads the body of a successful answer.
pub async fn json_reply<T: DeserializeOwned>(response: reqwest::Response) -> Result<T> {
    let url = response.url().clone();
    let body = response.bytes().await.map_err(unreachable_error)?;
    serde_json::from_slice(&body).map_err(|error| {
        let server = url.origin().ascii_serialization();
        if error.is_eof() {
            return Error::Unreachable { address: server, reason: "its answer was cut short".to_owned() };
        }
        Error::Internal { reason: format!("{server} gave an answer that makes no sense: {error}") }
    })
}

/// Names the peer and the root cause, without the layers in between.
pub fn unreachable_error(error: reqwest::Error) -> Error {
    let cause = root_cause(&error);
    if let Some(unreachable @ Error::Unreachable { .. }) = cause.downcast_ref::<Error>() {
        return unreachable.clone();
    }
    let address = error.url().map_or_else(|| "the server".to_owned(), |url| url.origin().ascii_serialization());
    Error::Unreachable { address, reason: cause.to_string() }
}
