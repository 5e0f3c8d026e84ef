//! The audit log on disk: a current and a rotated file, which are never synced.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

const CURRENT: &str = "audit.log";
const PREVIOUS: &str = "audit.log.1";
/// The log names files that their owners may have hidden.
const PRIVATE: u32 = 0o600;

/// Opens the file anew each time, so that an operator may move it away. Each file takes half of `size`.
pub(super) fn append(dir: &Path, size: u64, lines: &str) -> io::Result<()> {
    let open = || {
        let file = File::options().append(true).create(true).mode(PRIVATE).open(dir.join(CURRENT))?;
        io::Result::Ok((file.metadata()?.len(), file))
    };
    let (mut length, mut file) = open()?;
    if length > 0 && length + lines.len() as u64 > size / 2 {
        fs::rename(dir.join(CURRENT), dir.join(PREVIOUS))?;
        (length, file) = open()?;
    }
    // Truncate after a failed write: a partial line would corrupt the next one too.
    file.write_all(lines.as_bytes()).or_else(|error| file.set_len(length).and(Err(error)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_newest_lines_are_kept() {
        let dir = tempfile::tempdir().unwrap();
        (1..=8).for_each(|number| append(dir.path(), 12, &format!("{number}\n")).unwrap());
        let kept = [PREVIOUS, CURRENT].map(|name| fs::read_to_string(dir.path().join(name)).unwrap());
        assert_eq!(kept, ["4\n5\n6\n", "7\n8\n"]);
    }
}
