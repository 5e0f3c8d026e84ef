//! Looks up one TCP socket through netlink. The layouts are those of `man 7 sock_diag` and `linux/inet_diag.h`.

use std::io;
use std::net::{IpAddr, Ipv4Addr, TcpListener};
use std::sync::LazyLock;

use rustix::io::Errno;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink, recv, send, socket_with};

use super::socket::{Ends, SocketInfo};

const NLMSG_ERROR: u16 = 2;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NLM_F_REQUEST: u16 = 1;
const IPPROTO_TCP: u8 = 6;
const ALL_STATES: u32 = u32::MAX;
const NO_COOKIE: [u8; 8] = [0xff; 8];
const HEADER_BYTES: usize = 16;
const REQUEST_BYTES: u32 = 72;
/// A reply may go on with attributes, which are cut off.
const REPLY_BYTES: usize = HEADER_BYTES + 72;
/// The offsets of fields in the header, and in `inet_diag_msg`.
const KIND: usize = 4;
const STATE: usize = HEADER_BYTES + 1;
const UID: usize = HEADER_BYTES + 64;
const INODE: usize = HEADER_BYTES + 68;

/// A kernel without the module answers "no such socket" to everything, so look for one that exists.
pub(super) fn is_available() -> bool {
    static AVAILABLE: LazyLock<bool> = LazyLock::new(|| {
        let probe = TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        matches!(probe.and_then(|probe| find(Ends::of_listener(probe.local_addr()?))), Ok(Some(_)))
    });
    *AVAILABLE
}

/// If no socket has both ends, the kernel gives one that listens on the local end.
pub(super) fn find(ends: Ends) -> io::Result<Option<SocketInfo>> {
    let kernel =
        socket_with(AddressFamily::NETLINK, SocketType::DGRAM, SocketFlags::CLOEXEC, Some(netlink::SOCK_DIAG))?;
    send(&kernel, &request(ends), SendFlags::empty())?;
    let mut reply = [0; REPLY_BYTES];
    // The kernel queues its reply before `send` returns.
    let (length, _) = recv(&kernel, &mut reply, RecvFlags::DONTWAIT)?;
    let word = |at: usize| u32::from_ne_bytes([reply[at], reply[at + 1], reply[at + 2], reply[at + 3]]);
    match u16::from_ne_bytes([reply[KIND], reply[KIND + 1]]) {
        SOCK_DIAG_BY_FAMILY if length == REPLY_BYTES => {
            Ok(Some(SocketInfo { state: reply[STATE], uid: word(UID), inode: word(INODE).into() }))
        }
        NLMSG_ERROR => match word(HEADER_BYTES).cast_signed().wrapping_neg() {
            code if code == Errno::NOENT.raw_os_error() => Ok(None),
            code => Err(io::Error::from_raw_os_error(code)),
        },
        kind => Err(io::Error::other(format!("sock_diag sent {length} bytes of type {kind}"))),
    }
}

/// An `nlmsghdr` and an `inet_diag_req_v2`.
fn request(Ends { local, remote }: Ends) -> Vec<u8> {
    let family = if local.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let (sequence_and_sender, any_interface) = ([0; 8], [0; 4]);
    [
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &NLM_F_REQUEST.to_ne_bytes(),
        &sequence_and_sender,
        &[family.as_raw() as u8, IPPROTO_TCP, 0, 0],
        &ALL_STATES.to_ne_bytes(),
        &local.port().to_be_bytes(),
        &remote.port().to_be_bytes(),
        &padded(local.ip()),
        &padded(remote.ip()),
        &any_interface,
        &NO_COOKIE,
    ]
    .concat()
}

fn padded(ip: IpAddr) -> [u8; 16] {
    match ip {
        IpAddr::V4(ip) => (u128::from(ip.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(ip) => ip.octets(),
    }
}
