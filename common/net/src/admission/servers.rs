//! Whom a server may call. Any account can listen on the port of a server that is down, and answer in its place.

use std::io;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::lookup;
use super::socket::{Ends, ROOT, SocketInfo, own_uid};

/// The accounts that may run a cluster's servers on this machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerAccounts {
    pub uids: Vec<u32>,
}

impl ServerAccounts {
    /// The account that runs this process, root, and `others`.
    pub fn own_root_and(others: impl IntoIterator<Item = u32>) -> Self {
        Self { uids: [own_uid(), ROOT].into_iter().chain(others).collect() }
    }

    /// Decides on a connection that this process has just made, before anything is sent. Another machine passes.
    pub async fn check(&self, own: SocketAddr, server: SocketAddr) -> io::Result<()> {
        if lookup::is_quick() {
            return self.check_blocking(own, server);
        }
        let accounts = self.clone();
        lookup::scan(move || accounts.check_blocking(own, server)).await?
    }

    /// As [`check`](Self::check), for a thread that may block.
    pub fn check_blocking(&self, own: SocketAddr, server: SocketAddr) -> io::Result<()> {
        let ends = Ends::new(server, own);
        // A connection to one of this machine's other addresses comes from that same address.
        if !ends.local.ip().is_loopback() && ends.local.ip() != ends.remote.ip() {
            return Ok(());
        }
        let reason = match server_uid(ends, lookup::find) {
            Ok(Some(uid)) if self.uids.contains(&uid) => return Ok(()),
            Ok(Some(uid)) => format!(
                "another account (uid {uid}) listens there; if it runs this cluster's servers, pass --server-users \
                 {uid}, and otherwise stop its process"
            ),
            Ok(None) => "no process holds the other end of the connection".to_owned(),
            Err(error) => format!("cannot tell which account listens there: {error}"),
        };
        Err(io::Error::other(reason))
    }
}

/// The account that holds the server's end of a connection, or that will once it accepts it.
pub(super) fn server_uid(
    ends: Ends,
    mut find: impl FnMut(Ends) -> io::Result<Option<SocketInfo>>,
) -> io::Result<Option<u32>> {
    let mut socket = find(ends)?;
    if socket.is_some_and(SocketInfo::awaits_accept) {
        let listener = find(Ends::of_listener(ends.local))?.filter(|listener| listener.is_listening());
        // The port may have changed hands meanwhile. A queue ends with its listener, so it has not if we still wait.
        socket = find(ends)?;
        if socket.is_some_and(SocketInfo::awaits_accept) {
            return Ok(listener.map(|listener| listener.uid));
        }
    }
    Ok(socket.filter(|socket| socket.is_connected_and_held()).map(|socket| socket.uid))
}
