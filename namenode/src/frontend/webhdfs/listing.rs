//! The operations that list: a whole directory, one batch of it, or the trashes.

use std::sync::Arc;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use dfs_hadoop_wire::webhdfs::{Request, Result};
use dfs_types::calls::namespace::{List, Listing};
use dfs_types::security::Identity;
use dfs_types::{DfsPath, Error};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::json::{file_status, trash_root};
use crate::namespace::trash_of;
use crate::service::Service;

/// Streams a page at a time, so that a huge directory costs little memory and blocks no other call.
pub(super) async fn whole(service: Arc<Service>, user: Identity, path: DfsPath) -> Result<Response> {
    let first = service.client().list(&user, &List { path: path.clone(), after: None }).await?;
    let opening = format!(r#"{{"FileStatuses":{{"FileStatus":[{}"#, entries(&path, &first).join(","));
    let rest = stream::try_unfold(next_page(&path, &first), move |call| {
        let service = service.clone();
        let user = user.clone();
        async move {
            let Some(call) = call else { return Ok::<_, Error>(None) };
            let page = service.client().list(&user, &call).await?;
            let text: String = entries(&call.path, &page).iter().flat_map(|entry| [",", entry]).collect();
            Ok(Some((text, next_page(&call.path, &page))))
        }
    });
    let text = stream::iter([Ok(opening)]).chain(rest).chain(stream::iter([Ok("]}}".to_owned())]));
    Ok(([(header::CONTENT_TYPE, "application/json")], Body::from_stream(text)).into_response())
}

pub(super) async fn batch(service: &Service, request: &Request) -> Result<Value> {
    let call = List { path: request.path.clone(), after: request.text("startafter").map(str::to_owned) };
    let page = service.client().list(request.user(), &call).await?;
    let statuses = json!({ "FileStatuses": { "FileStatus": statuses(&call.path, &page).collect::<Vec<_>>() } });
    Ok(json!({ "DirectoryListing": { "partialListing": statuses, "remainingEntries": page.remaining } }))
}

/// The caller's trash, or with `allusers` every one that the caller can see, of those that exist.
pub(super) async fn trash_roots(service: &Service, request: &Request) -> Result<Value> {
    let user = request.user();
    let mut roots = Vec::new();
    let owners = if request.flag("allusers")? == Some(true) {
        with_homes(service, user).await?
    } else {
        vec![user.name.clone()]
    };
    for owner in owners {
        match service.client().status(user, &trash_of(&owner)?).await {
            Err(Error::NotFound { .. } | Error::PermissionDenied { .. }) => {}
            status => roots.push(trash_root(&status?)),
        }
    }
    Ok(json!({ "Paths": roots }))
}

async fn with_homes(service: &Service, user: &Identity) -> Result<Vec<String>> {
    let mut next = DfsPath::home(&user.name)?.parent().map(|path| List { path, after: None });
    let mut names = Vec::new();
    while let Some(call) = next {
        let page = match service.client().list(user, &call).await {
            Err(Error::NotFound { .. }) => break,
            page => page?,
        };
        names.extend(page.entries.iter().map(|home| home.path.name().to_owned()));
        next = next_page(&call.path, &page);
    }
    Ok(names)
}

fn entries(listed: &DfsPath, page: &Listing) -> Vec<String> {
    statuses(listed, page).map(|status| status.to_string()).collect()
}

fn statuses(listed: &DfsPath, page: &Listing) -> impl Iterator<Item = Value> {
    let suffix = move |path| if path == listed { "" } else { DfsPath::name(path) };
    page.entries.iter().map(move |entry| file_status(entry, suffix(&entry.path)))
}

fn next_page(path: &DfsPath, page: &Listing) -> Option<List> {
    let last = page.entries.last().filter(|_| page.remaining > 0)?;
    Some(List { path: path.clone(), after: Some(last.path.name().to_owned()) })
}
