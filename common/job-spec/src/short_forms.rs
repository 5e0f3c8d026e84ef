//! The short ways to write a value in a spec: a path for a whole source, one item for a list, `64k` for a size.
//!
//! These are visitors rather than untagged enums, which would hide the key and line of a mistake inside them.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer};

/// A map that may be written as just its `path`.
pub(crate) trait HasPath: Sized {
    fn from_paths(paths: Vec<String>) -> Option<Self>;
}

struct PathOrMap<T>(T);

impl<'de, T: HasPath + Deserialize<'de>> Deserialize<'de> for PathOrMap<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(PathOrMapVisitor(PhantomData)).map(Self)
    }
}

struct PathOrMapVisitor<T>(PhantomData<T>);

impl<'de, T: HasPath + Deserialize<'de>> Visitor<'de> for PathOrMapVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a path, or a map with a `path`")
    }

    fn visit_str<E: de::Error>(self, path: &str) -> Result<T, E> {
        T::from_paths(vec![path.to_owned()]).ok_or_else(|| E::invalid_type(de::Unexpected::Str(path), &self))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, paths: A) -> Result<T, A::Error> {
        let paths = Vec::deserialize(SeqAccessDeserializer::new(paths))?;
        T::from_paths(paths).ok_or_else(|| de::Error::invalid_type(de::Unexpected::Seq, &self))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map))
    }
}

pub(crate) fn optional<'de, D, T>(input: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: HasPath + Deserialize<'de>,
{
    Ok(Option::<PathOrMap<T>>::deserialize(input)?.map(|value| value.0))
}

pub(crate) fn by_name<'de, D, T>(input: D) -> Result<BTreeMap<String, T>, D::Error>
where
    D: Deserializer<'de>,
    T: HasPath + Deserialize<'de>,
{
    let values = BTreeMap::<String, PathOrMap<T>>::deserialize(input)?;
    Ok(values.into_iter().map(|(name, value)| (name, value.0)).collect())
}

pub(crate) fn paths_or_maps<'de, D, T>(input: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: HasPath + Deserialize<'de>,
{
    Ok(one_or_many::<D, PathOrMap<T>>(input)?.into_iter().map(|value| value.0).collect())
}

struct OneOrMany<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMany<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text, or a list")
    }

    fn visit_str<E: de::Error>(self, one: &str) -> Result<Vec<T>, E> {
        Ok(vec![T::deserialize(one.into_deserializer())?])
    }

    fn visit_map<A: de::MapAccess<'de>>(self, one: A) -> Result<Vec<T>, A::Error> {
        Ok(vec![T::deserialize(MapAccessDeserializer::new(one))?])
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, many: A) -> Result<Vec<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(many))
    }
}

pub(crate) fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Vec<T>, D::Error> {
    input.deserialize_any(OneOrMany(PhantomData))
}

/// As [`one_or_many`], but a number stands for its text, and null for none.
pub(crate) fn texts<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    input.deserialize_any(TextsVisitor)
}

struct TextsVisitor;

impl<'de> Visitor<'de> for TextsVisitor {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text in quotes, or a list")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Vec<String>, E> {
        Ok(Vec::new())
    }

    fn visit_str<E: de::Error>(self, one: &str) -> Result<Vec<String>, E> {
        Ok(vec![one.to_owned()])
    }

    fn visit_i64<E: de::Error>(self, one: i64) -> Result<Vec<String>, E> {
        self.visit_str(&one.to_string())
    }

    fn visit_u64<E: de::Error>(self, one: u64) -> Result<Vec<String>, E> {
        self.visit_str(&one.to_string())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, many: A) -> Result<Vec<String>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(many))
    }
}

/// A list, or text with commas. A comma in quotes or brackets, as in `decimal(9,2)`, does not cut.
pub(crate) fn comma_list<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    // YAML itself cuts `[price decimal(9,2)]` at that comma, so a list is joined before it is cut.
    let joined = one_or_many::<D, String>(input)?.join(",");
    let mut depth = 0;
    let mut quoted = false;
    let items = joined.split(|c| {
        match c {
            '"' => quoted = !quoted,
            '(' if !quoted => depth += 1,
            ')' if !quoted => depth -= 1,
            _ => {}
        }
        c == ',' && depth == 0 && !quoted
    });
    Ok(items.map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect())
}

pub(crate) fn size<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a size must be a number of bytes, or text such as `64k` or `128MiB`")]
    enum Size {
        Bytes(u64),
        Text(String),
    }
    let parse = |size| match size {
        Size::Bytes(bytes) => Ok(bytes),
        Size::Text(text) => dfs_types::parse_size(&text).map_err(de::Error::custom),
    };
    Option::deserialize(input)?.map(parse).transpose()
}

/// Seconds, or text such as `10m`.
pub(crate) mod duration {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    pub(crate) fn serialize<S: Serializer>(span: &Option<Duration>, output: S) -> Result<S::Ok, S::Error> {
        span.map(|span| humantime::format_duration(span).to_string()).serialize(output)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a time must be a number of seconds, or text such as `90s` or `10m`")]
        enum Span {
            Seconds(f64),
            Text(String),
        }
        let parse = |span| match span {
            Span::Seconds(seconds) => Duration::try_from_secs_f64(seconds).map_err(de::Error::custom),
            Span::Text(text) => humantime::parse_duration(&text).map_err(de::Error::custom),
        };
        Option::deserialize(input)?.map(parse).transpose()
    }
}
