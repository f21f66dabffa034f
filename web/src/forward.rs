//! Asks the worker that serves a user. One hop at most, so stale addresses cannot make a loop.
//!
//! A request's proof holds for one address, path and body, and an answer's for that request alone. So
//! whoever takes over a worker's old address can neither use the request nor make up an answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::Response;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use nextact_schemas::WallClock;
use nextact_scorer::{Live, Peers};
use parking_lot::Mutex;

use crate::failure::Failure;

/// The time of asking in Unix seconds, a nonce and, if there is a body, its proof.
const STAMP: &str = "nextact-forwarded";
const PROOF: &str = "nextact-proof";
const PATIENCE: Duration = Duration::from_secs(2);
/// How long a worker that has timed out is left alone.
const RESPITE: Duration = Duration::from_secs(1);
const MOST_SKEW_SECONDS: f64 = 600.0;
pub const MOST_REQUEST_BYTES: usize = 2 << 20;
const MOST_ANSWER_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub struct Forwarder {
    client: Client<HttpConnector, Body>,
    /// The workers that have timed out, and when one request may try each again.
    silent: Arc<Mutex<HashMap<String, Instant>>>,
}

impl Forwarder {
    pub fn new() -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(Duration::from_secs(30))
            .pool_max_idle_per_host(32)
            .build(connector);
        Self { client, silent: Arc::default() }
    }

    /// `None` if the worker gives no answer that can be passed on.
    pub async fn ask(
        &self,
        peers: &Peers,
        owner: &str,
        asked: &Parts,
        body: Bytes,
    ) -> Option<Response> {
        if !self.may_try(owner, Instant::now()) {
            return None;
        }
        // Twice, because a pooled connection may just have been closed.
        let attempts = async {
            match self.ask_once(peers, owner, asked, &body).await {
                None => self.ask_once(peers, owner, asked, &body).await,
                answer => answer,
            }
        };
        let outcome = tokio::time::timeout(PATIENCE, attempts).await;
        match outcome {
            Ok(_) => self.silent.lock().remove(owner),
            Err(_) => self.silent.lock().insert(owner.to_owned(), Instant::now() + RESPITE),
        };
        outcome.ok()?.filter(|answer| answer.status() == StatusCode::OK)
    }

    fn may_try(&self, owner: &str, now: Instant) -> bool {
        match self.silent.lock().get_mut(owner) {
            Some(retry_at) if *retry_at > now => false,
            Some(retry_at) => {
                *retry_at = now + PATIENCE + RESPITE;
                true
            }
            None => true,
        }
    }

    async fn ask_once(
        &self,
        peers: &Peers,
        owner: &str,
        asked: &Parts,
        body: &Bytes,
    ) -> Option<Response> {
        let (uri, sent) = (&asked.uri, WallClock::System.now().seconds());
        let stamp = format!("{sent:.0} {:016x} {}", fastrand::u64(..), body_proof(peers, body));
        let stamp = stamp.trim_end();
        let proof = peers.prove(&request_statement(owner, uri, stamp));
        // The proof is of the body, which the answer to a HEAD would lack.
        let method = if asked.method == Method::HEAD { &Method::GET } else { &asked.method };
        let request =
            Request::builder().method(method).uri(format!("http://{owner}{}", path_of(uri)));
        let request =
            request.header(STAMP, stamp).header(PROOF, &proof).body(body.clone().into()).ok()?;
        let (mut head, body) = self.client.request(request).await.ok()?.into_parts();
        let body = to_bytes(Body::new(body), MOST_ANSWER_BYTES).await.ok()?;
        let statement = [b"answer", proof.as_bytes(), head.status.as_str().as_bytes(), &body];
        let is_proven = peers.verifies(&statement, text_of(&head.headers, PROOF));
        // These concern only the hop between the workers.
        [PROOF, "connection"].into_iter().for_each(|name| drop(head.headers.remove(name)));
        is_proven.then(|| Response::from_parts(head, body.into()))
    }
}

pub fn is_forwarded(headers: &HeaderMap) -> bool {
    headers.contains_key(STAMP)
}

/// Whether a worker with our token has lately sent this very request, to us.
pub fn is_proven(peers: &Peers, request: &Request) -> bool {
    let [stamp, proof] = [STAMP, PROOF].map(|name| text_of(request.headers(), name));
    let sent = stamp.split(' ').next().and_then(|seconds| seconds.parse::<f64>().ok());
    sent.is_some_and(|sent| (WallClock::System.now().seconds() - sent).abs() < MOST_SKEW_SECONDS)
        && peers.verifies(&request_statement(peers.own_address(), request.uri(), stamp), proof)
}

/// Checks a forwarded request's body, and adds our proof to the answer.
pub async fn prove_answer(
    State(live): State<Arc<Live>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    if !is_proven(&live.peers, &request) {
        return Ok(next.run(request).await);
    }
    let asked = text_of(request.headers(), PROOF).to_owned();
    let (head, body) = request.into_parts();
    let body = to_bytes(body, MOST_REQUEST_BYTES).await.map_err(Failure::bad_request)?;
    if text_of(&head.headers, STAMP).split(' ').nth(2).unwrap_or_default()
        != body_proof(&live.peers, &body)
    {
        return Err(Failure(
            StatusCode::UNAUTHORIZED,
            "the body does not match its signature; check any proxy between the workers".into(),
        ));
    }
    let (mut head, body) = next.run(Request::from_parts(head, body.into())).await.into_parts();
    let body = to_bytes(body, MOST_ANSWER_BYTES).await.map_err(Failure::internal)?;
    let proof =
        live.peers.prove(&[b"answer", asked.as_bytes(), head.status.as_str().as_bytes(), &body]);
    head.headers.insert(PROOF, HeaderValue::try_from(proof).map_err(Failure::internal)?);
    Ok(Response::from_parts(head, body.into()))
}

fn body_proof(peers: &Peers, body: &[u8]) -> String {
    if body.is_empty() { String::new() } else { peers.prove(&[b"body", body]) }
}

fn request_statement<'a>(address: &'a str, uri: &'a Uri, stamp: &'a str) -> [&'a [u8]; 4] {
    ["request", address, path_of(uri), stamp].map(str::as_bytes)
}

fn path_of(uri: &Uri) -> &str {
    uri.path_and_query().map_or("", |path| path.as_str())
}

fn text_of<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
