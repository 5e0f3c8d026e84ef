//! Tables in which a log says which files and rows count. Their directories also hold rows that were deleted, replaced
//! or never committed, so their files cannot simply all be read.

use std::collections::{BTreeSet, HashSet};
use std::future::ready;
use std::sync::LazyLock;

use dfs_client::Client;
use dfs_types::{DfsPath, Error};
use futures::{StreamExt, TryStreamExt, stream};
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde::Deserialize;

use crate::error::{Result, fatal};
use crate::formats::{ByteSource, ClusterFile};

/// Where Spark's structured streaming lists the files that it has committed.
pub(super) const STREAMING_LOG: &str = "_spark_metadata";
const MAX_LOG_FILE_BYTES: u64 = 256 << 20;
const MAX_CONCURRENT_CALLS: usize = 16;

/// `directories` are all those above some files.
pub(super) async fn refuse_tables(client: &Client, directories: BTreeSet<DfsPath>, is_parquet: bool) -> Result<()> {
    let check = |directory: DfsPath| async move {
        let Some((kind, sign)) = table_at(client, &directory, is_parquet).await? else { return Ok(()) };
        Err(fatal!(
            "{sign} belongs to {kind} table, whose files also hold rows that were deleted or replaced; \
             have its own engine export the live rows"
        ))
    };
    stream::iter(directories).map(check).buffered(MAX_CONCURRENT_CALLS).try_collect().await
}

/// The kind of table whose data lies in `directory`, and the path that tells.
async fn table_at(client: &Client, directory: &DfsPath, is_parquet: bool) -> Result<Option<(&'static str, DfsPath)>> {
    static HIVE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(base|(delete_)?delta_0\d{6})_0\d{6}(_v?\d+)*$").expect("it is well formed"));
    if HIVE.is_match(directory.name()) {
        return Ok(Some(("a transactional Hive", directory.clone())));
    } else if !is_parquet {
        return Ok(None);
    }
    for (name, kind) in [("_delta_log", "a Delta Lake"), (".hoodie", "a Hudi")] {
        match client.status(&directory.child(name)?).await {
            Ok(log) => return Ok(Some((kind, log.path))),
            Err(Error::NotFound { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
    let Some(table) = directory.parent().filter(|_| directory.name() == "data") else { return Ok(None) };
    let entries = client.list(&table.child("metadata")?);
    match entries.try_filter(|entry| ready(entry.path.name().ends_with(".metadata.json"))).try_next().await {
        Ok(found) => Ok(found.map(|found| ("an Iceberg", found.path))),
        Err(Error::NotFound { .. } | Error::PermissionDenied { .. }) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// The names of the files that a streaming query has committed. Each holds a UUID, so a name is enough.
pub(super) async fn committed_names(client: &Client, log: &DfsPath) -> Result<HashSet<String>> {
    #[derive(Deserialize)]
    struct Entry {
        path: String,
    }
    // Each batch has a file of its number, and one that ends in `.compact` repeats all before it.
    let number = |path: &DfsPath| path.name().trim_end_matches(".compact").parse::<u64>().ok();
    let mut batches: Vec<_> =
        client.list(log).try_filter(|file| ready(number(&file.path).is_some())).try_collect().await?;
    batches.sort_by_key(|file| number(&file.path));
    let first = batches.iter().rposition(|file| file.path.name().ends_with(".compact")).unwrap_or_default();
    let mut names = HashSet::new();
    for file in batches.split_off(first) {
        let path = file.path.clone();
        if file.length > MAX_LOG_FILE_BYTES {
            return Err(fatal!("{path}: a streaming log's file is at most {} MiB", MAX_LOG_FILE_BYTES >> 20));
        }
        let bytes = ClusterFile::whole(client.reader(file)?).read_range(0..u64::MAX).await?;
        let entries = bytes.strip_prefix(b"v1").ok_or_else(|| fatal!("{path}: this is not Spark's streaming log"))?;
        for entry in serde_json::Deserializer::from_slice(entries).into_iter::<Entry>() {
            let url = entry.map_err(|error| fatal!("{path}: {error}"))?.path;
            names.extend(url.rsplit('/').next().map(|name| percent_decode_str(name).decode_utf8_lossy().into_owned()));
        }
    }
    Ok(names)
}
