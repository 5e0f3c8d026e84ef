//! The parameters and bodies that the routes for jobs take.

use axum::extract::{FromRequest, Request};
use bytes::Bytes;
use dfs_job_spec::JobSpec;
use dfs_net::api::{Input, Operation};
use dfs_types::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::spec_text::spec_text;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Submitter {
    /// The user whose rights the job has. By default the token's, or else the scheduler's own.
    #[serde(rename = "user.name")]
    pub(super) user: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Submission {
    /// The user whose rights the job has. By default the token's, or else the scheduler's own.
    #[serde(rename = "user.name")]
    pub(super) user: Option<String>,
    /// Any text of up to 64 bytes. A repeat with the same user and key gets the first job, and starts no other.
    pub(super) key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Listing {
    /// How many jobs to give: 100 by default, and at most 10,000.
    pub(super) limit: Option<usize>,
    /// Whom to answer as. With a token, only an admin may name another user.
    #[serde(rename = "user.name")]
    pub(super) user: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Waiting {
    /// Holds the answer back until the job has ended or this time, such as `10s`, has passed. It is cut to 30 s.
    pub(super) wait: Option<String>,
    /// Whom to answer as. With a token, only an admin may name another user.
    #[serde(rename = "user.name")]
    pub(super) user: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Viewer {
    /// Whom to answer as. With a token, only an admin may name another user.
    #[serde(rename = "user.name")]
    pub(super) user: Option<String>,
}

/// The text of one spec. YAML takes in JSON, so the body's stated type does not matter.
pub(super) struct PostedSpec(pub(super) String);

impl<S: Sync> FromRequest<S> for PostedSpec {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let body = Bytes::from_request(request, &()).await;
        spec_text(&body.map_err(|rejection| Error::InvalidJob { reason: rejection.body_text() })?).map(Self)
    }
}

impl Input for PostedSpec {
    fn describe(operation: &mut Operation) {
        operation.body::<JobSpec>(&["application/json", "application/yaml"]);
    }
}
