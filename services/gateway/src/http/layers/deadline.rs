//! Fixes when a request must have been answered. Every wait further in is bounded by that, and gives its own answer at
//! the bound: only the code that was waiting knows whether it is a `503` or a `504`. The caller cannot set it.

use std::time::Duration;

use seckill_runtime::http::Late;
use tokio::time::Instant;

use super::{Arrived, request_id::Identified};
use crate::http::{Arrival, refused::language};

/// Kept back from the timeout, for the answer to reach the caller within it.
const REPLY_MARGIN: Duration = Duration::from_millis(30);

/// For `ServiceBuilder::map_request`. `timeout` is asked for each request.
pub(crate) fn set_deadline<B>(timeout: impl Fn() -> Duration + Clone) -> impl Fn(Identified<B>) -> Arrived<B> + Clone {
    move |Identified { id, is_purchase, request }| {
        let (at, timeout) = (Instant::now(), timeout());
        let deadline = (at + timeout - REPLY_MARGIN.min(timeout / 10)).into();
        let (is_late, language) = (request.extensions().get::<Late>().is_some(), language(request.headers()));
        Arrived { arrival: Arrival { id, is_purchase, is_late, at, deadline, language }, request }
    }
}
