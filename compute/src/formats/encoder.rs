//! The trait that each output format implements.

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;

use crate::error::Result;

/// Turns rows into the bytes of one file.
pub(crate) trait Encoder: Send {
    fn encode(&mut self, batch: &RecordBatch) -> Result<()>;

    /// The number of bytes that [`Self::take`] would return, before compression.
    fn buffered(&self) -> usize;

    /// Returns the bytes encoded since the last call.
    fn take(&mut self) -> Result<Bytes>;

    /// The last bytes of the file.
    fn finish(&mut self) -> Result<Bytes> {
        self.take()
    }

    /// A MapFile's index file. Call it after [`Self::finish`].
    fn index(&mut self) -> Result<Option<Bytes>> {
        Ok(None)
    }
}
