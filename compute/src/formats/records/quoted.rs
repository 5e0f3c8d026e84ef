//! Finds the record boundaries of a range of CSV, whose quoted values may contain line breaks.

use super::{Framing, RecordReader};
use crate::error::Result;
use crate::formats::csv::{Guess, LOOKAHEAD_BYTES, MAX_LOOKAHEAD_BYTES, first_record};

impl RecordReader {
    /// Skips from the start of a line to the start of a record.
    pub(super) async fn skip_quoted_lines(&mut self) -> Result<()> {
        let Framing::Quoted { dialect, width } = self.framing else { return Ok(()) };
        let mut lookahead = LOOKAHEAD_BYTES;
        while self.offset < self.range.end {
            // The readers on both sides of a boundary must make the same guess, so it uses a fixed amount of lookahead.
            self.requested.end = self.requested.end.max(self.offset + lookahead as u64 + 1);
            while self.buffer.len() <= lookahead && !self.at_end {
                self.fill().await?;
            }
            let seen = self.buffer.len().min(lookahead);
            match first_record(dialect, width, &self.buffer[..seen], seen == self.buffer.len()) {
                Guess::At(start) => {
                    self.discard(start);
                    break;
                }
                Guess::LookFurther if lookahead < MAX_LOOKAHEAD_BYTES => lookahead *= 4,
                Guess::LookFurther => break,
            }
        }
        Ok(())
    }

    /// Checks, after the range is read, that the next range's reader will start where this one ended.
    pub(super) async fn check_next_range(&mut self) -> Result<()> {
        let edge = self.range.end;
        let end = self.offset;
        if matches!(self.framing, Framing::Lines) || edge >= self.source.length() || !std::mem::take(&mut self.has_line)
        {
            return Ok(());
        }
        self.start(edge..u64::MAX, edge);
        self.skip_partial_record().await?;
        self.skip_quoted_lines().await?;
        let guess = self.offset;
        self.start(0..0, 0);
        if guess == end {
            return Ok(());
        }
        Err(self.error_at(
            edge,
            "rows cannot be told from quoted lines here; set `multiline: true`, so that one task reads the file",
        ))
    }
}
