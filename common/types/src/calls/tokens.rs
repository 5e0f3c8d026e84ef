//! Calls about tokens that were revoked, which only the NameNode knows.

use serde::{Deserialize, Serialize};

use crate::security::{Claims, TokenId};

crate::calls! {
    for Users;
    "revoke": Revoke => (),
}

crate::calls! {
    for Servers;
    "check-unrevoked": CheckUnrevoked => (),
}

/// Revokes tokens. Only a superuser may call it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Revoke {
    Token(TokenId),
    /// Every token that this user was issued so far.
    User(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckUnrevoked(pub Claims);
