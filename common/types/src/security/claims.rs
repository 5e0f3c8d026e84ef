//! What a user's or a server's token says: who holds it, and until when.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Identity;
use crate::{Error, Result};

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

    pub fn for_server() -> Self {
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

/// The error for a token that is not accepted.
pub fn unauthenticated(reason: String) -> Error {
    Error::Unauthenticated { reason }
}

/// The time by which tokens expire, in milliseconds since the epoch.
pub fn now_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claims(user: Identity) -> Claims {
        Claims::new(user, Duration::from_hours(1)).unwrap()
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
