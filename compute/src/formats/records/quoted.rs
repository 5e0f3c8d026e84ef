//! The edges of a range of CSV, whose records may hold line breaks.

use super::{Framing, RecordReader};
use crate::error::Result;
use crate::formats::csv::{Guess, LOOKAHEAD_BYTES, MAX_LOOKAHEAD_BYTES, first_record};

impl RecordReader {
    /// From the start of a line, moves on to the start of a record.
    pub(super) async fn skip_quoted_lines(&mut self) -> Result<()> {
        let Framing::Quoted { dialect, width } = self.framing else { return Ok(()) };
        let mut lookahead = LOOKAHEAD_BYTES;
        while self.offset < self.range.end {
            // Two readers must make the same guess, so it depends on no byte that only one may have fetched.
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

    /// Once the range is read, makes sure that the reader of the next one starts where this one has ended.
    pub(super) async fn check_next_range(&mut self) -> Result<()> {
        let (edge, end) = (self.range.end, self.offset);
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
