//! The error of a request or packet, the node at fault, and their encoding as a response or an ack.

use std::io::{self, ErrorKind};

use dfs_hadoop_wire::transfer::messages::{Ack, Response, Status};

/// A success response. Go's client hangs on a response of under five bytes, hence the empty `first_bad_link`.
pub(super) fn success() -> Response {
    Response { first_bad_link: Some(String::new()), ..Response::default() }
}

#[derive(Debug)]
pub(super) struct TransferError {
    status: Status,
    pub(super) message: String,
    /// The node at fault, if it is one further down the pipeline.
    link: Option<String>,
}

impl TransferError {
    pub(super) fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), link: None }
    }

    /// Attributes the error to another node.
    pub(super) fn at(self, link: &str) -> Self {
        Self { link: Some(link.to_owned()), ..self }
    }

    pub(super) fn into_response(self) -> Response {
        let first_bad_link = Some(self.link.unwrap_or_default());
        let message = Some(self.message);
        Response { status: self.status.into(), first_bad_link, message, ..Response::default() }
    }

    /// After pipeline setup, the only other node that an error can be attributed to is the next one.
    pub(super) fn into_ack(self, seqno: i64) -> Ack {
        let ours = self.link.map(|_| Status::Success);
        Ack {
            seqno,
            replies: ours.into_iter().chain([self.status]).map(i32::from).collect(),
            message: Some(self.message),
        }
    }
}

impl From<io::Error> for TransferError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::new(Status::Error, "its disk ran out of space"),
            ErrorKind::UnexpectedEof => Self::new(Status::Error, "it hung up"),
            ErrorKind::WouldBlock | ErrorKind::TimedOut => Self::new(Status::Error, "the connection fell silent"),
            ErrorKind::AlreadyExists => Self::new(Status::ErrorExists, error.to_string()),
            ErrorKind::InvalidInput => Self::new(Status::ErrorInvalid, error.to_string()),
            ErrorKind::Unsupported => Self::new(Status::ErrorUnsupported, error.to_string()),
            _ => Self::new(Status::Error, error.to_string()),
        }
    }
}
