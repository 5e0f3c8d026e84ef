//! The public routes under `/api/v1`, and their OpenAPI document.
//!
//! An [`Api`] takes only a handler whose arguments and result can describe themselves, and it writes the document
//! from those types. So a route cannot differ from its description.

mod operation;
mod signature;

use axum::handler::Handler;
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{MethodFilter, get, on};
use axum::{Extension, Json, Router};
use serde_json::{Value, json};

pub use self::operation::Operation;
use self::operation::Schemas;
pub use self::signature::{Created, Download, Input, Output, Params, Signature};
pub use crate::http::Described;

/// Where a server gives the document of its own routes.
pub const DOCUMENT_ROUTE: &str = "/api/v1/openapi.json";

pub struct Api<S> {
    router: Router<S>,
    paths: Value,
    schemas: Schemas,
}

impl<S: Clone + Send + Sync + 'static> Default for Api<S> {
    fn default() -> Self {
        Self { router: Router::new(), paths: json!({}), schemas: Schemas::new() }
    }
}

impl<S: Clone + Send + Sync + 'static> Api<S> {
    pub fn get<T: 'static, A>(self, path: &str, summary: &str, handler: impl Handler<T, S> + Signature<A>) -> Self {
        self.add(("get", MethodFilter::GET), path, summary, handler)
    }

    pub fn post<T: 'static, A>(self, path: &str, summary: &str, handler: impl Handler<T, S> + Signature<A>) -> Self {
        self.add(("post", MethodFilter::POST), path, summary, handler)
    }

    pub fn put<T: 'static, A>(self, path: &str, summary: &str, handler: impl Handler<T, S> + Signature<A>) -> Self {
        self.add(("put", MethodFilter::PUT), path, summary, handler)
    }

    pub fn delete<T: 'static, A>(self, path: &str, summary: &str, handler: impl Handler<T, S> + Signature<A>) -> Self {
        self.add(("delete", MethodFilter::DELETE), path, summary, handler)
    }

    fn add<T: 'static, A, H>(mut self, method: (&str, MethodFilter), path: &str, summary: &str, handler: H) -> Self
    where
        H: Handler<T, S> + Signature<A>,
    {
        let (method, filter) = method;
        let mut operation = Operation::new(method, path, summary, &mut self.schemas);
        H::describe(&mut operation);
        self.paths[path][method] = operation.finish();
        let mark = map_response(async |response: Response| (Extension(Described), response));
        Self { router: self.router.route(path, on(filter, handler).layer(mark)), ..self }
    }

    /// Adds routes outside `/api/v1`, which the document leaves out.
    pub fn merge(self, routes: Router<S>) -> Self {
        Self { router: self.router.merge(routes), ..self }
    }

    /// The routes, with their document at [`DOCUMENT_ROUTE`].
    pub fn into_router(self) -> Router<S> {
        let (router, document) = self.into_parts();
        router.route(DOCUMENT_ROUTE, get((Extension(Described), Json(document))))
    }

    /// For a server that adds to the document before it gives it out.
    pub fn into_parts(self) -> (Router<S>, Value) {
        let document = json!({
            "openapi": "3.1.0",
            "info": { "title": "dfs", "version": env!("CARGO_PKG_VERSION") },
            "paths": self.paths,
            "components": { "schemas": self.schemas.into_definitions() },
        });
        (self.router, document)
    }
}

/// Adds the routes of another document, which this server mounts or forwards.
pub fn merge(document: &mut Value, other: &Value) {
    for section in ["/paths", "/components/schemas"] {
        if let (Some(Value::Object(ours)), Some(Value::Object(theirs))) =
            (document.pointer_mut(section), other.pointer(section))
        {
            ours.extend(theirs.clone());
        }
    }
}
