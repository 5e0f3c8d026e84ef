//! Merges a source's CSV files into one table, by matching their headers with its columns by name.

use std::collections::BTreeMap;

use dfs_types::DfsPath;

use super::CsvSample;
use super::header::{Header, numbered};
use crate::error::{Result, TaskError, fatal};
use crate::formats::WrittenFormat;
use crate::formats::column::{Column, Origin, positions};
use crate::formats::csv::{CsvFile, CsvOptions};
use crate::formats::input::InputFormat;
use crate::printing::shown;

const HEADER_ADVICE: &str = "if it is a header, set `header: true`; if not, `header: false` or `columns`";

#[derive(Default)]
pub(in crate::formats) struct HeaderMatcher {
    /// The first header, and its file.
    first: Option<(Vec<String>, DfsPath)>,
    /// Whether `columns` renames that header's fields in order, rather than picks from them.
    renames: bool,
    /// For each column, whether any file has it.
    found: Vec<bool>,
    /// The first lines seen. A line maps to its file while only that part file starts with it, since it may then be a
    /// row and not a header.
    possible_rows: BTreeMap<Vec<String>, Option<DfsPath>>,
}

impl HeaderMatcher {
    /// Returns the file's layout and the index of its first row. Adds the file's new columns to `format`.
    pub(in crate::formats) fn add_file(
        &mut self,
        (sample, path): (&CsvSample, &DfsPath),
        options: &CsvOptions,
        written: Option<&WrittenFormat>,
        format: &mut InputFormat,
    ) -> Result<(CsvFile, usize)> {
        let header = match written {
            Some(written) if options.header.unwrap_or(written.header) => Header::At(0),
            Some(_) => Header::Absent,
            None => Header::find(sample, options, format),
        };
        let recorded = written.filter(|written| options.header.is_none_or(|given| given == written.header));
        let recorded = recorded.map(|it| it.schema.fields().iter().map(|field| field.name().clone()).collect());
        let (columns, first_row) = match (header, recorded) {
            (Header::At(record), Some(names)) => (self.by_name(names, path, format)?, record + 1),
            (Header::At(record), None) => {
                let names = self.header(sample, record, path, options, format)?;
                (self.by_name(names, path, format)?, record + 1)
            }
            (Header::Absent, Some(names)) if !format.columns_given || format.columns.len() != Vec::len(&names) => {
                (self.by_name(names, path, format)?, 0)
            }
            (Header::Absent | Header::Blank, recorded) => {
                if recorded.is_none() && options.header.is_none() {
                    refuse_hidden_header(sample, path, format)?;
                }
                (self.in_order(sample, header, format), 0)
            }
        };
        let file = CsvFile {
            dialect: sample.dialect,
            first_row: if header == Header::Blank { u64::MAX } else { sample.offset_of(first_row) },
            columns,
            keeps_empty_rows: written.is_some() || is_part(path),
            open_ended: written.is_some_and(|written| !written.quoted),
        };
        Ok((file, first_row))
    }

    fn header(
        &mut self,
        sample: &CsvSample,
        record: usize,
        path: &DfsPath,
        options: &CsvOptions,
        format: &InputFormat,
    ) -> Result<Vec<String>> {
        let error_at = |record, reason: &str| fatal!("{path}, byte {}: {reason}", sample.offset_of(record));
        if let Some((record, reason)) = sample.undecodable.first().filter(|(first, _)| *first <= record) {
            return Err(error_at(*record, reason));
        }
        let names = sample.names(record, options, format).map_err(|reason| error_at(record, &reason))?;
        if options.header.is_none() && !format.columns_given {
            let evidence = sample.evidence(record, format);
            let is_data = match is_part(path) {
                true => evidence.like_data || (evidence.repeats && !evidence.like_names),
                false => evidence.like_data && !evidence.like_names && !evidence.usual_names,
            };
            if is_data {
                return Err(error_at(record, &format!("{} looks like a row; {HEADER_ADVICE}", listed(&names))));
            }
            let only = (is_part(path) && !evidence.like_names).then(|| path.clone());
            self.possible_rows.entry(names.clone()).and_modify(|only| *only = None).or_insert(only);
        }
        Ok(names)
    }

