//! Sizes as people type them in flags and specs.

use crate::{Error, Result};

/// Parses `512`, `64k`, `128m` or `128MiB`. Every unit is a power of 1024, as in Hadoop's settings.
pub fn parse_size(text: &str) -> Result<u64> {
    parse_size::Config::new().with_binary().parse_size(text).map_err(|_| Error::InvalidArgument {
        reason: format!("{text:?} is not a size; write one such as 512, 64k or 128MiB"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_is_binary() {
        for (text, bytes) in
            [("512", 512), ("64k", 64 << 10), ("128MB", 128 << 20), ("128MiB", 128 << 20), ("1 G", 1 << 30)]
        {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
        for text in ["", "k", "-1", "12 parsecs", "99e"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
