//! Limits on paths and extended attributes.

/// The longest name of a file or directory.
pub const MAX_NAME_BYTES: usize = 255;
/// The most characters in a path.
pub const MAX_PATH_CHARS: usize = 8000;
/// The most names in a path.
pub const MAX_DEPTH: usize = 1000;
/// The most bytes in a value and its name, not counting the name's namespace. It is HDFS's default.
pub const MAX_XATTR_BYTES: usize = 16_384;
/// The most extended attributes of one file or directory. It is HDFS's default.
pub const MAX_XATTRS: usize = 32;
