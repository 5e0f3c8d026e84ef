//! Real connections from this process. A test makes it a stranger by leaving its uid out.

use std::io::Write;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;

use super::*;

fn admitting(uids: &[u32]) -> Admission {
    Admission::Accounts { uids: uids.to_vec(), command_uid: None }
}

/// The caller's end and the server's.
fn connect(listen: &str, dial: &str) -> io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind((listen, 0))?;
    let caller = TcpStream::connect((dial, listener.local_addr()?.port()))?;
    Ok((caller, listener.accept()?.0))
}

#[test]
fn the_callers_account_is_known_over_every_kind_of_loopback() {
    const MAPPED: &str = "::ffff:127.0.0.1";
    let own = uzers::get_effective_uid();
    let mut kinds = vec![("127.0.0.1", "127.0.0.1"), ("127.0.0.9", "127.0.0.9")];
    if TcpListener::bind("[::1]:0").is_ok() {
        kinds.extend([("::1", "::1"), ("127.0.0.1", MAPPED), (MAPPED, "127.0.0.1"), (MAPPED, MAPPED)]);
    }
    for (listen, dial) in kinds {
        let listener = TcpListener::bind((listen, 0)).unwrap();
        assert_eq!(Admission::default().check_supported(listener.local_addr().unwrap()), Ok(()), "{listen}");
        let (caller, served) = connect(listen, dial).unwrap();
        assert_eq!(Admission::default().check(&served), Ok(()), "{dial} to {listen}");
        let Err(Error::Forbidden { reason }) = admitting(&[own + 1]).check(&served) else { panic!("{dial} got in") };
        let says = |words: &str| reason.contains(words);
        assert!(says(&format!("has uid {own};")) && says("--secret-file") && says("--insecure"), "{reason}");

        // The kernel can skip a row of the table while other tests open and close sockets.
        let ends = Ends::new(caller.local_addr().unwrap(), caller.peer_addr().unwrap());
        let listed = (0..10).find_map(|_| socket_table::find(ends).unwrap());
        assert_eq!(listed, peer_socket(&served).unwrap(), "{dial} to {listen}");
    }
}

#[test]
fn a_caller_that_sends_a_request_and_closes_does_not_pass_for_root() {
    for linger in [None, Some(Duration::ZERO)] {
        let (mut caller, served) = connect("127.0.0.1", "127.0.0.1").unwrap();
        rustix::net::sockopt::set_socket_linger(&caller, linger).unwrap();
        caller.write_all(b"DELETE / HTTP/1.1\r\n\r\n").unwrap();
        drop(caller);
        assert!(matches!(Admission::default().check(&served), Err(Error::Forbidden { .. })), "{linger:?}");
    }
}

#[test]
fn a_caller_that_only_stops_sending_is_still_known() {
    let (caller, served) = connect("127.0.0.1", "127.0.0.1").unwrap();
    caller.shutdown(Shutdown::Write).unwrap();
    assert_eq!(Admission::default().check(&served), Ok(()));
}

#[test]
fn a_process_of_the_commands_account_is_not_a_command() {
    let (_caller, served) = connect("127.0.0.1", "127.0.0.1").unwrap();
    let admission = Admission::Accounts { uids: Vec::new(), command_uid: Some(uzers::get_effective_uid()) };
    assert!(matches!(admission.check(&served), Err(Error::Forbidden { .. })));
}
