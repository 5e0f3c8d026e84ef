//! The HTTP server. Submitting a job runs commands, so an open port is a remote shell: a server without a secret admits
//! only its own account unless told otherwise, and every server refuses cross-origin requests.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use axum::extract::{ConnectInfo, DefaultBodyLimit, FromRequest, Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::post;
use axum::{Json, Router};
use dfs_types::calls::{Audience, Call, Caller, Envelope};
use dfs_types::{Error, Result};
use futures::StreamExt;
use tokio::net::TcpListener;
use url::{Host, Url};

use super::auth::{AuthScheme, Bearer, Revocations, refuse_strangers, require_token};
use super::connections;
use super::observe::observe;
use crate::accept::ServerSocket;
use crate::admission::AllowedCallers;
use crate::metrics::Requests;
use crate::security::Security;
use crate::silence;

/// The largest control request. File data is streamed, and is not held to this.
const MAX_REQUEST_BYTES: usize = 16 << 20;
/// How long the body of a control request may stall. Its sender has it all in memory.
const CALL_BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// Where a server listens, and the name under which others reach it.
#[derive(Debug, Clone)]
pub struct Listen {
    pub address: SocketAddr,
    pub advertise: Option<String>,
    /// Who may connect if there is no secret. Only `Anyone` allows an address that other machines can reach.
    pub admission: AllowedCallers,
    /// Also used for the server's outgoing calls.
    pub security: Security,
}

impl Listen {
    /// A free port on loopback.
    pub fn any_port() -> Self {
        let address = ([127, 0, 0, 1], 0).into();
        Self { address, advertise: None, admission: AllowedCallers::default(), security: Security::default() }
    }

    pub async fn bind(&self) -> Result<Listener> {
        let address = self.address;
        let admission = if self.security.secret.is_some() { AllowedCallers::Anyone } else { self.admission.clone() };
        if !address.ip().to_canonical().is_loopback() && !matches!(admission, AllowedCallers::Anyone) {
            let reason = format!(
                "{address} would let anyone on the network in; pass --secret-file, or --insecure if you trust it"
            );
            return Err(Error::Forbidden { reason });
        }
        let failed = |error| Error::InvalidArgument { reason: format!("cannot listen on {address}: {error}") };
        let tcp = TcpListener::bind(address).await.map_err(failed)?;
        let address = tcp.local_addr().map_err(failed)?;
        admission.check_supported(address)?;
        let socket = ServerSocket { tcp, admission };
        let url = self.advertised_url(address.port())?;
        if let Some(tls) = &self.security.tls {
            tls.check_certificate(url.host_str().unwrap_or_default())?;
        }
        Ok(Listener { url, socket, address, security: self.security.clone(), auth_scheme: AuthScheme::NATIVE })
    }

    fn advertised_url(&self, port: u16) -> Result<Url> {
        let host = match &self.advertise {
            Some(host) => host.clone(),
            None if self.address.ip().is_unspecified() => gethostname::gethostname().to_string_lossy().into_owned(),
            None => self.address.ip().to_string(),
        };
        let authority = match host.parse::<IpAddr>() {
            Ok(ip) => SocketAddr::new(ip, port).to_string(),
            Err(_) => format!("{host}:{port}"),
        };
        Url::parse(&format!("{}://{authority}", self.security.scheme()))
            .map_err(|error| Error::InvalidArgument { reason: format!("cannot advertise {host:?}: {error}") })
    }
}

/// A bound port.
#[derive(Debug)]
pub struct Listener {
    socket: ServerSocket,
    address: SocketAddr,
    url: Url,
    security: Security,
    auth_scheme: AuthScheme,
}

impl Listener {
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The advertised host and the bound port.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The socket, for a protocol other than HTTP.
    pub fn into_socket(self) -> ServerSocket {
        self.socket
    }

    /// For a port that serves a foreign protocol beside our own routes.
    pub fn with_auth_scheme(self, auth_scheme: AuthScheme) -> Self {
        Self { auth_scheme, ..self }
    }

    /// Serves `routes` until the future is dropped.
    pub async fn serve(self, routes: Router, revocations: impl Revocations) -> Result<()> {
        let mut routes = routes
            .fallback(async |request| no_route(StatusCode::NOT_FOUND, request))
            .method_not_allowed_fallback(async |request| no_route(StatusCode::METHOD_NOT_ALLOWED, request));
        let guard = Arc::new(OriginGuard { url: self.url, loopback: self.address.ip().to_canonical().is_loopback() });
        let scheme = self.auth_scheme;
        if let Some(secret) = self.security.secret {
            let auth_layer =
                move |request, next| require_token(secret.clone(), revocations.clone(), scheme, request, next);
            routes = routes.layer(middleware::from_fn(auth_layer));
        }
        let routes = routes
            .layer(middleware::from_fn_with_state(scheme, refuse_strangers))
            .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
            .layer(middleware::from_fn_with_state(guard, refuse_cross_origin))
            .layer(middleware::from_fn_with_state(Requests::new(), observe));
        match connections::serve(self.socket, routes, self.security.tls, connections::Limits::for_this_process()).await {}
    }
}

