//! A TCP proxy that can stand between any two roles, and injects faults into the messages that callers send.
//!
//! A message is a whole HTTP request or, in any other protocol, whatever one read gives. Messages are chosen by a text
//! in their first bytes, such as a route, a path or a user's name. The empty text chooses any.

mod faults;
mod relay;
mod tests;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use self::faults::Rules;
pub(crate) use self::faults::{Fault, Injection};
use crate::wait::block_on;

/// A second loopback address. A server that advertises it is dialled there, at the port that it listens on.
pub(crate) const ADVERTISED: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

/// Dropping it closes its ports and its connections.
pub(crate) struct Proxy {
    address: SocketAddr,
    rules: Arc<Rules>,
    _listeners: Vec<AbortOnDropHandle<()>>,
}

impl Proxy {
    /// Listens on a free port, for callers that are given [`Proxy::url`] instead of the server's address.
    pub(crate) fn to(server: SocketAddr) -> Self {
        Self::start(&[((Ipv4Addr::LOCALHOST, 0).into(), server)])
    }

    /// Takes all the traffic to these ports of a server that runs with `--advertise` [`ADVERTISED`].
    pub(crate) fn in_front_of(ports: &[SocketAddr]) -> Self {
        Self::start(&ports.iter().map(|&server| ((ADVERTISED, server.port()).into(), server)).collect::<Vec<_>>())
    }

    fn start(routes: &[(SocketAddr, SocketAddr)]) -> Self {
        let rules = Arc::<Rules>::default();
        let listen = async |&(address, server): &(SocketAddr, SocketAddr)| {
            let listener = TcpListener::bind(address).await.unwrap();
            let address = listener.local_addr().unwrap();
            (address, AbortOnDropHandle::new(tokio::spawn(relay::serve(listener, server, rules.clone()))))
        };
        let (addresses, listeners): (Vec<_>, _) = routes.iter().map(|route| block_on(listen(route))).unzip();
        Self { address: addresses[0], rules, _listeners: listeners }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Injects `fault` into the next message that holds `text`.
    pub(crate) fn once(&self, text: &str, fault: Fault) -> Injection {
        self.once_after(0, text, fault)
    }

    /// Lets `skip` messages that hold `text` pass, and injects `fault` into the next.
    pub(crate) fn once_after(&self, skip: usize, text: &str, fault: Fault) -> Injection {
        self.rules.add(text, Some(fault), skip)
    }

    /// Holds back the messages that hold `text`, and their replies, until the result is dropped. Like a real partition,
    /// it resets no connection, and the bytes arrive once it heals.
    pub(crate) fn hold(&self, text: &str) -> Injection {
        self.rules.add(text, None, 0)
    }
}
