//! How one buyer behaves, from the first click to paying or walking away. Nobody outstays the scenario's patience.

use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use seckill_contract::{
    OrderId,
    error::Reason,
    orders::{Accepted, OrderStatus},
};
use tokio::time::{Instant, sleep_until};

use super::{
    Crowd,
    session::{OrderReply, Reply, Session},
    tally::ANSWER_DEADLINE,
};

/// Service is normal when an order is seen confirmed this soon after the click.
const NORMAL_CONFIRMATION_TIME: Duration = Duration::from_secs(2);
/// Also the shortest pause between a buyer's requests, which keeps each under the limit of 20 a second.
const CLICK_INTERVAL: Duration = Duration::from_millis(100);

/// How long after a draw its last entrant looks at the result.
const LATEST_RETURN: Duration = Duration::from_secs(10);

struct Buyer<'a> {
    session: Session<'a>,
    retries: u8,
    impatient: bool,
    watches: bool,
}

/// How the last request of a purchase that left the generator fared.
enum Ending {
    Decided,
    Failed,
}

struct Won {
    key: u16,
    due: Instant,
    accepted: Accepted,
}

pub(super) async fn visit(crowd: &Crowd, number: u32, due: Instant) {
    let ways = &crowd.scenario.behaviour;
    let mut dice = crowd.dice(number);
    let session = crowd.session(number, due, &mut dice);
    let mut is = |share: f64| dice.f64() < share;
    let retries = if is(ways.retry) { ways.retries } else { 0 };
    let buyer = Buyer { session, retries, impatient: is(ways.impatient), watches: is(ways.watch) };
    let (browses, doubles) = (is(ways.browse), is(ways.double_click));
    let clicks = if is(ways.bots) { ways.bot_clicks.max(1).into() } else { 1 };

    let orders = if clicks == 1 && !browses && !doubles {
        Vec::from_iter(buyer.buy(0, due, false).await)
    } else {
        Box::pin(buyer.buy_busily(due, clicks, browses, doubles)).await
    };
    for won in orders {
        Box::pin(buyer.follow(won, clicks, browses, &mut dice)).await;
    }
}

