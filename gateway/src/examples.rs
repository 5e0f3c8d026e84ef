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
    let lister = client.clone();
    let installer = client.clone();
    api.get("/api/v1/examples", "The example jobs", move |bearer, parameters| list(lister, bearer, parameters)).post(
        "/api/v1/examples/{name}",
        "Store those of an example's files that the cluster lacks",
        move |bearer, name, parameters| install(installer, bearer, name, parameters),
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
    /// `base` holds `examples` and `results`.
    fn of(dir: &Dir, base: &DfsPath) -> Option<Self> {
        let name = dir.path().to_str()?;
        let written = dir.get_file(dir.path().join(SPEC))?.contents_utf8()?;
        let mut spec = written.replace("./", &format!("/examples/{name}/"));
        if *base != DfsPath::root() {
            // A relative path is in the user's home, and needs no quoting whatever the user's name.
            spec = spec.replace("/examples/", "examples/").replace("/results/", "results/");
        }
        Some(Self { name: name.to_owned(), spec, directory: in_cluster(base, dir.path()).ok()? })
    }
}

/// The root for the superuser, whose client is `superuser`. Other users can write only in their homes.
fn base_of(user: &Client, superuser: &Client) -> Result<DfsPath> {
    if user.user() == superuser.user() { Ok(DfsPath::root()) } else { DfsPath::home(user.user()) }
}

fn in_cluster(base: &DfsPath, path: &std::path::Path) -> Result<DfsPath> {
    format!("{base}/examples/{}", path.display()).parse()
}

/// The files that an example's job reads.
fn inputs<'a>(dir: &Dir<'a>) -> Vec<&'a File<'a>> {
    let data = dir.get_dir(dir.path().join("data")).into_iter().flat_map(Dir::files);
    dir.files().filter(|file| !file.path().ends_with(SPEC)).chain(data).collect()
}

async fn list(
    superuser: Client,
    bearer: Bearer,
    Params(parameters): Params<UserParameter>,
) -> Result<Json<Vec<Example>>> {
    let base = base_of(&client_for(&superuser, &bearer, parameters.user.as_deref())?, &superuser)?;
    Ok(Json(EXAMPLES.dirs().filter_map(|dir| Example::of(dir, &base)).collect()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UserParameter {
    /// By default, the token's user; without authentication, the superuser.
    #[serde(rename = "user.name")]
    user: Option<String>,
}

async fn install(
    superuser: Client,
    bearer: Bearer,
    Path(name): Path<String>,
    Params(parameters): Params<UserParameter>,
) -> Result<Json<Example>> {
    let client = client_for(&superuser, &bearer, parameters.user.as_deref())?;
    let base = base_of(&client, &superuser)?;
    let found = EXAMPLES.get_dir(&name).and_then(|dir| Some((dir, Example::of(dir, &base)?)));
    let (dir, example) = found.ok_or(Error::NotFound { path: in_cluster(&base, name.as_ref())? })?;
    for file in inputs(dir) {
        let path = in_cluster(&base, file.path())?;
        let mut writer = match client.create(&path, CreateOptions::default().atomic(true)).await {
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
