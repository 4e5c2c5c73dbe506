//! Counts and times each request, by route and status.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    sync::LazyLock,
    task::{Context, Poll},
    time::Duration,
};

use axum::extract::MatchedPath;
use parking_lot::Mutex;
use seckill_runtime::http::RouteMetrics;
use tokio::time::Instant;
use tower::Service;

use super::{Arrived, Finish, Finishing, Inner, Outcome};
use crate::http::PURCHASE_ROUTE;

static PURCHASES: LazyLock<RouteMetrics> = LazyLock::new(|| RouteMetrics::new(PURCHASE_ROUTE));
/// By path template, so bounded by the routers.
static OTHER_ROUTES: Mutex<BTreeMap<&'static str, RouteMetrics>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
pub(crate) struct Metrics<S>(pub S);

pub(crate) struct Measure {
    is_purchase: bool,
    arrived_at: Instant,
}

impl<S: Inner<B>, B> Service<Arrived<B>> for Metrics<S> {
    type Response = Outcome;
    type Error = Infallible;
    type Future = Finishing<S::Future, Measure>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, arrived: Arrived<B>) -> Self::Future {
        let measure = Measure { is_purchase: arrived.arrival.is_purchase, arrived_at: arrived.arrival.at };
        Finishing(self.0.call(arrived), measure)
    }
}

impl Finish for Measure {
    type Out = Outcome;

    fn finish(&self, outcome: Outcome) -> Outcome {
        let (status, route) = match &outcome {
            Outcome::Answered(response) => (response.status().as_u16(), response.extensions().get()),
            Outcome::Refused(refused, _, route) => (refused.problem.reason.status(), route.as_ref()),
        };
        if self.is_purchase {
            PURCHASES.record(status, self.arrived_at.elapsed());
        } else {
            record(route.map_or("other", MatchedPath::as_str), status, self.arrived_at.elapsed());
        }
        outcome
    }
}

fn record(route: &str, status: u16, took: Duration) {
    let mut routes = OTHER_ROUTES.lock();
    if !routes.contains_key(route) {
        let route = route.to_owned().leak();
        routes.insert(route, RouteMetrics::new(route));
    }
    routes[route].record(status, took);
}
