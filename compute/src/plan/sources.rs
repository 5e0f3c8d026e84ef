//! Finds the files of a job's sources, learns their columns, and cuts them into splits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use dfs_client::{Client, FileStatus};
use dfs_protocol::DfsPath;
use dfs_protocol::files::LocatedFile;
use dfs_protocol::jobs::{Format, JobSpec, Source};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};

use super::Steps;
use super::steps::NamedSource;
use crate::fault::{Result, fatal};
use crate::formats::{ByteSource, ClusterFile, Files, InputFormat, learn, partitions};
use crate::messages::CachedFile;
use crate::splits::{self, Split, SplitRule};

/// Bounds the scheduler's memory for one source.
const MOST_FILES: usize = 1_000_000;
const MOST_SPLITS: u64 = 1_000_000;
const TABLES_AT_ONCE: usize = 4;
const CALLS_AT_ONCE: usize = 16;
/// Archives, workbooks and other codecs, whose bytes would otherwise be taken for text.
const UNREADABLE_SUFFIXES: [&str; 8] = [".zip", ".tar.gz", ".tgz", ".7z", ".xz", ".lzo", ".xlsx", ".xls"];

/// A source that the job reads.
#[derive(Debug, Clone)]
pub(crate) struct Table {
    pub(crate) format: Arc<InputFormat>,
    pub(crate) files: Vec<FileStatus>,
    pub(crate) cached: bool,
    /// A cached table has none, since every task reads all of it.
    pub(crate) splits: Vec<Split>,
}

impl Table {
    /// About how much its rows would take as text.
    pub(crate) fn bytes(&self) -> u64 {
        self.files.iter().map(|file| self.format.plain_bytes(&file.path, file.length)).sum()
    }

    pub(super) fn rows(&self) -> f64 {
        self.format.rows_in(self.bytes())
    }
}

/// Looks up the sources that the steps name. `pinned` gives the files of those whose version is already settled.
pub(crate) async fn find_tables(
    client: &Client,
    spec: &JobSpec,
    steps: &Steps,
    pinned: &BTreeMap<String, Vec<CachedFile>>,
) -> Result<BTreeMap<String, Table>> {
    let finding = steps.sources(spec).into_iter().map(|named| async move {
        let table = find_table(client, spec, &named, pinned.get(named.name)).await;
        Ok((named.name.to_owned(), table.map_err(|fault| fault.at(&named.place))?))
    });
    stream::iter(finding.collect::<Vec<_>>()).buffered(TABLES_AT_ONCE).try_collect().await
}

async fn find_table(
    client: &Client,
    spec: &JobSpec,
    named: &NamedSource<'_>,
    pinned: Option<&Vec<CachedFile>>,
) -> Result<Table> {
    let (source, cached) = (named.source, named.cached);
    let client = &if pinned.is_some() { CachedFile::reader(client) } else { client.clone() };
    // A copy is read under its original's name, which tells its compression and its partitions.
    let (names, files): (Vec<DfsPath>, Vec<FileStatus>) = match pinned {
        Some(pinned) => {
            let copies = try_join_all(pinned.iter().map(|file| client.status(&file.copy)).collect::<Vec<_>>()).await?;
            (pinned.iter().map(|file| file.path.clone()).collect(), copies)
        }
        None => {
            list_files(client, spec, source, cached).await?.into_iter().map(|file| (file.path.clone(), file)).unzip()
        }
    };
    let patterns = source.path.iter().map(|path| spec.expand(path, |value| value)).collect::<Result<Vec<_>, _>>()?;
    let source = &match source.format {
        None if named.to_command => source.clone(),
        _ => source.resolved(names.first().map_or("", DfsPath::name)),
    };
    let declared = match named.to_command {
        // A command knows no names, so a column from a directory would only shift what it expects.
        true => InputFormat::declared(&undecoded(source, spec), Vec::new())?,
        false => InputFormat::declared(source, partitions::keys(names.iter(), &patterns)?)?,
    };
    let format = Arc::new(learn(declared, &Listed { client, names: &names, files: &files }).await?);
    let splits = match source.split_size {
        Some(_) if cached => return Err(fatal!("`split_size` means nothing for a table that is read whole")),
        _ if cached => Vec::new(),
        size => {
            let size = size.or_else(|| format.split_size(files.first()?.block_size));
            cut(client, &files, SplitRule { size, splittable: format.splittable() }).await?
        }
    };
    Ok(Table { format, files, cached, splits })
}

