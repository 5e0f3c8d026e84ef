//! Looks up one TCP socket in `/proc/net/tcp` and `tcp6`, which list them all.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::net::{IpAddr, SocketAddr};

use super::{Ends, SocketInfo};

pub(super) fn find(ends: Ends) -> io::Result<Option<SocketInfo>> {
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
        if let Some((_, socket)) = parse_row(&line?).filter(|(ends, _)| *ends == wanted) {
            return Ok(Some(socket));
        }
    }
    Ok(None)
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
