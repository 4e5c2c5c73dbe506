//! The checks that [`Purchases::buy`] makes, in its order.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use http::{HeaderMap, HeaderName};
use ring::digest;
use seckill_contract::{
    Feature, IdempotencyKey, Priority, body,
    error::{Problem, Reason},
    internal::fleet::Ping,
    operations::Step,
    orders::PurchaseBody,
    rules::Protection,
};
use seckill_resilience::{CallError, LeasedLimiter, Limit, Refusal, Repeat, Token};
use seckill_runtime::telemetry;

use super::{
    Attempt, Purchase, Purchases, Quota,
    concurrency_limit::{ConcurrencyLimit, Permit},
};
use crate::{
    buyers::limits::over,
    http::{AtStep, Refused},
};

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
const WRONG_GUESSES: Limit = Limit::new(5, Duration::from_secs(60));

/// How a purchase got past the captcha.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Captcha {
    /// It was solved, or none was needed.
    Passed,
    /// The sale has one, but it is degraded.
    Skipped,
    /// It was not solved, but this may be the repeat of a purchase that needs none any more.
    OnlyIfRepeat,
}

impl Purchases {
    pub(super) async fn validate<'a>(&self, attempt: Attempt<'a>) -> Result<Purchase<'a>, Refused> {
        let Attempt { arrival, buyer, sale_id, headers, body, now } = attempt;
        self.decisions.name(arrival.id, sale_id, &buyer.id);
        if self.bans.is_banned(&buyer.id) {
            return Err(Reason::Banned).at(Step::Validation);
        }
        let key = idempotency_key(headers).at(Step::Validation)?;
        let body = if body.is_empty() { PurchaseBody::default() } else { body::parse(body).at(Step::Validation)? };
        let listing = self.catalog.find(sale_id).await.at(Step::Validation)?;
        listing.allows(body.quantity).at(Step::Validation)?;
        let price_differs = body.price_cents.is_some_and(|seen| seen != listing.sale.price_cents)
            && listing.is_fresh(arrival.at)
            && self.degradation.cause(Feature::Stock).is_none();
        Ok(Purchase { arrival, buyer, listing, key, body, requested_at: now, price_differs, entrant: None })
    }

    /// A purchase with a key may be a winner's repeat, which must get its order again. So the catalog's word is enough
    /// only against one without.
    pub(super) async fn check_sale(&self, purchase: &Purchase<'_>) -> Result<(), Refused> {
        let Purchase { arrival, buyer, listing, key, .. } = purchase;
        if purchase.is_entry() {
            // Any purchase may repeat an entry, key or no key, so the order service has to say the rest.
            let too_early = purchase.looks_closed().filter(|&reason| reason == Reason::NotStarted);
            return too_early.map_or(Ok(()), Err).at(Step::SaleClosed);
        }
        let closed = match (purchase.looks_closed(), key) {
            (Some(reason), None) => {
                return Err(purchase.already_ordered().unwrap_or(reason.into())).at(Step::SaleClosed);
            }
            _ if listing.sale.archived => None,
            (seen, _) => listing.state.lease.refuses(&buyer.id, seen.is_some(), arrival.at).await,
        };
        closed.map_or(Ok(()), Err).at(Step::SaleClosed)?;
        if purchase.price_differs && key.is_none() {
            return Err(Reason::PriceChanged).at(Step::Validation);
        }
        Ok(())
    }

    /// None if the limits are left out, for a drill.
    pub(super) fn quota<'a>(&self, purchase: &Purchase<'a>) -> Option<Quota<'a>> {
        let (rules, buyer) = (self.rules.current(), purchase.buyer);
        // At another price it can only be a winner's repeat or be refused, so it is counted apart from the attempts.
        // No buyer's id holds a newline.
        let (account, user) = match purchase.price_differs {
            true => (format!("{}\nprice", buyer.id).into(), rules.limits.repeat),
            false => (buyer.id.as_ref().into(), *rules.limits.for_class(buyer.tier.as_deref())),
        };
        rules.protects(Protection::Limits).then(|| Quota {
            account,
            user,
            repeat: rules.limits.repeat,
            product: self.limits.adapted(rules.limits.for_sale(purchase.listing.sale.sale_id.as_str())),
            total: rules.limits.total,
        })
    }

    /// Whoever is refused here needs no place among the requests in flight.
    pub(super) fn check_known_limits(&self, purchase: &Purchase, quota: &Option<Quota>) -> Result<(), Refused> {
        let Some(quota) = quota else { return Ok(()) };
        let users = &self.limits.users;
        // The fingerprint costs a hash, which a buyer who is not in memory is spared.
        if purchase.entrant.is_none()
            && (purchase.repeat_key().is_none() || users.remembers(&quota.account))
            && let Some(refusal) = users.refuses(&quota.account, &quota.user, purchase.repeat(quota))
        {
            return Err(self.over_user_limit(purchase, quota, refusal));
        }
        for (limiter, limit, reason, step) in self.shared_limits(purchase, quota) {
            limiter.refuses(limit).map_or(Ok(()), Err).map_err(over(reason)).at(step)?;
        }
        Ok(())
    }

    /// Refuses what steps 4 and 7 would, so that an overload costs no more than a limit does.
    pub(super) fn check_known_overload(&self, purchase: &Purchase) -> Result<(), Refused> {
        self.load_shedder.check(Priority::L1, purchase.arrival.id.number).at(Step::Shedding)?;
        self.concurrency_limit().map_or(Ok(()), |limit| limit.check(purchase.arrival.is_late)).at(Step::Shedding)
    }

    pub(super) fn check_erased(&self, purchase: &Purchase) -> Result<(), Refused> {
        self.bans
            .refusal_of_erased(&purchase.buyer.id, &purchase.listing.sale.sale_id)
            .map_or(Ok(()), Err)
            .at(Step::Validation)
    }

    pub(super) async fn take_tokens<'a>(
        &'a self,
        purchase: &'a Purchase<'_>,
        quota: &'a Option<Quota<'_>>,
    ) -> Result<Vec<Token<'a>>, Refused> {
        let mut tokens = Vec::new();
        if let Some(quota) = quota {
            for (limiter, limit, reason, step) in self.shared_limits(purchase, quota) {
                tokens.push(limiter.acquire(limit).await.map_err(over(reason)).at(step)?);
            }
        }
        Ok(tokens)
    }

    /// Fails at once while the breaker is open. When it is half open, a ping risks the probe, not a buyer's attempt.
    pub(super) async fn check_breaker(&self, purchase: &Purchase<'_>) -> Result<(), Refused> {
        if !self.order.dependency.is_degraded() {
            return Ok(());
        }
        let request = purchase.arrival.request_context();
        Box::pin(self.order.call(&Ping {}, &request)).await.map_err(CallError::not_done).at(Step::Forwarding)
    }

    pub(super) async fn wait_for_permit(&self, purchase: &Purchase<'_>) -> Result<Option<Permit<'_>>, Refused> {
        let Some(limit) = self.concurrency_limit() else {
            self.window.wait().await;
            return Ok(None);
        };
        let arrival = purchase.arrival;
        limit.acquire(&self.window, arrival.is_late, arrival.deadline).await.map(Some).at(Step::Shedding)
    }

    pub(super) async fn check_captcha(&self, purchase: &Purchase<'_>) -> Result<Captcha, Refused> {
        let Purchase { buyer, listing, .. } = purchase;
        if !listing.sale.captcha {
            return Ok(Captcha::Passed);
        }
        let cause = if self.rules.forces(Feature::Captcha) {
            "forced"
        } else {
            match Box::pin(self.judge_captcha(purchase)).await? {
                Ok(true) => return Ok(Captcha::Passed),
                // Its first sending may have come while captchas were skipped.
                Ok(false) if purchase.repeat_key().is_some() && listing.state.lease.knows(&buyer.id) => {
                    return Ok(Captcha::OnlyIfRepeat);
                }
                Ok(false) => return Err(Reason::CaptchaRequired).at(Step::Captcha),
                Err(error) => error.cause.as_str(),
            }
        };
        telemetry::fallback(Feature::Captcha, cause);
        Ok(Captcha::Skipped)
    }

    /// A guess is charged before it is judged, so that many sent at once gain nothing. A right one is given back.
    async fn judge_captcha(&self, purchase: &Purchase<'_>) -> Result<Result<bool, CallError>, Refused> {
        let Purchase { arrival, buyer, listing, body, .. } = purchase;
        let guesses = &self.limits.captcha_guesses;
        if body.captcha.is_some() {
            let too_many = |refusal: Refusal| {
                Problem::new(Reason::UserLimit, "too many wrong answers to the captcha").with_retry_after(refusal.wait)
            };
            guesses.acquire(&buyer.id, &WRONG_GUESSES, None).await.map_err(too_many).at(Step::Captcha)?;
        }
        let claim =
            self.captchas.claim(&buyer.id, &listing.sale.sale_id, body.captcha.as_ref(), purchase.fingerprint());
        let passed = claim.redeem(&self.redis, arrival.deadline).await;
        if body.captcha.is_some() && passed != Ok(false) {
            guesses.give_back(&buyer.id, &WRONG_GUESSES).await;
        }
        Ok(passed)
    }

    /// Gives the limit, if the buyer was charged an attempt under it. A repeat is not one.
    pub(super) async fn charge_user_limit(
        &self,
        purchase: &Purchase<'_>,
        quota: &Option<Quota<'_>>,
        captcha: Captcha,
    ) -> Result<Option<Limit>, Refused> {
        let Some(quota) = quota else { return Ok(None) };
        if let Some(entrant) = &purchase.entrant {
            let too_many = |refusal| over(Reason::UserLimit)(refusal).with_limit(&quota.repeat);
            return entrant.attempts.check(&quota.repeat).map(|()| None).map_err(too_many).at(Step::UserLimit);
        }
        if captcha == Captcha::OnlyIfRepeat {
            let taken =
                self.limits.users.acquire(&format!("{}\ncaptcha", purchase.buyer.id), &quota.repeat, None).await;
            return taken.map(|()| None).map_err(over(Reason::UserLimit)).at(Step::UserLimit);
        }
        let is_attempt = !purchase.price_differs && !self.is_repeat(purchase, quota);
        let taken = self.limits.users.acquire(&quota.account, &quota.user, purchase.repeat(quota)).await;
        taken.map_err(|refusal| self.over_user_limit(purchase, quota, refusal))?;
        Ok(is_attempt.then_some(quota.user))
    }

    /// The sale looked open, at this price, to this gateway, so the buyer cannot have known better.
    pub(super) async fn give_back_if_unforeseeable(&self, purchase: &Purchase<'_>, limit: &Limit, refused: &Refused) {
        use Reason::{Frozen, InsufficientStock, PriceChanged, SoldOut};
        if matches!(refused.problem.reason, SoldOut | InsufficientStock | Frozen | PriceChanged) {
            self.limits.give_back_attempt(&purchase.buyer.id, limit, purchase.arrival.deadline).await;
        }
    }

    /// None if it is left out, for a drill.
    fn concurrency_limit(&self) -> Option<&ConcurrencyLimit> {
        let rules = self.rules.current();
        (rules.protects(Protection::Shedding) && rules.protects(Protection::Bulkheads))
            .then_some(&self.concurrency_limit)
    }

    fn shared_limits<'a>(
        &'a self,
        purchase: &'a Purchase,
        quota: &'a Quota,
    ) -> [(&'a LeasedLimiter, &'a Limit, Reason, Step); 2] {
        [
            (&purchase.listing.state.limiter, &quota.product, Reason::ProductLimit, Step::ProductLimit),
            (&self.limits.total, &quota.total, Reason::TotalLimit, Step::TotalLimit),
        ]
    }

    fn over_user_limit(&self, purchase: &Purchase, quota: &Quota, refusal: Refusal) -> Refused {
        let over = |limit| over(Reason::UserLimit)(refusal).with_limit(limit);
        // No wait under the repeat limit is longer than its period, which spares most refusals the look-up.
        let is_repeat = refusal.wait.as_millis() <= quota.repeat.period_ms.into() && self.is_repeat(purchase, quota);
        let (problem, step) = match purchase.already_ordered() {
            _ if is_repeat => (over(&quota.repeat), Step::UserLimit),
            Some(already_ordered) => (already_ordered, Step::SaleClosed),
            None => (over(&quota.user), Step::UserLimit),
        };
        Refused { problem, step: Some(step) }
    }

    fn is_repeat(&self, purchase: &Purchase, quota: &Quota) -> bool {
        purchase.fingerprint().is_some_and(|id| self.limits.users.is_repeat(&quota.account, id))
    }
}

