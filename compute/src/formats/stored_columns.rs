//! Completes the format of files that state their own types: Parquet and SequenceFiles.

use super::column::Origin;
use super::input::InputFormat;
use super::options::Layout;
use super::{Files, parquet, sequence};
use crate::error::Result;

pub(super) async fn infer_schema(mut format: InputFormat, files: &dyn Files) -> Result<InputFormat> {
    if matches!(format.layout, Layout::Parquet) {
        return parquet::infer_schema(format, files).await;
    }
    let needs_inference = format.columns.iter().any(|column| column.origin == Origin::Text);
    if needs_inference && let Some(first) = (0..files.count()).find(|&index| files.length(index) > 0) {
        let types = sequence::stored_types(files.open(first).await?, files.path(first), format.charset()?).await?;
        for (column, data_type) in format.columns.iter_mut().zip(types) {
            if column.origin == Origin::Text {
                column.data_type = data_type;
                column.origin = Origin::File;
            }
        }
    }
    Ok(format)
}
