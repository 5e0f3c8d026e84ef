//! Serves HTTP connections, and disconnects a peer that stops sending or reading.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::{BoxError, Router};
use dfs_types::Error;
use futures::{StreamExt, stream};
use hyper::body::{Body as _, Incoming};
use hyper::rt::{Sleep, Timer};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::auth::Stranger;
use crate::accept::{ServerSocket, accept, busy, connection_limit};
use crate::security::{Stream, Tls};
use crate::silence::{SilenceTimer, timeout};

#[derive(Debug, Clone, Copy)]
pub(super) struct Limits {
    connections: usize,
    /// The timeout for a request's head to arrive, which also closes idle connections.
    head: Duration,
    /// The timeout for a body to make progress, in either direction. A slow pipe may feed an upload or drain a
    /// download.
    body: Duration,
}

const LIMITS: Limits = Limits { connections: usize::MAX, head: Duration::from_secs(60), body: Duration::from_mins(10) };

impl Limits {
    pub(super) fn for_this_process() -> Self {
        Self { connections: connection_limit(), ..LIMITS }
    }
}

/// Dropping the future closes every connection.
pub(super) async fn serve(socket: ServerSocket, routes: Router, tls: Option<Tls>, limits: Limits) -> Infallible {
    let ServerSocket { tcp, admission } = socket;
    let serve = |(socket, from): (TcpStream, SocketAddr)| {
        let (admission, routes, tls) = (admission.clone(), routes.clone(), tls.clone());
        async move {
            let remote = RemoteEnd { from, stranger: admission.check(&socket).await.err().map(Stranger) };
            handshake(socket, remote, routes, tls, limits).await;
        }
    };
    let refusing = refusing_router(busy(limits.connections));
    let refuse =
        |(socket, from)| handshake(socket, RemoteEnd { from, stranger: None }, refusing.clone(), tls.clone(), limits);
    accept(tcp, limits.connections, serve, refuse).await
}

/// The other end of a connection.
struct RemoteEnd {
    from: SocketAddr,
    stranger: Option<Stranger>,
}

fn refusing_router(error: Error) -> Router {
    Router::new().fallback(async move || ([("connection", "close")], error.clone()))
}

async fn handshake(socket: TcpStream, remote: RemoteEnd, routes: Router, tls: Option<Tls>, limits: Limits) {
    if let Err(error) = socket.set_nodelay(true) {
        tracing::debug!(%error, "cannot turn off Nagle's algorithm");
    }
    let Some(tls) = tls else { return serve_connection(Stream::Left(socket), remote, routes, limits).await };
    match timeout(limits.head, tls.accept(socket)).await.unwrap_or_else(|late| Err(late.into())) {
        Ok(plain @ Stream::Left(_)) => {
            let reason = "this server speaks only TLS: use an https:// address, and --tls-ca".to_owned();
            serve_connection(plain, remote, refusing_router(Error::Forbidden { reason }), limits).await;
        }
        Ok(encrypted) => serve_connection(encrypted, remote, routes, limits).await,
        Err(error) => tracing::debug!(%error, from = %remote.from, "a handshake failed"),
    }
}

async fn serve_connection(stream: Stream, RemoteEnd { from, stranger }: RemoteEnd, routes: Router, limits: Limits) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(from));
        if let Some(stranger) = &stranger {
            request.extensions_mut().insert(stranger.clone());
        }
        routes.call(request.map(|body| with_read_timeout(body, limits.body)))
    });
    let stream = TokioIo::new(WriteTimeoutStream { stream, blocked: SilenceTimer::new(limits.body) });
    let mut http = http1::Builder::new();
    // Scripts that were written for Hadoop search `curl -i` for `Location`.
    http.title_case_headers(true);
    http.timer(HeadTimer).header_read_timeout(limits.head);
    if let Err(error) = http.serve_connection(stream, service).await {
        tracing::debug!(%error, %from, "a connection broke off");
    }
}

/// Makes hyper's timeout for a request's head leave out a pause of this process.
struct HeadTimer;

impl Timer for HeadTimer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Sleep>> {
        Box::pin(SilenceTimer::new(duration))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn Sleep>> {
        self.sleep(deadline.saturating_duration_since(Instant::now()))
    }
}

