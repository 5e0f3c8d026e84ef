//! A token in the form of Hadoop's delegation tokens, which is the only one that its clients can hold.
//!
//! It is the same token in another encoding. The identifier is Hadoop's own fields, which only clients read, followed
//! by the signed text. The password is the signature. So converting takes no secret, and expiry, revocation and
//! rotation cover both forms at once.

use std::collections::BTreeSet;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use dfs_net::security::{Purpose, Secret, Signature, Token};
use dfs_types::security::{Claims, unauthenticated};
use dfs_types::{Error, Result};

use crate::vlong::{push_vlong, take_vlong};

const IDENTIFIER_VERSION: u8 = 0;
/// Java sends it in Base64, within a SASL message of at most 4,096 bytes.
const MAX_IDENTIFIER_BYTES: usize = 2800;
/// The magic of a `Credentials` file, and the older of its two formats, which every version reads.
const FILE_HEADER: &[u8] = b"HDTS\0";

/// A public identifier, and the password that only its bearer knows. Block tokens have this form too.
#[derive(Clone)]
pub struct HadoopToken {
    pub identifier: Vec<u8>,
    pub password: Vec<u8>,
}

impl HadoopToken {
    pub fn of(token: &Token) -> Result<Self> {
        let Claims { user, issued, expires, .. } = token.unverified();
        let (signed, password) = token.parts();
        let mut identifier = vec![IDENTIFIER_VERSION];
        // The owner, the renewer and the real user. YARN and Spark do not try to renew a token that has no renewer.
        push_fields(&mut identifier, &[user.name.as_bytes(), b"", b""]);
        // The dates, a sequence number and the id of a key.
        for number in [*issued, *expires, 0, 0] {
            push_vlong(&mut identifier, number.cast_signed());
        }
        identifier.extend(signed.as_bytes());
        if identifier.len() > MAX_IDENTIFIER_BYTES {
            let reason = "the token is too long for Hadoop's clients; name fewer groups".to_owned();
            return Err(Error::InvalidArgument { reason });
        }
        Ok(Self { identifier, password })
    }

    /// The token in our own form, which is yet to be verified.
    pub fn to_token(&self) -> Result<Token> {
        Token::from_parts(signed_text(&self.identifier).ok_or_else(not_ours)?, &self.password)
    }

    /// The password that a user's token with this identifier has, under each accepted secret.
    pub fn passwords(secret: &Secret, identifier: &[u8]) -> Result<Vec<Signature>> {
        let signed = signed_text(identifier).ok_or_else(not_ours)?;
        Token::from_parts(signed, &[])?.unverified().check_unexpired()?;
        Ok(secret.signatures(Purpose::Token, signed.as_bytes()))
    }

    /// Reads what Java's client sends as `delegation=`, and leaves out the kind and the service at its end.
    pub fn from_url_text(text: &str) -> Option<Self> {
        let bytes = URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()?;
        let rest = &mut bytes.as_slice();
        Some(Self { identifier: take_field(rest)?.to_vec(), password: take_field(rest)?.to_vec() })
    }

    /// The contents of a file for `HADOOP_TOKEN_FILE_LOCATION`. A client picks its token by kind and service, so the
    /// file repeats this one for each pair.
    pub fn to_file(&self, kinds_and_services: &[(&str, String)]) -> Vec<u8> {
        let mut file = FILE_HEADER.to_vec();
        push_vlong(&mut file, kinds_and_services.len() as i64);
        let mut services = BTreeSet::new();
        for (kind, service) in kinds_and_services {
            // Java keeps one token under each alias, and asks the server for another if none is the service's name.
            let alias = if services.insert(service) { service.clone() } else { format!("{kind} {service}") };
            let fields = [alias.as_bytes(), &self.identifier, &self.password, kind.as_bytes(), service.as_bytes()];
            push_fields(&mut file, &fields);
        }
        let secret_keys = 0;
        push_vlong(&mut file, secret_keys);
        file
    }
}

impl fmt::Debug for HadoopToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HadoopToken").finish_non_exhaustive()
    }
}

fn signed_text(mut identifier: &[u8]) -> Option<&str> {
    identifier = identifier.strip_prefix(&[IDENTIFIER_VERSION])?;
    (0..3).try_for_each(|_| take_field(&mut identifier).map(drop))?;
    (0..4).try_for_each(|_| take_vlong(&mut identifier).map(drop))?;
    str::from_utf8(identifier).ok().filter(|signed| !signed.is_empty())
}

fn not_ours() -> Error {
    unauthenticated("that token is not from dfs; `dfs token create --hadoop-file` makes one".to_owned())
}

fn push_fields(output: &mut Vec<u8>, fields: &[&[u8]]) {
    for field in fields {
        push_vlong(output, field.len() as i64);
        output.extend(*field);
    }
}

fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = take_vlong(bytes)?.try_into().ok()?;
    bytes.split_off(..length)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use dfs_types::security::Identity;

    use super::*;
    use crate::fixture::secret;

    fn token(user: Identity, secret: &Secret) -> Token {
        Token::sign(&Claims::new(user, Duration::from_hours(1)).unwrap(), secret)
    }

    #[test]
    fn whatever_is_changed_or_cut_a_token_says_the_same_or_is_refused() {
        let secret = secret("sixteen bytes ok");
        let ann = token("änn".into(), &secret);
        let HadoopToken { identifier, password } = HadoopToken::of(&ann).unwrap();
        let mut bytes = Vec::new();
        push_fields(&mut bytes, &[&identifier, &password]);
        let read = |bytes: &[u8]| {
            let token = HadoopToken::from_url_text(&URL_SAFE_NO_PAD.encode(bytes))?.to_token().ok()?;
            token.verify(&secret).ok().cloned()
        };
        assert_eq!(read(&bytes).as_ref(), Some(ann.unverified()));
        for at in 0..bytes.len() {
            assert_eq!(read(&bytes[..at]), None);
            let mut changed = bytes.clone();
            changed[at] ^= 0x81;
            assert!(read(&changed).is_none_or(|claims| claims == *ann.unverified()), "byte {at}");
        }
    }

    #[test]
    fn a_token_that_java_could_not_send_is_not_made() {
        let crowded = Identity { groups: vec!["group".to_owned(); 300], .."ann".into() };
        let error = HadoopToken::of(&token(crowded, &secret("sixteen bytes ok"))).unwrap_err();
        assert!(error.to_string().contains("fewer groups"));
    }
}
