//! Tokens: `dfs1.CLAIMS.SIGNATURE`, where the claims are JSON, and both parts are in URL-safe Base64.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use dfs_types::security::{Claims, unauthenticated};
use dfs_types::{Error, Result};

use super::{Purpose, Secret};

const PREFIX: &str = "dfs1.";
/// A token must fit in a browser's cookie.
const MAX_TOKEN_BYTES: usize = 4000;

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
    #[doc(hidden)]
    pub fn parts(&self) -> (&str, Vec<u8>) {
        let (signed, signature) = self.text.rsplit_once('.').unwrap_or_default();
        (signed, BASE64.decode(signature).unwrap_or_default())
    }

    #[doc(hidden)]
    pub fn from_parts(signed: &str, signature: &[u8]) -> Result<Self> {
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use dfs_types::security::Identity;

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
        let mut expired = claims("ann".into());
        expired.expires = 86_400_000;
        let token = Token::sign(&expired, &secret);
        assert!(token.verify(&secret).unwrap_err().to_string().contains("expired at 1970-01-02T00:00:00Z"));
        assert!(!format!("{token:?}").contains(PREFIX));
    }
}
