//! The client's timeout, against servers that are slow and servers that are silent. `LIMIT` stands for its 60 seconds.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{Method, StatusCode};
use axum::routing::{get, post};
use dfs_types::{Error, Result};
use futures::{Stream, StreamExt, stream};
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use tokio::time::sleep;
use url::Url;

use super::{Http, Listen, json_reply, unreachable_error};
use crate::admission::ServerAccounts;
use crate::security::Security;

const LIMIT: Duration = Duration::from_millis(600);

fn client() -> Http {
    Http::new(&Default::default()).unwrap().with_silence_limit(LIMIT)
}

/// Sends `count` bytes, each after `gap`.
fn trickle(count: usize, gap: Duration) -> impl Stream<Item = Result<&'static str, Infallible>> {
    stream::repeat(Ok("x")).take(count).then(move |byte| async move {
        sleep(gap).await;
        byte
    })
}

async fn server() -> Url {
    let slow = async || {
        sleep(3 * LIMIT).await;
        "7"
    };
    let routes = Router::new()
        .route("/length", post(async |body: Bytes| body.len().to_string()))
        .route("/trickle", get(async || Body::from_stream(trickle(30, LIMIT / 20))))
        .route("/stall", get(async || Body::from_stream(trickle(1, Duration::ZERO).chain(stream::pending()))))
        .route("/cut", get("[1, 2"))
        .route("/bad-gateway", get(StatusCode::BAD_GATEWAY))
        .route("/slow", get(slow))
        .route("/never", post(async |_unread: Body| pending::<()>().await));
    let listener = Listen::any_port().bind().await.unwrap();
    let url = listener.url().clone();
    tokio::spawn(listener.serve(routes, async |_| Ok(())));
    url
}

async fn upload(server: &Url, route: &str, body: reqwest::Body) -> Result<usize> {
    let http = client();
    json_reply(http.send(http.request(Method::POST, server, route).body(body)).await?).await
}

fn silent<T>(server: &Url) -> Result<T> {
    Err(Error::Unreachable { address: server.origin().ascii_serialization(), reason: "no answer for 600ms".into() })
}

#[tokio::test]
async fn a_reader_may_work_on_what_it_has_for_longer_than_the_limit() {
    let (http, server) = (client(), server().await);
    let mut response = http.send(http.request(Method::GET, &server, "/trickle")).await.unwrap();
    let first = response.chunk().await.unwrap().unwrap();
    // It asks for more and then turns to other work, as a reducer does that fetches ahead.
    let second = futures::FutureExt::now_or_never(response.chunk()).map_or(0, |chunk| chunk.unwrap().unwrap().len());
    sleep(2 * LIMIT).await;
    assert_eq!(first.len() + second + response.bytes().await.unwrap().len(), 30);
}

#[tokio::test]
async fn an_upload_may_take_longer_than_the_limit_and_its_source_may_stall() {
    let server = server().await;
    let send = |count, gap| upload(&server, "/length", reqwest::Body::wrap_stream(trickle(count, gap)));
    assert_eq!(tokio::join!(send(40, LIMIT / 20), send(1, 2 * LIMIT)), (Ok(40), Ok(1)));
    assert_eq!(upload(&server, "/length", vec![0; 1_000_001].into()).await, Ok(1_000_001));
}

#[tokio::test]
async fn a_server_that_stops_reading_answering_or_sending_is_named() {
    let (http, server) = (client(), server().await);
    let endless = reqwest::Body::wrap_stream(stream::repeat(Ok::<_, Infallible>(Bytes::from_static(&[0; 1 << 16]))));
    let download = async {
        let response = http.send(http.request(Method::GET, &server, "/stall")).await.unwrap();
        response.bytes().await.map_err(unreachable_error)
    };
    let outcomes = tokio::join!(upload(&server, "/never", endless), upload(&server, "/never", "x".into()), download);
    assert_eq!(outcomes, (silent(&server), silent(&server), silent(&server)));
}

#[tokio::test]
async fn a_patient_client_waits_only_for_a_server_that_lives() {
    let (hasty, patient, server) = (client(), client().patient(), server().await);
    let paused = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let paused: Url = format!("http://{}", paused.local_addr().unwrap()).parse().unwrap();
    let outcomes = tokio::join!(
        hasty.get::<u8>(&server, "/slow"),
        patient.get::<u8>(&server, "/slow"),
        patient.get::<u8>(&paused, "/slow")
    );
    assert_eq!(outcomes, (silent(&server), Ok(7), silent(&paused)));
}

#[tokio::test]
async fn an_answer_that_was_lost_on_the_way_is_worth_a_retry() {
    let (http, server) = (client(), server().await);
    for route in ["/cut", "/bad-gateway"] {
        assert!(matches!(http.get::<Vec<u8>>(&server, route).await, Err(Error::Unreachable { .. })), "{route}");
    }
}

#[tokio::test]
async fn nothing_is_sent_to_a_stranger_on_a_servers_port() {
    let trusting = |accounts| Http::new(&Security { server_accounts: Some(accounts), ..Security::default() }).unwrap();
    let stranger = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url: Url = format!("http://{}", stranger.local_addr().unwrap()).parse().unwrap();
    let refused = trusting(ServerAccounts { uids: Vec::new() }).get::<u8>(&url, "/").await;
    let Err(Error::Unreachable { address, reason }) = refused else { panic!("{refused:?}") };
    assert!(address == url.origin().ascii_serialization() && reason.contains("--server-users"), "{address}: {reason}");
    assert_eq!(stranger.accept().await.unwrap().0.read(&mut [0]).await.unwrap(), 0);

    let listener = Listen::any_port().bind().await.unwrap();
    let url = listener.url().clone();
    tokio::spawn(listener.serve(Router::new().route("/", get("7")), async |_| Ok(())));
    assert_eq!(trusting(ServerAccounts::own_root_and([])).get(&url, "/").await, Ok(7));
}
