//! The files that a source's paths stand for. Each is there once, and none is hidden, half-copied or uncommitted.

use std::collections::{HashMap, HashSet};

use dfs_client::{Client, FileStatus, escape_glob};
use dfs_job_spec::Source;
use dfs_types::{DfsPath, Error};
use futures::{StreamExt, TryStreamExt, stream};

use super::transactions::{self, STREAMING_LOG};
use crate::error::{Result, fatal};

/// Bounds the planner's memory for one source.
const MAX_FILES: usize = 1_000_000;
const MAX_CONCURRENT_CALLS: usize = 16;
/// Archives, workbooks and other codecs, whose bytes would otherwise be taken for text.
const UNREADABLE_SUFFIXES: [&str; 8] = [".zip", ".tar.gz", ".tgz", ".7z", ".xz", ".lzo", ".xlsx", ".xls"];

pub(super) struct Listing<'a> {
    client: &'a Client,
    /// Where the job will write.
    output: Option<DfsPath>,
    files: Vec<FileStatus>,
    seen: HashSet<DfsPath>,
    /// The files that a path names outright, which are read wherever they lie.
    named: HashSet<DfsPath>,
    /// Each glob, and what it matched before the walk began.
    roots: Vec<(String, Vec<FileStatus>)>,
    /// The names in the streaming log of each directory that has one, or `None` if it was found to have none.
    logs: HashMap<DfsPath, Option<HashSet<String>>>,
}

impl<'a> Listing<'a> {
    pub(super) fn new(client: &'a Client, output: Option<DfsPath>) -> Self {
        let (files, seen, named, roots, logs) = Default::default();
        Self { client, output, files, seen, named, roots, logs }
    }

    /// Adds the files at and below what a glob matches, in the order of their paths. Says whether it matched anything.
    pub(super) async fn add(&mut self, glob: &str) -> Result<bool> {
        let roots = self.client.glob_data(glob).await?;
        self.roots.push((glob.to_owned(), roots.clone()));
        self.find_logs_above(&roots).await?;
        for root in &roots {
            let first = self.files.len();
            if !root.is_dir() && spells_out(glob, &root.path) {
                self.named.insert(root.path.clone());
            }
            self.descend(root.clone()).await?;
            self.refuse_own_output(glob, &root.path, &self.files[first..])?;
        }
        Ok(!roots.is_empty())
    }

    /// Whether nothing has changed since the walk began. A directory's status changes with anything below it.
    pub(super) async fn is_current(&self) -> Result<bool> {
        for (glob, roots) in &self.roots {
            if self.client.glob_data(glob).await? != *roots {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Refuses the files of a table in which a log says which rows count. Only Hive keeps such tables in text.
    pub(super) async fn refuse_transactional(&self, is_parquet: bool) -> Result<()> {
        let files = self.files.iter().map(|file| &file.path).filter(|path| !self.named.contains(path));
        let directories = files.flat_map(|file| std::iter::successors(file.parent(), DfsPath::parent)).collect();
        transactions::refuse_tables(self.client, directories, is_parquet).await
    }

    pub(super) fn files(&self) -> &[FileStatus] {
        &self.files
    }

    /// Reads the logs of the streaming queries that wrote these files or partitions.
    async fn find_logs_above(&mut self, roots: &[FileStatus]) -> Result<()> {
        let tables: HashSet<_> =
            roots.iter().filter_map(table_above).filter(|it| !self.logs.contains_key(it)).collect();
        let client = self.client;
        let find = |table: DfsPath| async move {
            match client.status(&table.child(STREAMING_LOG)?).await {
                Ok(log) => Ok((table, Some(transactions::committed_names(client, &log.path).await?))),
                Err(Error::NotFound { .. }) => Ok((table, None)),
                Err(error) => Result::<_>::Err(error.into()),
            }
        };
        let logs: Vec<_> = stream::iter(tables).map(find).buffer_unordered(MAX_CONCURRENT_CALLS).try_collect().await?;
        self.logs.extend(logs);
        Ok(())
    }

    fn is_committed(&self, file: &DfsPath) -> bool {
        if self.logs.is_empty() || self.named.contains(file) {
            return true;
        }
        let mut above = std::iter::successors(file.parent(), DfsPath::parent);
        above.find_map(|dir| self.logs.get(&dir)?.as_ref()).is_none_or(|names| names.contains(file.name()))
    }

    async fn descend(&mut self, root: FileStatus) -> Result<()> {
        let mut pending = vec![root];
        while let Some(entry) = pending.pop() {
            let name = entry.path.name();
            if !self.seen.insert(entry.path.clone()) {
                continue;
            } else if entry.is_dir() {
                let mut children = self.client.list(&entry.path);
                let first = pending.len();
                while let Some(child) = children.try_next().await? {
                    if child.path.name() == STREAMING_LOG {
                        let names = transactions::committed_names(self.client, &child.path).await?;
                        self.logs.insert(entry.path.clone(), Some(names));
                    } else if !Source::skips(child.path.name()) {
                        pending.push(child);
                        self.check_count(pending.len())?;
                    }
                }
                pending[first..].reverse();
            } else if UNREADABLE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) {
                return Err(fatal!("{}: such a file cannot be read; unpack it, or save it as CSV", entry.path));
            } else if self.is_committed(&entry.path) {
                self.files.push(entry);
                self.check_count(pending.len())?;
            }
        }
        Ok(())
    }

    fn check_count(&self, pending: usize) -> Result<()> {
        if self.files.len() + pending > MAX_FILES {
            return Err(fatal!("a source has at most {MAX_FILES} files"));
        }
        Ok(())
    }

    /// A job may rewrite a directory that it names as its input. One that only comes upon its last run's output would
    /// count those rows again, and passing over them would lose rows if the output is a part of the table.
    fn refuse_own_output(&self, glob: &str, root: &DfsPath, found: &[FileStatus]) -> Result<()> {
        let Some(output) = &self.output else { return Ok(()) };
        let is_meant = root.starts_with(output) && spells_out(glob, output);
        if !is_meant && found.iter().any(|file| file.path.starts_with(output)) {
            return Err(fatal!(
                "{glob} takes in {output}, which is this job's output, so its rows would be counted again; \
                 move `output` elsewhere, or start its name with `_`"
            ));
        }
        Ok(())
    }
}

/// The directory above the `key=value` levels over a file or a partition.
fn table_above(root: &FileStatus) -> Option<DfsPath> {
    let start = if root.is_dir() { Some(root.path.clone()) } else { root.path.parent() };
    let table = std::iter::successors(start, DfsPath::parent).find(|dir| !dir.name().contains('='));
    table.filter(|table| *table != root.path)
}

/// Whether a glob has the last name of `path` in it as it stands, and does not just match it.
fn spells_out(glob: &str, path: &DfsPath) -> bool {
    let is_bound = |c: Option<char>| c.is_none_or(|c| "/{,}".contains(c));
    [path.name().to_owned(), escape_glob(path.name())].iter().any(|name| {
        let stands_alone =
            |at: usize| is_bound(glob[..at].chars().last()) && is_bound(glob[at + name.len()..].chars().next());
        glob.match_indices(name.as_str()).any(|(at, _)| stands_alone(at))
    })
}
