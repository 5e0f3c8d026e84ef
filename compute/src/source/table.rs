//! A source once its files are pinned, its schema is inferred and its splits are cut.

use std::sync::Arc;

use async_trait::async_trait;
use dfs_client::Client;
use dfs_job_spec::{Format, JobSpec, Source};
use dfs_types::DfsPath;

use super::splits::Split;
use super::{NamedSource, PinnedListing, SourceFile, TableListing, TableSource};
use crate::error::{Result, fatal};
use crate::formats::directory::record::PartRecords;
use crate::formats::{ByteSource, Files, InputFormat, WrittenFormat, infer_schema, partitions};

/// A source that the job reads.
#[derive(Debug, Clone)]
pub(crate) struct Table {
    pub(crate) format: Arc<InputFormat>,
    pub(crate) listing: PinnedListing,
    pub(crate) cached: bool,
    /// Empty for a cached table, since every task reads all of it.
    pub(crate) splits: Vec<Split>,
}

impl Table {
    pub(super) async fn load(
        from: &impl TableSource,
        client: &Client,
        spec: &JobSpec,
        named: &NamedSource<'_>,
    ) -> Result<Self> {
        let TableListing { entries, records, source } = from.list().await?;
        let files = entries.iter().map(|entry| from.pin(entry)).collect();
        let pinned = PinnedFiles { client, files, records, source };
        let format = infer_schema(pinned.declared_format(spec, named)?, &pinned).await?;
        if named.cached && named.source.split_size.is_some() {
            return Err(fatal!("`split_size` means nothing for a table that is read whole"));
        }
        let splits = from.split(entries, &format).await?;
        debug_assert_eq!(splits.is_empty(), named.cached, "only a cached table has no split");
        let listing = PinnedListing::new(named.source.format == Some(Format::Auto), pinned.files, &pinned.records);
        Ok(Self { format: Arc::new(format), listing, cached: named.cached, splits })
    }

    /// The approximate size of the table as text.
    pub(crate) fn bytes(&self) -> u64 {
        self.listing.files.iter().map(|file| self.format.plain_bytes(&file.path, file.length)).sum()
    }

    pub(crate) fn rows(&self) -> f64 {
        self.format.rows_in(self.bytes())
    }
}

/// A table's files, as schema inference reads them.
struct PinnedFiles<'a> {
    client: &'a Client,
    files: Vec<SourceFile>,
    records: PartRecords,
    source: Source,
}

impl PinnedFiles<'_> {
    /// The format as far as the spec and the files' paths give it.
    fn declared_format(&self, spec: &JobSpec, named: &NamedSource<'_>) -> Result<InputFormat> {
        let paths: Vec<DfsPath> = self.files.iter().map(|file| file.path.clone()).collect();
        self.records.refuse_changed_headerless_part(&self.source, &paths)?;
        let patterns = named.source.path.iter().map(|path| spec.expand(path, |value| value));
        let patterns = patterns.collect::<Result<Vec<_>, _>>()?;
        if named.feeds_command {
            // No partition columns: a command reads by position, so they would shift its fields.
            return InputFormat::declared(&as_command_input(&self.source, spec), Vec::new());
        }
        let keys = partitions::keys(paths.iter(), &patterns, &self.records.key_types()?)?;
        InputFormat::declared(&self.source, keys)
    }
}

#[async_trait]
impl Files for PinnedFiles<'_> {
    fn count(&self) -> usize {
        self.files.len()
    }

    fn path(&self, index: usize) -> &DfsPath {
        &self.files[index].path
    }

    fn length(&self, index: usize) -> u64 {
        self.files[index].length
    }

    async fn open(&self, index: usize) -> Result<Box<dyn ByteSource>> {
        self.files[index].open(self.client).await
    }

    fn written(&self, index: usize) -> Option<&WrittenFormat> {
        self.records.written(index, self.source.format?)
    }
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
