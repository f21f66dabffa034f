use std::sync::LazyLock;

use prometheus::{Gauge, IntCounter};

pub(crate) struct Metrics {
    pub fits: IntCounter,
    pub rejected: IntCounter,
    pub failures: IntCounter,
    pub fit_seconds: Gauge,
}

pub(crate) static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| new().expect("the names are unique"));

/// Makes the metrics appear before their first change.
pub fn register() {
    LazyLock::force(&METRICS);
}

fn new() -> prometheus::Result<Metrics> {
    use prometheus::{register_gauge, register_int_counter};
    Ok(Metrics {
        fits: register_int_counter!("nextact_fits_total", "Models fitted")?,
        rejected: register_int_counter!(
            "nextact_fits_rejected_total",
            "Models that failed their check"
        )?,
        failures: register_int_counter!(
            "nextact_fit_failures_total",
            "Attempts to fit that failed"
        )?,
        fit_seconds: register_gauge!(
            "nextact_fit_seconds",
            "How long the last fit took, reading included"
        )?,
    })
}
