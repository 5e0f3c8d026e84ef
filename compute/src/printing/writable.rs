//! Hadoop's `Writable` classes: how keys and values are stored, and how Java prints them.

use std::fmt::{Debug, UpperExp};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use datafusion::arrow::compute::{CastOptions, cast, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Float32Type, Float64Type, Int32Type, Int64Type};
use dfs_hadoop_wire::vlong::{push_vlong, take_vlong};

use super::printed;
use crate::error::{Result, fatal};

const PACKAGE: &str = "org.apache.hadoop.io.";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Class {
    Null,
    Boolean,
    Int,
    VInt,
    Long,
    VLong,
    Float,
    Double,
    Text,
    Bytes,
    /// Any other class, as the bytes that it wrote.
    Opaque,
}

const NAMES: [(Class, &str); 10] = [
    (Class::Null, "NullWritable"),
    (Class::Boolean, "BooleanWritable"),
    (Class::Int, "IntWritable"),
    (Class::VInt, "VIntWritable"),
    (Class::Long, "LongWritable"),
    (Class::VLong, "VLongWritable"),
    (Class::Float, "FloatWritable"),
    (Class::Double, "DoubleWritable"),
    (Class::Text, "Text"),
    (Class::Bytes, "BytesWritable"),
];

/// Values of one class compare as Hadoop compares them.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Value<'a> {
    Null,
    Boolean(bool),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Text(&'a [u8]),
    Bytes(&'a [u8]),
}

impl Class {
    pub(crate) fn named(java_name: &str) -> Self {
        let known = NAMES.iter().find(|(_, name)| java_name.strip_prefix(PACKAGE) == Some(name));
        known.map_or(Self::Opaque, |(class, _)| *class)
    }

    pub(crate) fn java_name(self) -> String {
        let (_, name) = NAMES.iter().find(|(class, _)| *class == self).expect("only known classes are written");
        format!("{PACKAGE}{name}")
    }

    /// The class that a column is written as. What Hadoop has no class for becomes text.
    pub(crate) fn for_type(data_type: &DataType) -> Self {
        match data_type {
            DataType::Null => Self::Null,
            DataType::Boolean => Self::Boolean,
            DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::UInt8 | DataType::UInt16 => Self::Int,
            DataType::Int64 | DataType::UInt32 | DataType::UInt64 => Self::Long,
            DataType::Float32 => Self::Float,
            DataType::Float64 => Self::Double,
            DataType::Binary | DataType::LargeBinary | DataType::FixedSizeBinary(_) => Self::Bytes,
            _ => Self::Text,
        }
    }

    /// `Text` is `BinaryView` here, since Hadoop never checks that it is UTF-8.
    pub(crate) fn data_type(self) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::Int | Self::VInt => DataType::Int32,
            Self::Long | Self::VLong => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Text => DataType::BinaryView,
            Self::Bytes | Self::Opaque => DataType::Binary,
        }
    }

    /// `None` unless `bytes` are exactly one value.
    pub(crate) fn parse(self, mut bytes: &[u8]) -> Option<Value<'_>> {
        match self {
            Self::Null => bytes.is_empty().then_some(Value::Null),
            Self::Boolean => (bytes.len() == 1).then(|| Value::Boolean(bytes[0] != 0)),
            Self::Int => Some(Value::Int(i32::from_be_bytes(bytes.try_into().ok()?))),
            Self::Long => Some(Value::Long(i64::from_be_bytes(bytes.try_into().ok()?))),
            Self::Float => Some(Value::Float(f32::from_be_bytes(bytes.try_into().ok()?))),
            Self::Double => Some(Value::Double(f64::from_be_bytes(bytes.try_into().ok()?))),
            Self::VInt => Some(Value::Int(take_vlong(&mut bytes)?.try_into().ok()?)).filter(|_| bytes.is_empty()),
            Self::VLong => Some(Value::Long(take_vlong(&mut bytes)?)).filter(|_| bytes.is_empty()),
            Self::Text => (take_vlong(&mut bytes)? == bytes.len() as i64).then_some(Value::Text(bytes)),
            Self::Bytes => {
                let (length, content) = bytes.split_first_chunk()?;
                (u32::from_be_bytes(*length) as usize == content.len()).then_some(Value::Bytes(content))
            }
            Self::Opaque => Some(Value::Bytes(bytes)),
        }
    }
}

