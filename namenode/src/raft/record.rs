//! What the log file stores.

use openraft::type_config::alias::{EntryOf, LogIdOf, VoteOf};
use serde::{Deserialize, Serialize};

use super::Types;

/// The encoding is positional: add variants at the end, and never change one.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Record {
    Entry(Box<EntryOf<Types>>),
    Vote(VoteOf<Types>),
    TruncateAfter(Option<LogIdOf<Types>>),
    Purge(LogIdOf<Types>),
    /// The id of the member that owns this log.
    Identity(u64),
}
