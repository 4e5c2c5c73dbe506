//! Every step that the purchase protocol takes outside this process.
//!
//! The use cases see only [`Backend`]. In production that is [`Stock`], which passes each step to its store. In the
//! tests it is a simulation, which pauses before each step so that a seed can choose who goes next.

use std::time::{Duration, Instant};

use seckill_contract::{
    OrderId, SaleId,
    internal::{records::Hold, stock::Reservation},
    sales::SaleBody,
    topics,
};
use seckill_resilience::{CallError, Deadline};

use crate::{
    Stock,
    decide::{Entry, Release},
    store::{
        FencingToken, Shrunk,
        holds::Arrival,
        sales::{Put, SaleRow},
    },
};

type Step<T> = Result<T, CallError>;

/// A step on a store is described where it is written, in [`crate::store`].
pub(crate) trait Backend {
    // The sales in PostgreSQL.
    async fn read_sale(&self, deadline: Deadline, sale: &SaleId) -> Step<Option<SaleRow>>;
    async fn put_sale(&self, deadline: Deadline, sale: &SaleId, body: &SaleBody, revision: i64) -> Step<Put>;
    async fn objection(&self, deadline: Deadline, sale: &SaleId, body: &SaleBody) -> Step<Option<&'static str>>;
    async fn fence(&self, deadline: Deadline, row: &SaleRow, token: &FencingToken) -> Step<Option<SaleRow>>;

    // The ledger in PostgreSQL.
    async fn commit(&self, deadline: Deadline, holds: &[Hold]) -> Step<Vec<Option<Entry>>>;
    async fn release(&self, deadline: Deadline, orders: &[Release]) -> Step<Vec<Entry>>;
    async fn ledger_page(&self, deadline: Deadline, sale: &SaleId, after: Option<&OrderId>) -> Step<Vec<Entry>>;

    // The holds in Redis.
    async fn reserve(&self, deadline: Deadline, sale: &SaleId, arrivals: &[Arrival<'_>]) -> Step<Vec<Reservation>>;
    async fn advance(&self, deadline: Deadline, sale: &SaleId, entries: &[&Entry]) -> Step<()>;
    async fn forget(&self, deadline: Deadline, sale: &SaleId, orders: &[&OrderId]) -> Step<()>;
    async fn sweep(&self, deadline: Deadline, sale: &SaleId, age: Duration, most: usize) -> Step<Vec<Hold>>;

    // A sale's state in Redis.
    async fn define(&self, deadline: Deadline, row: &SaleRow, new: bool) -> Step<()>;
    async fn shrink(&self, deadline: Deadline, sale: &SaleId, total: i64, revision: i64) -> Step<Shrunk>;
    async fn begin_rebuild(&self, deadline: Deadline, row: &SaleRow) -> Step<Option<FencingToken>>;
    async fn reopen(&self, deadline: Deadline, row: &SaleRow, token: &FencingToken) -> Step<bool>;

    /// Sends holds to the ledger, by way of Kafka.
    async fn publish(&self, deadline: Deadline, holds: &[Hold]) -> Step<()>;
    /// Waits until every hold that is in Kafka now has been through the ledger.
    async fn drain(&self) -> Step<()>;
    /// Waits until every request that is under way now has been answered, or has timed out.
    async fn outwait_requests(&self);
}

const DRAIN_POLL: Duration = Duration::from_millis(250);

impl Backend for Stock {
    async fn read_sale(&self, deadline: Deadline, sale: &SaleId) -> Step<Option<SaleRow>> {
        self.sales.read(deadline, sale).await
    }

    async fn put_sale(&self, deadline: Deadline, sale: &SaleId, body: &SaleBody, revision: i64) -> Step<Put> {
        self.sales.put(deadline, sale, body, revision).await
    }

    async fn objection(&self, deadline: Deadline, sale: &SaleId, body: &SaleBody) -> Step<Option<&'static str>> {
        self.sales.objection(deadline, sale, body).await
    }

    async fn fence(&self, deadline: Deadline, row: &SaleRow, token: &FencingToken) -> Step<Option<SaleRow>> {
        self.sales.fence(deadline, &row.sale_id, row.epoch, token).await
    }

    async fn commit(&self, deadline: Deadline, holds: &[Hold]) -> Step<Vec<Option<Entry>>> {
        self.ledger.commit(deadline, holds).await
    }

    async fn release(&self, deadline: Deadline, orders: &[Release]) -> Step<Vec<Entry>> {
        self.ledger.release(deadline, orders).await
    }

    async fn ledger_page(&self, deadline: Deadline, sale: &SaleId, after: Option<&OrderId>) -> Step<Vec<Entry>> {
        self.ledger.page(deadline, sale, after).await
    }

    async fn reserve(&self, deadline: Deadline, sale: &SaleId, arrivals: &[Arrival<'_>]) -> Step<Vec<Reservation>> {
        let started = Instant::now();
        let answers = self.holds.reserve(deadline, sale, arrivals).await;
        self.snapshot.redis_took(started.elapsed());
        answers
    }

    async fn advance(&self, deadline: Deadline, sale: &SaleId, entries: &[&Entry]) -> Step<()> {
        self.holds.advance(deadline, sale, entries).await
    }

    async fn forget(&self, deadline: Deadline, sale: &SaleId, orders: &[&OrderId]) -> Step<()> {
        self.holds.forget(deadline, sale, orders).await
    }

    async fn sweep(&self, deadline: Deadline, sale: &SaleId, age: Duration, most: usize) -> Step<Vec<Hold>> {
        self.holds.sweep(deadline, sale, age, most).await
    }

    async fn define(&self, deadline: Deadline, row: &SaleRow, new: bool) -> Step<()> {
        self.holds.define(deadline, row, new).await
    }

    async fn shrink(&self, deadline: Deadline, sale: &SaleId, total: i64, revision: i64) -> Step<Shrunk> {
        self.holds.shrink(deadline, sale, total, revision).await
    }

    async fn begin_rebuild(&self, deadline: Deadline, row: &SaleRow) -> Step<Option<FencingToken>> {
        self.holds.begin_rebuild(deadline, row).await
    }

    async fn reopen(&self, deadline: Deadline, row: &SaleRow, token: &FencingToken) -> Step<bool> {
        self.holds.reopen(deadline, row, token).await
    }

    async fn publish(&self, deadline: Deadline, holds: &[Hold]) -> Step<()> {
        let records: Vec<_> = holds.iter().map(|hold| (hold.purchase.order_id.as_str(), hold)).collect();
        self.kafka.publish(deadline, topics::REQUESTS, records).await
    }

    async fn drain(&self) -> Step<()> {
        let end = self.requests.end().await?;
        while !self.requests.has_passed(&end).await? {
            tokio::time::sleep(DRAIN_POLL).await;
        }
        Ok(())
    }

    async fn outwait_requests(&self) {
        let request_timeout = Duration::from_millis(self.context.rules.current().guards.order.timeout_ms);
        tokio::time::sleep(request_timeout).await;
    }
}
