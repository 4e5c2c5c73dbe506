//! One buyer's requests. Every answer is counted and written into the record before the buyer acts on it.

use std::{cell::RefCell, time::Duration};

use http::Uri;
use seckill_contract::{
    Feature, OrderId,
    error::Reason,
    orders::{Accepted, Checkout, Order, OrderStatus},
};
use serde::Deserialize;
use tokio::time::Instant;

use super::{
    Crowd,
    connection::{Request, Response},
    pool::{Exchange, Failure},
    tally::ANSWER_DEADLINE,
};
use crate::{Answer, Said, SalePlan};

pub(super) struct Session<'a> {
    pub crowd: &'a Crowd,
    pub buyer: u32,
    pub sale: u16,
    /// The header, as a whole line.
    pub authorization: String,
    /// The same for each of the buyer's purchases, as a repeat must be.
    pub body: String,
    pub give_up: Instant,
    /// The orders that a `202` has named.
    pub orders: RefCell<Vec<OrderId>>,
}

pub(super) enum Reply {
    Accepted(Accepted),
    /// Nothing was created. The reason is `None` if no gateway took the request.
    Refused {
        reason: Option<Reason>,
        retry_after: Option<Duration>,
    },
    /// The request never left the generator, which says nothing about the system.
    PoolExhausted,
    Unknown,
}

pub(super) enum OrderReply {
    Order(OrderStatus),
    /// It waits in a draw, at this rank.
    Standby(u32),
    /// Worth asking again, but no sooner than this.
    Later(Duration),
    Refused,
}

#[derive(Deserialize)]
struct Refusal {
    reason: Reason,
}

#[derive(Deserialize)]
struct Degraded {
    degraded: Vec<Feature>,
}