fn no_route(status: StatusCode, request: Request) -> (StatusCode, Error) {
    let method = request.method();
    let path = request.uri().path();
    let reason = format!("this server does not answer {method} {path}; is it the right dfs server?");
    (status, Error::InvalidArgument { reason })
}

struct OriginGuard {
    url: Url,
    loopback: bool,
}

impl OriginGuard {
    /// Detects a cross-site request by `Origin` or `Sec-Fetch-Site`, and DNS rebinding to loopback by `Host`.
    fn check(&self, request: &Request) -> Result<()> {
        let headers = request.headers();
        let text = |name: &str| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
        let refuse = |reason: String| Err(Error::Forbidden { reason });
        let host = text(header::HOST.as_str()).unwrap_or_default();
        let target = || Url::parse(&format!("{}://{host}", self.url.scheme())).ok();
        if self.loopback && host != self.url.authority() && !target().is_some_and(|url| self.is_our_name(&url)) {
            return refuse(format!("this server does not answer to the name {host:?}"));
        }
        match text(header::ORIGIN.as_str()) {
            Some(origin) if Url::parse(&origin).ok().map(|url| url.origin()) != target().map(|url| url.origin()) => {
                refuse(format!("requests from the web page {origin:?} are refused"))
            }
            _ if text("sec-fetch-site").is_some_and(|site| site == "cross-site") && !is_ui_navigation(request) => {
                refuse("requests from other sites' pages are refused".to_owned())
            }
            _ => Ok(()),
        }
    }

    fn is_our_name(&self, url: &Url) -> bool {
        url.host() == self.url.host()
            || match url.host() {
                Some(Host::Ipv4(ip)) => ip.is_loopback(),
                Some(Host::Ipv6(ip)) => ip.to_canonical().is_loopback(),
                name => name == Some(Host::Domain("localhost")),
            }
    }
}

/// Whether the request follows a link to the UI. That is safe from any site: the page holds no data and changes
/// nothing.
fn is_ui_navigation(request: &Request) -> bool {
    let is_top_level = request.headers().get("sec-fetch-dest").is_some_and(|destination| destination == "document");
    request.method() == Method::GET && request.uri().path() == "/" && is_top_level
}

async fn refuse_cross_origin(State(guard): State<Arc<OriginGuard>>, request: Request, next: Next) -> Result<Response> {
    guard.check(&request)?;
    Ok(next.run(request).await)
}

/// Drains an unwanted body. Left unread, it would reset the connection before the client saw our response. A client
/// that `awaits_continue` has not sent one.
pub async fn discard(mut body: BodyDataStream, awaits_continue: bool) {
    while !awaits_continue && matches!(body.next().await, Some(Ok(_))) {}
}

/// Who made a call, and from where.
#[derive(Debug, Clone)]
pub struct Peer {
    pub caller: Caller,
    pub ip: IpAddr,
}

