//! Finds the files of a job's sources, infers their schemas, and cuts them into splits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use dfs_client::{Client, FileStatus};
use dfs_job_spec::{Format, JobSpec, Source};
use dfs_types::DfsPath;
use dfs_types::files::LocatedFile;
use futures::{StreamExt, TryStreamExt, stream};

use super::Steps;
use super::steps::NamedSource;
use crate::error::{Result, fatal};
use crate::formats::directory::record::Records;
use crate::formats::{ByteSource, ClusterFile, Files, InputFormat, Written, learn, partitions};
use crate::messages::CachedFile;
use crate::source::directory::listing::Listing;
use crate::source::splits::{self, Split, SplitRule};

/// Bounds the planner's memory for one source.
const MAX_SPLITS: u64 = 1_000_000;
const MAX_CONCURRENT_TABLES: usize = 4;
const MAX_CONCURRENT_CALLS: usize = 16;

/// A source that the job reads.
#[derive(Debug, Clone)]
pub(crate) struct Table {
    pub(crate) format: Arc<InputFormat>,
    pub(crate) files: Vec<FileStatus>,
    pub(crate) cached: bool,
    /// Empty for a cached table, since every task reads all of it.
    pub(crate) splits: Vec<Split>,
}

impl Table {
    /// The approximate size of the table as text.
    pub(crate) fn bytes(&self) -> u64 {
        self.files.iter().map(|file| self.format.plain_bytes(&file.path, file.length)).sum()
    }

    pub(super) fn rows(&self) -> f64 {
        self.format.rows_in(self.bytes())
    }
}

/// Looks up the sources that the steps name. `pinned` holds the files of cached tables whose version is already fixed.
pub(crate) async fn find_tables(
    client: &Client,
    spec: &JobSpec,
    steps: &Steps,
    pinned: &BTreeMap<String, Vec<CachedFile>>,
) -> Result<BTreeMap<String, Table>> {
    let finding = steps.sources(spec).into_iter().map(|named| async move {
        let table = find_table(client, spec, &named, pinned.get(named.name)).await;
        Ok((named.name.to_owned(), table.map_err(|error| error.at(&named.location))?))
    });
    stream::iter(finding.collect::<Vec<_>>()).buffered(MAX_CONCURRENT_TABLES).try_collect().await
}

async fn find_table(
    client: &Client,
    spec: &JobSpec,
    named: &NamedSource<'_>,
    pinned: Option<&Vec<CachedFile>>,
) -> Result<Table> {
    let given = named.source;
    let cached = named.cached;
    let client = &if pinned.is_some() { CachedFile::reader(client) } else { client.clone() };
    let found = match pinned {
        Some(pinned) => SourceFiles::pinned(client, named, pinned).await?,
        None => SourceFiles::listed(client, spec, named).await?,
    };
    let source = &found.source;
    let names = &found.names;
    found.records.refuse_to_lose_a_row(source, names)?;
    let patterns = given.path.iter().map(|path| spec.expand(path, |value| value)).collect::<Result<Vec<_>, _>>()?;
    let declared = match named.feeds_command {
        // No partition columns: a command reads by position, so they would shift its fields.
        true => InputFormat::declared(&as_command_input(source, spec), Vec::new())?,
        false => {
            InputFormat::declared(source, partitions::keys(names.iter(), &patterns, &found.records.key_types()?)?)?
        }
    };
    let format = Arc::new(learn(declared, &found).await?);
    let files = found.files;
    let splits = match given.split_size {
        Some(_) if cached => return Err(fatal!("`split_size` means nothing for a table that is read whole")),
        _ if cached => Vec::new(),
        size => {
            let size = size.or_else(|| format.split_size(files.first()?.block_size));
            split_files(client, &files, SplitRule { size, splittable: format.splittable() }).await?
        }
    };
    Ok(Table { format, files, cached, splits })
}

/// The source as a command reads it: as bytes, unless it names an encoding or a shuffle needs its columns' types.
fn as_command_input(source: &Source, spec: &JobSpec) -> Source {
    let mut source = source.clone();
    let format = source.format.unwrap_or_default();
    let is_untyped = matches!(format, Format::Text | Format::KeyValue | Format::Sequence | Format::MapFile);
    if is_untyped || (format == Format::Csv && !spec.map.is_empty()) {
        source.encoding.get_or_insert_with(|| "binary".to_owned());
    }
    source
}

/// A source's files, and the source with its format resolved.
struct SourceFiles<'a> {
    client: &'a Client,
    source: Source,
    /// The files' original paths. A cached copy is read under its original's, which gives its compression and
    /// partitions.
    names: Vec<DfsPath>,
    files: Vec<FileStatus>,
    records: Records,
}

