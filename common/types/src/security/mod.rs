//! Identities, and the parts of tokens that calls carry. Signing and verifying are in `dfs-net` and `dfs-hadoop-wire`.

mod block_token;
mod claims;
mod identity;

pub use self::block_token::BlockToken;
pub use self::claims::{Claims, TokenId, now_millis, unauthenticated};
pub use self::identity::Identity;
