//! Identifiers, each a type of its own so that none can stand in for another.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($inner:ty) $(, $extra:ident)?) => {
        $(#[$doc])*
        #[derive(Debug, Clone, $($extra,)? PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id! {
    /// Names a file or directory for as long as it lives, across renames. Never zero, never reused.
    InodeId(u64), Copy
}
id! {
    /// Identifies a NameNode by its directory, wherever it runs. A restart on an empty disk gets a new id.
    NameNodeId(u64), Copy
}
id! {
    /// Names a block. Ids start above 2^30 and are never reused.
    BlockId(u64), Copy
}
id! {
    /// A block's generation stamp. A replica with a lower stamp than its block's is stale.
    GenStamp(u64), Copy
}
id! {
    /// Names a DataNode across restarts and changes of address.
    DataNodeId(Uuid), Copy
}
id! {
    /// Generated when a namespace is created. It keeps a DataNode from obeying another cluster's NameNode.
    ClusterId(Uuid), Copy
}
id! {
    /// The opaque name of a lease holder.
    ClientName(String)
}
id! {
    /// Rises each time a scheduler registers, which fences the one before.
    SchedulerEpoch(u64), Copy
}

/// Names one call, so that a retry gets the first answer instead of acting twice.
///
/// It is as wide as the key of Hadoop's retry cache: 16 bytes and a call number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RequestId {
    pub client: Uuid,
    pub call: u64,
}

impl RequestId {
    /// For a call that cannot be recognised when it is sent again, so its result need not be kept.
    pub fn single_use() -> Self {
        Self { client: Uuid::new_v4(), call: u64::MAX }
    }

    pub fn is_single_use(self) -> bool {
        self.call == u64::MAX
    }
}
