//! Where a file that is still being written ends, for a job: with the last whole line that has been flushed.

use dfs_client::{Client, FileStatus};
use dfs_job_spec::{Format, Source};
use futures::{StreamExt, TryStreamExt, stream};

use crate::error::Result;
use crate::formats::{ByteSource, ClusterFile, Codec};

const MAX_CONCURRENT_FILES: usize = 16;
const STEP_BYTES: u64 = 64 << 10;
/// No record is longer.
const MAX_LINE_BYTES: u64 = 64 << 20;

/// A listing gives only the length that the NameNode knows, which lags behind and may fall inside a line.
pub(super) async fn fix_lengths(client: &Client, files: &mut [FileStatus], source: &Source) -> Result<()> {
    let has_lines =
        matches!(source.format.unwrap_or_default(), Format::Text | Format::KeyValue | Format::Csv | Format::Jsonl);
    let open: Vec<_> =
        files.iter().enumerate().filter(|(_, file)| file.open).map(|(n, file)| (n, file.clone())).collect();
    let fix = |(index, file): (usize, FileStatus)| async move {
        let mut file = client.flushed(file).await?;
        if file.open && has_lines && Codec::of_file(&file.path).is_none() {
            file.length = end_of_last_line(ClusterFile::whole(client.reader(file.clone())?)).await?;
        }
        Result::<_>::Ok((index, file))
    };
    let mut fixed = stream::iter(open).map(fix).buffer_unordered(MAX_CONCURRENT_FILES);
    while let Some((index, file)) = fixed.try_next().await? {
        files[index] = file;
    }
    Ok(())
}

async fn end_of_last_line(mut file: ClusterFile) -> Result<u64> {
    let mut end = file.length();
    while end > 0 {
        let start = end.saturating_sub(STEP_BYTES);
        let bytes = file.read_range(start..end).await?;
        // With zero bytes it may be UTF-16, in which a line does not end with that one byte.
        if bytes.contains(&0) || file.length() - end > MAX_LINE_BYTES {
            return Ok(file.length());
        } else if let Some(last) = bytes.iter().rposition(|byte| b"\r\n".contains(byte)) {
            return Ok(start + last as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}
