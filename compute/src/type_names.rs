//! The SQL name of each Arrow type.

use datafusion::arrow::datatypes::{DataType, FieldRef, TimeUnit};
use datafusion::sql::sqlparser::ast::Ident;

/// The name that a user would write in a `CAST` or in `columns`.
pub(crate) fn type_name(data_type: &DataType) -> String {
    use DataType::*;
    let name = match data_type {
        Null => "null",
        Boolean => "boolean",
        Int8 => "tinyint",
        Int16 => "smallint",
        Int32 => "int",
        Int64 => "bigint",
        UInt8 => "tinyint unsigned",
        UInt16 => "smallint unsigned",
        UInt32 => "int unsigned",
        UInt64 => "bigint unsigned",
        Float16 | Float32 => "float",
        Float64 => "double",
        Utf8 | LargeUtf8 | Utf8View => "text",
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "bytea",
        Date32 | Date64 => "date",
        Time32(_) | Time64(_) => "time",
        Timestamp(TimeUnit::Nanosecond, None) => "timestamp(9)",
        Timestamp(TimeUnit::Nanosecond, Some(_)) => "timestamptz(9)",
        Timestamp(_, None) => "timestamp",
        Timestamp(_, Some(_)) => "timestamptz",
        Duration(_) | Interval(_) => "interval",
        Union(..) => "union",
        Decimal32(digits, scale) | Decimal64(digits, scale) | Decimal128(digits, scale) | Decimal256(digits, scale) => {
            return format!("decimal({digits},{scale})");
        }
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            return format!("{}[]", type_name(item.data_type()));
        }
        Struct(fields) => {
            let member =
                |field: &FieldRef| format!("{} {}", Ident::with_quote('"', field.name()), type_name(field.data_type()));
            // The space keeps two closing brackets from being one operator.
            let members = fields.iter().map(member).collect::<Vec<_>>().join(", ");
            return format!("struct<{members}{}>", if members.ends_with('>') { " " } else { "" });
        }
        Map(entries, _) => match entries.data_type() {
            Struct(pair) if let [key, value] = &pair[..] => {
                return format!("map({}, {})", type_name(key.data_type()), type_name(value.data_type()));
            }
            _ => "map",
        },
        Dictionary(_, values) => return type_name(values),
        RunEndEncoded(_, values) => return type_name(values.data_type()),
    };
    name.to_owned()
}
