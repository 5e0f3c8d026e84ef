//! DIGEST-MD5 (RFC 2831), by which a client proves that it knows a token's password without sending it.
//!
//! The user's name is the token's identifier, and both that and the password are in Base64. Only the quality of
//! protection `auth` is offered: what follows the handshake is neither signed nor encrypted.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use dfs_net::security::Signature;
use dfs_types::{Error, Result};
use md5::{Digest, Md5};
use subtle::ConstantTimeEq;
use uuid::Uuid;

use super::headers::SaslAuth;
use crate::delegation_token::HadoopToken;

/// Hadoop's name for both the realm and the server.
const REALM: &str = "default";
/// The protocol, which is empty, and the server.
const URI: &str = "/default";

/// Valid for one connection, so that a recorded response cannot be replayed.
#[derive(Debug)]
pub(super) struct Challenge {
    nonce: String,
}

/// The inputs to both sides' digests.
pub(super) struct DigestParams<'a> {
    pub(super) user: &'a str,
    pub(super) realm: &'a str,
    pub(super) uri: &'a str,
    pub(super) nonce: &'a str,
    pub(super) client_nonce: &'a str,
}

impl Challenge {
    pub(super) fn random() -> Self {
        Self { nonce: Uuid::new_v4().simple().to_string() }
    }

    pub(super) fn offer(&self) -> SaslAuth {
        SaslAuth {
            method: "TOKEN".to_owned(),
            mechanism: "DIGEST-MD5".to_owned(),
            protocol: String::new(),
            server: REALM.to_owned(),
            challenge: format!(r#"realm="{REALM}",nonce="{}",qop="auth",charset=utf-8,algorithm=md5-sess"#, self.nonce),
        }
    }

    /// Returns the token that `response` proves, and the server's proof. Values that the client only echoes are taken
    /// from our own challenge, so a response that changes them does not match.
    pub(super) fn check(
        &self,
        response: &[u8],
        passwords: impl FnOnce(&[u8]) -> Result<Vec<Signature>>,
    ) -> Result<(HadoopToken, String)> {
        let malformed = || Error::Unauthenticated { reason: "the DIGEST-MD5 response is malformed".to_owned() };
        let stated = |name| directive(str::from_utf8(response).unwrap_or_default(), name).ok_or_else(malformed);
        let params = DigestParams::new(stated("username")?, &self.nonce, stated("cnonce")?);
        let digest = stated("response")?;
        let identifier = BASE64.decode(params.user).map_err(|_| malformed())?;
        for password in passwords(&identifier)? {
            let encoded = BASE64.encode(password);
            if params.client_response(&encoded).as_bytes().ct_eq(digest.as_bytes()).into() {
                return Ok((HadoopToken { identifier, password: password.into() }, params.server_response(&encoded)));
            }
        }
        Err(Error::Unauthenticated { reason: "the token was not signed with this cluster's secret".to_owned() })
    }
}

impl<'a> DigestParams<'a> {
    pub(super) fn new(user: &'a str, nonce: &'a str, client_nonce: &'a str) -> Self {
        Self { user, realm: REALM, uri: URI, nonce, client_nonce }
    }

    pub(super) fn client_response(&self, password: &str) -> String {
        self.digest(password, "AUTHENTICATE")
    }

    pub(super) fn server_response(&self, password: &str) -> String {
        format!("rspauth={}", self.digest(password, ""))
    }

    fn digest(&self, password: &str, method: &str) -> String {
        let Self { user, realm, uri, nonce, client_nonce } = self;
        let login = Md5::digest(format!("{user}:{realm}:{password}"));
        let session = Md5::new().chain_update(login).chain_update(format!(":{nonce}:{client_nonce}")).finalize();
        let session = hex::encode(session);
        let request = hex::encode(Md5::digest(format!("{method}:{uri}")));
        hex::encode(Md5::digest(format!("{session}:{nonce}:00000001:{client_nonce}:auth:{request}")))
    }
}

/// One value of `a="b",c=d`. Those that we read are Base64 or hexadecimal, so they hold no comma and no escape.
pub(super) fn directive<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = message.split(',').filter_map(|pair| pair.trim().split_once('='));
    pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim_matches('"'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digests_are_those_of_the_rfcs_example() {
        let (realm, uri) = ("elwood.innosoft.com", "imap/elwood.innosoft.com");
        let params =
            DigestParams { user: "chris", realm, uri, nonce: "OA6MG9tEQGm2hh", client_nonce: "OA6MHXh6VqTrRk" };
        assert_eq!(params.client_response("secret"), "d388dad90d4bbd760a152321f2143af7");
        assert_eq!(params.server_response("secret"), "rspauth=ea40f60335c427b5527b84dbabcdfffd");
    }
}
