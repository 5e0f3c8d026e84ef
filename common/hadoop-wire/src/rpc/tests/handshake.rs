//! What a peer can and cannot do before it has proved a token.

use super::super::client::Client;
use super::super::connection::MAX_HANDSHAKE_FRAME_BYTES;
use super::super::digest::{Challenge, DigestParams, directive};
use super::*;
use crate::exception::INVALID_TOKEN;
use crate::fixture::secret;

fn with_secret() -> Arc<TestProtocol> {
    Arc::new(TestProtocol { secret: Some(secret("sixteen bytes ok")), ..TestProtocol::default() })
}

#[tokio::test]
async fn a_password_opens_a_connection_for_its_own_identifier_only() {
    let protocol = with_secret();
    let password = protocol.secret().unwrap().sign(Purpose::BlockToken, b"ann");
    let token = |user: &str| HadoopToken { identifier: user.into(), password: password.into() };
    let mut ann = Client::open(protocol.clone(), Some(&token("ann")), "", 1).await.unwrap();
    assert_eq!(ann.call("greet", &"hi".to_owned().encode_to_vec()).await.unwrap(), b"ann hi");
    assert_eq!(Client::open(protocol, Some(&token("bob")), "", 1).await.err().unwrap(), INVALID_TOKEN);
}

#[test]
fn a_recorded_response_does_not_answer_another_challenge() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let first = Challenge::random();
    let second = Challenge::random();
    let password = [7; 32];
    let challenge = first.offer().challenge;
    let params = DigestParams::new("YW5u", directive(&challenge, "nonce").unwrap(), "c");
    let response =
        format!("username=YW5u,cnonce=c,response={}", params.client_response(&BASE64_STANDARD.encode(password)));
    let accepts = |challenge: Challenge| challenge.check(response.as_bytes(), |_| Ok(vec![password])).is_ok();
    assert_eq!((accepts(first), accepts(second)), (true, false));
}

#[tokio::test]
async fn no_step_of_the_handshake_can_be_skipped_repeated_or_stretched() {
    let protocol = with_secret();
    let challenged = [WITH_SASL, &negotiate()].concat();
    let respond = |response| [challenged.clone(), sasl(SASL_INITIATE, response)].concat();
    for (bytes, expected) in [
        (PLAIN.to_vec(), "HADOOP_TOKEN_FILE_LOCATION"),
        (respond(None), "HADOOP_TOKEN_FILE_LOCATION"),
        (WITH_SASL.to_vec(), "out of turn"),
        (challenged.clone(), "out of turn"),
        ([challenged.clone(), negotiate()].concat(), "out of turn"),
        ([challenged.clone(), sasl(SASL_SUCCESS, None)].concat(), "out of turn"),
        ([WITH_SASL, &sasl(SASL_INITIATE, Some("username=YW5u"))].concat(), "out of turn"),
        (respond(Some("username=YW5u,cnonce=c")), "malformed"),
        (respond(Some("username=*,cnonce=c,response=0")), "malformed"),
        (respond(Some("username=YW5u,cnonce=c,response=")), "not signed"),
        ([&challenged, &(MAX_HANDSHAKE_FRAME_BYTES + 1).to_be_bytes()[..]].concat(), "at most 8192"),
    ] {
        assert_fatal(
            &exchange_with(protocol.clone(), &[bytes, context("ann"), call(0, "greet")].concat()).await,
            expected,
        );
    }
}

#[tokio::test]
async fn pings_do_not_extend_the_handshake_deadline() {
    let (mut client, server) = connect(with_secret(), Timeouts { stall: BRIEF, ..TIMEOUTS });
    client.write_all(WITH_SASL).await.unwrap();
    let pinging = async {
        while client.write_all(&frame(&[&header(PING)])).await.is_ok() {
            tokio::task::yield_now().await;
        }
    };
    timeout(DEADLINE, pinging).await.unwrap();
    assert_eq!(server.await.unwrap().unwrap_err().kind(), ErrorKind::TimedOut);
}