impl Buyer<'_> {
    async fn buy_busily(&self, due: Instant, clicks: u16, browses: bool, doubles: bool) -> Vec<Won> {
        let click = async |key: u16| {
            let due = due + CLICK_INTERVAL * key.into();
            if key > 0 {
                sleep_until(due).await;
            }
            self.buy(key, due, doubles && key == 0).await
        };
        let browse = async {
            if browses {
                self.session.look_at_stock().await;
            }
        };
        let (orders, ()) = tokio::join!(biased; join_all((0..clicks).map(click)), browse);
        orders.into_iter().flatten().collect()
    }

    /// Sends one purchase until it is accepted or refused for good. An unknown outcome is always repeated.
    async fn buy(&self, key: u16, first_due: Instant, doubles: bool) -> Option<Won> {
        let crowd = self.session.crowd;
        let begun = first_due - crowd.started;
        crowd.tally.lock().tick(begun).begun += 1;
        let (mut due, mut retries, mut unsure) = (first_due, self.retries, 0);
        let mut ending = None;
        let won = loop {
            let reply = match doubles && due == first_due {
                true => Box::pin(self.double_click(key, due)).await,
                false => self.session.purchase(key, due).await,
            };
            let in_time = u32::from(first_due.elapsed() <= ANSWER_DEADLINE);
            let retry_after = match reply {
                Reply::Accepted(accepted) => {
                    crowd.tally.lock().tick(begun).served += in_time;
                    ending = Some(Ending::Decided);
                    break Some(Won { key, due: first_due, accepted });
                }
                Reply::Unknown => {
                    unsure += 1;
                    ending = Some(Ending::Failed);
                    None
                }
                Reply::PoolExhausted => break None,
                Reply::Refused { reason, retry_after } => {
                    let status = reason.map(Reason::status);
                    let decided = matches!(status, Some(409 | 429));
                    ending = Some(if decided { Ending::Decided } else { Ending::Failed });
                    if due == first_due && decided {
                        crowd.tally.lock().tick(begun).normal += in_time;
                    }
                    if status == Some(409) {
                        crowd.tally.lock().tick(begun).served += in_time;
                    }
                    if retry_after.is_none() || (unsure == 0 && retries == 0) {
                        break None;
                    }
                    retries -= u8::from(unsure == 0);
                    retry_after
                }
            };
            let pause = match retry_after {
                Some(_) if self.impatient && unsure == 0 => CLICK_INTERVAL,
                Some(wait) => jittered(wait),
                None if self.impatient => CLICK_INTERVAL,
                None => jittered(CLICK_INTERVAL * 2u32.pow(unsure.min(5))),
            };
            let Some(next) = self.pause(pause).await else { break None };
            due = next;
        };
        match ending {
            Some(Ending::Decided) => crowd.tally.lock().decided += 1,
            Some(Ending::Failed) => crowd.tally.lock().failed += 1,
            None => {}
        }
        won
    }

    /// Sends the purchase twice at once. A `202` to either is the buyer's answer, and so is an unknown outcome.
    async fn double_click(&self, key: u16, due: Instant) -> Reply {
        match tokio::join!(biased; self.session.purchase(key, due), self.session.purchase(key, due)) {
            (accepted @ Reply::Accepted(_), _) | (_, accepted @ Reply::Accepted(_)) => accepted,
            (_, Reply::Unknown) => Reply::Unknown,
            (first, _) => first,
        }
    }

    async fn follow(&self, won: Won, unused_key: u16, browses: bool, dice: &mut Rng) {
        let ways = &self.session.crowd.scenario.behaviour;
        let cancelled = self.settle(&won, dice).await == Some(OrderStatus::Cancelled);
        if browses {
            self.session.look_at_inbox().await;
        }
        if dice.f64() < ways.reload
            && let Some(due) = self.pause(CLICK_INTERVAL).await
        {
            self.session.purchase(won.key, due).await;
        }
        if cancelled
            && dice.f64() < ways.buy_again
            && let Some(due) = self.pause(CLICK_INTERVAL * 10).await
            && let Some(again) = self.buy(unused_key + won.key, due, false).await
        {
            self.settle(&again, dice).await;
        }
    }

    /// Waits for the order to be decided, then pays or cancels.
    async fn settle(&self, won: &Won, dice: &mut Rng) -> Option<OrderStatus> {
        let (crowd, order) = (self.session.crowd, &won.accepted.order_id);
        let ways = &crowd.scenario.behaviour;
        let draw_after = self.session.plan().draw_after;
        if let Some(draw_after) = draw_after {
            crowd.tally.lock().tick(won.due - crowd.started).normal += u32::from(won.accepted.degraded.is_empty());
            // Entrants come back over the first third of the time to pay.
            let back_at = crowd.started
                + draw_after
                + self.session.plan().pay_within.min(LATEST_RETURN * 3).mul_f64(dice.f64() / 3.0);
            self.watches.then_some(())?;
            self.pause(back_at.saturating_duration_since(Instant::now())).await?;
        }
        let status = if self.watches { Some(self.ask(won.key, order, None).await?) } else { None };
        {
            let (mut tally, took) = (crowd.tally.lock(), won.due.elapsed());
            let normal = won.accepted.reserved && won.accepted.degraded.is_empty() && took <= NORMAL_CONFIRMATION_TIME;
            tally.tick(won.due - crowd.started).normal += u32::from(normal);
            tally.second(crowd.started.elapsed()).confirmed += u64::from(status? != OrderStatus::Rejected);
            tally.final_answer.add(took);
        }
        if status != Some(OrderStatus::Confirmed) {
            return status;
        }
        let pays = dice.f64() < ways.pay;
        let action = if pays { Some("payment") } else { (dice.f64() < ways.cancel).then_some("cancellation") }?;
        self.pause(ways.think.mul_f64(dice.f64())).await?;
        if pays && ways.checkout > 0.0 && dice.f64() < ways.checkout {
            return self.pay_on_page(order).await;
        }
        self.ask(won.key, order, Some(action)).await
    }

    /// Leaves once the provider has the money, as the order follows by itself.
    async fn pay_on_page(&self, order: &OrderId) -> Option<OrderStatus> {
        loop {
            match self.session.pay_on_page(order).await {
                OrderReply::Later(wait) => self.pause(jittered(wait.max(CLICK_INTERVAL * 5))).await?,
                OrderReply::Order(status) => return Some(status),
                OrderReply::Standby(_) | OrderReply::Refused => return None,
            };
        }
    }

    /// Repeats a request about an order, ever more slowly, until it shows the order past `queued`.
    async fn ask(&self, key: u16, order: &OrderId, action: Option<&'static str>) -> Option<OrderStatus> {
        let (mut pause, mut at_least) = (CLICK_INTERVAL, Duration::ZERO);
        loop {
            self.pause(jittered(pause.max(at_least))).await?;
            at_least = match self.session.order(key, order, action).await {
                OrderReply::Order(OrderStatus::Queued) => Duration::ZERO,
                // Whoever stands behind twice the units goes home.
                OrderReply::Standby(rank) if rank / 2 > self.session.plan().stock => return None,
                OrderReply::Standby(_) => Duration::from_secs(1),
                OrderReply::Order(status) => return Some(status),
                OrderReply::Later(wait) => wait,
                OrderReply::Refused => return None,
            };
            pause = (pause * 2).min(Duration::from_secs(2));
        }
    }

    /// Returns when the next request is due, or `None` at once if the buyer would have given up by then.
    async fn pause(&self, pause: Duration) -> Option<Instant> {
        let due = Some(Instant::now() + pause).filter(|due| *due < self.session.give_up)?;
        sleep_until(due).await;
        Some(due)
    }
}

fn jittered(at_least: Duration) -> Duration {
    at_least.mul_f64(1.0 + fastrand::f64() / 2.0)
}