impl Purchase<'_> {
    pub(super) fn is_entry(&self) -> bool {
        self.listing.sale.draw_at.is_some()
    }

    pub(super) fn is_in_entry_window(&self) -> bool {
        self.listing.sale.draw_at.is_some_and(|draw_at| self.requested_at < draw_at)
    }

    /// Why an entry is refused, unless it repeats one that was accepted.
    pub(super) fn refusal_of_new_entry(&self) -> Option<Reason> {
        let closed = self.looks_closed().filter(|&reason| reason != Reason::SoldOut);
        closed.or(self.price_differs.then_some(Reason::PriceChanged))
    }

    /// A draw is fair only to those who got in, so its operator is told of those who did not.
    pub(super) fn count_if_turned_away(&self, refused: &Refused) {
        use Reason::{Overloaded, ProductLimit, TotalLimit};
        if self.is_in_entry_window() && matches!(refused.problem.reason, ProductLimit | TotalLimit | Overloaded) {
            self.listing.state.turned_away.fetch_add(1, Relaxed);
        }
    }

    /// In a draw, all of a buyer's purchases are one.
    fn repeat_key(&self) -> Option<&str> {
        if self.is_entry() { Some("") } else { self.key }
    }

    fn looks_closed(&self) -> Option<Reason> {
        self.listing.closed(self.requested_at, self.arrival.at)
    }

    /// In a sale that is sold out, the answer to a buyer who is known to hold some of its units. Not if they may be
    /// repeating an accepted purchase: the user limit knows only their latest attempt for a repeat.
    fn already_ordered(&self) -> Option<Problem> {
        self.looks_closed().filter(|&reason| reason == Reason::SoldOut)?;
        let (state, buyer) = (&self.listing.state, &self.buyer.id);
        let win = state.winners.win_of(buyer, self.arrival.at)?;
        let may_repeat =
            self.key.is_some() && (self.fingerprint() == win.fingerprint || state.lease.has_several_orders(buyer));
        (!may_repeat).then(|| Problem::from(Reason::AlreadyOrdered).with_order(Some(win.order)))
    }

    /// Names a request and its repeats, alike on every replica.
    pub(super) fn fingerprint(&self) -> Option<u64> {
        let parts = [self.listing.sale.sale_id.as_str(), "\n", self.repeat_key()?];
        let mut hash = digest::Context::new(&digest::SHA256);
        parts.iter().for_each(|part| hash.update(part.as_bytes()));
        Some(u64::from_be_bytes(*hash.finish().as_ref().first_chunk().expect("32 bytes")))
    }

    fn repeat<'a>(&self, quota: &'a Quota) -> Option<Repeat<'a>> {
        self.fingerprint().map(|id| Repeat { id, limit: &quota.repeat })
    }
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<&str>, Problem> {
    let Some(value) = headers.get(IDEMPOTENCY_KEY) else { return Ok(None) };
    let key = str::from_utf8(value.as_bytes()).ok().filter(|key| IdempotencyKey::is_valid(key));
    key.map(Some).ok_or_else(|| Problem::invalid("an Idempotency-Key must be 1 to 255 bytes of printable text"))
}
