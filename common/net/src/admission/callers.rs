//! Who may call a port of a server that has no secret.

use std::io;
use std::net::SocketAddr;
use std::os::fd::AsFd;

use dfs_types::{Error, Result};

use super::servers::ServerAccounts;
use super::socket::{Ends, SocketInfo, own_uid};
use super::{commands, lookup};

const HOW_TO_SHARE: &str = "to share the cluster, start its servers with --secret-file and give out tokens, or with \
                            --insecure to let every account act as anyone";

/// Who may connect. By default, the account that runs this process, and root.
#[derive(Debug, Clone)]
pub enum AllowedCallers {
    /// Tokens decide, or the operator trusts whoever reaches the port.
    Anyone,
    Accounts {
        uids: Vec<u32>,
        /// The account that runs jobs' commands. Its other processes are strangers.
        command_uid: Option<u32>,
    },
}

impl Default for AllowedCallers {
    fn default() -> Self {
        Self::Accounts { uids: ServerAccounts::own_root_and([]).uids, command_uid: None }
    }
}

impl AllowedCallers {
    /// Fails on a system that does not tell who holds a socket, where every connection would be refused.
    pub(crate) fn check_supported(&self, listening: SocketAddr) -> Result<()> {
        let reason = match self {
            Self::Anyone => return Ok(()),
            Self::Accounts { .. } => match lookup::find(Ends::of_listener(listening)) {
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
    pub async fn check(&self, connection: impl AsFd) -> Result<()> {
        let Self::Accounts { uids, .. } = self else { return Ok(()) };
        if lookup::is_quick() && matches!(peer_socket(&connection), Ok(Some(peer)) if uids.contains(&peer.uid)) {
            return Ok(());
        }
        let (allowed, connection) = (self.clone(), connection.as_fd().try_clone_to_owned().map_err(unknown)?);
        lookup::scan(move || allowed.check_blocking(connection)).await.map_err(unknown)?
    }

    /// As [`check`](Self::check), for a thread that may block.
    pub fn check_blocking(&self, connection: impl AsFd) -> Result<()> {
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
        let own = own_uid();
        let rule = format!("this server admits only root and the account that runs it (uid {own})");
        Err(Error::Forbidden { reason: format!("{rule}, and {caller}; {HOW_TO_SHARE}") })
    }
}

/// The uid of an account, given by its name or its number.
pub fn uid_of(account: &str) -> Option<u32> {
    uzers::get_user_by_name(account).map(|account| account.uid()).or_else(|| account.parse().ok())
}

/// The usual cause is a lack of descriptors, which passes.
fn unknown(error: io::Error) -> Error {
    Error::TryAgain { reason: format!("the server cannot tell which account is calling: {error}") }
}

/// The other end of a connection, if a process of this machine still holds it.
pub(super) fn peer_socket(connection: impl AsFd) -> io::Result<Option<SocketInfo>> {
    let peer_address = || SocketAddr::try_from(rustix::net::getpeername(&connection).ok()??).ok();
    let Some(peer) = peer_address() else { return Ok(None) };
    let own = SocketAddr::try_from(rustix::net::getsockname(&connection)?)?;
    let found = lookup::find(Ends::new(peer, own))?;
    // If our end was reset meanwhile, the socket that was found may belong to a new connection from the same port.
    Ok(found.filter(|socket| socket.is_connected_and_held() && peer_address().is_some()))
}
