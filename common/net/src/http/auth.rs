//! Authentication middleware for every route of every server. With a secret, a route needs a token unless it is in
//! `PUBLIC_ROUTES`. Without one, it needs an admitted account unless it is in `MONITORING_ROUTES`.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{FromRequestParts, MatchedPath, Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use dfs_types::security::{Claims, Identity};
use dfs_types::{Error, Result};

use crate::security::{Secret, Token};

/// The health check and the web UI's own files, which say nothing of users or their data.
const PUBLIC_ROUTES: [&str; 3] = ["/healthz", "/", "/ui/{*path}"];
/// Each server answers these itself, and never by forwarding. Monitoring runs under an account of its own.
const MONITORING_ROUTES: [&str; 2] = ["/healthz", "/metrics"];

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

/// How a foreign protocol on our port, such as WebHDFS, carries tokens and reports that it refuses one.
#[derive(Debug, Clone, Copy)]
pub struct AuthScheme {
    /// The scheme applies to the paths that start with this.
    pub prefix: &'static str,
    /// Finds the token of a request that has no `Authorization` header.
    pub token: fn(&Parts) -> Option<Result<Token>>,
    pub refusal: fn(&Parts, Error) -> Response,
}

impl AuthScheme {
    /// For our own routes.
    pub(super) const NATIVE: Self = Self {
        prefix: "/",
        token: |request| cookie_token(request).map(str::parse),
        refusal: |_, error| error.into_response(),
    };

    fn or_native(self, request: &Parts) -> Self {
        if request.uri.path().starts_with(self.prefix) { self } else { Self::NATIVE }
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

    pub fn of(request: &Parts) -> Self {
        request.extensions.get().cloned().unwrap_or_default()
    }
}

impl<S: Sync> FromRequestParts<S> for Bearer {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(parts))
    }
}

/// Marks the requests of a connection whose account is not admitted.
#[derive(Debug, Clone)]
pub(super) struct Stranger(pub(super) Error);

/// Runs before any forwarding, since the next server would see only this one's account.
pub(super) async fn refuse_strangers(State(scheme): State<AuthScheme>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let stranger = head.extensions.remove::<Stranger>().filter(|_| !is_among(&MONITORING_ROUTES, &head));
    let Some(Stranger(error)) = stranger else { return next.run(Request::from_parts(head, body)).await };
    // A browser shows the web UI's refusal to a person. `Accept` cannot tell: Java's WebHDFS client also asks for HTML.
    let response = if head.uri.path() == "/" {
        (StatusCode::FORBIDDEN, format!("{error}\n")).into_response()
    } else {
        error_response(scheme.or_native(&head), &head, error)
    };
    // The decision is made once for a connection, so a caller that may try again needs a new one.
    ([(header::CONNECTION, "close")], response).into_response()
}

fn is_among(routes: &[&str], request: &Parts) -> bool {
    request.extensions.get::<MatchedPath>().is_some_and(|route| routes.contains(&route.as_str()))
}

pub(super) async fn require_token(
    secret: Secret,
    revocations: impl Revocations,
    scheme: AuthScheme,
    request: Request,
    next: Next,
) -> Response {
    let (mut head, body) = request.into_parts();
    let scheme = scheme.or_native(&head);
    if !is_among(&PUBLIC_ROUTES, &head) {
        match authenticate(&secret, revocations, scheme, &head).await {
            Ok(token) => drop(head.extensions.insert(Bearer(Some(Arc::new(token))))),
            Err(error) => return error_response(scheme, &head, error),
        }
    }
    next.run(Request::from_parts(head, body)).await
}

async fn authenticate(
    secret: &Secret,
    revocations: impl Revocations,
    scheme: AuthScheme,
    request: &Parts,
) -> Result<Token> {
    let token = request_token(scheme, request)?;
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

fn request_token(scheme: AuthScheme, request: &Parts) -> Result<Token> {
    let reason = "this cluster needs a token: set DFS_TOKEN or --token-file, or send `Authorization: Bearer TOKEN`; \
                  a server needs --secret-file";
    let token = header_token(request).map(str::parse).or_else(|| (scheme.token)(request));
    token.unwrap_or_else(|| Err(Error::Unauthenticated { reason: reason.to_owned() }))
}

fn header_token(request: &Parts) -> Option<&str> {
    let (scheme, token) = request.headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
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

fn error_response(scheme: AuthScheme, request: &Parts, error: Error) -> Response {
    tracing::debug!(%error, "a caller was turned away");
    let response = (scheme.refusal)(request, error);
    let challenge = (response.status() == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
    (challenge, response).into_response()
}
