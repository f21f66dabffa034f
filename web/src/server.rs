use std::net::{SocketAddr, TcpListener};

use axum::Router;
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::serve::ListenerExt;
use prometheus::{TEXT_FORMAT, TextEncoder};
use tokio::runtime::Runtime;

use crate::failure::Failure;
use crate::guard::{self, Guard};
use crate::{Site, api, dashboard};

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
    pub fn start(address: &str, site: Site) -> Result<Self, ListenError> {
        Self::serve(address, site)
            .map_err(|cause| ListenError { address: address.to_owned(), cause })
    }

    fn serve(address: &str, site: Site) -> std::io::Result<Self> {
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let runtime =
            tokio::runtime::Builder::new_multi_thread().thread_name("http").enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        runtime.spawn(axum::serve(listener, routes(site, address)).into_future());
        Ok(Self { address, _runtime: runtime })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

fn routes(Site { readiness, token, worker }: Site, address: SocketAddr) -> Router {
    let ready = move || async move {
        match readiness() {
            Ok(()) => (StatusCode::OK, "ready\n".to_owned()),
            Err(waiting) => (StatusCode::SERVICE_UNAVAILABLE, format!("{waiting}\n")),
        }
    };
    let mut routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready));
    if let Some((live, overview)) = worker {
        let guard = from_fn_with_state(Guard::new(token, address), guard::admit);
        routes =
            routes.merge(api::routes(live).merge(dashboard::routes(overview)).route_layer(guard));
    }
    routes.fallback(async || Failure(StatusCode::NOT_FOUND, "there is nothing at this path".into()))
}

async fn metrics() -> Result<impl IntoResponse, Failure> {
    let text =
        TextEncoder::new().encode_to_string(&prometheus::gather()).map_err(Failure::internal)?;
    Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], text))
}