impl Sleep for SilenceTimer {}

/// A request's body, which fails if it stops arriving.
fn with_read_timeout(body: Incoming, limit: Duration) -> Body {
    if body.is_end_stream() {
        return Body::empty();
    }
    Body::from_stream(stream::try_unfold(Body::new(body).into_data_stream(), move |mut chunks| async move {
        let chunk = timeout(limit, chunks.next()).await.map_err(|_| "the sender went silent")?;
        Ok::<_, BoxError>(chunk.transpose()?.map(|chunk| (chunk, chunks)))
    }))
}

/// A socket whose writes fail if the peer stops reading.
struct WriteTimeoutStream {
    stream: Stream,
    blocked: SilenceTimer,
}

impl WriteTimeoutStream {
    /// TLS keeps a buffer of its own, so flushing and closing can wait on the peer as writing can.
    fn send<T>(
        &mut self,
        context: &mut Context,
        step: impl FnOnce(Pin<&mut Stream>, &mut Context) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let sent = step(Pin::new(&mut self.stream), context);
        self.blocked.watch(context, sent).map(|sent| sent?)
    }
}

impl AsyncRead for WriteTimeoutStream {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for WriteTimeoutStream {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(self: Pin<&mut Self>, context: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        self.get_mut().send(context, |stream, context| stream.poll_write_vectored(context, slices))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().send(context, AsyncWrite::poll_flush)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().send(context, AsyncWrite::poll_shutdown)
    }
}

#[cfg(test)]
mod tests {
    use axum::body::Bytes;
    use axum::routing::{get, post};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;
    use crate::admission::AllowedCallers;

    const BRIEF: Duration = Duration::from_millis(50);
    const DEADLINE: Duration = Duration::from_secs(30);
    const GET_ROOT: &str = "GET / HTTP/1.1\r\nConnection: close\r\n\r\n";

    async fn start(limits: Limits) -> SocketAddr {
        let endless =
            async || Body::from_stream(stream::repeat(Ok::<_, Infallible>(Bytes::from_static(&[0; 1 << 16]))));
        let routes =
            Router::new().route("/", get("hello").merge(post(async |_: Bytes| ()))).route("/endless", get(endless));
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = socket.local_addr().unwrap();
        tokio::spawn(serve(ServerSocket { tcp: socket, admission: AllowedCallers::Anyone }, routes, None, limits));
        address
    }

    async fn send(address: SocketAddr, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        stream
    }

    /// Everything that the server sends before it closes the connection.
    async fn response(address: SocketAddr, text: &str) -> String {
        let mut response = String::new();
        timeout(DEADLINE, send(address, text).await.read_to_string(&mut response)).await.unwrap().unwrap();
        response
    }

    async fn until_served(address: SocketAddr) {
        let served = async { while !response(address, GET_ROOT).await.ends_with("hello") {} };
        timeout(DEADLINE, served).await.unwrap();
    }

    #[tokio::test]
    async fn a_connection_past_the_limit_is_told_so_until_another_ends() {
        let address = start(Limits { connections: 2, ..LIMITS }).await;
        let idle = [send(address, "").await, send(address, "").await];
        let refused = response(address, GET_ROOT).await;
        assert!(refused.starts_with("HTTP/1.1 503") && refused.contains("limit of 2 connections"), "{refused}");
        drop(idle);
        until_served(address).await;
    }

    #[tokio::test]
    async fn a_peer_that_stops_sending_is_disconnected() {
        let address = start(Limits { head: BRIEF, ..LIMITS }).await;
        assert_eq!([response(address, "").await, response(address, "GET / HT").await], ["", ""]);
        let address = start(Limits { body: BRIEF, ..LIMITS }).await;
        assert!(response(address, "POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf").await.contains("went silent"));
    }

    #[tokio::test]
    async fn a_peer_that_stops_reading_loses_its_connection() {
        let address = start(Limits { connections: 1, body: BRIEF, ..LIMITS }).await;
        let _stuck = send(address, "GET /endless HTTP/1.1\r\n\r\n").await;
        until_served(address).await;
    }
}
