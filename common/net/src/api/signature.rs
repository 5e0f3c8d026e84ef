//! Derives a route's OpenAPI description from its handler's argument and return types.

use axum::Json;
use axum::body::Body;
use axum::extract::{ConnectInfo, FromRequestParts, Path, Query, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use dfs_types::{Error, Result};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::Operation;
use crate::http::Bearer;

const BYTES: &str = "application/octet-stream";

/// An argument of a handler. One that is no part of the request has nothing to describe.
pub trait Input {
    fn describe(_: &mut Operation) {}
}

/// The result of a handler.
pub trait Output {
    fn describe(operation: &mut Operation);
}

/// An async function from [`Input`]s to an [`Output`].
pub trait Signature<Arguments> {
    fn describe(operation: &mut Operation);
}

macro_rules! signatures {
    ($(($($argument:ident),*))+) => {$(
        impl<F, R: Future<Output: Output>, $($argument: Input),*> Signature<($($argument,)*)> for F
        where
            F: FnOnce($($argument),*) -> R,
        {
            fn describe(operation: &mut Operation) {
                $($argument::describe(operation);)*
                R::Output::describe(operation);
            }
        }
    )+};
}

signatures! { () (A) (A, B) (A, B, C) (A, B, C, D) }

impl<T> Input for State<T> {}
impl<T> Input for ConnectInfo<T> {}
/// The route itself names these.
impl<T> Input for Path<T> {}

impl Input for HeaderMap {}
impl Input for Bearer {}

impl<T: Input, E> Input for Result<T, E> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

impl Input for Body {
    fn describe(operation: &mut Operation) {
        operation.raw_body(BYTES);
    }
}

/// The query's parameters. Unlike axum's `Query`, it refuses bad ones with an error of ours.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = Query::try_from_uri(&parts.uri);
        query.map(|Query(query)| Self(query)).map_err(|error| Error::InvalidArgument { reason: error.body_text() })
    }
}

impl<T: JsonSchema> Input for Params<T> {
    fn describe(operation: &mut Operation) {
        operation.query::<T>();
    }
}

impl<T: Output> Output for Result<T> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

impl Output for () {
    fn describe(operation: &mut Operation) {
        operation.answer(StatusCode::OK, json!({}));
    }
}

impl<T: JsonSchema> Output for Json<T> {
    fn describe(operation: &mut Operation) {
        operation.json_response::<T>(StatusCode::OK);
    }
}

/// JSON, with the status 201.
pub struct Created<T>(pub T);

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, Json(self.0)).into_response()
    }
}

impl<T: JsonSchema> Output for Created<T> {
    fn describe(operation: &mut Operation) {
        operation.json_response::<T>(StatusCode::CREATED);
    }
}

/// Bytes that a browser saves, and never shows as a page.
pub struct Download(pub Body);

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, BYTES), (header::CONTENT_DISPOSITION, "attachment")], self.0).into_response()
    }
}

impl Output for Download {
    fn describe(operation: &mut Operation) {
        operation.answer(StatusCode::OK, json!({ BYTES: {} }));
    }
}
