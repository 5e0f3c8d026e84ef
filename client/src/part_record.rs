//! What a job records of each part that it writes: its format and its columns.
//!
//! The record lies in the part's extended attributes. So it moves with the part, and adds nothing to the directory that
//! `cat /out/*` or another engine would take for data.

use dfs_job_spec::Format;
use dfs_types::files::FileStatus;
use dfs_types::xattr::{Xattr, XattrFlag};
use dfs_types::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::Client;

/// The record is JSON, cut into attributes that have this name and then a number.
const NAME: &str = "user.dfs.record.";
const BYTES_PER_XATTR: usize = 16_000;

/// How a job wrote a part.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PartRecord {
    pub format: Format,
    pub header: bool,
    pub delimiter: Option<String>,
    pub encoding: Option<String>,
    /// The name and the SQL type of each column in the file.
    pub columns: Vec<(String, String)>,
    /// The same for the `key=value` directories above it.
    pub partition_by: Vec<(String, String)>,
}

impl PartRecord {
    /// The size limit of a record, which leaves two of a file's extended attributes free for other uses.
    pub const MAX_BYTES: usize = 30 * BYTES_PER_XATTR - 1000;
}

/// A record, as it was found on a file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    pub record: PartRecord,
    /// Whether the file still has the length and the time that it had when it was recorded.
    pub unchanged: bool,
}

#[derive(Serialize, Deserialize)]
struct Stored<R> {
    length: u64,
    modified: u64,
    #[serde(flatten)]
    record: R,
}

impl Recorded {
    /// Decodes the record from a file's extended attributes, which must be sorted by name.
    pub fn among(xattrs: Vec<Xattr>, file: &FileStatus) -> Result<Option<Self>> {
        let pieces = xattrs.into_iter().filter(|xattr| xattr.name.to_string().starts_with(NAME));
        let json: Vec<u8> = pieces.flat_map(|xattr| xattr.value).collect();
        if json.is_empty() {
            return Ok(None);
        }
        let Stored { length, modified, record } = serde_json::from_slice(&json).map_err(|error| {
            let reason = format!("{}: {NAME}00 is damaged ({error}); remove it with `dfs setfattr -x`", file.path);
            Error::InvalidArgument { reason }
        })?;
        Ok(Some(Self { record, unchanged: (length, modified) == (file.length, file.modified) }))
    }
}

impl Client {
    /// The record of a file, if a job wrote it.
    pub async fn part_record(&self, file: &FileStatus) -> Result<Option<Recorded>> {
        Recorded::among(self.xattrs(&file.path, &[]).await?, file)
    }

    /// Records how a new file was written. That holds for as long as the file stays as `file` describes it.
    pub async fn set_part_record(&self, file: &FileStatus, record: &PartRecord) -> Result<()> {
        let json = serde_json::to_vec(&Stored { length: file.length, modified: file.modified, record });
        let json = json.map_err(|error| Error::Internal { reason: error.to_string() })?;
        for (number, piece) in json.chunks(BYTES_PER_XATTR).enumerate() {
            let xattr = Xattr { name: format!("{NAME}{number:02}").parse()?, value: piece.to_vec() };
            self.set_xattr(&file.path, xattr, XattrFlag::CreateOrReplace).await?;
        }
        Ok(())
    }
}
