//! The bodies of the HTTP client's requests and responses, watched so that only the server's silence times out.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use dfs_types::Error;
use http_body::{Body, Frame, SizeHint};
use reqwest::ResponseBuilderExt;
use tokio::sync::watch;

use crate::silence::{self, SilenceTimer, Silent};

/// A body is handed over in pieces of at most this size, so that its progress shows even on a slow link.
const PIECE_BYTES: usize = 64 << 10;

type Polled<E> = Poll<Option<Result<Frame<Bytes>, E>>>;

/// Whose turn it is while a request is being sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Awaiting {
    /// To take more of the body, or to answer.
    Server,
    /// To produce more of the body.
    Source,
}

/// Follows the sending of one request.
pub(super) struct Progress(watch::Receiver<Awaiting>);

impl Progress {
    pub(super) fn of(request: &mut reqwest::Request) -> Self {
        let (awaiting, progress) = watch::channel(Awaiting::Server);
        let is_small = |body: &mut reqwest::Body| body.as_bytes().is_some_and(|bytes| bytes.len() <= PIECE_BYTES);
        if let Some(source) = request.body_mut().take_if(|body| !is_small(body)) {
            *request.body_mut() = Some(reqwest::Body::wrap(RequestBody { source, rest: Bytes::new(), awaiting }));
        }
        Self(progress)
    }

    /// Returns once it has been the server's turn for `limit`.
    pub(super) async fn until_silent(&mut self, limit: Duration) -> Silent {
        loop {
            let awaiting = *self.0.borrow_and_update();
            match silence::timeout(limit, self.0.changed()).await {
                Ok(Ok(())) => {}
                Ok(Err(_body_is_sent)) => break,
                Err(silent) if awaiting == Awaiting::Server => return silent,
                Err(_) => {}
            }
        }
        SilenceTimer::new(limit).await;
        Silent(limit)
    }
}

/// The connection polls it only while the server takes what was sent, so each poll is a sign of life.
struct RequestBody {
    source: reqwest::Body,
    /// What is left of the source's last frame.
    rest: Bytes,
    awaiting: watch::Sender<Awaiting>,
}

impl RequestBody {
    fn poll_piece(&mut self, context: &mut Context) -> Polled<reqwest::Error> {
        if self.rest.is_empty() {
            match ready!(Pin::new(&mut self.source).poll_frame(context)?).map(Frame::into_data) {
                Some(Ok(data)) => self.rest = data,
                Some(Err(trailers)) => return Poll::Ready(Some(Ok(trailers))),
                None => return Poll::Ready(None),
            }
        }
        Poll::Ready(Some(Ok(Frame::data(self.rest.split_to(self.rest.len().min(PIECE_BYTES))))))
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = reqwest::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Polled<Self::Error> {
        let polled = self.poll_piece(context);
        self.awaiting.send_replace(if polled.is_ready() { Awaiting::Server } else { Awaiting::Source });
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.source.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let unread = self.source.size_hint().exact();
        unread.map_or_else(SizeHint::new, |unread| SizeHint::with_exact(unread + self.rest.len() as u64))
    }
}

/// Makes reading the body fail once the reader has waited `limit` for its next bytes.
pub(super) fn with_silence_limit(response: reqwest::Response, limit: Duration) -> reqwest::Response {
    let url = response.url().clone();
    let address = url.origin().ascii_serialization();
    let (head, source) = http::Response::from(response).into_parts();
    let body = reqwest::Body::wrap(ResponseBody { source, address, silence: SilenceTimer::new(limit) });
    // Only a builder can set the URL, which the conversion has dropped.
    let builder = http::Response::builder().url(url).status(head.status).version(head.version);
    let mut response = builder.body(body).expect("its parts come from a valid response");
    *response.headers_mut() = head.headers;
    response.into()
}

struct ResponseBody {
    source: reqwest::Body,
    address: String,
    silence: SilenceTimer,
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Polled<Error> {
        let polled = Pin::new(&mut self.source).poll_frame(context);
        let frame = match ready!(self.silence.watch(context, polled)) {
            Ok(frame) => frame.map(|frame| frame.map_err(|error| root_cause(&error).to_string())),
            Err(silent) => Some(Err(silent.to_string())),
        };
        let unreachable = |reason| Error::Unreachable { address: self.address.clone(), reason };
        Poll::Ready(frame.map(|frame| frame.map_err(unreachable)))
    }

    fn is_end_stream(&self) -> bool {
        self.source.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.source.size_hint()
    }
}

pub(super) fn root_cause(error: &reqwest::Error) -> &(dyn std::error::Error + 'static) {
    let mut cause: &(dyn std::error::Error + 'static) = error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    cause
}