impl Value<'_> {
    pub(crate) fn store(self, output: &mut Vec<u8>) {
        match self {
            Self::Null => {}
            Self::Boolean(value) => output.push(value.into()),
            Self::Int(value) => output.extend(value.to_be_bytes()),
            Self::Long(value) => output.extend(value.to_be_bytes()),
            Self::Float(value) => output.extend(value.to_be_bytes()),
            Self::Double(value) => output.extend(value.to_be_bytes()),
            Self::Text(bytes) => {
                push_vlong(output, bytes.len() as i64);
                output.extend(bytes);
            }
            Self::Bytes(bytes) => {
                output.extend((bytes.len() as u32).to_be_bytes());
                output.extend(bytes);
            }
        }
    }

    /// Appends the value as Java's `toString` would print it.
    pub(crate) fn print(self, output: &mut Vec<u8>) {
        let text = match self {
            Self::Text(bytes) => return output.extend(bytes),
            Self::Null => "(null)".to_owned(),
            Self::Boolean(value) => value.to_string(),
            Self::Int(value) => value.to_string(),
            Self::Long(value) => value.to_string(),
            Self::Float(value) => java_float(value),
            Self::Double(value) => java_float(value),
            Self::Bytes(bytes) => bytes.chunks(1).map(hex::encode).collect::<Vec<_>>().join(" "),
        };
        output.extend(text.as_bytes());
    }
}

/// Formats each value as its class's `toString` would. The result need not be UTF-8.
pub(crate) fn writable_text(column: &ArrayRef) -> Result<BinaryViewArray> {
    let class = Class::for_type(column.data_type());
    let stored = match class {
        Class::Text => return Ok(storable(column, class)?.as_binary_view().clone()),
        _ => cast(column, &class.data_type())?,
    };
    let print = |row| {
        let mut text = Vec::new();
        value(&stored, row).print(&mut text);
        text
    };
    Ok((0..stored.len()).map(|row| stored.is_valid(row).then(|| print(row))).collect())
}

/// Casts a column to the Arrow type of its class. Fails on NULL in a class that cannot hold it.
pub(crate) fn storable(column: &ArrayRef, class: Class) -> Result<ArrayRef> {
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    match class {
        Class::Text if *column.data_type() == DataType::BinaryView => Ok(column.clone()),
        Class::Text => Ok(Arc::new(printed(column)?.to_binary_view())),
        _ if column.null_count() > 0 => {
            Err(fatal!("output: {} cannot hold NULL; replace it with coalesce()", class.java_name()))
        }
        _ => Ok(cast_with_options(column, &class.data_type(), &strictly)?),
    }
}

/// One row of a [`storable`] column. NULL text becomes empty text, as in a text file.
pub(crate) fn value(column: &ArrayRef, row: usize) -> Value<'_> {
    match column.data_type() {
        DataType::Boolean => Value::Boolean(column.as_boolean().value(row)),
        DataType::Int32 => Value::Int(column.as_primitive::<Int32Type>().value(row)),
        DataType::Int64 => Value::Long(column.as_primitive::<Int64Type>().value(row)),
        DataType::Float32 => Value::Float(column.as_primitive::<Float32Type>().value(row)),
        DataType::Float64 => Value::Double(column.as_primitive::<Float64Type>().value(row)),
        DataType::Binary => Value::Bytes(column.as_binary::<i32>().value(row)),
        DataType::BinaryView if column.is_null(row) => Value::Text(b""),
        DataType::BinaryView => Value::Text(column.as_binary_view().value(row)),
        _ => Value::Null,
    }
}

fn java_float(value: impl Into<f64> + Debug + UpperExp + Copy) -> String {
    match value.into().abs() {
        size if size == 0.0 || size.is_nan() || (1e-3..1e7).contains(&size) => format!("{value:?}"),
        size if size.is_infinite() => format!("{value:?}").replace("inf", "Infinity"),
        _ => match format!("{value:E}") {
            text if text.contains('.') => text,
            text => text.replace('E', ".0E"),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_print_as_in_java() {
        let printed = [1.0, -0.001, 1e10, 12_345_678.0, 1.5e-4, f64::NEG_INFINITY, f64::NAN].map(java_float);
        assert_eq!(printed, ["1.0", "-0.001", "1.0E10", "1.2345678E7", "1.5E-4", "-Infinity", "NaN"]);
    }
}
