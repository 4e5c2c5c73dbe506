//! A purchase's way through the gateway, cheapest check first.
//!
//! Nothing is spent until the request is known to be valid, and one that a limit refuses spends no other limit's
//! quota. The first four checks are answered from memory, so a crowd's refusals cost no store anything.

mod checks;
mod concurrency_limit;
mod entrants;
mod forward;
mod layers;

use std::{borrow::Cow, sync::Arc};

use http::HeaderMap;
use seckill_contract::{
    Priority, Time,
    internal::order::Buy,
    operations::Step,
    orders::{Accepted, PurchaseBody},
};
use seckill_resilience::{BatchWindow, Limit, Token};
use seckill_runtime::{
    LiveRules, Redis, ServiceContext,
    http::{BatchClient, ServiceClient},
    load_shedding::LoadShedder,
};

pub(super) use self::layers::{EarlyRefusals, LogRefusals};
use self::{
    concurrency_limit::ConcurrencyLimit,
    entrants::{Entrant, Entrants},
};
use super::{captcha::Captchas, degradation::Degradation, limits::Limits, sampling::Sampler};
use crate::{
    bans::Bans,
    catalog::{Catalog, Listing},
    decision_log::DecisionLog,
    http::{Arrival, AtStep, Refused},
    identity::{Buyer, Identity},
};

/// Takes purchases.
pub(super) struct Purchases {
    pub identity: Arc<Identity>,
    rules: LiveRules,
    load_shedder: LoadShedder,
    catalog: Arc<Catalog>,
    bans: Arc<Bans>,
    limits: Arc<Limits>,
    window: Arc<BatchWindow>,
    concurrency_limit: ConcurrencyLimit,
    entrants: Entrants,
    captchas: Arc<Captchas>,
    /// The limits' Redis, which knows the captchas that were tried.
    redis: Redis,
    order: ServiceClient,
    batches: BatchClient<Buy>,
    degradation: Arc<Degradation>,
    sampler: Arc<Sampler>,
    decisions: Arc<DecisionLog>,
}

/// A purchase as it came in, from a buyer whose token is good.
pub(super) struct Attempt<'a> {
    pub arrival: &'a Arrival,
    pub buyer: &'a Buyer<'a>,
    pub sale_id: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    pub now: Time,
}

/// A valid purchase of a known sale.
struct Purchase<'a> {
    arrival: &'a Arrival,
    buyer: &'a Buyer<'a>,
    listing: Arc<Listing>,
    key: Option<&'a str>,
    body: PurchaseBody,
    requested_at: Time,
    /// The buyer saw another price than the catalog has.
    price_differs: bool,
    /// In a draw that is yet to be made.
    entrant: Option<Arc<Entrant>>,
}

/// The limits on one purchase, copied from the rules so that none changes under it.
struct Quota<'a> {
    /// Whose attempts are counted under `user`.
    account: Cow<'a, str>,
    user: Limit,
    repeat: Limit,
    product: Limit,
    total: Limit,
}

impl Purchases {
    /// The numbers are the rows of "A purchase's checks" in docs/protections.md.
    pub async fn buy(&self, attempt: Attempt<'_>) -> Result<Accepted, Refused> {
        // 1. The token, which the caller has checked, any ban, and then the body.
        let mut purchase = self.validate(attempt).await?;
        // 2. The sale is open and has units. In a draw, a repeat gets its entry here.
        self.check_sale(&purchase).await?;
        purchase.entrant = self.entrants.of(&purchase);
        if let Some(accepted) = purchase.entrant.as_ref().and_then(|entrant| entrant.repeat(&purchase)) {
            self.decisions.accepted(purchase.arrival.id, purchase.arrival.at, &accepted);
            return Ok(accepted);
        }
        self.pass_limits_and_forward(&purchase).await.inspect_err(|refused| purchase.count_if_turned_away(refused))
    }

    async fn pass_limits_and_forward(&self, purchase: &Purchase<'_>) -> Result<Accepted, Refused> {
        // 3. The buyer is not already known to be over a limit.
        let quota = self.quota(purchase);
        self.check_known_limits(purchase, &quota)?;
        self.check_erased(purchase)?;
        // 4. This replica is not overloaded.
        let _in_flight =
            self.load_shedder.admit_numbered(Priority::L1, purchase.arrival.id.number).at(Step::Shedding)?;
        // 5. The product limit, then the total limit. These tokens go back by themselves on any refusal below.
        let tokens = self.take_tokens(purchase, &quota).await?;
        // 6. The order service's circuit breaker is closed.
        self.check_breaker(purchase).await?;
        // 7. There is a place among the purchases in flight, once its group leaves.
        let _permit = self.wait_for_permit(purchase).await?;
        // 8. The captcha, if the sale has one.
        let captcha = self.check_captcha(purchase).await?;
        // 9. The user limit. It is charged last, so that no refusal above costs the buyer their one attempt a minute.
        let charged = self.charge_user_limit(purchase, &quota, captcha).await?;
        tokens.into_iter().for_each(Token::spend);

        let answer = self.forward(purchase, captcha).await;
        if let (Err(refused), Some(limit)) = (&answer, charged) {
            self.give_back_if_unforeseeable(purchase, &limit, refused).await;
        }
        answer
    }

    /// As much of [`Purchases::buy`] as spends nothing, and so may be run before it.
    async fn screen(&self, attempt: Attempt<'_>) -> Result<(), Refused> {
        let purchase = self.validate(attempt).await?;
        self.check_sale(&purchase).await?;
        // An entry's refusals are counted, and its repeat passes any limit.
        if purchase.is_in_entry_window() {
            return Ok(());
        }
        self.check_known_limits(&purchase, &self.quota(&purchase))?;
        self.check_known_overload(&purchase)
    }

    fn backlog(&self) -> f64 {
        let rules = self.rules.current();
        let backlog = self.catalog.snapshot().filter(|_| rules.adaptive.cut > 0.0).map_or(0, |it| it.backlog);
        backlog as f64 / rules.adaptive.max_backlog.max(1) as f64
    }

    #[expect(clippy::too_many_arguments, reason = "it is where all the protections meet")]
    pub fn start(
        context: &ServiceContext,
        identity: &Arc<Identity>,
        order: &ServiceClient,
        redis: &Redis,
        catalog: &Arc<Catalog>,
        bans: &Arc<Bans>,
        limits: &Arc<Limits>,
        window: &Arc<BatchWindow>,
        degradation: &Arc<Degradation>,
        captchas: &Arc<Captchas>,
        sampler: &Arc<Sampler>,
        decisions: &Arc<DecisionLog>,
    ) -> Arc<Self> {
        let purchases = Arc::new(Self {
            identity: identity.clone(),
            rules: context.rules.clone(),
            load_shedder: context.load_shedder.clone(),
            catalog: catalog.clone(),
            bans: bans.clone(),
            limits: limits.clone(),
            window: window.clone(),
            concurrency_limit: ConcurrencyLimit::new(),
            entrants: Entrants::new(),
            captchas: captchas.clone(),
            redis: redis.clone(),
            order: order.clone(),
            batches: BatchClient::new(order),
            degradation: degradation.clone(),
            sampler: sampler.clone(),
            decisions: decisions.clone(),
        });
        context.tasks.every(concurrency_limit::TICK, purchases.clone(), |purchases| async move {
            purchases.concurrency_limit.adjust(&purchases.rules.current().guards.order, purchases.backlog());
        });
        purchases
    }
}
