//! Reads concatenated zlib streams. flate2's own reader would silently stop after the first.

use std::io::{self, BufRead, Read};

use flate2::{Decompress, FlushDecompress, Status};

pub(super) struct ZlibReader<R> {
    input: R,
    stream: Decompress,
}

impl<R> ZlibReader<R> {
    pub(super) fn new(input: R) -> Self {
        Self { input, stream: Decompress::new(true) }
    }
}

impl<R: BufRead> Read for ZlibReader<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        loop {
            let input = self.input.fill_buf()?;
            let consumed = self.stream.total_in();
            let produced = self.stream.total_out();
            let at_end = input.is_empty();
            if output.is_empty() || (at_end && consumed == 0) {
                return Ok(0);
            }
            let status = self.stream.decompress(input, output, FlushDecompress::None)?;
            self.input.consume((self.stream.total_in() - consumed) as usize);
            let length = (self.stream.total_out() - produced) as usize;
            if status == Status::StreamEnd {
                self.stream.reset(true);
            } else if at_end && length == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if length > 0 {
                return Ok(length);
            }
        }
    }
}
