//! Who may read users' lists and sessions.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use constant_time_eq::constant_time_eq;
use nextact_scorer::Live;

use crate::failure::Failure;
use crate::forward;

#[derive(Clone)]
pub enum Guard {
    Token(Arc<str>),
    /// Anyone on this machine.
    Loopback,
    /// Reachable from elsewhere, and no token is set.
    Closed,
}

impl Guard {
    pub fn new(token: Option<String>, address: SocketAddr) -> Self {
        match token {
            Some(token) => Self::Token(token.into()),
            None if address.ip().is_loopback() => Self::Loopback,
            None => Self::Closed,
        }
    }

    fn check(&self, headers: &HeaderMap) -> Result<(), Failure> {
        let refuse = |status, cause: &str| Err(Failure(status, cause.to_owned()));
        match self {
            Self::Token(token)
                if token_in(headers)
                    .is_some_and(|given| constant_time_eq(&given, token.as_bytes())) =>
            {
                Ok(())
            }
            Self::Token(_) => refuse(
                StatusCode::UNAUTHORIZED,
                "give the token, as `Authorization: Bearer TOKEN` or as the password",
            ),
            Self::Closed => refuse(
                StatusCode::UNAUTHORIZED,
                "this address is not loopback, so the worker needs the setting http_token",
            ),
            // A web page can point a name of its own at 127.0.0.1, and so read the answers.
            Self::Loopback if names_another_host(headers) => refuse(
                StatusCode::FORBIDDEN,
                "this host name is refused; use localhost or an IP address in the URL, or set http_token",
            ),
            Self::Loopback => Ok(()),
        }
    }
}

pub async fn admit(
    State((guard, live)): State<(Guard, Arc<Live>)>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    // Another worker shows a proof in place of the token.
    if !(matches!(guard, Guard::Token(_)) && forward::is_proven(&live.peers, &request)) {
        let accepted = request.headers().get(header::ACCEPT).map(HeaderValue::as_bytes);
        match guard.check(request.headers()) {
            Err(refusal) if accepted.is_some_and(|it| it.starts_with(b"text/html")) => {
                let (head, _) = refusal.into_response().into_parts();
                let advice = head.headers.get(header::WWW_AUTHENTICATE).cloned();
                let advice = advice.map(|it| [(header::WWW_AUTHENTICATE, it)]);
                return Ok((head.status, advice, Html(include_str!("../assets/refused.html")))
                    .into_response());
            }
            checked => checked?,
        }
    }
    let mut response = next.run(request).await;
    let safety = [
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'self'; img-src https: http: data:; frame-ancestors 'none'",
        ),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response
        .headers_mut()
        .extend(safety.map(|(name, value)| (name, HeaderValue::from_static(value))));
    Ok(response)
}

fn token_in(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, credentials) =
        headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(credentials.into()),
        "basic" => Some(
            BASE64_STANDARD
                .decode(credentials)
                .ok()?
                .splitn(2, |byte| *byte == b':')
                .nth(1)?
                .to_vec(),
        ),
        _ => None,
    }
}

fn names_another_host(headers: &HeaderMap) -> bool {
    let is_here = |host: &str| {
        host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    };
    headers.get(header::HOST).is_some_and(|host| {
        !Authority::try_from(host.as_bytes()).is_ok_and(|named| is_here(named.host()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_beyond_loopback_admits_nobody_without_a_token() {
        let guard = Guard::new(None, "0.0.0.0:8480".parse().unwrap());
        let headers = HeaderMap::from_iter([(header::HOST, HeaderValue::from_static("localhost"))]);
        assert!(
            guard
                .check(&headers)
                .is_err_and(|Failure(status, _)| status == StatusCode::UNAUTHORIZED)
        );
    }
}