    fn in_order(&mut self, sample: &CsvSample, header: Header, format: &mut InputFormat) -> Vec<Option<usize>> {
        if header == Header::Absent {
            if format.columns.is_empty() {
                let width = sample.filled(0).next().map_or(0, |first| sample.cells(first).len().max(1));
                format.columns.extend((0..width).map(numbered).map(Column::untyped));
            }
            self.found = vec![true; format.columns.len()];
        }
        (0..format.columns.len()).map(Some).collect()
    }

    fn by_name(&mut self, names: Vec<String>, path: &DfsPath, format: &mut InputFormat) -> Result<Vec<Option<usize>>> {
        let own: Vec<String> = format.columns.iter().map(|column| column.name.clone()).collect();
        if self.first.is_none() {
            let has_all = matched(&own, &names).iter().all(Option::is_some);
            self.renames = format.columns_given && !has_all && own.len() == names.len();
        }
        let (first, first_path) = self.first.get_or_insert_with(|| (names.clone(), path.clone()));
        let mut columns = matched(&names, if self.renames { first } else { &own });
        let shared = columns.iter().flatten().count();
        let is_disjoint = shared == 0 && matched(&names, first).iter().all(Option::is_none);
        // When `columns` renames, a file of the same width with other names is ambiguous: it could match by position.
        let is_mismatch = if self.renames && names.len() == first.len() { shared < first.len() } else { is_disjoint };
        if is_mismatch && names != *first {
            return Err(conflict((&names, path), (first, first_path)));
        }
        for (field, name) in names.iter().enumerate() {
            if columns[field].is_none() && !format.columns_given {
                columns[field] = Some(format.columns.len());
                format.columns.push(Column::untyped(name));
            } else if columns[field].is_none() && !self.renames && own.contains(name) {
                return Err(fatal!("{path}: two columns are called `{name}`; rename them all in `columns`"));
            }
        }
        self.found.resize(format.columns.len(), false);
        columns.iter().flatten().for_each(|&column| self.found[column] = true);
        Ok(columns)
    }

    /// Runs the checks that need all the files' headers.
    pub(in crate::formats) fn finish(&self, format: &InputFormat) -> Result<()> {
        if let Some((names, path)) = self.possible_rows.iter().find_map(|(names, only)| Some((names, only.as_ref()?))) {
            return Err(fatal!(
                "{path}: a job's part need not have a header, and {} may be a row; {HEADER_ADVICE}",
                listed(names)
            ));
        }
        match (format.columns.iter().zip(&self.found).find(|(_, found)| !**found), &self.first) {
            (Some((Column { name, .. }, _)), Some((first, path))) => Err(fatal!(
                "no file has `{name}`, and the header of {path} is {}; check `columns`, `delimiter` and `skip`",
                listed(first)
            )),
            _ => Ok(()),
        }
    }
}

/// With `columns`, the first line counts as a row unless it has all their names. Fails if it looks like a header
/// anyway.
fn refuse_hidden_header(sample: &CsvSample, path: &DfsPath, format: &InputFormat) -> Result<()> {
    let Some(first) = sample.filled(0).next().filter(|_| sample.width > 1) else { return Ok(()) };
    let cells = sample.cells(first);
    let own = format.columns.iter().map(|column| column.name.as_str());
    let known = positions(cells.iter().map(String::as_str), own).into_iter().flatten().count();
    let is_inferred = format.columns.iter().all(|column| column.origin == Origin::Text);
    if known > 1 || (is_inferred && sample.evidence(first, format).is_only_names()) {
        return Err(fatal!("{path}: {} looks like a header; set `header` to true or false", listed(&cells)));
    }
    Ok(())
}

/// Whether the name is that of a Hadoop or Spark part file, which by default has no header.
fn is_part(path: &DfsPath) -> bool {
    path.name().starts_with("part-")
}

/// The index in `known` of each of `names`.
fn matched(names: &[String], known: &[String]) -> Vec<Option<usize>> {
    positions(names.iter().map(String::as_str), known.iter().map(String::as_str))
}

fn conflict((names, path): (&[String], &DfsPath), (first, first_path): (&[String], &DfsPath)) -> TaskError {
    fatal!(
        "{path} starts with {}, and {first_path} with {}, so they cannot be matched by name; to match them in order, \
         set `header: false`, and `skip: 1` if these are headers",
        listed(names),
        listed(first)
    )
}

fn listed(names: &[String]) -> String {
    shown(&names.join(","))
}
