//! Which accounts of this machine may use a port of a server that has no secret.
//!
//! Such a server believes the name that a caller gives, and runs commands. So it asks the kernel which account holds the
//! other end of each connection, and refuses the connection if that is a stranger or cannot be told.

mod commands;
#[cfg(target_os = "linux")]
mod sock_diag;
mod socket_table;
#[cfg(test)]
mod tests;

use std::io;
use std::net::SocketAddr;
use std::os::fd::AsFd;

use dfs_types::{Error, Result};

pub use self::commands::COMMAND_GROUPS;

const ROOT: u32 = 0;
const HOW_TO_SHARE: &str = "to share the cluster, start its servers with --secret-file and give out tokens, or with \
                            --insecure to let every account act as anyone";

/// Who may connect. By default, the account that runs this process, and root.
#[derive(Debug, Clone)]
pub enum Admission {
    /// Tokens decide, or the operator trusts whoever reaches the port.
    Anyone,
    Accounts {
        uids: Vec<u32>,
        /// The account that runs jobs' commands. Its other processes are strangers.
        command_uid: Option<u32>,
    },
}

impl Default for Admission {
    fn default() -> Self {
        Self::Accounts { uids: own_account_and_root(), command_uid: None }
    }
}

impl Admission {
    /// The default, and the commands that workers run under the account `name`.
    pub fn with_commands_of(name: &str) -> Result<Self> {
        let unknown = || Error::InvalidArgument { reason: format!("--command-user {name}: there is no such account") };
        let account = uzers::get_user_by_name(name).ok_or_else(unknown)?;
        Ok(Self::Accounts { uids: own_account_and_root(), command_uid: Some(account.uid()) })
    }

    /// Fails on a system that does not tell who holds a socket, where every connection would be refused.
    pub(crate) fn check_supported(&self, listening: SocketAddr) -> Result<()> {
        let reason = match self {
            Self::Anyone => return Ok(()),
            Self::Accounts { .. } => match find_socket(Ends::of_listener(listening)) {
                Ok(Some(_)) => return Ok(()),
                Ok(None) => "it does not list our own socket".to_owned(),
                Err(error) => error.to_string(),
            },
        };
        let advice = "pass --secret-file, or --insecure if you trust every account";
        let reason = format!("this system does not tell which account connects ({reason}); {advice}");
        Err(Error::Forbidden { reason })
    }

    /// Decides on a connection that was just accepted. The error is for the peer.
    pub fn check(&self, connection: impl AsFd) -> Result<()> {
        let Self::Accounts { uids, command_uid } = self else { return Ok(()) };
        let caller = match peer_socket(connection) {
            Ok(Some(peer)) if uids.contains(&peer.uid) => return Ok(()),
            Ok(Some(peer)) if *command_uid == Some(peer.uid) && commands::may_hold(peer).map_err(unknown)? => {
                return Ok(());
            }
            Ok(Some(peer)) => format!("the caller has uid {}", peer.uid),
            Ok(None) => "the caller is no running process of this machine".to_owned(),
            Err(error) => return Err(unknown(error)),
        };
        let own = uzers::get_effective_uid();
        let rule = format!("this server admits only root and the account that runs it (uid {own})");
        Err(Error::Forbidden { reason: format!("{rule}, and {caller}; {HOW_TO_SHARE}") })
    }
}

fn own_account_and_root() -> Vec<u32> {
    vec![uzers::get_effective_uid(), ROOT]
}

/// The usual cause is a lack of descriptors, which passes.
fn unknown(error: io::Error) -> Error {
    Error::TryAgain { reason: format!("the server cannot tell which account is calling: {error}") }
}

/// A TCP socket's own address, and its peer's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Ends {
    local: SocketAddr,
    remote: SocketAddr,
}

impl Ends {
    /// One end may see as IPv4 what the other sees as IPv4-mapped IPv6.
    fn new(local: SocketAddr, remote: SocketAddr) -> Self {
        let canonical = |address: SocketAddr| SocketAddr::new(address.ip().to_canonical(), address.port());
        Self { local: canonical(local), remote: canonical(remote) }
    }

    fn of_listener(local: SocketAddr) -> Self {
        let nowhere = if local.ip().to_canonical().is_ipv4() { ([0u8; 4], 0).into() } else { ([0u8; 16], 0).into() };
        Self::new(local, nowhere)
    }
}

/// What the kernel knows of a TCP socket.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct SocketInfo {
    /// Linux's number for the TCP state.
    state: u8,
    uid: u32,
    inode: u64,
}

impl SocketInfo {
    /// A socket that was closed has no inode, and may show root's uid. One in any other state than ESTABLISHED or, after
    /// a half-close, FIN_WAIT1 or FIN_WAIT2 has only taken over the port.
    fn is_connected_and_held(self) -> bool {
        self.inode != 0 && matches!(self.state, 1 | 4 | 5)
    }
}

/// The other end of a connection, if a process of this machine still holds it.
fn peer_socket(connection: impl AsFd) -> io::Result<Option<SocketInfo>> {
    let peer_address = || SocketAddr::try_from(rustix::net::getpeername(&connection).ok()??).ok();
    let Some(peer) = peer_address() else { return Ok(None) };
    let own = SocketAddr::try_from(rustix::net::getsockname(&connection)?)?;
    let found = find_socket(Ends::new(peer, own))?;
    // If our end was reset meanwhile, the socket that was found may belong to a new connection from the same port.
    Ok(found.filter(|socket| socket.is_connected_and_held() && peer_address().is_some()))
}

/// Asks `sock_diag`, whose cost does not grow with the number of sockets. Sandboxes and small kernels lack it.
fn find_socket(ends: Ends) -> io::Result<Option<SocketInfo>> {
    #[cfg(target_os = "linux")]
    if sock_diag::is_available() {
        return sock_diag::find(ends);
    }
    socket_table::find(ends)
}
