//! Asks the worker that owns a user. One hop at most, so stale addresses cannot make a loop.

use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header;
use axum::http::request::Parts;
use axum::response::Response;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;

use crate::failure::Failure;

const FORWARDED: &str = "nextact-forwarded";
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Forwarder(Client<HttpConnector, Body>);

impl Forwarder {
    pub fn new() -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        Self(Client::builder(TokioExecutor::new()).build(connector))
    }

    pub async fn ask(&self, owner: &str, original: &Parts) -> Result<Response, Failure> {
        if original.headers.contains_key(FORWARDED) {
            return Err(moving());
        }
        let path = original.uri.path_and_query().map_or("", |path| path.as_str());
        let mut request = Request::get(format!("http://{owner}{path}")).header(FORWARDED, "1");
        if let Some(credentials) = original.headers.get(header::AUTHORIZATION) {
            request = request.header(header::AUTHORIZATION, credentials);
        }
        let request = request.body(Body::empty()).map_err(Failure::internal)?;
        match tokio::time::timeout(PATIENCE, self.0.request(request)).await {
            Ok(Ok(response)) => Ok(response.map(Body::new)),
            _ => Err(Failure::unavailable(format!(
                "the user's worker at {owner} does not answer; try again"
            ))),
        }
    }
}

pub fn moving() -> Failure {
    Failure::unavailable("the user's shard is moving between workers; try again")
}
