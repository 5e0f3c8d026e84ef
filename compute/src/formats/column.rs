//! A column of a source or an output: its name, its type, and who chose that type.

use std::collections::{BTreeSet, HashMap};

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};

use super::Spelling;
use super::notation::Notation;
use crate::error::{Result, fatal};
use crate::printing::shown;

/// The field metadata of Arrow's JSON extension type.
const JSON_EXTENSION: (&str, &str) = ("ARROW:extension:name", "arrow.json");

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Column {
    pub(super) name: String,
    #[serde(with = "type_as_ipc")]
    pub(super) data_type: DataType,
    pub(super) origin: Origin,
    /// Whether the values are JSON objects or arrays as text. JSON output writes them nested, not as strings.
    pub(super) holds_json: bool,
    pub(super) spelling: Spelling,
    pub(super) notation: Notation,
    /// Set if the column is text only because no type could be inferred.
    pub(super) untyped: Option<Untyped>,
    /// Whether the job orders the column as text. Its reader then fails on numbers and dates, which would sort wrongly.
    pub(super) ordered: bool,
}

/// Where a column's type comes from. Only a type that the user declared may change a value, as by rounding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Origin {
    Spec,
    /// Inferred from text, or not yet inferred.
    Text,
    /// Inferred from JSON, in which `2` and `2.0` are one number.
    Json,
    /// Stated by the first file.
    File,
}

/// Why no type could be inferred for a column.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Untyped {
    /// The column holds numbers or dates. `reason` follows the column's name in a message.
    Mixed { dates: bool, reason: String },
    /// No file has a value for the column, so any type would do.
    Empty,
    /// The sample was inconclusive, or had only codes of one `shape`, which sort correctly as text.
    Unproven { shape: Option<String> },
}

impl Column {
    pub(super) fn new(name: impl Into<String>, data_type: DataType, origin: Origin) -> Self {
        Self {
            name: name.into(),
            data_type,
            origin,
            holds_json: false,
            spelling: Spelling::default(),
            notation: Notation::default(),
            untyped: None,
            ordered: false,
        }
    }

    pub(super) fn untyped(name: impl Into<String>) -> Self {
        Self::new(name, DataType::Utf8View, Origin::Text)
    }

    /// Parses `name` or `name type`. A name with spaces goes in double quotes.
    pub(super) fn parse(entry: &str) -> Result<Self> {
        let (name, sql_type) = match entry.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').ok_or_else(|| fatal!("the quote in `{entry}` is not closed"))?,
            None => entry.split_once(char::is_whitespace).unwrap_or((entry, "")),
        };
        Ok(match sql_type.trim() {
            "" => Self::untyped(name),
            json if json.eq_ignore_ascii_case("json") => {
                Self { holds_json: true, ..Self::new(name, DataType::Utf8View, Origin::Spec) }
            }
            sql_type => Self::new(name, crate::sql::column_type(sql_type)?, Origin::Spec),
        })
    }

    pub(super) fn of_field(field: &Field, origin: Origin) -> Self {
        let holds_json = field.extension_type_name() == Some(JSON_EXTENSION.1);
        Self { holds_json, spelling: Spelling::of(field), ..Self::new(field.name(), field.data_type().clone(), origin) }
    }

    pub(super) fn field(&self) -> Field {
        let marks = self.holds_json.then_some(JSON_EXTENSION).into_iter().chain(self.spelling.mark());
        let metadata: HashMap<_, _> = marks.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        Field::new(&self.name, self.data_type.clone(), true).with_metadata(metadata)
    }

    /// The error for a value that does not fit the column's type.
    pub(super) fn type_mismatch(&self, value: &str) -> String {
        let value = shown(value);
        let name = &self.name;
        let data_type = crate::type_names::type_name(&self.data_type);
        let keys = match self.data_type {
            DataType::Date32 | DataType::Timestamp(..) => "`date_format` and `null_value`",
            DataType::Float32 | DataType::Float64 | DataType::Decimal128(..) => "`decimal` and `null_value`",
            _ => "`null_value`",
        };
        match self.origin {
            Origin::Spec => {
                format!("{value} does not fit `{name}`, which `columns` declares as {data_type}; check {keys}")
            }
            Origin::File => {
                format!("{value} does not fit `{name}`, which began as {data_type}; give its type in `columns`")
            }
            Origin::Text | Origin::Json => {
                format!(
                    "{value} does not fit `{name}`, which began as {data_type}; give its type in `columns`, or check {keys}"
                )
            }
        }
    }
}

/// The index of `wanted` in `names`. An exact match wins over one in another letter case.
pub(super) fn position<'a>(mut names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Option<usize> {
    names.clone().position(|name| name == wanted).or_else(|| names.position(|name| name.eq_ignore_ascii_case(wanted)))
}

/// The index in `stored` of each of `wanted`. Exact matches win over those in another letter case, and no index is used
/// twice.
pub(super) fn positions<'a, 'b>(
    wanted: impl Iterator<Item = &'a str>,
    stored: impl Iterator<Item = &'b str>,
) -> Vec<Option<usize>> {
    let (wanted, stored): (Vec<_>, Vec<_>) = (wanted.collect(), stored.collect());
    if wanted == stored {
        return (0..stored.len()).map(Some).collect();
    }
    let mut found = vec![None; wanted.len()];
    let mut taken = vec![false; stored.len()];
    for normalize in [str::to_owned, str::to_lowercase] {
        let free = (0..stored.len()).rev().filter(|&place| !taken[place]);
        let mut free: HashMap<String, usize> = free.map(|place| (normalize(stored[place]), place)).collect();
        for (name, found) in wanted.iter().zip(&mut found).filter(|(_, found)| found.is_none()) {
            *found = free.remove(&normalize(name)).inspect(|&place| taken[place] = true);
        }
    }
    found
}

pub(super) fn repeated_name(schema: &Schema) -> Option<&str> {
    let mut seen = BTreeSet::new();
    schema.fields().iter().map(|field| field.name().as_str()).find(|name| !seen.insert(*name))
}

/// Serializes a type as a one-column Arrow IPC stream, which preserves every detail of a nested type.
mod type_as_ipc {
    use datafusion::arrow::datatypes::{DataType, Field, Schema};
    use datafusion::arrow::ipc::reader::StreamReader;
    use datafusion::arrow::ipc::writer::StreamWriter;
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    pub(super) fn serialize<S: Serializer>(data_type: &DataType, output: S) -> Result<S::Ok, S::Error> {
        let schema = Schema::new(vec![Field::new("", data_type.clone(), true)]);
        let stream = StreamWriter::try_new(Vec::new(), &schema).and_then(StreamWriter::into_inner);
        output.serialize_str(&hex::encode(stream.map_err(ser::Error::custom)?))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<DataType, D::Error> {
        let stream = hex::decode(String::deserialize(input)?).map_err(de::Error::custom)?;
        let schema = StreamReader::try_new(&stream[..], None).map_err(de::Error::custom)?.schema();
        schema.fields().first().map(|field| field.data_type().clone()).ok_or_else(|| de::Error::custom("no type"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exact_name_comes_before_one_in_another_case() {
        let found = |wanted: &str, stored: &str| positions(wanted.split(' '), stored.split(' '));
        assert_eq!(found("b A c", "a b"), [Some(1), Some(0), None]);
        assert_eq!(found("A a", "a"), [None, Some(0)]);
        assert_eq!(found("a A", "A a"), [Some(1), Some(0)]);
    }
}
