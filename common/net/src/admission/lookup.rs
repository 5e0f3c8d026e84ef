//! Asks the kernel about a socket, in the quickest way that this system has.

use std::io;
use std::net::{Ipv4Addr, TcpListener};

use tokio::sync::Semaphore;

#[cfg(target_os = "linux")]
use super::sock_diag;
use super::socket::{Ends, SocketInfo};
use super::socket_table;

/// More scans wait their turn, so that a flood of connections cannot take the threads that do a server's disk I/O.
const MAX_CONCURRENT_SCANS: usize = 4;

/// Whether this system tells which account holds a socket. Linux does.
pub fn can_tell_accounts() -> bool {
    let probe = TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    matches!(probe.and_then(|probe| find(Ends::of_listener(probe.local_addr()?))), Ok(Some(_)))
}

/// Asks `sock_diag`, whose cost does not grow with the number of sockets. Sandboxes and small kernels lack it.
pub(super) fn find(ends: Ends) -> io::Result<Option<SocketInfo>> {
    #[cfg(target_os = "linux")]
    if sock_diag::is_available() {
        return sock_diag::find(ends);
    }
    socket_table::find(ends)
}

/// Whether [`find`] is quick enough for a thread of the runtime.
pub(super) fn is_quick() -> bool {
    #[cfg(target_os = "linux")]
    return sock_diag::is_available();
    #[cfg(not(target_os = "linux"))]
    false
}

/// Runs `work`, which reads through `/proc`, on the blocking pool.
pub(super) async fn scan<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    static SCANS: Semaphore = Semaphore::const_new(MAX_CONCURRENT_SCANS);
    let permit = SCANS.acquire().await.map_err(io::Error::other)?;
    let scanning = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        work()
    });
    Ok(scanning.await?)
}
