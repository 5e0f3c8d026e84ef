//! Looks up the tables that a job's steps read.

use std::collections::BTreeMap;

use dfs_client::Client;
use dfs_job_spec::JobSpec;
use futures::{StreamExt, TryStreamExt, stream};

use super::Steps;
use crate::error::Result;
use crate::source::{Pins, Table, find_table};

const MAX_CONCURRENT_TABLES: usize = 4;

/// Looks up the sources that the steps name. `pins` has the files of those whose version is already fixed.
pub(crate) async fn find_tables(
    client: &Client,
    spec: &JobSpec,
    steps: &Steps,
    pins: &Pins,
) -> Result<BTreeMap<String, Table>> {
    let finding = steps.sources(spec).into_iter().map(|named| async move {
        let table = find_table(client, spec, &named, pins).await;
        Ok((named.name.to_owned(), table.map_err(|error| error.at(&named.location))?))
    });
    stream::iter(finding.collect::<Vec<_>>()).buffered(MAX_CONCURRENT_TABLES).try_collect().await
}
