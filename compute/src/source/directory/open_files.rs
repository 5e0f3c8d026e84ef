//! Where a file that is still being written ends, for a job: with the last whole line that has been flushed.

use dfs_client::{Client, FileStatus};
use dfs_job_spec::{Format, Source};
use encoding_rs::Encoding;
use futures::{StreamExt, TryStreamExt, stream};

use crate::error::Result;
use crate::formats::{ByteSource, ClusterFile, Codec};

const MAX_CONCURRENT_FILES: usize = 16;
const STEP_BYTES: u64 = 64 << 10;
/// No record is longer.
const MAX_LINE_BYTES: u64 = 64 << 20;

/// A listing gives only the length that the NameNode knows, which lags behind and may fall inside a line. A file whose
/// records cannot be told from its last bytes keeps that length.
pub(super) async fn fix_lengths(client: &Client, files: &mut [FileStatus], source: &Source) -> Result<()> {
    if !has_a_record_per_line(source) {
        return Ok(());
    }
    let is_wanted = |file: &FileStatus| file.open && Codec::of_file(&file.path).is_none();
    let open: Vec<_> = (0..files.len()).filter(|&n| is_wanted(&files[n])).map(|n| (n, files[n].clone())).collect();
    let fix =
        |(index, file): (usize, FileStatus)| async move { Result::<_>::Ok((index, flushed(client, file).await?)) };
    let mut fixed = stream::iter(open).map(fix).buffer_unordered(MAX_CONCURRENT_FILES);
    while let Some((index, file)) = fixed.try_next().await? {
        files[index] = file;
    }
    Ok(())
}

fn has_a_record_per_line(source: &Source) -> bool {
    let encoding = source.encoding.as_ref().and_then(|label| Encoding::for_label(label.as_bytes()));
    matches!(source.format.unwrap_or_default(), Format::Text | Format::KeyValue | Format::Csv | Format::Jsonl)
        && !source.multiline
        && encoding.is_none_or(Encoding::is_ascii_compatible)
}

async fn flushed(client: &Client, listed: FileStatus) -> Result<FileStatus> {
    let file = client.flushed(listed.clone()).await?;
    if !file.open {
        return Ok(file);
    }
    let mut bytes = ClusterFile::whole(client.reader(file.clone())?);
    // A byte-order mark switches the reader to UTF-16, whatever the source says.
    let is_utf_16 = matches!(bytes.read_range(0..2).await?[..], [0xFF, 0xFE] | [0xFE, 0xFF]);
    Ok(if is_utf_16 { listed } else { FileStatus { length: end_of_last_line(bytes).await?, ..file } })
}

async fn end_of_last_line(mut file: ClusterFile) -> Result<u64> {
    let mut end = file.length();
    while end > 0 {
        if file.length() - end > MAX_LINE_BYTES {
            // The task that reads the line reports it.
            return Ok(file.length());
        }
        let start = end.saturating_sub(STEP_BYTES);
        if let Some(last) = file.read_range(start..end).await?.iter().rposition(|byte| b"\r\n".contains(byte)) {
            return Ok(start + last as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}