/// Adds the route of a [`Call`] to a router.
pub trait CallRoutes<S> {
    fn call<C: Call, F>(self, handler: impl Fn(S, Peer, C) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<C::Reply>> + Send;
}

impl<S: Clone + Send + Sync + 'static> CallRoutes<S> for Router<S> {
    fn call<C: Call, F>(self, handler: impl Fn(S, Peer, C) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<C::Reply>> + Send,
    {
        let route = move |State(state),
                          ConnectInfo(from): ConnectInfo<SocketAddr>,
                          bearer: Bearer,
                          request: Request| async move {
            if C::AUDIENCE == Audience::Servers {
                bearer.require_server()?;
            }
            let Envelope { caller, call } = read_call(request).await?;
            let caller = Caller { user: bearer.acting_as(caller.user)?, ..caller };
            handler(state, Peer { caller, ip: from.ip() }, call).await.map(Json)
        };
        self.route(C::ROUTE, post(route))
    }
}

async fn read_call<C: Call>(request: Request) -> Result<Envelope<C>> {
    let (head, body) = request.into_parts();
    let whole = Request::from_parts(head, read_whole(body, CALL_BODY_TIMEOUT).await?.into());
    let parsed = Json::from_request(whole, &()).await;
    parsed.map(|Json(envelope)| envelope).map_err(|rejection| Error::InvalidArgument { reason: rejection.body_text() })
}

/// A body that breaks off or stalls says nothing about the call, so its sender is told to try again.
async fn read_whole(body: Body, stall: Duration) -> Result<Vec<u8>> {
    let cut_off = |cause: String| Error::TryAgain { reason: format!("the request did not arrive whole: {cause}") };
    let mut chunks = body.into_data_stream();
    let mut whole = Vec::new();
    while let Some(chunk) =
        silence::timeout(stall, chunks.next()).await.map_err(|silent| cut_off(silent.to_string()))?
    {
        let chunk = chunk.map_err(|error| cut_off(error.to_string()))?;
        if whole.len() + chunk.len() > MAX_REQUEST_BYTES {
            let reason = format!("a request holds at most {} MiB", MAX_REQUEST_BYTES >> 20);
            return Err(Error::InvalidArgument { reason });
        }
        whole.extend_from_slice(&chunk);
    }
    Ok(whole)
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use futures::stream;

    use super::super::client::Http;
    use super::*;

    fn allowed(headers: &[(&str, &str)]) -> bool {
        allowed_to("GET", "/", headers)
    }

    fn allowed_to(method: &str, path: &str, headers: &[(&str, &str)]) -> bool {
        let guard = OriginGuard { url: "http://node-1:9870".parse().unwrap(), loopback: true };
        let request = Request::builder().method(method).uri(path);
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        guard.check(&request.body(Default::default()).unwrap()).is_ok()
    }

    #[test]
    fn another_site_may_link_to_the_ui_and_to_nothing_else() {
        let link = |host, to| [("host", host), ("sec-fetch-site", "cross-site"), ("sec-fetch-dest", to)];
        assert!(allowed(&link("localhost", "document")));
        assert!(!allowed(&link("localhost", "iframe")) && !allowed(&link("rebound.example", "document")));
        assert!(!allowed_to("POST", "/", &link("localhost", "document")));
        assert!(!allowed_to("GET", "/api/v1/backup", &link("localhost", "document")));
    }

    #[test]
    fn only_our_own_names_and_pages_are_served() {
        for host in ["127.0.0.1:9870", "localhost:9870", "[::1]:9870", "node-1:9870"] {
            assert!(allowed(&[("host", host)]), "{host}");
            assert!(allowed(&[("host", host), ("origin", &format!("http://{host}"))]), "{host}");
        }
        assert!(!allowed(&[]));
        assert!(!allowed(&[("host", "rebound.example:9870")]));
        assert!(!allowed(&[("host", "localhost:9870"), ("origin", "http://localhost:3000")]));
        assert!(!allowed(&[("host", "localhost:9870"), ("origin", "null")]));
        assert!(!allowed(&[("host", "localhost:9870"), ("sec-fetch-site", "cross-site")]));
    }

    #[tokio::test]
    async fn a_call_that_breaks_off_or_stalls_may_be_sent_again_and_a_slow_one_is_read() {
        const STALL: Duration = Duration::from_millis(400);
        let begun = || stream::iter([Ok("{")]);
        let broken = Body::from_stream(begun().chain(stream::iter([Err("reset")])));
        for body in [broken, Body::from_stream(begun().chain(stream::pending()))] {
            assert!(matches!(read_whole(body, STALL).await, Err(Error::TryAgain { .. })));
        }
        let steady = stream::repeat(Ok::<_, &str>("x")).take(30).then(async |chunk| {
            tokio::time::sleep(STALL / 20).await;
            chunk
        });
        assert_eq!(read_whole(Body::from_stream(steady), STALL).await, Ok(vec![b'x'; 30]));
    }

    #[tokio::test]
    async fn a_stranger_gets_health_and_metrics_and_is_told_why_nothing_else() {
        let admission = AllowedCallers::Accounts { uids: Vec::new(), command_uid: None };
        let listener = Listen { admission, ..Listen::any_port() }.bind().await.unwrap();
        let url = listener.url().clone();
        let served = ["/", "/healthz", "/metrics", "/data"];
        let routes = served.into_iter().fold(Router::new(), |routes, path| routes.route(path, get("7")));
        tokio::spawn(listener.serve(routes, async |_| Ok(())));
        let http = Http::new(&Security::default()).unwrap();
        assert_eq!([http.get(&url, "/healthz").await, http.get(&url, "/metrics").await], [Ok(7), Ok(7)]);
        for path in ["/data", "/healthz/", "/unknown"] {
            let from_java = http.request(Method::GET, &url, path).header("accept", "text/html, image/gif");
            assert!(matches!(http.send(from_java).await, Err(Error::Forbidden { .. })), "{path}");
        }
        let page = http.exchange(http.request(Method::GET, &url, "/")).await.unwrap();
        assert_eq!(page.status(), StatusCode::FORBIDDEN);
        assert!(page.text().await.unwrap().starts_with("this server admits only root and"));
    }

    #[tokio::test]
    async fn an_outside_address_needs_insecure() {
        let listen = Listen { address: ([0, 0, 0, 0], 0).into(), ..Listen::any_port() };
        assert!(matches!(listen.bind().await, Err(Error::Forbidden { .. })));
    }
}
