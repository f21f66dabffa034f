//! The log on standard error. Its last error is also kept for `status`.

use std::io::IsTerminal;

use nextact_schemas::{Timestamp, WallClock};
use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

static LAST_ERROR: Mutex<Option<(Timestamp, String)>> = Mutex::new(None);

pub fn start() {
    let filter = EnvFilter::try_from_env("NEXTACT_LOG")
        .unwrap_or_else(|_| "warn,nextact=info,rdkafka=off".into());
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .with_ansi(std::io::stderr().is_terminal());
    tracing_subscriber::registry().with(filter).with(lines).with(KeepLastError).init();
}

pub fn last_error() -> Option<(Timestamp, String)> {
    LAST_ERROR.lock().clone()
}

struct KeepLastError;

impl<S: Subscriber> Layer<S> for KeepLastError {
    fn on_event(&self, event: &Event, _: Context<S>) {
        if *event.metadata().level() == Level::ERROR {
            event.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
                if field.name() == "message" {
                    *LAST_ERROR.lock() = Some((WallClock::System.now(), format!("{value:?}")));
                }
            });
        }
    }
}
