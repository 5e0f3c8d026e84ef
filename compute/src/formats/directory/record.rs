//! Part records: the format and column types that a job stores with each part file, so that the file reads back
//! exactly.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use dfs_client::{PartRecord, Recorded};
use dfs_job_spec::{Format, Output, Source};
use dfs_types::DfsPath;

use super::nested::key_and_value;
use super::types::widen;
use crate::error::{Result, fatal};
use crate::formats::column::{Column, Origin};
use crate::formats::{WrittenFormat, one_byte};
use crate::sql::named_type;
use crate::type_names::type_name;

/// The record for a job's output. `None` for unpartitioned Parquet, whose files describe themselves.
pub(in crate::formats) fn of_output(
    output: &Output,
    columns: &[Column],
    keys: &[Column],
) -> Result<Option<PartRecord>> {
    let states_columns = !is_delimited(output.format) && output.format != Format::Jsonl;
    let column = |column: &Column| (column.name.clone(), printed_type(column, output.format == Format::Jsonl));
    let key = |key: &Column| match &key.data_type {
        bytes if bytes.is_binary() => (key.name.clone(), "text".to_owned()),
        _ => (key.name.clone(), printed_type(key, false)),
    };
    let record = PartRecord {
        format: output.format,
        header: output.header,
        delimiter: output.delimiter.clone(),
        encoding: output.encoding.clone().filter(|label| label != "binary"),
        columns: columns.iter().filter(|_| !states_columns).map(column).collect(),
        partition_by: keys.iter().map(key).collect(),
    };
    if serde_json::to_vec(&record).is_ok_and(|json| json.len() > PartRecord::MAX_BYTES) {
        return Err(fatal!("the names and types of the columns take over {} bytes", PartRecord::MAX_BYTES));
    }
    let is_self_describing = output.format == Format::Parquet && keys.is_empty();
    Ok((!is_self_describing).then_some(record))
}

/// The SQL type under which a column's printed values read back unchanged.
fn printed_type(column: &Column, in_json: bool) -> String {
    match &column.data_type {
        nested if nested.is_nested() && in_json && survives_json(nested) => type_name(nested),
        nested if column.holds_json || (nested.is_nested() && in_json) => "json".to_owned(),
        // `BinaryView` holds a command's output, which is undecoded text.
        DataType::Null | DataType::BinaryView => "text".to_owned(),
        nested if nested.is_nested() => "text".to_owned(),
        other => type_name(other),
    }
}

/// Whether a type round-trips: its values through JSON, and the type itself through its SQL name.
fn survives_json(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) => survives_json(item.data_type()),
        DataType::Struct(fields) => !fields.is_empty() && fields.iter().all(|field| survives_json(field.data_type())),
        map if let Some((key, value)) = key_and_value(map) => key.is_string() && survives_json(value),
        DataType::Boolean | DataType::Binary | DataType::Date32 | DataType::Timestamp(..) => true,
        other => other.is_numeric() || other.is_string(),
    }
}

fn is_delimited(format: Format) -> bool {
    matches!(format, Format::Text | Format::KeyValue | Format::Csv)
}

/// The records of a source's files. The many files that one job wrote share one.
#[derive(Default)]
pub(crate) struct PartRecords {
    distinct: Vec<(PartRecord, WrittenFormat)>,
    /// For each file, the index of its record in `distinct`, and whether the file is unchanged since it was written.
    of_files: Vec<Option<(usize, bool)>>,
}

impl PartRecords {
    /// Whether a part record could change how this source is read. `name` is the name of its first file.
    pub(crate) fn can_affect(source: &Source, name: &str, is_partitioned: bool) -> bool {
        match source.resolved(name).format {
            Some(Format::Parquet) => is_partitioned,
            Some(Format::Csv | Format::Jsonl) => true,
            Some(Format::Sequence | Format::MapFile) if is_partitioned => true,
            _ => source.format == Some(Format::Auto),
        }
    }

