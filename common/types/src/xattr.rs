//! Extended attributes: small named values that a file or directory carries for its users.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

pub use crate::limits::{MAX_XATTR_BYTES, MAX_XATTRS};
use crate::{Error, Result};

/// A name and its value. As in HDFS, an empty value is the same as none.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Xattr {
    pub name: XattrName,
    pub value: Vec<u8>,
}

/// A name such as `user.origin`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct XattrName {
    pub namespace: XattrNamespace,
    /// What follows the namespace and its dot.
    pub key: String,
}

/// Decides who may see and change an attribute. They are in the order of their numbers in Hadoop's RPC.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum XattrNamespace {
    /// Follows the mode of the file or directory.
    User,
    /// For superusers only.
    Trusted,
    /// HDFS keeps this and the next two for itself, so nobody may use them.
    Security,
    System,
    Raw,
}

impl XattrNamespace {
    pub const ALL: [Self; 5] = [Self::User, Self::Trusted, Self::Security, Self::System, Self::Raw];

    fn prefix(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Trusted => "trusted",
            Self::Security => "security",
            Self::System => "system",
            Self::Raw => "raw",
        }
    }
}

impl XattrName {
    /// `dfs` keeps what it knows of a file's content, such as a job's record of a part, under names that start with this.
    pub const CONTENT_PREFIX: &str = "user.dfs.";

    pub fn describes_content(&self) -> bool {
        self.to_string().starts_with(Self::CONTENT_PREFIX)
    }
}

impl FromStr for XattrName {
    type Err = Error;

    /// The namespace matches in any case.
    fn from_str(text: &str) -> Result<Self> {
        let (prefix, key) = text.split_once('.').unwrap_or_default();
        match XattrNamespace::ALL.into_iter().find(|namespace| namespace.prefix().eq_ignore_ascii_case(prefix)) {
            Some(namespace) if !key.is_empty() => Ok(Self { namespace, key: key.to_owned() }),
            _ => Err(invalid("an extended attribute is named user.NAME or trusted.NAME")),
        }
    }
}

impl fmt::Display for XattrName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.namespace.prefix(), self.key)
    }
}

/// Whether an attribute that is being set may be new, may be there already, or either.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum XattrFlag {
    Create,
    Replace,
    CreateOrReplace,
}

impl XattrFlag {
    /// From Hadoop's pair of flags.
    pub fn allowing(create: bool, replace: bool) -> Result<Self> {
        match (create, replace) {
            (true, false) => Ok(Self::Create),
            (false, true) => Ok(Self::Replace),
            (true, true) => Ok(Self::CreateOrReplace),
            (false, false) => Err(invalid("setting an extended attribute needs the flag CREATE, REPLACE or both")),
        }
    }
}

/// How the shell and WebHDFS write a value: `"text"`, `0x74657874` or `0sdGV4dA==`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum XattrEncoding {
    #[default]
    Text,
    Hex,
    Base64,
}

impl XattrEncoding {
    pub fn encode(self, value: &[u8]) -> String {
        match self {
            Self::Text => format!("\"{}\"", String::from_utf8_lossy(value)),
            Self::Hex => format!("0x{}", hex::encode(value)),
            Self::Base64 => format!("0s{}", BASE64_STANDARD.encode(value)),
        }
    }

    /// Reads any of the three. What is in none of them is text as it stands.
    pub fn decode(text: &str) -> Result<Vec<u8>> {
        let refuse = |error: &dyn fmt::Display| invalid(format!("{error}; to mean text, put it in double quotes"));
        match text.split_at_checked(2) {
            Some(("0x" | "0X", digits)) => hex::decode(digits).map_err(|error| refuse(&error)),
            Some(("0s" | "0S", digits)) => BASE64_STANDARD.decode(digits).map_err(|error| refuse(&error)),
            _ => Ok(text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text).into()),
        }
    }
}

impl FromStr for XattrEncoding {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "text" => Ok(Self::Text),
            "hex" => Ok(Self::Hex),
            "base64" => Ok(Self::Base64),
            _ => Err(invalid("the encodings are text, hex and base64")),
        }
    }
}

fn invalid(reason: impl Into<String>) -> Error {
    Error::InvalidArgument { reason: reason.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_needs_a_known_namespace_and_a_key() {
        assert_eq!("USER.Mime.Type".parse::<XattrName>().unwrap().to_string(), "user.Mime.Type");
        for bad in ["", "user", "user.", ".a", "other.a"] {
            assert!(bad.parse::<XattrName>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_value_survives_each_encoding() {
        for value in ["", "0x31", "\"", "\"é\""] {
            for encoding in [XattrEncoding::Text, XattrEncoding::Hex, XattrEncoding::Base64] {
                assert_eq!(XattrEncoding::decode(&encoding.encode(value.as_bytes())).unwrap(), value.as_bytes());
            }
        }
        for (written, meant) in
            [("0X00fF", &[0, 255][..]), ("0SAP8=", &[0, 255]), ("\"", b"\""), ("aé", "aé".as_bytes())]
        {
            assert_eq!(XattrEncoding::decode(written).unwrap(), meant);
        }
        assert!(XattrEncoding::decode("0xyz").is_err() && XattrEncoding::decode("0s!").is_err());
    }
}
