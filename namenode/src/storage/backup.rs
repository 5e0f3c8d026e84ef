//! A backup: a line that names its format, then the namespace as a checkpoint holds it.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use super::checkpoint_file::{read_namespace, write_namespace};
use super::{FORMAT, format1, parse_format};
use crate::namespace::Namespace;

const PREFIX: &str = "dfs backup format ";
const MAX_LINE_BYTES: u64 = 64;

pub(crate) fn write_backup(sink: &mut impl Write, namespace: &Namespace) -> io::Result<()> {
    sink.write_all(format!("{PREFIX}{FORMAT}\n").as_bytes())?;
    write_namespace(sink, namespace)
}

pub(crate) fn read_backup(source: &mut impl BufRead) -> io::Result<Namespace> {
    let mut line = Vec::new();
    source.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
    let namespace = match parse_format(&line, PREFIX, "a NameNode's backup")? {
        format1::FORMAT => format1::read_backup(source),
        _ => read_namespace(source),
    };
    namespace.map_err(|error| match error.kind() {
        ErrorKind::InvalidData => {
            io::Error::other("is damaged: it is cut short or fails a checksum; use another backup")
        }
        _ => error,
    })
}
