//! Authentication middleware for every route of every server. A route needs a token unless it is in `PUBLIC_ROUTES`.

use std::borrow::Cow;
use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{FromRequestParts, MatchedPath, Request};
use axum::http::request::Parts;
use axum::http::{Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::security::{Claims, HadoopToken, Identity, Secret, Token};
use crate::webhdfs::RemoteException;
use crate::{Error, Result};

/// The health check and the web UI's own files, which say nothing of users or their data.
const PUBLIC_ROUTES: [&str; 3] = ["/healthz", "/", "/ui/{*path}"];

/// Checks whether a token is revoked, locally or by asking the NameNode.
pub trait Revocations: Clone + Send + Sync + 'static {
    fn check_unrevoked(&self, claims: &Claims) -> impl Future<Output = Result<()>> + Send;
}

impl<F, R> Revocations for F
where
    F: Fn(Claims) -> R + Clone + Send + Sync + 'static,
    R: Future<Output = Result<()>> + Send,
{
    fn check_unrevoked(&self, claims: &Claims) -> impl Future<Output = Result<()>> + Send {
        self(claims.clone())
    }
}

/// The token that authenticated a request. There is none on a cluster without authentication, where the caller's
/// claimed name is trusted.
#[derive(Debug, Clone, Default)]
pub struct Bearer(Option<Arc<Token>>);

impl Bearer {
    pub fn token(&self) -> Option<&Token> {
        self.0.as_deref()
    }

    pub fn claims(&self) -> Option<&Claims> {
        self.token().map(Token::unverified)
    }

    /// The user that the request acts as. Without authentication, a request that names none acts as `default_user`.
    pub fn user(&self, named: Option<&str>, default_user: &str) -> Result<Identity> {
        match (named, self.claims()) {
            (None, Some(claims)) => Ok(claims.user.clone()),
            _ => self.acting_as(named.unwrap_or(default_user).into()),
        }
    }

    pub(crate) fn acting_as(&self, claimed: Identity) -> Result<Identity> {
        match self.claims() {
            Some(claims) => claims.acting_as(claimed),
            None => Ok(claimed),
        }
    }

    /// Refuses any caller without the cluster's secret, even an admin.
    pub fn require_server(&self) -> Result<()> {
        match self.claims() {
            Some(Claims { server: false, user, .. }) => {
                Err(Error::Forbidden { reason: format!("permission denied for {user}: only a server may do this") })
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn of(request: &Parts) -> Self {
        request.extensions.get().cloned().unwrap_or_default()
    }
}

impl<S: Sync> FromRequestParts<S> for Bearer {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(parts))
    }
}

pub(super) async fn require_token(
    secret: Secret,
    revocations: impl Revocations,
    request: Request,
    next: Next,
) -> Response {
    let (mut head, body) = request.into_parts();
    if !head.extensions.get::<MatchedPath>().is_some_and(|route| PUBLIC_ROUTES.contains(&route.as_str())) {
        match authenticate(&secret, revocations, &head).await {
            Ok(token) => drop(head.extensions.insert(Bearer(Some(Arc::new(token))))),
            Err(error) => return error_response(&head, error),
        }
    }
    next.run(Request::from_parts(head, body)).await
}

async fn authenticate(secret: &Secret, revocations: impl Revocations, request: &Parts) -> Result<Token> {
    let token = request_token(request)?;
    let claims = token.verify(secret)?;
    if !claims.server {
        match revocations.check_unrevoked(claims).await {
            // Serve metrics without the revocation check: monitoring matters most while the NameNode is down.
            Err(Error::Unreachable { .. } | Error::TryAgain { .. } | Error::NotLeader)
                if request.uri.path() == "/metrics" => {}
            result => result?,
        }
    }
    Ok(token)
}

fn request_token(request: &Parts) -> Result<Token> {
    let reason = "this cluster needs a token: set DFS_TOKEN or --token-file, or send `Authorization: Bearer TOKEN`; \
                  a server needs --secret-file";
    match (header_token(request).or_else(|| cookie_token(request)), query_token(request)) {
        (Some(text), _) => text.parse(),
        (_, Some(text)) => HadoopToken::from_url_text(&text).map_or_else(|| text.parse(), |token| token.to_token()),
        (None, None) => Err(Error::Unauthenticated { reason: reason.to_owned() }),
    }
}

fn header_token(request: &Parts) -> Option<&str> {
    let (scheme, token) = request.headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

fn query_token(request: &Parts) -> Option<Cow<'_, str>> {
    if !is_webhdfs(request) {
        return None;
    }
    let mut pairs = url::form_urlencoded::parse(request.uri.query()?.as_bytes());
    pairs.find_map(|(name, value)| name.eq_ignore_ascii_case("delegation").then_some(value))
}

/// Browsers attach cookies to requests from any page, so accept one only for the web UI's download links.
fn cookie_token(request: &Parts) -> Option<&str> {
    let is_download = request.method == Method::GET && request.uri.path() == "/api/v1/files/content";
    if !is_download {
        return None;
    }
    let cookies = request.headers.get(header::COOKIE)?.to_str().ok()?;
    cookies.split(';').find_map(|cookie| cookie.trim().strip_prefix("dfs-token="))
}

fn is_webhdfs(request: &Parts) -> bool {
    request.uri.path().starts_with("/webhdfs/")
}

fn error_response(request: &Parts, error: Error) -> Response {
    tracing::debug!(%error, "a caller was turned away");
    let is_unauthenticated = matches!(error, Error::Unauthenticated { .. });
    if is_unauthenticated && query_token(request).is_some_and(|text| HadoopToken::from_url_text(&text).is_some()) {
        return RemoteException::bad_delegation(error).into_response();
    }
    let challenge = is_unauthenticated.then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
    let response =
        if is_webhdfs(request) { RemoteException::from(error).into_response() } else { error.into_response() };
    (challenge, response).into_response()
}