/// The source as a command reads it: as bytes, unless it names an encoding or a shuffle needs its columns' types.
fn undecoded(source: &Source, spec: &JobSpec) -> Source {
    let mut source = source.clone();
    let format = source.format.unwrap_or_default();
    let is_untyped = matches!(format, Format::Text | Format::KeyValue | Format::Sequence | Format::MapFile);
    if is_untyped || (format == Format::Csv && !spec.map.is_empty()) {
        source.encoding.get_or_insert_with(|| "binary".to_owned());
    }
    source
}

async fn list_files(client: &Client, spec: &JobSpec, source: &Source, cached: bool) -> Result<Vec<FileStatus>> {
    if source.path.is_empty() {
        return Err(fatal!("`path` is missing"));
    }
    let mut files = Vec::new();
    for path in &source.path {
        if Source::is_local(path) {
            let advice = if cached { ", or submit the spec with `dfs job run`, which uploads it" } else { "" };
            return Err(fatal!("{path} is a local path; copy it into the cluster with `dfs put`{advice}"));
        }
        let pattern = spec.expand(path, |value| dfs_client::escape_glob(&value))?;
        let mut matches = client.glob(&pattern).await?;
        // A hidden name counts only if the spec spells it out.
        matches.retain(|found| {
            !is_hidden(found) || pattern.trim_end_matches('/').rsplit('/').next() == Some(found.path.name())
        });
        if matches.is_empty() {
            return Err(fatal!("{}: no such file or directory", spec.expand(path, |value| value)?));
        }
        descend(client, matches, &mut files).await?;
    }
    if matches!(source.format, Some(Format::Sequence | Format::MapFile)) {
        // A MapFile's records are all in its `data`, and the `index` beside it only points at them.
        let map_files = files.iter().filter(|file| file.path.name() == "data").filter_map(|file| file.path.parent());
        let indexes = map_files.map(|dir| dir.child("index")).collect::<Result<BTreeSet<_>, _>>()?;
        files.retain(|file| !indexes.contains(&file.path));
    }
    match files.iter().find(|file| UNREADABLE_SUFFIXES.iter().any(|suffix| file.path.name().ends_with(suffix))) {
        Some(file) => Err(fatal!("{}: such a file cannot be read; unpack it, or save it as CSV", file.path)),
        None => Ok(files),
    }
}

/// Adds the files among `roots` and below them, in the order of their paths.
async fn descend(client: &Client, mut roots: Vec<FileStatus>, files: &mut Vec<FileStatus>) -> Result<()> {
    roots.reverse();
    while let Some(entry) = roots.pop() {
        if entry.is_dir() {
            let children = client.list(&entry.path).try_filter(|child| std::future::ready(!is_hidden(child)));
            roots.extend(children.take(MOST_FILES + 1).try_collect::<Vec<_>>().await?.into_iter().rev());
        } else {
            files.push(entry);
        }
        if files.len() + roots.len() > MOST_FILES {
            return Err(fatal!("a source has at most {MOST_FILES} files"));
        }
    }
    Ok(())
}

fn is_hidden(entry: &FileStatus) -> bool {
    Source::skips(entry.path.name())
}

struct Listed<'a> {
    client: &'a Client,
    names: &'a [DfsPath],
    files: &'a [FileStatus],
}

#[async_trait]
impl Files for Listed<'_> {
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
}

async fn cut(client: &Client, files: &[FileStatus], rule: SplitRule) -> Result<Vec<Split>> {
    if rule.size == Some(0) {
        return Err(fatal!("`split_size` cannot be 0"));
    }
    let locate =
        |status: FileStatus| async move { client.locate(&status).await.map(|blocks| LocatedFile { status, blocks }) };
    let files: Vec<LocatedFile> =
        stream::iter(files.to_vec()).map(locate).buffered(CALLS_AT_ONCE).try_collect().await?;
    if files.iter().map(|file| rule.count(file)).sum::<u64>() > MOST_SPLITS {
        return Err(fatal!("a source has at most {MOST_SPLITS} splits; raise `split_size`"));
    }
    Ok(splits::derive(&files, rule))
}
