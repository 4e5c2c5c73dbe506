//! The waiting lists: for each sale, the purchases that were accepted with no units, in the order of their arrival.
//!
//! They are in PostgreSQL, but a purchase in a sale with no list must not have to ask it. So each replica polls for
//! which sales have one, and trusts the answer for [`VIEW_LASTS`]. In return, nobody is told that they are waiting until
//! their list is older than that. By then every replica knows of it, and lets no later arrival go first.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use metrics::gauge;
use seckill_contract::{OrderId, SaleId, internal::records::Purchase};
use seckill_resilience::{Batcher, CallError, Deadline};
use seckill_runtime::http::RequestContext;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::store::{Joiner, Position, Store};

pub(crate) const POLL_EVERY: Duration = Duration::from_millis(100);
/// Counted from when the poll was sent.
const VIEW_LASTS: Duration = Duration::from_millis(350);
/// [`VIEW_LASTS`], and time for the transaction that opens a list to commit.
const KNOWN_TO_ALL_AFTER: Duration = Duration::from_millis(400);
/// How long a purchase waits for a late poll. Buying must not depend on PostgreSQL, so it then goes by the last one.
const LATE_POLL_TIMEOUT: Duration = Duration::from_millis(100);
/// A poll that is this late is not waited for at all.
const POLL_GIVEN_UP_AFTER: Duration = Duration::from_secs(1);
/// Longer than a stock snapshot is good for. One that was read before a list's last waiter was served lacks that buyer.
const REMEMBERED_FOR: Duration = Duration::from_secs(1);

/// How long a later arrival waits for those ahead of it, before it joins them. A busy sale's list empties only if two
/// rounds of serving fit in this time.
const OUTWAIT_TIMEOUT: Duration = Duration::from_millis(1_200);
const OUTWAIT_POLL: Duration = Duration::from_millis(50);

const MAX_BATCH: usize = 500;
const LINGER: Duration = Duration::from_millis(50);

pub(crate) struct WaitingList {
    store: Store,
    view: watch::Sender<View>,
    joins: Batcher<Joiner, Option<Duration>>,
    positions: Batcher<(SaleId, OrderId), Position>,
}

/// The sales that had a list at the last poll.
struct View {
    sales: HashSet<SaleId>,
    asked_at: Instant,
    /// When each sale was last seen with one, for [`REMEMBERED_FOR`].
    lately: HashMap<SaleId, Instant>,
}

impl WaitingList {
    pub(crate) fn new(store: &Store) -> Self {
        let join_all = {
            let store = store.clone();
            move |joiners: Vec<Joiner>| {
                let store = store.clone();
                async move { store.join_waiters(RequestContext::background().deadline, &joiners).await }
            }
        };
        let find_all = {
            let store = store.clone();
            move |asked: Vec<(SaleId, OrderId)>| {
                let store = store.clone();
                async move { store.positions(RequestContext::background().deadline, &asked).await }
            }
        };
        Self {
            store: store.clone(),
            view: watch::Sender::new(View { sales: HashSet::new(), asked_at: Instant::now(), lately: HashMap::new() }),
            joins: Batcher::new(MAX_BATCH, LINGER, join_all),
            positions: Batcher::new(MAX_BATCH, LINGER, find_all),
        }
    }

    pub(crate) async fn has_waiters(&self, sale: &SaleId) -> bool {
        self.await_late_poll().await;
        self.view.borrow().sales.contains(sale)
    }

    /// The sales that have a list, or had one a moment ago.
    pub(crate) async fn recent_sales(&self) -> Vec<SaleId> {
        self.await_late_poll().await;
        self.view.borrow().lately.keys().cloned().collect()
    }

    async fn await_late_poll(&self) {
        let age = self.view.borrow().asked_at.elapsed();
        if (VIEW_LASTS..POLL_GIVEN_UP_AFTER).contains(&age) {
            let _ = timeout(LATE_POLL_TIMEOUT, self.view.subscribe().changed()).await;
        }
    }

    pub(crate) fn sales(&self) -> Vec<SaleId> {
        self.view.borrow().sales.iter().cloned().collect()
    }

    pub(crate) async fn position(&self, purchase: &Purchase, deadline: Deadline) -> Result<Position, CallError> {
        let asked = (purchase.sale_id.clone(), purchase.order_id.clone());
        deadline.bound(self.positions.call(asked)).await.map_err(CallError::not_done)
    }

    pub(crate) async fn outwait(&self, purchase: &Purchase, last_place: i64, deadline: Deadline) -> bool {
        // Half of what is left is kept for whatever comes next.
        let deadline = Deadline::after(OUTWAIT_TIMEOUT.min(deadline.remaining() / 2));
        while let Ok(position) = self.position(purchase, deadline).await {
            if position.first_place.is_none_or(|first| first > last_place) {
                return true;
            }
            sleep(OUTWAIT_POLL).await;
        }
        false
    }

    /// False if `bound` others are waiting already.
    pub(crate) async fn join(&self, purchase: &Purchase, bound: u32, deadline: Deadline) -> Result<bool, CallError> {
        let joiner = Joiner { purchase: purchase.clone(), bound: bound.into() };
        let Some(list_age) = deadline.bound(self.joins.call(joiner)).await? else { return Ok(false) };
        sleep(KNOWN_TO_ALL_AFTER.saturating_sub(list_age).min(deadline.remaining() / 2)).await;
        Ok(true)
    }

    pub(crate) async fn rejoin(&self, purchases: &[Purchase]) -> Result<(), CallError> {
        let mut joiners: Vec<_> =
            purchases.iter().map(|purchase| Joiner { purchase: purchase.clone(), bound: i64::MAX }).collect();
        joiners.sort_by_key(|joiner| joiner.purchase.requested_at);
        self.store.join_waiters(RequestContext::background().deadline, &joiners).await.map(drop)
    }

    /// With PostgreSQL away, the last view is the best there is.
    pub(crate) async fn poll(&self) {
        let asked_at = Instant::now();
        if let Ok(sales) = self.store.sales_with_waiters(RequestContext::background().deadline).await {
            self.view.send_modify(|view| view.follow(sales, asked_at));
        }
    }

    pub(crate) async fn report(&self) {
        if let Ok((waiters, oldest_list)) = self.store.count_waiters(RequestContext::background().deadline).await {
            gauge!("seckill_waiting_list_length").set(waiters as f64);
            gauge!("seckill_waiting_list_age_seconds").set(oldest_list.as_secs_f64());
        }
    }
}

impl View {
    fn follow(&mut self, sales: HashSet<SaleId>, asked_at: Instant) {
        self.lately.extend(self.sales.iter().chain(&sales).map(|sale| (sale.clone(), asked_at)));
        self.lately.retain(|_, seen| asked_at - *seen < REMEMBERED_FOR);
        (self.sales, self.asked_at) = (sales, asked_at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_has_emptied_is_remembered_from_the_poll_that_found_it_gone() {
        let began = Instant::now();
        let mut view = View { sales: HashSet::new(), asked_at: began, lately: HashMap::new() };
        view.follow(HashSet::from(["tea".parse().unwrap()]), began);
        for (ms, remembered) in [(5_000, 1), (5_900, 1), (6_000, 0)] {
            view.follow(HashSet::new(), began + Duration::from_millis(ms));
            assert_eq!((view.sales.len(), view.lately.len()), (0, remembered), "after {ms} ms");
        }
    }
}