impl<'a> SourceFiles<'a> {
    async fn pinned(client: &'a Client, named: &NamedSource<'_>, pinned: &[CachedFile]) -> Result<Self> {
        let mut files = Vec::new();
        let mut records = Records::default();
        let names: Vec<DfsPath> = pinned.iter().map(|file| file.path.clone()).collect();
        let has_records = records_matter(named.source, &names);
        for file in pinned {
            files.push(client.status(&file.copy).await?);
            records.push(file.record.clone().filter(|_| has_records))?;
        }
        Ok(Self { client, source: resolved(named, &names, &records), names, files, records })
    }

    async fn listed(client: &'a Client, spec: &JobSpec, named: &NamedSource<'_>) -> Result<Self> {
        let listing = list(client, spec, named).await?;
        let mut files = listing.files().to_vec();
        let paths = |files: &[FileStatus]| files.iter().map(|file| file.path.clone()).collect::<Vec<_>>();
        let mut records = Records::default();
        if records_matter(named.source, &paths(&files)) {
            let record = |file: FileStatus| async move { client.part_record(&file).await };
            let mut found = stream::iter(files.clone()).map(record).buffered(MAX_CONCURRENT_CALLS);
            while let Some(record) = found.try_next().await? {
                records.push(record)?;
            }
        }
        let source = resolved(named, &paths(&files), &records);
        listing.refuse_transactional(source.format == Some(Format::Parquet)).await?;
        if matches!(source.format, Some(Format::Sequence | Format::MapFile)) {
            // A MapFile's records are all in its `data`, and the `index` beside it only points at them.
            let map_files =
                files.iter().filter(|file| file.path.name() == "data").filter_map(|file| file.path.parent());
            let indexes = map_files.map(|dir| dir.child("index")).collect::<Result<BTreeSet<_>, _>>()?;
            files.retain(|file| !indexes.contains(&file.path));
        }
        Ok(Self { client, source, names: paths(&files), files, records })
    }
}

async fn list<'a>(client: &'a Client, spec: &JobSpec, named: &NamedSource<'_>) -> Result<Listing<'a>> {
    if named.source.path.is_empty() {
        return Err(fatal!("`path` is missing"));
    }
    // An invalid output path is reported elsewhere.
    let output = spec.output.as_ref().and_then(|output| spec.expand(&output.path, |value| value).ok());
    let mut listing = Listing::new(client, output.and_then(|path| client.resolve(&path).ok()));
    for path in &named.source.path {
        if Source::is_local(path) {
            let advice = if named.cached { ", or submit the spec with `dfs job run`, which uploads it" } else { "" };
            return Err(fatal!("{path} is a local path; copy it into the cluster with `dfs put`{advice}"));
        } else if !listing.add(&spec.expand(path, |value| dfs_client::escape_glob(&value))?).await? {
            return Err(fatal!("{}: no such file or directory", spec.expand(path, |value| value)?));
        }
    }
    Ok(listing)
}

fn records_matter(source: &Source, names: &[DfsPath]) -> bool {
    let is_partitioned = names.iter().any(|path| path.as_str().contains('='));
    Records::matter_to(source, names.first().map_or("", DfsPath::name), is_partitioned)
}

fn resolved(named: &NamedSource<'_>, names: &[DfsPath], records: &Records) -> Source {
    let mut source = named.source.clone();
    match source.format {
        None if named.feeds_command => return source,
        Some(Format::Auto) => source.format = records.format().or(source.format),
        _ => {}
    }
    source.resolved(names.first().map_or("", DfsPath::name))
}

#[async_trait]
impl Files for SourceFiles<'_> {
    fn count(&self) -> usize {
        self.files.len()
    }

    fn path(&self, index: usize) -> &DfsPath {
        &self.names[index]
    }

    fn length(&self, index: usize) -> u64 {
        self.files[index].length
    }

    async fn open(&self, index: usize) -> Result<Box<dyn ByteSource>> {
        let file = &self.files[index];
        Ok(Box::new(ClusterFile::open(self.client, &file.path, file.id, file.length).await?))
    }

    fn written(&self, index: usize) -> Option<&Written> {
        self.records.written(index, self.source.format?)
    }
}

async fn split_files(client: &Client, files: &[FileStatus], rule: SplitRule) -> Result<Vec<Split>> {
    if rule.size == Some(0) {
        return Err(fatal!("`split_size` cannot be 0"));
    }
    let locate =
        |status: FileStatus| async move { client.locate(&status).await.map(|blocks| LocatedFile { status, blocks }) };
    let files: Vec<LocatedFile> =
        stream::iter(files.to_vec()).map(locate).buffered(MAX_CONCURRENT_CALLS).try_collect().await?;
    if files.iter().map(|file| rule.count(file)).sum::<u64>() > MAX_SPLITS {
        return Err(fatal!("a source has at most {MAX_SPLITS} splits; raise `split_size`"));
    }
    Ok(splits::compute_splits(&files, rule))
}
