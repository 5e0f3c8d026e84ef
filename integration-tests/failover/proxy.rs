//! A TCP proxy in front of a NameNode, which can cut it off from the other NameNodes but not from its clients.
//!
//! Like a real partition, it resets no connection. Bytes are held back, and arrive once the partition heals.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

/// NameNodes call each other as the user `namenode-ID`, which appears in a connection's first `HEAD_BYTES`.
const CALLER: &str = r#""user":"namenode-"#;
const HEAD_BYTES: usize = 1024;

/// The NameNode that is cut off: where it listens, and its id.
pub(super) type Isolated = Option<(SocketAddr, u64)>;

pub(super) async fn serve(listener: TcpListener, target: SocketAddr, isolated: watch::Receiver<Isolated>) {
    let mut connections = JoinSet::new();
    while let Ok((caller, _)) = listener.accept().await {
        connections.spawn(connect(caller, target, isolated.clone()));
        while connections.try_join_next().is_some() {}
    }
}

async fn connect(mut caller: TcpStream, target: SocketAddr, isolated: watch::Receiver<Isolated>) -> io::Result<()> {
    let mut server = TcpStream::connect(target).await?;
    caller.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((from_caller, to_caller), (from_server, to_server)) = (caller.split(), server.split());
    let link = Link { target, isolated, head: watch::Sender::default() };
    tokio::select! {
        ended = link.forward(from_caller, to_server) => ended,
        ended = link.forward(from_server, to_caller) => ended,
    }
}

struct Link {
    target: SocketAddr,
    isolated: watch::Receiver<Isolated>,
    head: watch::Sender<String>,
}

impl Link {
    async fn forward(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let count = from.read(&mut buffer).await?;
            if self.head.borrow().len() < HEAD_BYTES {
                self.head.send_modify(|head| *head += &String::from_utf8_lossy(&buffer[..count.min(HEAD_BYTES)]));
            }
            self.isolated.clone().wait_for(|isolated| !self.is_cut(isolated)).await.map_err(io::Error::other)?;
            if count == 0 {
                return Ok(());
            }
            to.write_all(&buffer[..count]).await?;
        }
    }

    fn is_cut(&self, isolated: &Isolated) -> bool {
        isolated.is_some_and(|(address, id)| {
            let blocked_caller = if address == self.target { CALLER.to_owned() } else { format!("{CALLER}{id}") };
            self.head.borrow().contains(&blocked_caller)
        })
    }
}
