//! Tokens: `dfs1.CLAIMS.SIGNATURE`, where the claims are JSON, and both parts are in URL-safe Base64.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Identity, Purpose, Secret};
use crate::{Error, Result};

const PREFIX: &str = "dfs1.";
/// A token must fit in a browser's cookie.
const MAX_TOKEN_BYTES: usize = 4000;
const MAX_LIFETIME: Duration = Duration::from_hours(24 * 3650);
/// A server signs a new token for each request, so this only has to cover the difference between two clocks.
const SERVER_TOKEN_LIFETIME: Duration = Duration::from_mins(15);

/// Identifies a token without revealing it.
pub type TokenId = Uuid;

/// The signed contents of a token. Times are in milliseconds since the epoch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Claims {
    pub id: TokenId,
    #[serde(flatten)]
    pub user: Identity,
    /// Its bearer has the secret. No user is ever given such a token.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub server: bool,
    pub issued: u64,
    pub expires: u64,
}

impl Claims {
    pub fn new(user: Identity, lifetime: Duration) -> Result<Self> {
        if lifetime.is_zero() || lifetime > MAX_LIFETIME {
            return Err(Error::InvalidArgument { reason: "a token lasts more than no time, and at most 3650d".into() });
        }
        let issued = now_millis();
        Ok(Self { id: Uuid::new_v4(), user, server: false, issued, expires: issued + lifetime.as_millis() as u64 })
    }

    pub(super) fn of_a_server() -> Self {
        let user = Identity { admin: true, .."dfs".into() };
        let issued = now_millis();
        Self { id: Uuid::nil(), user, server: true, issued, expires: issued + SERVER_TOKEN_LIFETIME.as_millis() as u64 }
    }

    pub fn check_unexpired(&self) -> Result<()> {
        if now_millis() < self.expires {
            return Ok(());
        }
        let when = humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_millis(self.expires));
        let advice = if self.server { "check the servers' clocks" } else { "ask for a new one" };
        Err(unauthenticated(format!("the token expired at {when}; {advice}")))
    }

    /// The user that a request naming `claimed` acts as: the bearer, unless an admin names someone else.
    pub fn acting_as(&self, claimed: Identity) -> Result<Identity> {
        match &self.user {
            own if own.name == claimed.name && !self.server => Ok(own.clone()),
            own if own.admin => Ok(claimed),
            own => Err(Error::Forbidden { reason: format!("the token is {own}'s, who may not act as {claimed}") }),
        }
    }
}

/// A bearer token. `Debug` hides its text, which only [`reveal`](Self::reveal) gives.
#[derive(Clone)]
pub struct Token {
    text: String,
    claims: Claims,
}

impl Token {
    pub fn sign(claims: &Claims, secret: &Secret) -> Self {
        let signed = PREFIX.to_owned() + &BASE64.encode(serde_json::to_vec(claims).expect("claims are plain data"));
        let signature = BASE64.encode(secret.sign(Purpose::Token, signed.as_bytes()));
        Self { text: format!("{signed}.{signature}"), claims: claims.clone() }
    }

    /// Returns the claims if `secret` signed them and they have not expired. Only the NameNode can check revocation.
    pub fn verify(&self, secret: &Secret) -> Result<&Claims> {
        let (signed, signature) = self.parts();
        if !secret.verify(Purpose::Token, signed.as_bytes(), &signature) {
            return Err(unauthenticated("the token was not signed with this cluster's secret".to_owned()));
        }
        self.claims.check_unexpired().map(|()| &self.claims)
    }

    /// The claims, without verifying the signature.
    pub fn unverified(&self) -> &Claims {
        &self.claims
    }

    pub fn reveal(&self) -> &str {
        &self.text
    }

    /// The signed text, which grants nothing alone, and its signature.
    pub(super) fn parts(&self) -> (&str, Vec<u8>) {
        let (signed, signature) = self.text.rsplit_once('.').unwrap_or_default();
        (signed, BASE64.decode(signature).unwrap_or_default())
    }

    pub(super) fn from_parts(signed: &str, signature: &[u8]) -> Result<Self> {
        format!("{signed}.{}", BASE64.encode(signature)).parse()
    }
}

impl FromStr for Token {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.len() > MAX_TOKEN_BYTES {
            return Err(unauthenticated(format!("a token has at most {MAX_TOKEN_BYTES} bytes")));
        }
        let claims = || {
            let (claims, signature) = text.strip_prefix(PREFIX)?.split_once('.')?;
            BASE64.decode(signature).ok()?;
            serde_json::from_slice(&BASE64.decode(claims).ok()?).ok()
        };
        let malformed = || unauthenticated(format!("that is not a whole token, which starts with `{PREFIX}`"));
        Ok(Self { claims: claims().ok_or_else(malformed)?, text: text.to_owned() })
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Token").field(&self.claims.id).finish()
    }
}

pub(super) fn unauthenticated(reason: String) -> Error {
    Error::Unauthenticated { reason }
}

pub(super) fn now_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

#[cfg(test)]
mod tests {
    use super::super::secret::tests::secret;
    use super::*;

    fn claims(user: Identity) -> Claims {
        Claims::new(user, Duration::from_hours(1)).unwrap()
    }

    #[test]
    fn no_character_of_a_token_can_be_changed_or_left_out() {
        let secret = secret("sixteen bytes ok");
        let ann = claims(Identity { groups: vec!["ops".into()], .."änn".into() });
        let text = Token::sign(&ann, &secret).reveal().to_owned();
        let read = |text: &str| text.parse::<Token>()?.verify(&secret).cloned();
        assert_eq!(read(&format!("{text}\r\n")), Ok(ann));
        for at in 0..text.len() {
            let other = if &text[at..=at] == "A" { "B" } else { "A" };
            for corrupted in [[&text[..at], other, &text[at + 1..]].concat(), text[..at].to_owned()] {
                assert!(matches!(read(&corrupted), Err(Error::Unauthenticated { .. })), "{corrupted}");
            }
        }
    }

    #[test]
    fn a_token_expires_and_never_prints_itself() {
        let secret = secret("sixteen bytes ok");
        let token = Token::sign(&Claims { expires: 86_400_000, ..claims("ann".into()) }, &secret);
        assert!(token.verify(&secret).unwrap_err().to_string().contains("expired at 1970-01-02T00:00:00Z"));
        assert!(!format!("{token:?}").contains(PREFIX));
    }

    #[test]
    fn only_an_admin_acts_as_another_and_nobody_promotes_themselves() {
        let ann = claims("ann".into());
        let boss = claims(Identity { admin: true, .."boss".into() });
        assert_eq!(ann.acting_as(Identity { admin: true, .."ann".into() }), Ok("ann".into()));
        assert!(matches!(ann.acting_as("bob".into()), Err(Error::Forbidden { .. })));
        assert_eq!(boss.acting_as("bob".into()), Ok("bob".into()));
        assert!(boss.acting_as("boss".into()).unwrap().admin);
    }
}
