//! The OpenAPI document: the NameNode's own routes, those that it mounts, and those that it forwards to the scheduler.

use std::time::Duration;

use axum::http::Method;
use axum::routing::get;
use axum::{Extension, Json, Router};
use dfs_net::api::{self, Api, DOCUMENT_ROUTE, Described};
use dfs_net::http::{Http, json_reply};
use dfs_types::Result;
use serde_json::Value;

use super::Shared;

const SCHEDULER_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn routes(api: Api<Shared>, mounted: Api<()>, service: Shared, http: Http) -> Router<Shared> {
    let (routes, mut document) = api.into_parts();
    let (mounted_routes, mounted_document) = mounted.into_parts();
    api::merge(&mut document, &mounted_document);
    let serve = async move || {
        match schedulers_document(&service, &http).await {
            Ok(jobs) => api::merge(&mut document, &jobs),
            Err(error) => document["info"]["description"] = format!("The routes for jobs are left out: {error}").into(),
        }
        (Extension(Described), Json(document))
    };
    routes.merge(mounted_routes.with_state(())).route(DOCUMENT_ROUTE, get(serve))
}

async fn schedulers_document(service: &Shared, http: &Http) -> Result<Value> {
    let request = http.request(Method::GET, &service.client().scheduler().await?, DOCUMENT_ROUTE);
    json_reply(http.send(request.timeout(SCHEDULER_TIMEOUT)).await?).await
}
