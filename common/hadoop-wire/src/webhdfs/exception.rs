//! Errors as WebHDFS clients expect them: the name of a Java class, under one of the few statuses that they read.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use dfs_types::Error;
use serde_json::json;

use crate::exception::{Exception, FILE_NOT_FOUND, ILLEGAL_ARGUMENT, INVALID_PATH, INVALID_TOKEN, IO};

#[derive(Debug)]
pub struct RemoteException {
    status: StatusCode,
    class: &'static str,
    message: String,
}

impl RemoteException {
    /// Hadoop's client looks for this wording to learn that a server lacks an operation.
    pub fn bad_parameter(name: &str, reason: impl Display) -> Self {
        let message = format!("Invalid value for webhdfs parameter \"{name}\": {reason}");
        Self { status: StatusCode::BAD_REQUEST, class: ILLEGAL_ARGUMENT, message }
    }

    pub fn missing(name: &str) -> Self {
        Self::bad_parameter(name, "it is missing")
    }

    /// For a feature of HDFS that `dfs` lacks.
    pub fn unsupported(feature: &str) -> Self {
        let message = format!("dfs does not support {feature}");
        Self { status: StatusCode::BAD_REQUEST, class: "java.lang.UnsupportedOperationException", message }
    }

    /// Hadoop's client reads no 401, and turns this wording back into an `InvalidToken` that has the reason.
    pub(crate) fn bad_delegation(reason: impl Display) -> Self {
        let message = format!("Failed to obtain user group information: {INVALID_TOKEN}: {reason}");
        Self { status: StatusCode::FORBIDDEN, class: "java.lang.SecurityException", message }
    }

    /// A failure that has no class of its own.
    pub fn io(reason: impl Display) -> Self {
        Self { status: StatusCode::FORBIDDEN, class: IO, message: reason.to_string() }
    }
}

impl From<Error> for RemoteException {
    fn from(error: Error) -> Self {
        let is_ours = matches!(error, Error::Internal { .. });
        let Exception { class, message } = error.into();
        let status = match class {
            _ if is_ours => StatusCode::INTERNAL_SERVER_ERROR,
            FILE_NOT_FOUND => StatusCode::NOT_FOUND,
            INVALID_TOKEN => StatusCode::UNAUTHORIZED,
            INVALID_PATH | ILLEGAL_ARGUMENT => StatusCode::BAD_REQUEST,
            _ => StatusCode::FORBIDDEN,
        };
        Self { status, class, message }
    }
}

impl IntoResponse for RemoteException {
    fn into_response(self) -> Response {
        let Self { status, class, message } = self;
        let body = json!({ "exception": class.rsplit('.').next(), "javaClassName": class, "message": message });
        (status, Json(json!({ "RemoteException": body }))).into_response()
    }
}
