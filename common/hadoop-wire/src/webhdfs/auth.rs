//! Authentication in WebHDFS: a token may be in the `delegation` parameter, and a refusal is a `RemoteException`.

use std::borrow::Cow;

use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use dfs_net::http::AuthScheme;
use dfs_net::security::Token;
use dfs_types::{Error, Result};

use super::RemoteException;
use crate::delegation_token::HadoopToken;

/// For the listener of a server that has WebHDFS routes.
pub const AUTH_SCHEME: AuthScheme = AuthScheme { prefix: "/webhdfs/", token, refusal };

/// The parameter holds a token in Hadoop's form or in ours.
fn token(request: &Parts) -> Option<Result<Token>> {
    let text = delegation_parameter(request)?;
    Some(HadoopToken::from_url_text(&text).map_or_else(|| text.parse(), |token| token.to_token()))
}

fn refusal(request: &Parts, error: Error) -> Response {
    let has_hadoop_token =
        delegation_parameter(request).is_some_and(|text| HadoopToken::from_url_text(&text).is_some());
    match error {
        Error::Unauthenticated { .. } if has_hadoop_token => RemoteException::bad_delegation(error).into_response(),
        _ => RemoteException::from(error).into_response(),
    }
}

fn delegation_parameter(request: &Parts) -> Option<Cow<'_, str>> {
    let mut pairs = url::form_urlencoded::parse(request.uri.query()?.as_bytes());
    pairs.find_map(|(name, value)| name.eq_ignore_ascii_case("delegation").then_some(value))
}
