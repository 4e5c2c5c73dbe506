//! Sends a purchase to the order service. Whatever may have been sent ends in `202` or `504`, never in a refusal.

use std::time::Duration;

use seckill_contract::{
    Feature,
    error::{Problem, Reason},
    internal::order::Buy,
    operations::Step,
    orders::Accepted,
};
use seckill_runtime::telemetry;
use tokio::time::Instant;

use super::{Purchase, Purchases, checks::Captcha};
use crate::{
    catalog::Win,
    decision_log::Forwarded,
    http::{AtStep, Refused},
};

impl Purchases {
    pub(super) async fn forward(&self, purchase: &Purchase<'_>, captcha: Captcha) -> Result<Accepted, Refused> {
        let arrival = purchase.arrival;
        let call = purchase.call(captcha).at(Step::Validation)?;
        let mut request = arrival.request_context();
        let trace = self.sampler.sample(&mut request, "purchase");
        let sent = Instant::now();
        let not_orders_delay = |accepted: &Accepted| delayed_further_in(accepted) || self.load_shedder.is_behind();
        let answer = self.batches.relay(&call, &request, not_orders_delay).await;

        match &answer {
            Ok(Ok(accepted)) if delayed_further_in(accepted) => self.degradation.note(accepted),
            Ok(Err(problem)) if problem.reason.status() >= 500 => {}
            Ok(_) => self.concurrency_limit.observe(sent.elapsed(), &self.rules.current().guards.order),
            Err(_) => {}
        }
        let mut answer = answer.at(Step::Forwarding).and_then(|reply| reply.at(Step::Reserve));
        let (order_id, reason) = match &mut answer {
            Ok(accepted) => {
                self.add_degraded(accepted, captcha);
                purchase.entrant.iter().for_each(|entrant| entrant.remember(purchase, accepted));
                accepted.request_id.clone_from(&request.origin.request_id);
                self.decisions.accepted(arrival.id, arrival.at, accepted);
                (Some(accepted.order_id.clone()), None)
            }
            Err(Refused { problem, .. }) => (problem.order_id.clone(), Some(problem.reason)),
        };
        purchase.learn_from(&call, &answer);
        let trace_id = telemetry::trace_id(&request.origin).map(str::to_owned);
        let Buy { sale_id, buyer, .. } = call;
        self.decisions.forwarded(Forwarded { id: arrival.id, sale_id, buyer, order_id, trace_id });
        trace.finish(reason);
        answer
    }

    /// Adds what only the gateway knows to be degraded.
    fn add_degraded(&self, accepted: &mut Accepted, captcha: Captcha) {
        let known = [Feature::Coupon, Feature::Notify, Feature::Limits].into_iter();
        accepted.degraded.extend(known.filter(|&feature| self.degradation.cause(feature).is_some()));
        accepted.degraded.extend((captcha == Captcha::Skipped).then_some(Feature::Captcha));
        accepted.degraded.sort_unstable();
        accepted.degraded.dedup();
    }
}

impl Purchase<'_> {
    fn call(&self, captcha: Captcha) -> Result<Buy, Problem> {
        let made_up = || format!("{}-{:016x}", self.arrival.id, fastrand::u64(..)).parse();
        let closed = self.is_entry().then(|| self.refusal_of_new_entry()).flatten();
        Ok(Buy {
            sale_id: self.listing.sale.sale_id.clone(),
            buyer: self.buyer.id.parse().map_err(Problem::invalid)?,
            key: self.key.map_or_else(made_up, str::parse).map_err(Problem::invalid)?,
            quantity: self.body.quantity,
            coupon_code: self.body.coupon_code.clone(),
            requested_at: self.requested_at,
            price_cents: self.body.price_cents,
            is_entry: self.is_entry(),
            is_archived: self.listing.sale.archived,
            unless_repeat: closed.or((captcha == Captcha::OnlyIfRepeat).then_some(Reason::CaptchaRequired)),
        })
    }

    /// Keeps what the answer says of the sale and the buyer, for later answers from memory.
    fn learn_from(&self, call: &Buy, answer: &Result<Accepted, Refused>) {
        let (state, buyer) = (&self.listing.state, call.buyer.as_str());
        match answer.as_ref().map_err(|refused| refused.problem.reason) {
            // A draw has no leases. Its entrants are noted only where a repeat would otherwise need a new captcha.
            Ok(_) if call.is_entry && self.listing.sale.captcha => state.lease.remember(buyer),
            _ if call.is_entry || call.is_archived => {}
            Ok(accepted) => {
                // A buyer who is known already may be repeating a purchase whose order has ended.
                if accepted.reserved && !state.lease.knows(buyer) {
                    let time_to_pay = Duration::from_secs(self.listing.sale.pay_within_seconds.unsigned_abs().into());
                    let (order, pay_by) = (accepted.order_id.clone(), self.arrival.at + time_to_pay);
                    state.winners.remember(call.buyer.clone(), Win { order, fingerprint: self.fingerprint(), pay_by });
                }
                state.lease.remember(buyer);
            }
            Err(Reason::OutcomeUnknown) => state.lease.remember(buyer),
            Err(Reason::SoldOut | Reason::Frozen | Reason::Ended | Reason::NotStarted) => state.lease.seek(),
            Err(_) => {}
        }
    }
}

/// Only these two keep a purchase waiting. Excusing any degraded reply would let a coupon outage hide a slow order.
fn delayed_further_in(accepted: &Accepted) -> bool {
    accepted.degraded.iter().any(|feature| matches!(feature, Feature::Stock | Feature::Kafka))
}
