//! Real connections from this process. A test makes it a stranger by leaving its uid out.

use std::io::{self, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;

use dfs_types::Error;
use futures::FutureExt;

use super::callers::peer_socket;
use super::servers::server_uid;
use super::socket::{Ends, SocketInfo};
use super::*;

fn admitting(uids: &[u32]) -> AllowedCallers {
    AllowedCallers::Accounts { uids: uids.to_vec(), command_uid: None }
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
    let own = own_uid();
    let mut kinds = vec![("127.0.0.1", "127.0.0.1"), ("127.0.0.9", "127.0.0.9")];
    if TcpListener::bind("[::1]:0").is_ok() {
        kinds.extend([("::1", "::1"), ("127.0.0.1", MAPPED), (MAPPED, "127.0.0.1"), (MAPPED, MAPPED)]);
    }
    for (listen, dial) in kinds {
        let listener = TcpListener::bind((listen, 0)).unwrap();
        assert_eq!(AllowedCallers::default().check_supported(listener.local_addr().unwrap()), Ok(()), "{listen}");
        let (caller, served) = connect(listen, dial).unwrap();
        assert_eq!(AllowedCallers::default().check_blocking(&served), Ok(()), "{dial} to {listen}");
        let Err(Error::Forbidden { reason }) = admitting(&[own + 1]).check_blocking(&served) else {
            panic!("{dial} got in")
        };
        let says = |words: &str| reason.contains(words);
        assert!(says(&format!("has uid {own};")) && says("--secret-file") && says("--insecure"), "{reason}");

        let ends = Ends::new(caller.local_addr().unwrap(), caller.peer_addr().unwrap());
        assert_eq!(socket_table::find(ends).unwrap(), peer_socket(&served).unwrap(), "{dial} to {listen}");
    }
}

#[test]
fn a_caller_that_sends_a_request_and_closes_does_not_pass_for_root() {
    for linger in [None, Some(Duration::ZERO)] {
        let (mut caller, served) = connect("127.0.0.1", "127.0.0.1").unwrap();
        rustix::net::sockopt::set_socket_linger(&caller, linger).unwrap();
        caller.write_all(b"DELETE / HTTP/1.1\r\n\r\n").unwrap();
        drop(caller);
        assert!(
            matches!(AllowedCallers::default().check_blocking(&served), Err(Error::Forbidden { .. })),
            "{linger:?}"
        );
    }
}

#[test]
fn a_caller_that_only_stops_sending_is_still_known() {
    let (caller, served) = connect("127.0.0.1", "127.0.0.1").unwrap();
    caller.shutdown(Shutdown::Write).unwrap();
    assert_eq!(AllowedCallers::default().check_blocking(&served), Ok(()));
}

#[test]
fn a_process_of_the_commands_account_is_not_a_command() {
    let (_caller, served) = connect("127.0.0.1", "127.0.0.1").unwrap();
    let admission = AllowedCallers::Accounts { uids: Vec::new(), command_uid: Some(own_uid()) };
    assert!(matches!(admission.check_blocking(&served), Err(Error::Forbidden { .. })));
}

#[test]
fn a_row_that_the_kernel_skipped_is_found_by_reading_again() {
    let mut reads = [None, None, Some(7)].into_iter();
    assert_eq!(socket_table::reread_on_miss(|| Ok(reads.next().unwrap())).unwrap(), Some(7));
    assert_eq!(socket_table::reread_on_miss(|| Ok(None::<u8>)).unwrap(), None);
}

#[test]
fn a_scan_for_commands_runs_on_the_blocking_pool() {
    let runtime = tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).build().unwrap();
    let (release, released) = std::sync::mpsc::channel::<()>();
    runtime.spawn_blocking(move || released.recv());
    let (_caller, served) = connect("127.0.0.1", "127.0.0.1").unwrap();
    let allowed = AllowedCallers::Accounts { uids: Vec::new(), command_uid: Some(own_uid()) };
    runtime.block_on(async {
        let mut check = Box::pin(allowed.check(&served));
        assert_eq!((&mut check).now_or_never(), None);
        drop(release);
        assert!(matches!(check.await, Err(Error::Forbidden { .. })));
    });
}

#[test]
fn a_servers_account_is_known_before_and_after_it_accepts() {
    let mut kinds = vec![("127.0.0.1", "127.0.0.1"), ("0.0.0.0", "127.0.0.9")];
    if TcpListener::bind("[::1]:0").is_ok() {
        kinds.extend([("::1", "::1"), ("::", "::1"), ("::", "127.0.0.1"), ("127.0.0.1", "::ffff:127.0.0.1")]);
    }
    for (listen, dial) in kinds {
        let listener = TcpListener::bind((listen, 0)).unwrap();
        let caller = TcpStream::connect((dial, listener.local_addr().unwrap().port())).unwrap();
        let (own, server) = (caller.local_addr().unwrap(), caller.peer_addr().unwrap());
        let is_known = || {
            ServerAccounts::own_root_and([]).check_blocking(own, server).unwrap();
            let refusal = ServerAccounts { uids: vec![own_uid() + 1] }.check_blocking(own, server).unwrap_err();
            assert!(refusal.to_string().contains(&format!("--server-users {},", own_uid())), "{refusal}");
            let listed = server_uid(Ends::new(server, own), socket_table::find).unwrap();
            assert_eq!(listed, Some(own_uid()), "{dial} to {listen}");
        };
        is_known();
        let (served, _) = listener.accept().unwrap();
        is_known();
        drop(served);
        assert!(ServerAccounts::own_root_and([]).check_blocking(own, server).is_err(), "{dial} to {listen}");
    }
}

#[test]
fn a_waiting_connection_passes_neither_for_root_nor_for_the_ports_next_listener() {
    let ends = Ends::new(([127, 0, 0, 1], 9870).into(), ([127, 0, 0, 1], 50000).into());
    let waiting = Some(SocketInfo { state: 1, uid: ROOT, inode: 0 });
    let listener = Some(SocketInfo { state: 10, uid: 1000, inode: 1 });
    let accepted = Some(SocketInfo { state: 1, uid: 2000, inode: 2 });
    for (afterwards, uid) in [(waiting, Some(1000)), (accepted, Some(2000)), (listener, None), (None, None)] {
        let mut answers = [waiting, listener, afterwards].into_iter();
        assert_eq!(server_uid(ends, |_| Ok(answers.next().unwrap())).unwrap(), uid);
    }
}

#[test]
fn only_a_server_on_this_machine_is_looked_up() {
    let nobody = ServerAccounts { uids: Vec::new() };
    let own = ([192, 0, 2, 1], 50000).into();
    assert!(nobody.check_blocking(own, ([192, 0, 2, 2], 9870).into()).is_ok());
    assert!(nobody.check_blocking(own, ([192, 0, 2, 1], 9870).into()).is_err());
}
