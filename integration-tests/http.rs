//! Plain HTTP, as `curl` would speak it. Redirects are not followed.

use std::net::TcpListener;

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::certificates::AUTHORITY;
use crate::wait::DEADLINE;

pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
}

impl Response {
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        let text = String::from_utf8_lossy(&self.body);
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error} in a {} answer: {text}", self.status))
    }

    #[track_caller]
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("no {name} in {:?}", self.headers)).to_str().unwrap()
    }
}

#[track_caller]
pub(crate) fn get(url: &str) -> Response {
    request("GET", url, &[], b"")
}

#[track_caller]
pub(crate) fn get_with(token: &str, url: &str) -> Response {
    request("GET", url, &[("authorization", &format!("Bearer {token}"))], b"")
}

#[track_caller]
pub(crate) fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Response {
    try_request(method, url, headers, body).unwrap_or_else(|error| panic!("{method} {url}: {error:?}"))
}

/// For a server that may not be listening yet.
pub(crate) fn try_request(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> reqwest::Result<Response> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let client = reqwest::Client::builder().tls_backend_preconfigured((*AUTHORITY.trusted.client_config()).clone());
        let client = client.no_proxy().redirect(reqwest::redirect::Policy::none()).build()?;
        let request = client.request(method.parse().unwrap(), url).timeout(DEADLINE).body(body.to_vec());
        let response =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value)).send().await?;
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        Ok(Response { status, headers, body: response.bytes().await?.into() })
    })
}

/// The address of a port that was ours a moment ago, and on which nothing listens now.
pub(crate) fn closed_url() -> String {
    format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap())
}