impl Session<'_> {
    pub async fn purchase(&self, key: u16, due: Instant) -> Reply {
        let crowd = self.crowd;
        let (path, mut digits) = (&crowd.purchase_paths[usize::from(self.sale)], itoa::Buffer::new());
        let headers =
            &[&self.authorization, "content-type: application/json\r\nidempotency-key: ", digits.format(key), "\r\n"];
        let request = &Request { method: "POST", path, headers, body: &self.body };
        let after = self.heard();
        let pool = if self.buyer < crowd.scenario.scripts() { &crowd.scripts } else { &crowd.purchases };
        let exchange = pool.send(request, self.give_up, &crowd.stalls).await;
        let (outcome, said, reply) = match &exchange.reply {
            Ok(response) => read_purchase(response),
            Err(Failure::Unanswered) => ("unanswered", Some(Said::Unknown), Reply::Unknown),
            Err(Failure::PoolExhausted) => ("not_sent", None, Reply::PoolExhausted),
            Err(Failure::NotSent) => {
                ("not_sent", None, Reply::Refused { reason: None, retry_after: Some(Duration::from_secs(1)) })
            }
        };
        if let Some(said) = said {
            self.write(key, after, said);
        }
        self.count(&exchange, if let Reply::Accepted(accepted) = &reply { &accepted.degraded } else { &[] });
        let (mut tally, latency) = (crowd.tally.lock(), exchange.ended - due);
        tally.connection_wait.add(exchange.queued);
        tally.purchase(due - crowd.started, outcome, latency);
        if let Reply::Accepted(_) = reply {
            tally.accepted_latency.add(latency);
        }
        // Whichever request first names an order counts it: a first click, its double, or a retry.
        if let Reply::Accepted(Accepted { order_id, .. }) = &reply
            && !self.orders.borrow().contains(order_id)
        {
            self.orders.borrow_mut().push(order_id.clone());
            tally.second(due - crowd.started).accepted += 1;
        }
        reply
    }

    /// Reads the order, or posts to its `payment` or `cancellation`.
    pub async fn order(&self, key: u16, order: &OrderId, action: Option<&'static str>) -> OrderReply {
        let after = self.heard();
        let (method, path) = match action {
            None => ("GET", format!("/api/v1/orders/{order}")),
            Some(action) => ("POST", format!("/api/v1/orders/{order}/{action}")),
        };
        let Some(response) = self.other(action.unwrap_or("order"), method, &path).await else {
            return OrderReply::Later(Duration::ZERO);
        };
        match response.status {
            200 if let Ok(shown) = serde_json::from_slice::<Order>(&response.body) => {
                let amount_cents = shown.amount_cents.map(|cents| cents.get());
                self.write(key, after, Said::Shown { order: order.clone(), status: shown.status, amount_cents });
                let Some(rank) = shown.rank else { return OrderReply::Order(shown.status) };
                self.write(key, after, Said::Ranked { order: order.clone(), rank });
                if shown.status == OrderStatus::Queued {
                    OrderReply::Standby(rank)
                } else {
                    OrderReply::Order(shown.status)
                }
            }
            404 => {
                self.write(key, after, Said::NotFound { order: order.clone() });
                OrderReply::Refused
            }
            429 | 500.. => OrderReply::Later(retry_after(&response).unwrap_or_default()),
            _ => OrderReply::Refused,
        }
    }

    /// Asks for the order's page, and pays on it. `Order` means that the provider has taken the money.
    pub async fn pay_on_page(&self, order: &OrderId) -> OrderReply {
        let Some(response) = self.other("checkout", "POST", &format!("/api/v1/orders/{order}/checkout")).await else {
            return OrderReply::Later(Duration::ZERO);
        };
        let page = match (response.status, serde_json::from_slice(&response.body)) {
            (200, Ok(Checkout { url: None, .. })) => return OrderReply::Order(OrderStatus::Paid),
            (200, Ok(Checkout { url: Some(url), .. })) if let Ok(page) = url.parse::<Uri>() => page,
            (429 | 500.., _) => return OrderReply::Later(retry_after(&response).unwrap_or_default()),
            _ => return OrderReply::Refused,
        };
        // The page's host is the one that a browser knows, which may not be this machine's name for it.
        let request = &Request { method: "POST", path: page.path(), headers: &[], body: "" };
        let exchange = self.crowd.provider.send(request, self.give_up, &self.crowd.stalls).await;
        let status = exchange.reply.ok().map(|response| response.status);
        *self.crowd.tally.lock().others.entry(("provider's page", status)).or_default() += 1;
        match status {
            Some(..400) => OrderReply::Order(OrderStatus::Paid),
            None | Some(402 | 500..) => OrderReply::Later(Duration::from_secs(2)),
            Some(_) => OrderReply::Refused,
        }
    }

    pub fn plan(&self) -> &SalePlan {
        &self.crowd.choices[usize::from(self.sale)].1
    }

    pub async fn look_at_stock(&self) {
        let path = format!("/api/v1/sales/{}/stock", self.crowd.record.borrow().sales[usize::from(self.sale)]);
        self.other("stock", "GET", &path).await;
    }

    pub async fn look_at_inbox(&self) {
        self.other("inbox", "GET", "/api/v1/notifications").await;
    }

    async fn other(&self, kind: &'static str, method: &'static str, path: &str) -> Option<Response> {
        let request = &Request { method, path, headers: &[&self.authorization], body: "" };
        let exchange = self.crowd.others.send(request, self.give_up, &self.crowd.stalls).await;
        let response = exchange.reply.as_ref().ok();
        let named = response.and_then(|response| serde_json::from_slice::<Degraded>(&response.body).ok());
        self.count(&exchange, named.as_ref().map_or(&[], |named| &named.degraded));
        let status = response.map(|response| response.status);
        *self.crowd.tally.lock().others.entry((kind, status)).or_default() += 1;
        exchange.reply.ok()
    }

    fn count(&self, exchange: &Exchange, degraded: &[Feature]) {
        let mut tally = self.crowd.tally.lock();
        tally.late_answers += u64::from(exchange.took > ANSWER_DEADLINE);
        for &feature in degraded {
            *tally.degraded.entry(feature).or_default() += 1;
        }
    }

    fn heard(&self) -> u32 {
        self.crowd.record.borrow().answers.len() as u32
    }

    fn write(&self, key: u16, after: u32, said: Said) {
        self.crowd.record.borrow_mut().answers.push(Answer { buyer: self.buyer, sale: self.sale, key, after, said });
    }
}

fn read_purchase(response: &Response) -> (&'static str, Option<Said>, Reply) {
    let (status, body) = (response.status, &response.body);
    if status == 202
        && let Ok(accepted) = serde_json::from_slice::<Accepted>(body)
    {
        let (order, status, reserved) = (accepted.order_id.clone(), accepted.status, accepted.reserved);
        let outcome = if reserved { "reserved" } else { "waiting" };
        return (outcome, Some(Said::Accepted { order, status, reserved }), Reply::Accepted(accepted));
    }
    match (status, serde_json::from_slice(body)) {
        (403, Ok(Refusal { reason: reason @ Reason::Banned })) => {
            (reason.as_str(), Some(Said::Banned), Reply::Refused { reason: Some(reason), retry_after: None })
        }
        (400..500 | 503, Ok(Refusal { reason })) => {
            let reply = Reply::Refused { reason: Some(reason), retry_after: retry_after(response) };
            (reason.as_str(), Some(Said::Refused { reason: reason.into(), request: response.request_id }), reply)
        }
        (_, Ok(Refusal { reason })) => (reason.as_str(), Some(Said::Unknown), Reply::Unknown),
        (_, Err(_)) => ("unreadable", Some(Said::Unknown), Reply::Unknown),
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    response.retry_after_seconds.map(Duration::from_secs)
}
