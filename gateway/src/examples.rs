//! The example jobs, built into the binary so that the editor can offer them and their data.

use axum::Json;
use axum::extract::Path;
use dfs_client::{Client, CreateOptions};
use dfs_net::api::{Api, Params};
use dfs_net::http::Bearer;
use dfs_types::{DfsPath, Error, Result};
use include_dir::{Dir, File, include_dir};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::content::client_for;

static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../examples");
const SPEC: &str = "job.yaml";

pub(crate) fn add_to(api: Api<()>, client: &Client) -> Api<()> {
    let client = client.clone();
    let handler = move |bearer, name, parameters| install(client, bearer, name, parameters);
    api.get("/api/v1/examples", "The example jobs", list).post(
        "/api/v1/examples/{name}",
        "Store those of an example's files that the cluster lacks",
        handler,
    )
}

#[derive(Serialize, JsonSchema)]
struct Example {
    name: String,
    /// Its paths all lie in the cluster, so it can be posted as it is.
    spec: String,
    /// Where the spec expects its files.
    directory: DfsPath,
}

impl Example {
    fn of(dir: &Dir) -> Option<Self> {
        let name = dir.path().to_str()?;
        let spec = dir.get_file(dir.path().join(SPEC))?.contents_utf8()?;
        let directory = in_cluster(dir.path()).ok()?;
        Some(Self { name: name.to_owned(), spec: spec.replace("./", &format!("{directory}/")), directory })
    }
}

fn in_cluster(path: &std::path::Path) -> Result<DfsPath> {
    format!("/examples/{}", path.display()).parse()
}

/// The files that an example's job reads.
fn inputs<'a>(dir: &Dir<'a>) -> Vec<&'a File<'a>> {
    let data = dir.get_dir(dir.path().join("data")).into_iter().flat_map(Dir::files);
    dir.files().filter(|file| !file.path().ends_with(SPEC)).chain(data).collect()
}

async fn list() -> Json<Vec<Example>> {
    Json(EXAMPLES.dirs().filter_map(Example::of).collect())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct InstallParameters {
    /// By default, the token's user; without authentication, the superuser.
    #[serde(rename = "user.name")]
    user: Option<String>,
}

async fn install(
    client: Client,
    bearer: Bearer,
    Path(name): Path<String>,
    Params(parameters): Params<InstallParameters>,
) -> Result<Json<Example>> {
    let found = EXAMPLES.get_dir(&name).and_then(|dir| Some((dir, Example::of(dir)?)));
    let (dir, example) = found.ok_or(Error::NotFound { path: in_cluster(name.as_ref())? })?;
    let client = client_for(&client, &bearer, parameters.user.as_deref())?;
    for file in inputs(dir) {
        let mut writer = match client.create(&in_cluster(file.path())?, CreateOptions::default().atomic(true)).await {
            Err(Error::AlreadyExists { .. }) => continue,
            created => created?,
        };
        writer.write(file.contents().into()).await?;
        match writer.close().await {
            // Another request has stored it meanwhile.
            Ok(_) | Err(Error::AlreadyExists { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(Json(example))
}
