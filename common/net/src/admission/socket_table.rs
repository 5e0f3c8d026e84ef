//! Looks up one TCP socket in `/proc/net/tcp` and `tcp6`, which list them all.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::net::{IpAddr, SocketAddr};

use super::socket::{Ends, SocketInfo};

/// The kernel gives a table a page at a time, and skips a row if sockets close in between.
const MAX_READS: usize = 5;

pub(super) fn find(ends: Ends) -> io::Result<Option<SocketInfo>> {
    reread_on_miss(|| read_tables(ends))
}

pub(super) fn reread_on_miss<T>(mut read: impl FnMut() -> io::Result<Option<T>>) -> io::Result<Option<T>> {
    (0..MAX_READS).find_map(|_| read().transpose()).transpose()
}

fn read_tables(ends: Ends) -> io::Result<Option<SocketInfo>> {
    if let Some(socket) = search(File::open("/proc/net/tcp")?, ends)? {
        return Ok(Some(socket));
    }
    match File::open("/proc/net/tcp6") {
        // The kernel has no IPv6.
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        table => search(table?, ends),
    }
}

fn search(table: File, wanted: Ends) -> io::Result<Option<SocketInfo>> {
    for line in BufReader::new(table).lines() {
        if let Some((_, socket)) = parse_row(&line?).filter(|(row, _)| *row == wanted || covers(*row, wanted)) {
            return Ok(Some(socket));
        }
    }
    Ok(None)
}

/// Whether the wanted listener is one on every address. One on IPv6's takes IPv4 too.
fn covers(row: Ends, wanted: Ends) -> bool {
    let are_listeners = row.remote.port() == 0 && wanted.remote.port() == 0;
    let has_family = row.local.is_ipv6() || wanted.local.is_ipv4();
    are_listeners && has_family && row.local.ip().is_unspecified() && row.local.port() == wanted.local.port()
}

/// `None` for the heading.
fn parse_row(line: &str) -> Option<(Ends, SocketInfo)> {
    let fields: Vec<_> = line.split_whitespace().collect();
    let [_, local, remote, state, _, _, _, uid, _, inode, ..] = fields[..] else { return None };
    let state = u8::from_str_radix(state, 16).ok()?;
    let socket = SocketInfo { state, uid: uid.parse().ok()?, inode: inode.parse().ok()? };
    Some((Ends::new(parse_address(local)?, parse_address(remote)?), socket))
}

/// An address is printed as 32-bit words, each in the machine's byte order.
fn parse_address(text: &str) -> Option<SocketAddr> {
    let (ip, port) = text.split_once(':')?;
    let printed = hex::decode(ip).ok()?;
    let words = printed.as_chunks::<4>().0.iter();
    let octets: Vec<u8> = words.flat_map(|word| u32::from_be_bytes(*word).to_ne_bytes()).collect();
    let ip = match <[u8; 4]>::try_from(octets) {
        Ok(octets) => IpAddr::from(octets),
        Err(octets) => IpAddr::from(<[u8; 16]>::try_from(octets).ok()?),
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}
