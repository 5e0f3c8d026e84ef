//! The download of a backup.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use dfs_net::api::{Api, Download, Params};
use dfs_net::http::Bearer;
use dfs_types::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::Shared;
use crate::backup;

/// Each backup keeps a copy of every page of the namespace that changes while it is read.
const MAX_CONCURRENT: usize = 2;

#[derive(Deserialize, JsonSchema)]
struct Parameters {
    /// A superuser. Without one, or a superuser's token, the request is refused.
    #[serde(rename = "user.name")]
    user: Option<String>,
}

pub(super) fn add_to(api: Api<Shared>) -> Api<Shared> {
    let permits = Arc::new(Semaphore::new(MAX_CONCURRENT));
    let handler = move |service, bearer, parameters| download(service, bearer, parameters, permits);
    api.get("/api/v1/backup", "A backup of the namespace", handler)
}

async fn download(
    State(service): State<Shared>,
    bearer: Bearer,
    Params(Parameters { user }): Params<Parameters>,
    permits: Arc<Semaphore>,
) -> Result<Download> {
    if user.is_none() && bearer.token().is_none() {
        return Err(Error::Forbidden { reason: "name a superuser with ?user.name=".to_owned() });
    }
    let user = bearer.user(user.as_deref(), service.superuser())?;
    let permit = permits.try_acquire_owned();
    let permit = permit.map_err(|_| Error::TryAgain { reason: format!("{MAX_CONCURRENT} backups are under way") })?;
    Ok(Download(Body::from_stream(backup::stream(service.admin().clone_namespace(&user).await?, permit))))
}