    /// Adds the next file's record.
    pub(crate) fn push(&mut self, found: Option<Recorded>) -> Result<()> {
        let Some(Recorded { record, unchanged }) = found else {
            self.of_files.push(None);
            return Ok(());
        };
        let index = self.distinct.iter().rposition(|(known, _)| *known == record).unwrap_or(self.distinct.len());
        if index == self.distinct.len() {
            let written = written(&record)?;
            self.distinct.push((record, written));
        }
        self.of_files.push(Some((index, unchanged)));
        Ok(())
    }

    pub(crate) fn distinct(&self) -> impl Iterator<Item = &PartRecord> {
        self.distinct.iter().map(|(record, _)| record)
    }

    pub(crate) fn of_files(&self) -> &[Option<(usize, bool)>] {
        &self.of_files
    }

    /// The format that `auto` resolves to, if the records decide it. Text is split into columns only if every file is a
    /// job's unchanged output.
    pub(crate) fn format(&self) -> Option<Format> {
        let (first, _) = self.distinct.first()?;
        match first.format {
            Format::Text | Format::KeyValue => {
                let is_covered = |index| self.written(index, Format::Csv).is_some();
                // A lone `line` column is read as text, so that an empty line is not NULL.
                let is_lines = matches!(&first.columns[..], [(name, kind)] if name == "line" && kind == "text");
                (!is_lines && (0..self.of_files.len()).all(is_covered)).then_some(Format::Csv)
            }
            other => Some(other),
        }
    }

    /// How an unchanged file was written, if `format` can read it that way.
    pub(crate) fn written(&self, file: usize, format: Format) -> Option<&WrittenFormat> {
        let (index, _) = self.of_files.get(file)?.filter(|(_, unchanged)| *unchanged)?;
        let (record, written) = &self.distinct[index];
        match format {
            Format::Csv if is_delimited(record.format) => Some(written),
            Format::Jsonl if record.format == Format::Jsonl => Some(written),
            _ => None,
        }
    }

    /// Fails if a part without a header has changed. Its record no longer applies, so detection would take its first
    /// row for a header.
    pub(crate) fn refuse_changed_headerless_part(&self, source: &Source, paths: &[DfsPath]) -> Result<()> {
        if source.format != Some(Format::Csv) || source.header.is_some() || !source.columns.is_empty() {
            return Ok(());
        }
        let is_headless = |index: usize| {
            let (record, _) = &self.distinct[index];
            is_delimited(record.format) && !record.header
        };
        let is_at_risk =
            |found: &Option<(usize, bool)>| found.is_some_and(|(at, unchanged)| !unchanged && is_headless(at));
        match self.of_files.iter().position(is_at_risk) {
            Some(file) => Err(fatal!(
                "{} has changed since a job wrote it with no header; name its `columns`, or set `header`",
                paths[file]
            )),
            None => Ok(()),
        }
    }

    /// The recorded type of each `key=value` directory key, where all records agree.
    pub(crate) fn key_types(&self) -> Result<BTreeMap<String, DataType>> {
        let mut types: BTreeMap<String, Option<DataType>> = BTreeMap::new();
        for (name, sql_type) in self.distinct.iter().flat_map(|(record, _)| &record.partition_by) {
            let recorded = field(name, sql_type)?;
            let known = types.entry(name.clone()).or_insert(Some(DataType::Null));
            *known = known.as_ref().and_then(|known| widen(known, recorded.data_type()));
        }
        Ok(types.into_iter().filter_map(|(name, agreed)| Some((name, agreed?))).collect())
    }
}

fn written(record: &PartRecord) -> Result<WrittenFormat> {
    let fields = record.columns.iter().map(|(name, sql_type)| field(name, sql_type));
    let quoted = record.format == Format::Csv;
    Ok(WrittenFormat {
        schema: Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)),
        header: record.header,
        delimiter: one_byte("delimiter", record.delimiter.as_deref(), if quoted { b',' } else { b'\t' })?,
        quoted,
        encoding: record.encoding.clone(),
    })
}

pub(crate) fn field(name: &str, sql_type: &str) -> Result<Field> {
    let holds_json = sql_type == "json";
    let data_type = named_type(if holds_json { "text" } else { sql_type })?;
    Ok(Column { holds_json, ..Column::new(name, data_type, Origin::Spec) }.field())
}
