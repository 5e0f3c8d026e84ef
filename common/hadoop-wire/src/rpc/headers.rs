//! The messages of Hadoop's `RpcHeader.proto` and its neighbours, and the frames that answer with them.

use prost::Message;

use super::{NO_SUCH_METHOD, NO_SUCH_PROTOCOL};
use crate::exception::Exception;

pub(super) const VERSION: u8 = 9;

// The call ids that are not calls.
const NO_CALL: i32 = -1;
pub(super) const CONTEXT: i32 = -3;
pub(super) const PING: i32 = -4;
pub(super) const SASL: i32 = -33;

pub(super) const PROTOBUF_ENGINE: i32 = 2;
pub(super) const SASL_SUCCESS: i32 = 0;
pub(super) const SASL_NEGOTIATE: i32 = 1;
pub(super) const SASL_INITIATE: i32 = 2;

#[derive(Clone, Copy)]
pub(super) enum Status {
    Success = 0,
    /// Fails one call.
    Error = 1,
    /// Fails every call, and ends the connection.
    Fatal = 2,
}

/// Hadoop's `RpcErrorCodeProto`.
#[derive(Debug, Clone, Copy)]
pub(super) enum ErrorCode {
    Application = 1,
    NoSuchMethod = 2,
    NoSuchProtocol = 3,
    Unknown = 10,
    InvalidHeader = 12,
    VersionMismatch = 14,
    Unauthorized = 15,
}

#[derive(Clone, Message)]
pub(super) struct RequestHeader {
    #[prost(int32, optional, tag = "1")]
    pub(super) engine: Option<i32>,
    #[prost(sint32, required, tag = "3")]
    pub(super) call: i32,
    #[prost(bytes = "vec", required, tag = "4")]
    pub(super) client: Vec<u8>,
    #[prost(sint32, optional, tag = "5")]
    pub(super) retries: Option<i32>,
}

#[derive(Message)]
pub(super) struct MethodHeader {
    #[prost(string, required, tag = "1")]
    pub(super) method: String,
    #[prost(string, required, tag = "2")]
    pub(super) protocol: String,
}

#[derive(Message)]
pub(super) struct ConnectionContext {
    #[prost(message, required, tag = "2")]
    pub(super) user: UserInfo,
}

#[derive(Message)]
pub(super) struct UserInfo {
    #[prost(string, required, tag = "1")]
    pub(super) name: String,
}

#[derive(Message)]
pub(super) struct Sasl {
    #[prost(int32, required, tag = "2")]
    pub(super) state: i32,
    #[prost(bytes = "vec", optional, tag = "3")]
    pub(super) proof: Option<Vec<u8>>,
    /// Hadoop has a list here. We offer one way to log in, so a client picks that one.
    #[prost(message, optional, tag = "4")]
    pub(super) offer: Option<SaslAuth>,
}

#[derive(Message)]
pub(super) struct SaslAuth {
    #[prost(string, required, tag = "1")]
    pub(super) method: String,
    #[prost(string, required, tag = "2")]
    pub(super) mechanism: String,
    #[prost(string, required, tag = "3")]
    pub(super) protocol: String,
    #[prost(string, required, tag = "4")]
    pub(super) server: String,
    #[prost(string, required, tag = "5")]
    pub(super) challenge: String,
}

#[derive(Message)]
pub(super) struct ResponseHeader {
    /// Unsigned here, though signed in the request.
    #[prost(uint32, required, tag = "1")]
    pub(super) call: u32,
    #[prost(int32, required, tag = "2")]
    pub(super) status: i32,
    #[prost(uint32, optional, tag = "3")]
    version: Option<u32>,
    #[prost(string, optional, tag = "4")]
    pub(super) class: Option<String>,
    #[prost(string, optional, tag = "5")]
    pub(super) message: Option<String>,
    #[prost(int32, optional, tag = "6")]
    pub(super) detail: Option<i32>,
    #[prost(bytes = "vec", optional, tag = "7")]
    client: Option<Vec<u8>>,
    #[prost(sint32, optional, tag = "8")]
    retries: Option<i32>,
}

/// Why a connection cannot go on.
#[derive(Debug)]
pub(super) struct Fatal(pub(super) ErrorCode, pub(super) Exception);

impl Fatal {
    pub(super) fn new(detail: ErrorCode, reason: impl std::fmt::Display) -> Self {
        Self(detail, Exception::new("org.apache.hadoop.ipc.RpcServerException", reason))
    }

    pub(super) fn into_frame(self) -> Vec<u8> {
        RequestHeader { call: NO_CALL, ..RequestHeader::default() }.failure(Status::Fatal, self.0, self.1)
    }
}

impl RequestHeader {
    /// The frame that answers this request.
    pub(super) fn reply(self, outcome: Result<Vec<u8>, Exception>) -> Vec<u8> {
        match outcome {
            Ok(response) => frame(&[&self.echo(Status::Success).encode_to_vec(), &response]),
            Err(exception) => {
                let detail = match exception.class {
                    NO_SUCH_METHOD => ErrorCode::NoSuchMethod,
                    NO_SUCH_PROTOCOL => ErrorCode::NoSuchProtocol,
                    _ => ErrorCode::Application,
                };
                self.failure(Status::Error, detail, exception)
            }
        }
    }

    fn failure(self, status: Status, detail: ErrorCode, Exception { class, message }: Exception) -> Vec<u8> {
        let class = Some(class.to_owned());
        let message = Some(message);
        let detail = Some(detail as i32);
        frame(&[&ResponseHeader { class, message, detail, ..self.echo(status) }.encode_to_vec()])
    }

    fn echo(self, status: Status) -> ResponseHeader {
        ResponseHeader {
            call: self.call.cast_unsigned(),
            status: status as i32,
            version: Some(VERSION.into()),
            client: Some(self.client),
            retries: self.retries,
            ..ResponseHeader::default()
        }
    }
}

/// Encoded messages, each preceded by its length, and all by theirs.
pub(super) fn frame(messages: &[&[u8]]) -> Vec<u8> {
    let length: usize = messages.iter().map(|bytes| prost::length_delimiter_len(bytes.len()) + bytes.len()).sum();
    let mut frame = Vec::with_capacity(size_of::<u32>() + length);
    frame.extend((length as u32).to_be_bytes());
    for message in messages {
        prost::encode_length_delimiter(message.len(), &mut frame).expect("a vector grows");
        frame.extend_from_slice(message);
    }
    frame
}
