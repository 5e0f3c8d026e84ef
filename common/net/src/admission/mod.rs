//! Which accounts of this machine a server deals with, in either direction.
//!
//! A server without a secret believes the name that a caller gives, and obeys whoever answers its own calls. So it asks
//! the kernel which account holds the other end of each connection, and refuses a stranger or one that cannot be told.

#[cfg(feature = "server")]
mod callers;
#[cfg(feature = "server")]
mod commands;
mod lookup;
mod servers;
#[cfg(target_os = "linux")]
mod sock_diag;
mod socket;
mod socket_table;
#[cfg(all(test, feature = "server"))]
mod tests;

#[cfg(feature = "server")]
pub use self::callers::{AllowedCallers, uid_of};
#[cfg(feature = "server")]
pub use self::commands::COMMAND_GROUPS;
pub use self::lookup::can_tell_accounts;
pub use self::servers::ServerAccounts;
pub use self::socket::{ROOT, own_uid};
