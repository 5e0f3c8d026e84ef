//! A blocking connection, with or without TLS, on which one thread may read while another writes.

use std::io::{self, BufRead, BufReader, ErrorKind, IoSlice, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Instant;

use dfs_net::security::Tls;
use parking_lot::Mutex;
use rustls::{ClientConnection, Connection, ServerConnection};

/// As much as rustls takes in one write.
pub(super) const TLS_BUFFER_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(super) struct Socket {
    /// Exposed for setting timeouts and for shutdown.
    pub(super) tcp: Arc<TcpStream>,
    tls: Option<Box<TlsSession>>,
}

#[derive(Debug)]
struct TlsSession {
    /// Never locked during network I/O, or a reader would block the writer.
    state: Mutex<Connection>,
    received: Mutex<BufReader<SharedTcp>>,
    /// Locked until its contents are sent, which keeps the TLS records in order.
    ciphertext: Mutex<Vec<u8>>,
}

#[derive(Debug)]
struct SharedTcp(Arc<TcpStream>);

impl Read for SharedTcp {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.0).read(buffer)
    }
}

impl Socket {
    /// Uses TLS if the peer starts a handshake. Hadoop's clients do not.
    pub(super) fn accept(tcp: Arc<TcpStream>, tls: Option<&Tls>) -> io::Result<Self> {
        let mut first = [0];
        match tls.and_then(Tls::server_config) {
            Some(config) if tcp.peek(&mut first).map(|_| first == [Tls::HANDSHAKE])? => {
                Self::handshake(tcp, ServerConnection::new(config).map_err(tls_error)?.into())
            }
            _ => Ok(Self { tcp, tls: None }),
        }
    }

    pub(super) fn connect(tcp: Arc<TcpStream>, host: &str, tls: Option<&Tls>) -> io::Result<Self> {
        let Some(tls) = tls else { return Ok(Self { tcp, tls: None }) };
        let state = ClientConnection::new(tls.client_config(), Tls::server_name(host)?).map_err(tls_error)?;
        Self::handshake(tcp, state.into())
    }

    fn handshake(tcp: Arc<TcpStream>, state: Connection) -> io::Result<Self> {
        let received = Mutex::new(BufReader::with_capacity(TLS_BUFFER_BYTES, SharedTcp(tcp.clone())));
        let session = TlsSession { state: state.into(), received, ciphertext: Mutex::default() };
        let mut start = Instant::now();
        session.send(&tcp, &[])?;
        while session.state.lock().is_handshaking() {
            match session.receive(start) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(_) => session.send(&tcp, &[]).map(drop)?,
                // This process was paused, which is not the peer's silence.
                Err(error) if error.kind() == ErrorKind::Interrupted => start = Instant::now(),
                Err(error) => return Err(error),
            }
        }
        Ok(Self { tcp, tls: Some(Box::new(session)) })
    }

    /// The TCP stream for `sendfile`, unless the connection uses TLS.
    pub(super) fn unencrypted(&self) -> Option<&TcpStream> {
        self.tls.is_none().then_some(&self.tcp)
    }
}

impl TlsSession {
    fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = Instant::now();
        loop {
            let outcome = self.state.lock().reader().read(buffer);
            match outcome {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.receive(start)?,
                // Every message states its length, so truncation is detected without TLS's `close_notify`.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(0),
                outcome => return outcome,
            };
        }
    }

    /// Reads some ciphertext, and returns 0 at end of stream. The socket's timeout also counts from `start`, or a peer
    /// could extend it by sending a record byte by byte.
    fn receive(&self, start: Instant) -> io::Result<usize> {
        let mut received = self.received.lock();
        if received.buffer().is_empty()
            && received.get_ref().0.read_timeout()?.is_some_and(|timeout| start.elapsed() > timeout)
        {
            return Err(ErrorKind::WouldBlock.into());
        }
        let mut bytes = received.fill_buf()?;
        let mut state = self.state.lock();
        let count = state.read_tls(&mut bytes)?;
        received.consume(count);
        state.process_new_packets().map(|_| count).map_err(tls_error)
    }

    /// Sends any pending TLS records and a prefix of `parts`, whose length it returns.
    fn send(&self, mut tcp: &TcpStream, parts: &[IoSlice]) -> io::Result<usize> {
        let mut ciphertext = self.ciphertext.lock();
        let mut state = self.state.lock();
        let count = state.writer().write_vectored(parts)?;
        ciphertext.clear();
        while state.wants_write() {
            state.write_tls(&mut *ciphertext)?;
        }
        drop(state);
        tcp.write_all(&ciphertext).map(|()| count)
    }
}

impl Read for &Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &self.tls {
            Some(session) => session.read(buffer),
            None => (&*self.tcp).read(buffer),
        }
    }
}

impl Write for &Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &self.tls {
            Some(session) => session.send(&self.tcp, &[IoSlice::new(bytes)]),
            None => (&*self.tcp).write(bytes),
        }
    }

    fn write_vectored(&mut self, parts: &[IoSlice]) -> io::Result<usize> {
        match &self.tls {
            Some(session) => session.send(&self.tcp, parts),
            None => (&*self.tcp).write_vectored(parts),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn tls_error(error: rustls::Error) -> io::Error {
    io::Error::other(format!("TLS failed: {error}"))
}
