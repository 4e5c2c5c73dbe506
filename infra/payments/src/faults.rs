//! How the provider misbehaves on request. `PUT /faults` replaces all its faults, and `{}` mends it.

use std::time::{Duration, Instant};

use axum::{Json, http::StatusCode};
use serde::Deserialize;
use tokio::time::sleep;

use crate::{Provider, Shared, api::Error};

/// Longer than any caller waits.
const HANG: Duration = Duration::from_secs(30);

/// Each `f64` is the share of occasions on which it happens, from 0 to 1.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(crate) struct Faults {
    /// For how long these last. Zero means until they are replaced.
    seconds: u32,
    /// A call or a payment gets `503`, and does nothing.
    fail: f64,
    /// Each waits this long first, though not beyond the faults' end.
    delay_ms: u32,
    /// A call or a payment takes effect, and gets no answer.
    hang: f64,
    /// A call gets `429`.
    pub throttle: f64,
    /// Calls beyond this many in a second get `429`.
    pub calls_per_second: Option<u32>,
    pub decline: f64,
    pub fail_refunds: f64,
    pub lose_webhooks: f64,
    pub repeat_webhooks: f64,
    /// Each webhook waits up to this long, so they come in any order.
    pub delay_webhooks_ms: u32,
    #[serde(skip)]
    until: Option<Instant>,
}

pub(crate) async fn set(provider: Shared, Json(faults): Json<Faults>) -> StatusCode {
    let until = (faults.seconds > 0).then(|| Instant::now() + Duration::from_secs(faults.seconds.into()));
    *provider.faults.lock() = Faults { until, ..faults };
    StatusCode::NO_CONTENT
}

pub(crate) fn in_force(provider: &Provider) -> Faults {
    Some(*provider.faults.lock())
        .filter(|faults| faults.until.is_none_or(|until| Instant::now() < until))
        .unwrap_or_default()
}

pub(crate) fn strikes(share: f64) -> bool {
    fastrand::f64() < share
}

/// Does `work`, unless a fault comes first.
pub(crate) async fn around<T>(provider: &Provider, work: impl Future<Output = T>) -> Result<T, Error> {
    let began = Instant::now();
    while began.elapsed().as_millis() < in_force(provider).delay_ms.into() {
        sleep(Duration::from_millis(10)).await;
    }
    let faults = in_force(provider);
    if strikes(faults.fail) {
        return Err(Error::outage());
    }
    let done = work.await;
    if strikes(faults.hang) {
        sleep(HANG).await;
    }
    Ok(done)
}
