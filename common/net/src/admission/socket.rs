//! A TCP socket as Linux describes it, and the accounts that may hold one.

use std::net::SocketAddr;

pub const ROOT: u32 = 0;

/// Linux's numbers for TCP states.
const ESTABLISHED: u8 = 1;
const SYN_RECV: u8 = 3;
const FIN_WAIT1: u8 = 4;
const FIN_WAIT2: u8 = 5;
const LISTEN: u8 = 10;

/// The account that runs this process.
pub fn own_uid() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// A TCP socket's own address, and its peer's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Ends {
    pub(super) local: SocketAddr,
    pub(super) remote: SocketAddr,
}

impl Ends {
    /// One end may see as IPv4 what the other sees as IPv4-mapped IPv6.
    pub(super) fn new(local: SocketAddr, remote: SocketAddr) -> Self {
        let canonical = |address: SocketAddr| SocketAddr::new(address.ip().to_canonical(), address.port());
        Self { local: canonical(local), remote: canonical(remote) }
    }

    pub(super) fn of_listener(local: SocketAddr) -> Self {
        let nowhere = if local.ip().to_canonical().is_ipv4() { ([0u8; 4], 0).into() } else { ([0u8; 16], 0).into() };
        Self::new(local, nowhere)
    }
}

/// What the kernel knows of a TCP socket.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct SocketInfo {
    pub(super) state: u8,
    /// Without an inode it means nothing, and may be root's.
    pub(super) uid: u32,
    /// Zero before the socket is accepted, and after it is closed.
    pub(super) inode: u64,
}

impl SocketInfo {
    /// The FIN_WAIT states follow a half-close. A socket in any other state has only taken over the port.
    pub(super) fn is_connected_and_held(self) -> bool {
        self.inode != 0 && matches!(self.state, ESTABLISHED | FIN_WAIT1 | FIN_WAIT2)
    }

    pub(super) fn awaits_accept(self) -> bool {
        self.inode == 0 && matches!(self.state, ESTABLISHED | SYN_RECV)
    }

    pub(super) fn is_listening(self) -> bool {
        self.state == LISTEN
    }
}
