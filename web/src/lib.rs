//! HTTP: Prometheus metrics and health.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus::{TEXT_FORMAT, TextEncoder};
use tokio::runtime::Runtime;

/// Says what the process is still waiting for, if anything.
pub type Readiness = Arc<dyn Fn() -> Result<(), String> + Send + Sync>;

#[derive(Debug, thiserror::Error)]
#[error("cannot serve HTTP on {address}: {cause}. Choose another address with --http")]
pub struct ListenError {
    address: String,
    cause: std::io::Error,
}

/// Serves until it is dropped.
pub struct Server {
    address: SocketAddr,
    _runtime: Runtime,
}

impl Server {
    pub fn start(address: &str, readiness: Readiness) -> Result<Self, ListenError> {
        Self::serve(address, routes(readiness))
            .map_err(|cause| ListenError { address: address.to_owned(), cause })
    }

    fn serve(address: &str, routes: Router) -> std::io::Result<Self> {
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("http")
            .enable_all()
            .build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        runtime.spawn(axum::serve(listener, routes).into_future());
        Ok(Self { address, _runtime: runtime })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

fn routes(readiness: Readiness) -> Router {
    let ready = move || async move {
        match readiness() {
            Ok(()) => (StatusCode::OK, "ready\n".to_owned()),
            Err(waiting) => (StatusCode::SERVICE_UNAVAILABLE, format!("{waiting}\n")),
        }
    };
    Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
}

async fn metrics() -> impl IntoResponse {
    let text = TextEncoder::new().encode_to_string(&prometheus::gather());
    let text = text.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()));
    text.map(|text| ([(header::CONTENT_TYPE, TEXT_FORMAT)], text))
}
