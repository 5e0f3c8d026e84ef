//! Each fault does to the bytes what it says, and a cluster's traffic really passes through its proxies.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::{Fault, Proxy};
use crate::cluster::Cluster;
use crate::wait::DEADLINE;

const REQUEST: &str = "POST /call HTTP/1.1\r\ncontent-length: 7\r\n\r\nrequest";
const REPLY: &str = "a whole reply";

/// What arrives, up to the length of `expected` or the end of the stream.
fn receive(stream: &TcpStream, expected: &str) -> Result<String, ErrorKind> {
    let mut text = String::new();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream.take(expected.len() as u64).read_to_string(&mut text).map(|_| text).map_err(|error| error.kind())
}

#[test]
fn each_fault_changes_the_chosen_exchange_as_it_says() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = Proxy::to(listener.local_addr().unwrap());
    let exchange = || {
        let mut caller = TcpStream::connect(proxy.address).unwrap();
        caller.write_all(REQUEST.as_bytes()).unwrap();
        let (mut server, _) = listener.accept().unwrap();
        let request = receive(&server, REQUEST);
        server.write_all(REPLY.as_bytes()).ok();
        (request, receive(&caller, REPLY))
    };
    let whole = |text: &str| Ok(text.to_owned());
    let cut = |text: &str| whole(&text[..text.len() - 5]);
    let other = proxy.once("/other", Fault::Reset);
    for fault in Fault::each(&mut Rng::with_seed(0), Duration::from_millis(300)) {
        let injection = proxy.once_after(1, "/call", fault);
        assert_eq!((exchange(), injection.has_struck()), ((whole(REQUEST), whole(REPLY)), false));
        let began = Instant::now();
        let expected = match fault {
            Fault::CutRequest => (cut(REQUEST), whole(REPLY)),
            Fault::CutReply => (whole(REQUEST), cut(REPLY)),
            Fault::Reset => (Err(ErrorKind::ConnectionReset), Err(ErrorKind::ConnectionReset)),
            Fault::LoseReply => (whole(REQUEST), Err(ErrorKind::ConnectionReset)),
            Fault::Delay(_) | Fault::Repeat(_) => (whole(REQUEST), whole(REPLY)),
        };
        assert_eq!(exchange(), expected, "{fault:?}");
        if let Fault::Repeat(_) = fault {
            let (mut server, _) = listener.accept().unwrap();
            assert_eq!(receive(&server, REQUEST), whole(REQUEST));
            server.write_all(REPLY.as_bytes()).unwrap();
        }
        if let Fault::Delay(length) | Fault::Repeat(length) = fault {
            assert!(began.elapsed() >= length);
        }
        injection.wait();
    }
    assert!(!other.has_struck());
}

#[test]
fn a_datanode_is_reached_and_heard_only_through_its_proxies() {
    let mut cluster = Cluster::start_with(&["--datanodes", "1"]);
    let inbound = cluster.proxy_in_front_of("datanode-0");
    let outbound = cluster.proxy_to_namenode("datanode-0");
    outbound.once("", Fault::Reset).wait();

    let held = inbound.hold("");
    let mut put = cluster.typed("put - /file").stdin("bytes").spawn();
    held.wait();
    assert!(!put.has_ended());
    drop(held);
    assert_eq!((put.wait().code, cluster.cat("/file")), (Some(0), b"bytes".to_vec()));
}
