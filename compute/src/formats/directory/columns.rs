//! Merges the schemas of a table's files. Columns are matched by name, never by position.

use dfs_types::DfsPath;

use super::types::widen;
use crate::error::{Result, fatal};
use crate::formats::MAX_COLUMNS;
use crate::formats::column::{Column, positions};
use crate::type_names::type_name;

/// A column, with the type that one file gives it.
pub(in crate::formats) struct FileColumn {
    pub(in crate::formats) column: Column,
    /// Whether all values are NULL. The writer then chose an arbitrary type, so any other file's type wins.
    pub(in crate::formats) all_null: bool,
}

/// The columns of the files so far, in order of first appearance.
#[derive(Default)]
pub(in crate::formats) struct MergedSchema(Vec<Entry>);

struct Entry {
    column: Column,
    /// Each type that the column has had, and the first file that has values of it.
    seen: Vec<(Column, DfsPath)>,
}

impl MergedSchema {
    pub(in crate::formats) fn add(&mut self, columns: Vec<FileColumn>, path: &DfsPath) -> Result<()> {
        let known = self.0.iter().map(|entry| entry.column.name.as_str());
        let places = positions(columns.iter().map(|stated| stated.column.name.as_str()), known);
        for (FileColumn { column, all_null }, place) in columns.into_iter().zip(places) {
            let place = place.unwrap_or_else(|| {
                self.0.push(Entry { column: column.clone(), seen: Vec::new() });
                self.0.len() - 1
            });
            if !all_null {
                self.0[place].add(column, path)?;
            }
        }
        if self.0.len() > MAX_COLUMNS {
            return Err(fatal!("{path}: a source has at most {MAX_COLUMNS} columns"));
        }
        Ok(())
    }

    pub(in crate::formats) fn finish(self) -> Vec<Column> {
        self.0.into_iter().map(|entry| entry.column).collect()
    }
}

impl Entry {
    fn add(&mut self, column: Column, path: &DfsPath) -> Result<()> {
        let Some((first, first_path)) = self.seen.first() else {
            self.column = Column { name: self.column.name.clone(), ..column.clone() };
            self.seen.push((column, path.clone()));
            return Ok(());
        };
        if self.seen.iter().any(|(seen, _)| seen.data_type == column.data_type) {
            return Ok(());
        }
        let Some(both) = widen(&self.column.data_type, &column.data_type) else {
            let clash = self.seen.iter().find(|(seen, _)| widen(&seen.data_type, &column.data_type).is_none());
            let (other, other_path) = clash.map_or((first, first_path), |(other, path)| (other, path));
            let name = &self.column.name;
            let theirs = type_name(&other.data_type);
            let ours = type_name(&column.data_type);
            return Err(fatal!(
                "`{name}` is {theirs} in {other_path}, but {ours} in {path}; \
                 in `columns`, give it a type that both can be read as, or leave it out"
            ));
        };
        self.column = Column::new(&self.column.name, both, column.origin);
        self.seen.push((column, path.clone()));
        Ok(())
    }
}
