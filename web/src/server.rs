use std::net::{SocketAddr, TcpListener};

use axum::Router;
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus::{TEXT_FORMAT, TextEncoder};
use rustix::process::{Resource, getrlimit};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::connections::{self, Limits};
use crate::failure::Failure;
use crate::guard::{self, Guard};
use crate::{Site, api, console, forward};

#[derive(Debug, thiserror::Error)]
#[error("cannot serve HTTP on {address}: {cause}. Choose another address with --http")]
pub struct ListenError {
    address: String,
    cause: std::io::Error,
}

/// Serves until it is dropped.
pub struct Server {
    address: SocketAddr,
    /// Dropping the sender stops the task.
    serving: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    runtime: Option<Runtime>,
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((runtime, (stop, task))) = self.runtime.take().zip(self.serving.take()) {
            drop(stop);
            let _ = runtime.block_on(task);
            // A handler may still be waiting for Kafka or the store.
            runtime.shutdown_background();
        }
    }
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
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime =
            runtime.thread_name("http").max_blocking_threads(8 * cores).enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let limits =
            Limits::for_open_files(getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX));
        let (stop, stopped) = oneshot::channel();
        let task =
            runtime.spawn(connections::serve(listener, routes(site, address), limits, stopped));
        Ok(Self { address, serving: Some((stop, task)), runtime: Some(runtime) })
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
    let hint = match worker {
        Some(_) => "/openapi.json lists the routes",
        None => "a trainer serves only /metrics, /healthz and /readyz",
    };
    if let Some((live, sources)) = worker {
        let guard = from_fn_with_state((Guard::new(token, address), live.clone()), guard::admit);
        let proof = from_fn_with_state(live.clone(), forward::prove_answer);
        let api = api::routes(live.clone()).route_layer(proof);
        routes = routes.merge(api.merge(console::routes(live, sources)).route_layer(guard));
    }
    routes.fallback(async move || {
        Failure(StatusCode::NOT_FOUND, format!("there is nothing at this path; {hint}"))
    })
}

async fn metrics() -> Result<impl IntoResponse, Failure> {
    let text =
        TextEncoder::new().encode_to_string(&prometheus::gather()).map_err(Failure::internal)?;
    Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], text))
}
