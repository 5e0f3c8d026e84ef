//! Infers the columns of sampled JSON lines: one for each key, in order of first appearance.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use dfs_types::DfsPath;

use super::read::{parse_line, unescaped};
use crate::error::{Result, fatal};
use crate::formats::column::{Column, Origin};
use crate::formats::input::InputFormat;
use crate::formats::text::Text;
use crate::formats::{BadRecord, MAX_COLUMNS};

#[derive(Default)]
pub(in crate::formats) struct Keys {
    /// The column of each key seen so far, or `None` if the source does not read it.
    columns: HashMap<String, Option<usize>>,
    /// The keys that differ from a name in `columns` only in letter case.
    near_misses: BTreeMap<usize, String>,
    /// The columns that the current file has.
    in_file: BTreeSet<usize>,
    /// For each name in lower case, its columns in the first file that had any, and that file.
    spellings: HashMap<String, (BTreeSet<usize>, DfsPath)>,
}

pub(in crate::formats) enum Value<'a> {
    /// A number, `true` or `false`.
    Bare(&'a str),
    /// A string, or an object or array as it was written.
    String(Cow<'a, str>),
}

impl Keys {
    /// The column of a key. A new key becomes a new column, unless the spec lists `columns`.
    pub(in crate::formats) fn column(&mut self, key: &str, format: &mut InputFormat) -> Option<usize> {
        if let Some(&known) = self.columns.get(key) {
            return known;
        }
        let columns = &mut format.columns;
        let column = if format.columns_given {
            let similar = columns.iter().position(|column| column.name.eq_ignore_ascii_case(key));
            self.near_misses.extend(similar.map(|column| (column, key.to_owned())));
            Some(columns.iter().position(|column| column.name == key)?)
        } else if columns.len() <= MAX_COLUMNS {
            columns.push(Column::untyped(key));
            Some(columns.len() - 1)
        } else {
            return None;
        };
        self.columns.insert(key.to_owned(), column);
        column
    }

    /// The row, the column and the value of each member that is not NULL.
    pub(in crate::formats) fn values<'a>(
        &mut self,
        text: &'a Text,
        format: &mut InputFormat,
        bad: &mut Vec<BadRecord>,
    ) -> Vec<(usize, usize, Value<'a>)> {
        let mut values = Vec::new();
        let mut members = Vec::new();
        for (row, span) in text.spans.iter().enumerate() {
            if let Err(reason) = parse_line(&text.bytes[span.clone()], &mut members) {
                bad.push((row, reason));
            }
            for (key, written) in members.drain(..) {
                let Some(index) = self.column(&key, format).filter(|_| written != "null") else { continue };
                self.in_file.insert(index);
                let column = &mut format.columns[index];
                let is_nested = written.starts_with(['{', '[']);
                column.holds_json |= is_nested && column.origin == Origin::Text;
                let value = match unescaped(written) {
                    Some(string) if format.null_values.iter().any(|null| *null == string) => continue,
                    Some(string) => Value::String(string),
                    None if is_nested => Value::String(written.into()),
                    None if format.null_values.iter().any(|null| null == written) => continue,
                    None => Value::Bare(written),
                };
                values.push((row, index, value));
            }
        }
        values
    }

    /// Refuses `id` in one file and `ID` in another. As two columns, each would silently lack the other's values.
    pub(in crate::formats) fn end_file(&mut self, path: &DfsPath, format: &InputFormat) -> Result<()> {
        let in_file = std::mem::take(&mut self.in_file);
        if format.columns_given {
            return Ok(());
        }
        for &index in &in_file {
            let name = &format.columns[index].name;
            let (columns, first) =
                self.spellings.entry(name.to_lowercase()).or_insert_with(|| (BTreeSet::new(), path.clone()));
            match columns.first() {
                Some(&other) if columns.is_disjoint(&in_file) => {
                    let other = &format.columns[other].name;
                    return Err(fatal!("{path} has `{name}`, and {first} has `{other}`; list both in `columns`"));
                }
                _ => columns.insert(index),
            };
        }
        Ok(())
    }

    /// Refuses a name in `columns` that the records spell only in another letter case.
    pub(in crate::formats) fn finish(&self, format: &InputFormat) -> Result<()> {
        let mut misses = self.near_misses.iter().map(|(&column, key)| (&format.columns[column].name, key));
        match misses.find(|(name, _)| !self.columns.contains_key(*name)) {
            Some((name, key)) => Err(fatal!("columns: the records spell `{name}` as `{key}`")),
            None => Ok(()),
        }
    }
}
