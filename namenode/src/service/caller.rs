//! The caller of a request that has no id of its own.

use dfs_types::RequestId;
use dfs_types::calls::Caller;
use dfs_types::security::Identity;

/// For a call that comes without a request id, and so is never recognised as a retry.
pub(crate) fn fresh_caller(user: impl Into<Identity>) -> Caller {
    Caller { user: user.into(), request: RequestId::single_use() }
}
