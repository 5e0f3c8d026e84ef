//! The state machine of an RPC connection: optional SASL, then the connection context, then calls.

use std::sync::Arc;

use dfs_types::RequestId;
use prost::Message;
use prost::bytes::Bytes;
use uuid::Uuid;

use super::digest::Challenge;
use super::headers::{self, ConnectionContext, ErrorCode, Fatal, MethodHeader, RequestHeader, Sasl};
use super::{Call, Login, MAGIC, Protocol};
use crate::delegation_token::HadoopToken;
use crate::exception::{ACCESS_CONTROL, Exception};

/// The magic, the version, a class of service that means nothing here, and the kind of authentication.
pub(super) type ConnectionHeader = [u8; 7];

pub(super) const NO_AUTHENTICATION: u8 = 0;
pub(super) const SASL_AUTHENTICATION: u8 = 0xdf;
/// For the names of users, methods and protocols, which calls copy and errors repeat.
const MAX_NAME_BYTES: usize = 1024;

#[derive(Debug)]
pub(super) enum Session {
    Negotiating,
    Challenged(Challenge),
    /// The peer has proved a token, or needs none.
    Authenticated(Option<HadoopToken>),
    Open(Arc<Login>),
}

#[derive(Debug)]
pub(super) enum Step {
    Continue,
    Send(Vec<u8>),
    Dispatch(RequestHeader, Call),
}

impl Session {
    pub(super) fn begin(header: ConnectionHeader, protocol: &impl Protocol) -> Result<Self, Fatal> {
        let [magic @ .., version, _, authentication] = header;
        if magic != *MAGIC || version != headers::VERSION {
            let reason = format!("this port speaks version {} of Hadoop RPC", headers::VERSION);
            return Err(Fatal::new(ErrorCode::VersionMismatch, reason));
        }
        match authentication {
            NO_AUTHENTICATION if protocol.secret().is_some() => Err(token_needed()),
            NO_AUTHENTICATION => Ok(Self::Authenticated(None)),
            SASL_AUTHENTICATION => Ok(Self::Negotiating),
            other => Err(Fatal::new(ErrorCode::Unauthorized, format!("there is no authentication protocol {other}"))),
        }
    }

    pub(super) fn receive(&mut self, mut frame: Bytes, protocol: &impl Protocol) -> Result<Step, Fatal> {
        let header: RequestHeader = decode_next(&mut frame)?;
        match (&mut *self, header.call) {
            (_, headers::PING) => Ok(Step::Continue),
            (Self::Negotiating | Self::Challenged(_), headers::SASL) => {
                let reply = self.authenticate(decode_next(&mut frame)?, protocol)?;
                Ok(Step::Send(header.reply(Ok(reply.encode_to_vec()))))
            }
            (Self::Authenticated(token), headers::CONTEXT) => {
                let context: ConnectionContext = decode_next(&mut frame)?;
                *self = Self::Open(login(token.take(), context.user.name)?.into());
                Ok(Step::Continue)
            }
            (Self::Open(login), 0..) if header.engine == Some(headers::PROTOBUF_ENGINE) => {
                let MethodHeader { method, protocol } = decode_next(&mut frame)?;
                let method = checked_name("method", method)?;
                let protocol = checked_name("protocol", protocol)?;
                let call = Call { login: login.clone(), id: request_id(&header), method, protocol, request: frame };
                Ok(Step::Dispatch(header, call))
            }
            (Self::Open(_), 0..) => Err(Fatal::new(ErrorCode::InvalidHeader, "calls must be encoded as protobuf")),
            (_, call) => {
                Err(Fatal::new(ErrorCode::InvalidHeader, format!("a frame with call id {call} is out of turn")))
            }
        }
    }

    fn authenticate<P: Protocol>(&mut self, message: Sasl, protocol: &P) -> Result<Sasl, Fatal> {
        let success = Sasl { state: headers::SASL_SUCCESS, ..Sasl::default() };
        match (&*self, message.state, protocol.secret()) {
            // Java negotiates whenever its user holds a token. Success at once tells it to go on without one.
            (Self::Negotiating, headers::SASL_NEGOTIATE, None) => {
                *self = Self::Authenticated(None);
                Ok(success)
            }
            (Self::Negotiating, headers::SASL_NEGOTIATE, Some(_)) => {
                let challenge = Challenge::random();
                let reply = Sasl { state: headers::SASL_NEGOTIATE, proof: None, offer: Some(challenge.offer()) };
                *self = Self::Challenged(challenge);
                Ok(reply)
            }
            (Self::Challenged(challenge), headers::SASL_INITIATE, Some(secret)) => {
                let response = message.proof.filter(|proof| !proof.is_empty()).ok_or_else(token_needed)?;
                let checked = challenge.check(&response, |identifier| P::passwords(secret, identifier));
                let (token, proof) = checked.map_err(|error| Fatal(ErrorCode::Unauthorized, error.into()))?;
                *self = Self::Authenticated(Some(token));
                Ok(Sasl { proof: Some(proof.into()), ..success })
            }
            (_, state, _) => Err(Fatal::new(ErrorCode::Unauthorized, format!("SASL state {state} is out of turn"))),
        }
    }
}

fn token_needed() -> Fatal {
    let reason = "this cluster needs a token: point HADOOP_TOKEN_FILE_LOCATION at a file from \
                  `dfs token create --hadoop-file`";
    Fatal(ErrorCode::Unauthorized, Exception::new(ACCESS_CONTROL, reason))
}

fn login(token: Option<HadoopToken>, user: String) -> Result<Login, Fatal> {
    Ok(match token {
        None => Login::Simple { user: checked_name("user", user)? },
        Some(token) if user.is_empty() => Login::Token { token, named: None },
        Some(token) => Login::Token { token, named: Some(checked_name("user", user)?) },
    })
}

/// A client without a proper id cannot be told from another, so its calls are never taken for retries.
fn request_id(header: &RequestHeader) -> RequestId {
    let Ok(client) = Uuid::from_slice(&header.client) else { return RequestId::single_use() };
    RequestId { client, call: header.call.unsigned_abs().into() }
}

fn decode_next<M: Message + Default>(frame: &mut Bytes) -> Result<M, Fatal> {
    M::decode_length_delimited(frame).map_err(|error| Fatal::new(ErrorCode::InvalidHeader, error))
}

fn checked_name(role: &str, name: String) -> Result<String, Fatal> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        return Err(Fatal::new(ErrorCode::InvalidHeader, format!("a {role}'s name has 1 to {MAX_NAME_BYTES} bytes")));
    }
    Ok(name)
}
