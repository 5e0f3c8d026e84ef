//! Splits JSON lines into their members. A value stays raw text until its column's type is applied.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use datafusion::arrow::array::{StringViewArray, StringViewBuilder};
use datafusion::arrow::datatypes::DataType;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::error::Result;
use crate::formats::column::{Column, Origin};
use crate::formats::infer::non_finite;
use crate::formats::text::Text;
use crate::formats::{BadRecord, MAX_COLUMNS};
use crate::printing::shown;

/// The values of some lines, column by column. A column lists only the rows that have its key.
pub(in crate::formats) struct Objects<'a> {
    /// The records that are blank lines.
    pub(in crate::formats) blank: Vec<usize>,
    rows: usize,
    columns: Vec<Vec<(usize, &'a str)>>,
}

impl<'a> Objects<'a> {
    /// A key that is not among `columns` is an error if the job `wants_every_key`.
    pub(in crate::formats) fn parse(
        text: &'a Text,
        columns: &[Column],
        wants_every_key: bool,
        bad: &mut Vec<BadRecord>,
    ) -> Result<Self, BadRecord> {
        let indexes: HashMap<&str, usize> = columns.iter().map(|column| column.name.as_str()).zip(0..).collect();
        let mut objects = Self { blank: Vec::new(), rows: text.spans.len(), columns: vec![Vec::new(); columns.len()] };
        let mut members = Vec::new();
        for (row, span) in text.spans.iter().enumerate() {
            match parse_line(&text.bytes[span.clone()], &mut members) {
                Ok(Line::Object) => {}
                Ok(Line::Blank) => objects.blank.push(row),
                Err(reason) => bad.push((row, reason)),
            }
            for (place, (key, value)) in members.drain(..).enumerate() {
                // Keys mostly come in the columns' order, which saves hashing them.
                let in_order = columns.get(place).is_some_and(|column| column.name == key).then_some(place);
                match in_order.or_else(|| indexes.get(&*key).copied()).map(|index| &mut objects.columns[index]) {
                    Some(values) if values.last().is_some_and(|(last, _)| *last == row) => {
                        bad.push((row, format!("the key {} is there twice", shown(&key))));
                    }
                    Some(values) => values.push((row, value)),
                    None if wants_every_key && value != "null" => {
                        let key = shown(&key);
                        return Err((
                            row,
                            format!("the sampled records have no key {key}; list the keys to read in `columns`"),
                        ));
                    }
                    None => {}
                }
            }
        }
        Ok(objects)
    }

    /// A column's values as text. A row that lacks the key gets `otherwise`.
    pub(in crate::formats) fn column(
        &self,
        index: usize,
        column: &Column,
        otherwise: Option<&str>,
        null_values: &[String],
        bad: &mut Vec<BadRecord>,
    ) -> StringViewArray {
        // In a column that began as numbers, a string keeps its quotes, and so does not fit.
        let takes_strings =
            column.origin == Origin::Spec || column.data_type == DataType::Utf8View || column.data_type.is_temporal();
        let is_no_value = |string: &str| {
            string.is_empty() || non_finite(string).is_some() || null_values.iter().any(|null| null == string)
        };
        let mut text = StringViewBuilder::with_capacity(self.rows);
        let mut values = self.columns[index].iter().peekable();
        for row in 0..self.rows {
            match values.next_if(|(at, _)| *at == row).map(|(_, value)| *value) {
                None => text.append_option(otherwise),
                Some("null") => text.append_null(),
                Some(value) if value.starts_with('"') => match unescaped(value) {
                    Some(string) if takes_strings || is_no_value(&string) => text.append_value(string),
                    Some(_) => text.append_value(value),
                    None => {
                        bad.push((row, format!("{} has an escape that is no character", shown(value))));
                        text.append_null();
                    }
                },
                Some(value) => text.append_value(value),
            }
        }
        text.finish()
    }
}

/// The text of a value, if it is a string.
pub(super) fn unescaped(value: &str) -> Option<Cow<'_, str>> {
    if !value.starts_with('"') {
        return None;
    }
    serde_json::from_str(value).ok().map(|Unescaped(string)| string)
}

pub(super) enum Line {
    Blank,
    Object,
}

/// A key, and its value as it was written.
pub(super) type Member<'a> = (Cow<'a, str>, &'a str);

/// Fills `members`, which stays empty unless the line is an object.
pub(super) fn parse_line<'a>(line: &'a [u8], members: &mut Vec<Member<'a>>) -> Result<Line, String> {
    if line.trim_ascii().is_empty() {
        return Ok(Line::Blank);
    }
    let mut parser = serde_json::Deserializer::from_slice(line);
    parser.deserialize_map(Members(members)).and_then(|()| parser.end()).map(|()| Line::Object).map_err(|error| {
        members.clear();
        let cause = match line.trim_ascii_start().starts_with(b"[") {
            true => "this is an array, of which `jq -c '.[]'` makes lines".to_owned(),
            false => error.to_string().replace("at line 1 column", "at column"),
        };
        format!("`format: jsonl` takes one whole JSON object on each line: {cause}")
    })
}

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Unescaped<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members<'a, 'b>(&'b mut Vec<Member<'a>>);

impl<'a> Visitor<'a> for Members<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some((Unescaped(key), value)) = object.next_entry::<_, &RawValue>()? {
            if self.0.len() == MAX_COLUMNS {
                return Err(serde::de::Error::custom(format!("more than {MAX_COLUMNS} keys")));
            }
            self.0.push((key, value.get()));
        }
        Ok(())
    }
}
