//! A connection to a downstream DataNode (the "mirror" in HDFS), to which this node sends a block.

use std::io::{self, BufReader, ErrorKind, IoSlice, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use dfs_hadoop_wire::transfer::messages::{Response, Status, Target, WriteBlock};
use dfs_hadoop_wire::transfer::{PipelineTimeout, Request, read_message};

use super::{Deadline, Socket, TransferError};
use crate::Node;

pub(super) struct Link {
    pub(super) socket: Socket,
    name: String,
    timeout: Duration,
}

impl Link {
    /// Sends a request to `target`, which is to pass it on to the targets that the request names.
    pub(super) fn open(node: &Node, target: &Target, request: WriteBlock) -> Result<Self, TransferError> {
        let open = || {
            let tcp = connect(target, PipelineTimeout::from_wire(request.timeout_millis).extension())?;
            if let Some(accounts) = &node.security().server_accounts {
                accounts.check_blocking(tcp.local_addr()?, tcp.peer_addr()?)?;
            }
            tcp.set_nodelay(true)?;
            set_timeouts(&tcp, timeout_for(&request))?;
            let socket = Socket::connect(tcp.into(), &target.address.host, node.security().tls.as_ref())?;
            Self::send_request(socket, target, request)
        };
        open().map_err(|error| TransferError::from(error).at(&target.link()))
    }

    /// Opens a link and waits for success, over an idle connection if there is one.
    pub(super) fn open_or_reuse(node: &Node, target: &Target, request: WriteBlock) -> Result<Self, TransferError> {
        if let Some(socket) = node.traffic.idle_links.take(&target.link()) {
            let link = set_timeouts(&socket.tcp, timeout_for(&request))
                .and_then(|()| Self::send_request(socket, target, request.clone()));
            match link.and_then(|link| Ok((link.read_response()?, link))) {
                Ok((response, link)) => return link.check_response(&response).map(|()| link),
                // Do not retry: a second wait would exceed the upstream timeout, and this node would be blamed.
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    return Err(TransferError::from(error).at(&target.link()));
                }
                Err(error) => tracing::debug!(%error, "an idle connection has been closed"),
            }
        }
        let link = Self::open(node, target, request)?;
        link.wait_for_success().map(|()| link)
    }

    /// Pools the connection for another block. Call it only once the whole block is acknowledged.
    pub(super) fn keep_idle(self, node: &Node) {
        node.traffic.idle_links.put(self.name, self.socket);
    }

    fn send_request(socket: Socket, target: &Target, request: WriteBlock) -> io::Result<Self> {
        let link = Self { socket, name: target.link(), timeout: timeout_for(&request) };
        (&link.socket).write_all(&Request::Write(request).encode()).map(|()| link)
    }

    /// Waits for the response to the request, and fails unless it is a success.
    pub(super) fn wait_for_success(&self) -> Result<(), TransferError> {
        self.check_response(&self.read_response().map_err(|error| self.peer_error(error))?)
    }

    fn read_response(&self) -> io::Result<Response> {
        // Nothing follows the response until a packet is sent, so the temporary buffer cannot read ahead.
        read_message(&mut BufReader::new(&self.socket))
    }

    fn check_response(&self, response: &Response) -> Result<(), TransferError> {
        if response.is_success() {
            return Ok(());
        }
        let bad_link = match response.first_bad_link() {
            "" => &self.name,
            link => link,
        };
        let status = Status::try_from(response.status).unwrap_or(Status::Error);
        Err(TransferError::new(status, response.message()).at(bad_link))
    }

    /// Sends both parts within one deadline. The socket's timeout alone would restart after every partial write.
    pub(super) fn send(&self, preamble: &[u8], data: &[u8]) -> io::Result<()> {
        let mut deadline = Deadline::after(self.timeout, Instant::now());
        let mut parts = &mut [IoSlice::new(preamble), IoSlice::new(data)][..];
        loop {
            match (&self.socket).write_vectored(parts) {
                Ok(written) => IoSlice::advance_slices(&mut parts, written),
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            }
            if parts.is_empty() {
                return Ok(());
            }
            deadline.left(Instant::now()).ok_or(ErrorKind::WouldBlock)?;
        }
    }

    pub(super) fn peer_error(&self, error: io::Error) -> TransferError {
        TransferError::from(error).at(&self.name)
    }
}

fn timeout_for(request: &WriteBlock) -> Duration {
    PipelineTimeout::from_wire(request.timeout_millis).for_pipeline(1 + request.targets.len())
}

fn set_timeouts(tcp: &TcpStream, timeout: Duration) -> io::Result<()> {
    tcp.set_read_timeout(Some(timeout))?;
    tcp.set_write_timeout(Some(timeout))
}

fn connect(target: &Target, timeout: Duration) -> io::Result<TcpStream> {
    let port = u16::try_from(target.address.data_port).map_err(io::Error::other)?;
    let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
    for address in (target.address.host.trim_matches(['[', ']']), port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    outcome
}
