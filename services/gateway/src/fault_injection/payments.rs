//! Breaks the simulated payment provider. The fault is the provider's own, so its page fails too.

use std::time::Duration;

use axum::{Router, extract::State, routing::put};
use http::StatusCode;
use reqwest::Client;
use seckill_contract::{
    error::Reason,
    fault_injection::{FaultBody, FaultKind},
};
use serde_json::{Value, json};

use crate::http::{Body, Refused, within};

/// `url` is the provider's.
pub(super) fn routes(url: Option<String>) -> Router {
    Router::new().route("/admin/v1/faults/payments", put(break_provider).delete(mend_provider)).with_state(url)
}

/// Break the simulated payment provider for a while
#[utoipa::path(put, path = "/admin/v1/faults/payments", tag = "Demo",
    request_body(content = FaultBody, example = json!({"kind": "down", "seconds": 30})),
    responses(
        (status = 204, description = "The fault replaces any other that it had"),
        (status = 404, description = "Not in demo mode, or there is no simulated provider"), (status = 503),
    ),
)]
pub(super) async fn break_provider(
    State(url): State<Option<String>>,
    Body(FaultBody { kind, delay_ms, seconds }): Body<FaultBody>,
) -> Result<StatusCode, Refused> {
    within("seconds", seconds, 1, 600)?;
    within("delayMs", delay_ms, u32::from(kind == FaultKind::Slow), 60_000)?;
    let faults = match kind {
        FaultKind::Down => json!({"seconds": seconds, "fail": 1}),
        FaultKind::Frozen => json!({"seconds": seconds, "delayMs": seconds * 1_000}),
        FaultKind::Slow => json!({"seconds": seconds, "delayMs": delay_ms}),
    };
    set_faults(url, &faults).await
}

/// Mend the simulated payment provider
#[utoipa::path(delete, path = "/admin/v1/faults/payments", tag = "Demo",
    responses(
        (status = 204, description = "It has no faults"),
        (status = 404, description = "Not in demo mode, or there is no simulated provider"), (status = 503),
    ),
)]
pub(super) async fn mend_provider(State(url): State<Option<String>>) -> Result<StatusCode, Refused> {
    set_faults(url, &json!({})).await
}

async fn set_faults(url: Option<String>, faults: &Value) -> Result<StatusCode, Refused> {
    let url = url.ok_or(Reason::NotFound)?;
    let send = async {
        let client = Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(2)).build()?;
        client.put(format!("{url}/faults")).json(faults).send().await?.error_for_status()
    };
    Ok(send.await.map(|_| StatusCode::NO_CONTENT).map_err(|_| Reason::Unavailable)?)
}
