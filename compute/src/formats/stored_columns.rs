//! Completes the format of files that state their own types: Parquet and SequenceFiles.

use super::column::{Column, Origin, position};
use super::input::{InputFormat, Layout};
use super::{Files, parquet, sequence};
use crate::fault::{Result, fatal};

const MAX_FILES_READ: usize = 100;

pub(super) async fn learn(mut format: InputFormat, files: &dyn Files) -> Result<InputFormat> {
    let is_open = |column: &Column| column.origin == Origin::Text;
    let filled: Vec<usize> = (0..files.count()).filter(|&index| files.length(index) > 0).take(MAX_FILES_READ).collect();
    for index in filled {
        if !format.columns.is_empty() && !format.columns.iter().any(is_open) {
            break;
        }
        let (mut source, path) = (files.open(index).await?, files.path(index));
        if matches!(format.layout, Layout::Parquet) {
            let (columns, rows) = parquet::outline(&mut *source, path).await?;
            format.stored_bytes_per_row = (rows > 0).then(|| source.length() as f64 / rows as f64);
            adopt(&mut format, columns).map_err(|fault| fault.at(path.as_str()))?;
        } else {
            let types = sequence::stored_types(source, path, format.charset()?).await?;
            for (column, data_type) in format.columns.iter_mut().zip(types).filter(|(column, _)| is_open(column)) {
                (column.data_type, column.origin) = (data_type, Origin::File);
            }
        }
    }
    match format.columns.iter().find(|column| is_open(column)) {
        Some(Column { name, .. }) if matches!(format.layout, Layout::Parquet) => {
            Err(fatal!("columns: the first files have no `{name}`; check the name, or give its type"))
        }
        _ if format.columns.is_empty() => Err(fatal!("no file has columns to go by; give `columns`")),
        _ => Ok(format),
    }
}

/// Takes the columns that a file states or, if the spec names some, their types.
fn adopt(format: &mut InputFormat, stored: Vec<Column>) -> Result<()> {
    for column in format.columns.iter_mut().filter(|column| column.origin == Origin::Text) {
        if let Some(index) = position(stored.iter().map(|stored| stored.name.as_str()), &column.name) {
            *column = Column { name: column.name.clone(), ..stored[index].clone() };
        }
    }
    if format.columns.is_empty() {
        format.columns = stored;
    }
    format.settle_columns()
}
