//! The ports of a local cluster's NameNodes, each of which must be told the others' before it starts.

use std::io;
use std::net::Ipv4Addr;

use anyhow::Context;
use tokio::net::TcpSocket;

/// Consecutive ports, or free ones that the kernel picked.
pub(super) struct Ports {
    pub(super) numbers: Vec<u16>,
    /// Bound but not listening, so that the kernel does not assign these ports to another socket. An explicit bind
    /// still succeeds.
    _sockets: Vec<TcpSocket>,
}

impl Ports {
    /// `first` is 0 for free ones.
    pub(super) fn reserve(first: u16, count: usize) -> anyhow::Result<Self> {
        if first != 0 {
            let numbers: Vec<u16> = (first..=u16::MAX).take(count).collect();
            anyhow::ensure!(numbers.len() == count, "{count} NameNodes need {count} ports from {first} on");
            return Ok(Self { numbers, _sockets: Vec::new() });
        }
        let sockets: io::Result<Vec<_>> = (0..count).map(|_| reserve_free_port()).collect();
        let (numbers, sockets) = sockets.context("cannot find a free port")?.into_iter().unzip();
        Ok(Self { numbers, _sockets: sockets })
    }
}

fn reserve_free_port() -> io::Result<(u16, TcpSocket)> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    // The BSDs let two sockets share a port only if their addresses differ.
    socket.bind((Ipv4Addr::UNSPECIFIED, 0).into())?;
    Ok((socket.local_addr()?.port(), socket))
}
