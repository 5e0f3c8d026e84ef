//! Uploads and downloads through the NameNode, for browsers. WebHDFS would redirect to a DataNode, which a browser may
//! be unable to reach, and which refuses cross-origin requests.

use axum::body::{Body, BodyDataStream};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use dfs_client::{Client, CreateOptions};
use dfs_net::api::{Api, Created, Download, Operation, Output, Params};
use dfs_net::http::{Bearer, discard};
use dfs_types::files::FileStatus;
use dfs_types::{DfsPath, Error, Result};
use futures::{StreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{Semaphore, SemaphorePermit};

/// Each transfer takes buffers and bandwidth from the NameNode's other work.
const MAX_CONCURRENT: usize = 32;
static TRANSFERS: Semaphore = Semaphore::const_new(MAX_CONCURRENT);

pub(crate) fn add_to(api: Api<()>, client: &Client) -> Api<()> {
    let reader = client.clone();
    let writer = client.clone();
    let route = "/api/v1/files/content";
    api.get(route, "Download a file", move |bearer, parameters| download(reader, bearer, parameters)).put(
        route,
        "Upload a file",
        move |bearer, parameters, headers, body| upload(writer, bearer, parameters, headers, body),
    )
}

/// The client of the user whom a request acts as. `client` is the superuser's.
pub(crate) fn client_for(client: &Client, bearer: &Bearer, user: Option<&str>) -> Result<Client> {
    Ok(client.as_user(bearer.user(user, client.user())?))
}

fn acquire_permit() -> Result<SemaphorePermit<'static>> {
    let busy = |_| Error::TryAgain { reason: format!("{MAX_CONCURRENT} files are passing through the NameNode") };
    TRANSFERS.try_acquire().map_err(busy)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DownloadParameters {
    /// By default, the token's user; without authentication, the superuser.
    #[serde(rename = "user.name")]
    user: Option<String>,
    path: String,
    /// In bytes.
    #[serde(default)]
    offset: u64,
    /// In bytes. By default, to the end.
    length: Option<u64>,
}

async fn download(
    client: Client,
    bearer: Bearer,
    Params(parameters): Params<DownloadParameters>,
) -> Result<Attachment> {
    let permit = acquire_permit()?;
    let DownloadParameters { user, path, offset, length } = parameters;
    let path: DfsPath = path.parse()?;
    let mut reader = client_for(&client, &bearer, user.as_deref())?.open(&path).await?;
    let end = length.unwrap_or(u64::MAX).saturating_add(offset).min(reader.status().length);
    let start = offset.min(end);
    reader.seek(start);
    reader.set_limit(end);
    // A failure this early can still be an error status. A later one cuts the body short of its stated length.
    let first = reader.read().await?;
    let pieces = stream::iter(first.map(Ok)).chain(reader.into_stream()).inspect(move |_| {
        let _held = &permit;
    });
    Ok(Attachment { path, length: end - start, bytes: Download(Body::from_stream(pieces)) })
}

struct Attachment {
    path: DfsPath,
    length: u64,
    bytes: Download,
}

impl IntoResponse for Attachment {
    fn into_response(self) -> Response {
        // This is the web UI's origin, so a stored file that ran as a page would have the UI's privileges.
        let guards = [
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox allow-downloads"),
            (header::CACHE_CONTROL, "no-store"),
        ];
        let name = format!("attachment; filename*=UTF-8''{}", utf8_percent_encode(self.path.name(), NON_ALPHANUMERIC));
        let about = [(header::CONTENT_DISPOSITION, name), (header::CONTENT_LENGTH, self.length.to_string())];
        (guards, about, self.bytes).into_response()
    }
}

impl Output for Attachment {
    fn describe(operation: &mut Operation) {
        Download::describe(operation);
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UploadParameters {
    /// By default, the token's user; without authentication, the superuser.
    #[serde(rename = "user.name")]
    user: Option<String>,
    path: String,
    #[serde(default)]
    overwrite: bool,
    replication: Option<u16>,
    /// In bytes, a multiple of 512.
    block_size: Option<u64>,
}

async fn upload(
    client: Client,
    bearer: Bearer,
    parameters: Result<Params<UploadParameters>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Created<FileStatus>> {
    let mut body = body.into_data_stream();
    let stored = match parameters {
        Ok(Params(parameters)) => store(&client, &bearer, parameters, &mut body).await,
        Err(refusal) => Err(refusal),
    };
    // A browser reads no answer until it has sent all of its body.
    if stored.is_err() {
        discard(body, headers.contains_key(header::EXPECT)).await;
    }
    stored.map(Created)
}

/// The file appears only when it is complete. If this fails, dropping the writer deletes its temporary file.
async fn store(
    client: &Client,
    bearer: &Bearer,
    parameters: UploadParameters,
    body: &mut BodyDataStream,
) -> Result<FileStatus> {
    let _permit = acquire_permit()?;
    let UploadParameters { user, path, overwrite, replication, block_size } = parameters;
    let path: DfsPath = path.parse()?;
    let mut options = CreateOptions::default().atomic(true).overwrite(overwrite);
    if let Some(replication) = replication {
        options = options.replication(replication);
    }
    if let Some(block_size) = block_size {
        options = options.block_size(block_size);
    }
    let mut writer = client_for(client, bearer, user.as_deref())?.create(&path, options).await?;
    let broke_off = |error| Error::InvalidArgument { reason: format!("{path}: the upload broke off: {error}") };
    while let Some(piece) = body.next().await {
        writer.write(piece.map_err(broke_off)?).await?;
    }
    writer.close().await
}
