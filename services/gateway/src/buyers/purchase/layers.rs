//! The two layers of the buyers' chain that act on purchases alone.

use std::{
    convert::Infallible,
    future::{Ready, ready},
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use chrono::Utc;
use futures_util::{FutureExt, future::Either};
use seckill_contract::operations::Step;
use tower::Service;

use super::{Attempt, Purchases};
use crate::{
    decision_log::DecisionLog,
    http::{
        Arrival, AtStep, Refused,
        layers::{Arrived, Finish, Finishing, Inner, Outcome},
        purchased_sale,
    },
    identity::Buyer,
};

/// Refuses before the router those purchases that memory alone can refuse, which is most of a flash sale. Any other
/// goes on to its route, which makes the same checks again.
#[derive(Clone)]
pub(in crate::buyers) struct EarlyRefusals<S> {
    inner: S,
    purchases: Arc<Purchases>,
}

/// Puts each refused purchase in the decision log, whichever layer or check refused it.
#[derive(Clone)]
pub(in crate::buyers) struct LogRefusals<S> {
    inner: S,
    decisions: Arc<DecisionLog>,
}

/// Empty unless the request is a purchase.
pub(in crate::buyers) struct LogIfRefused(Option<(Arc<DecisionLog>, Arrival)>);

impl<S> EarlyRefusals<S> {
    pub fn new(inner: S, purchases: Arc<Purchases>) -> Self {
        Self { inner, purchases }
    }

    /// The buyer, if this is a purchase that passes, or that cannot be judged without waiting.
    fn screen(&self, Arrived { arrival, request }: &Arrived<Bytes>) -> Result<Option<Buyer<'static>>, Refused> {
        let Some(sale_id) = purchased_sale(request) else { return Ok(None) };
        let (headers, body, now) = (request.headers(), request.body(), Utc::now());
        let mut scratch = [0; _];
        let buyer = self.purchases.identity.verify(headers, &mut scratch, now).at(Step::SignIn)?;
        let attempt = Attempt { arrival, buyer: &buyer, sale_id, headers, body, now };
        self.purchases.screen(attempt).now_or_never().transpose()?;
        Ok(Some(buyer.into_owned()))
    }
}

impl<S: Inner<Bytes>> Service<Arrived<Bytes>> for EarlyRefusals<S> {
    type Response = Outcome;
    type Error = Infallible;
    type Future = Either<Ready<Result<Outcome, Infallible>>, S::Future>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut arrived: Arrived<Bytes>) -> Self::Future {
        match self.screen(&arrived) {
            Ok(Some(buyer)) => _ = arrived.request.extensions_mut().insert(buyer),
            Ok(None) => {}
            Err(refused) => {
                // The response takes over the request's header map, which spares it the allocation of one.
                let mut headers = arrived.request.into_parts().0.headers;
                headers.clear();
                return Either::Left(ready(Ok(Outcome::Refused(refused, headers, None))));
            }
        }
        Either::Right(self.inner.call(arrived))
    }
}

impl<S> LogRefusals<S> {
    pub fn new(inner: S, decisions: Arc<DecisionLog>) -> Self {
        Self { inner, decisions }
    }
}

impl<S: Inner<B>, B> Service<Arrived<B>> for LogRefusals<S> {
    type Response = Outcome;
    type Error = Infallible;
    type Future = Finishing<S::Future, LogIfRefused>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, arrived: Arrived<B>) -> Self::Future {
        let purchase = arrived.arrival.is_purchase.then(|| (self.decisions.clone(), arrived.arrival));
        Finishing(self.inner.call(arrived), LogIfRefused(purchase))
    }
}

impl Finish for LogIfRefused {
    type Out = Outcome;

    fn finish(&self, outcome: Outcome) -> Outcome {
        if let (Some((decisions, arrival)), Outcome::Refused(Refused { problem, step }, ..)) = (&self.0, &outcome) {
            let by_a_layer = if problem.reason.status() < 500 { Step::Validation } else { Step::Shedding };
            decisions.refused(arrival.id, arrival.at, step.unwrap_or(by_a_layer), problem.reason);
        }
        outcome
    }
}
