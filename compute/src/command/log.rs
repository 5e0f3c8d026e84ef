//! The tail of what an attempt's commands wrote to standard error.

use std::collections::VecDeque;

const KEPT_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct StderrLog {
    text: VecDeque<u8>,
    dropped: usize,
    changed: bool,
}

impl StderrLog {
    pub(super) fn push(&mut self, line: &[u8]) {
        self.text.extend(line);
        self.text.push_back(b'\n');
        let excess = self.text.len().saturating_sub(KEPT_BYTES);
        self.text.drain(..excess);
        self.dropped += excess;
        self.changed = true;
    }

    /// The retained text, if it has changed since the last call.
    pub(crate) fn snapshot_if_changed(&mut self) -> Option<Vec<u8>> {
        if !self.changed {
            return None;
        }
        self.changed = false;
        let note =
            if self.dropped > 0 { format!("[{} earlier bytes left out]\n", self.dropped) } else { String::new() };
        Some([note.as_bytes(), self.text.make_contiguous()].concat())
    }
}
