//! Turns a SequenceFile's records into the two columns of a source.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{
    ArrayRef, BinaryArray, BinaryViewArray, BooleanArray, Float32Array, Float64Array, Int32Array, Int64Array, NullArray,
};
use datafusion::arrow::datatypes::DataType;
use dfs_client::Traffic;
use dfs_types::DfsPath;

use super::SequenceReader;
use crate::error::Result;
use crate::formats::ByteSource;
use crate::formats::decoder::{Decoded, Decoder};
use crate::formats::directory::conform::conform;
use crate::formats::scan::Scan;
use crate::formats::text::Charset;
use crate::printing::writable::{Class, Value};

/// The types of the key and the value.
pub(in crate::formats) async fn stored_types(
    source: Box<dyn ByteSource>,
    path: &DfsPath,
    charset: Charset,
) -> Result<[DataType; 2]> {
    Ok(open(source, path, 0..0, charset).await?.classes.map(|class| match class {
        Class::Text if charset != Charset::Binary => DataType::Utf8View,
        class => class.data_type(),
    }))
}

async fn open(
    source: Box<dyn ByteSource>,
    path: &DfsPath,
    range: Range<u64>,
    charset: Charset,
) -> Result<SequenceReader> {
    let reader = SequenceReader::open(source, path, range).await?;
    if charset != Charset::Binary {
        reader.require_known_classes()?;
    }
    Ok(reader)
}

pub(in crate::formats) struct SequenceDecoder {
    scan: Arc<Scan>,
    path: DfsPath,
    reader: SequenceReader,
}

impl SequenceDecoder {
    pub(in crate::formats) async fn open(
        scan: Arc<Scan>,
        source: Box<dyn ByteSource>,
        path: &DfsPath,
        range: Range<u64>,
    ) -> Result<Self> {
        Ok(Self { reader: open(source, path, range, scan.format.charset()?).await?, scan, path: path.clone() })
    }
}

#[async_trait]
impl Decoder for SequenceDecoder {
    async fn next(&mut self) -> Result<Option<Decoded>> {
        let records = self.reader.next_batch().await?;
        let mut columns = Vec::new();
        let mut bad = Vec::new();
        for &column_index in &self.scan.wanted {
            let class = self.reader.classes[column_index];
            let parsed: Vec<_> =
                records.iter().map(|record| class.parse(&record.key_and_value[column_index])).collect();
            let malformed = (0..parsed.len()).filter(|&row| parsed[row].is_none());
            bad.extend(malformed.map(|row| (row, self.reader.malformed(column_index))));
            let column = conform(array(class, &parsed), &self.scan.format.columns[column_index], &mut bad);
            columns.push(column.map_err(|error| error.at(self.path.as_str()))?);
        }
        let offsets = records.iter().map(|record| record.offset).collect();
        Ok((!records.is_empty()).then_some(Decoded { columns, offsets, bad, blank: Vec::new() }))
    }

    fn traffic(&self) -> Traffic {
        self.reader.traffic()
    }
}

fn array(class: Class, values: &[Option<Value>]) -> ArrayRef {
    macro_rules! collect {
        ($variant:ident as $array:ty) => {
            Arc::new(<$array>::from_iter(values.iter().map(|value| match value {
                Some(Value::$variant(value)) => Some(*value),
                _ => None,
            })))
        };
    }
    match class {
        Class::Null => Arc::new(NullArray::new(values.len())),
        Class::Boolean => collect!(Boolean as BooleanArray),
        Class::Int | Class::VInt => collect!(Int as Int32Array),
        Class::Long | Class::VLong => collect!(Long as Int64Array),
        Class::Float => collect!(Float as Float32Array),
        Class::Double => collect!(Double as Float64Array),
        Class::Text => collect!(Text as BinaryViewArray),
        Class::Bytes | Class::Opaque => collect!(Bytes as BinaryArray),
    }
}
