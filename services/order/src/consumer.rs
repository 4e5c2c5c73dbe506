//! Order's two consumers.
//!
//! A hold that cannot be read is parked, and decides nothing. Redis still has the purchase, and the sweeper sends it again.

use std::{sync::Arc, time::Duration};

use seckill_contract::{
    Feature,
    internal::records::{Hold, Purchase},
    topics,
};
use seckill_messaging::consumer::Subscription;

use crate::{Orders, confirm};

/// Most of the cost of confirming is for each batch, not each order, here and in every stage that follows.
const CONFIRM_EVERY: Duration = Duration::from_millis(300);
/// About 250 orders. More at once would hold up purchases, in the services that do both.
const CONFIRM_BYTES: u32 = 100_000;

pub(crate) fn start(orders: &Arc<Orders>) -> anyhow::Result<()> {
    let mut requests = Subscription::<Hold>::new(topics::CONFIRM_GROUP);
    requests.paused_with = Some(Feature::Postgres);
    requests.linger = Some(CONFIRM_EVERY);
    requests.batch_bytes = CONFIRM_BYTES;
    orders.kafka.consume(requests, orders.clone(), |orders: Arc<Orders>, holds: Vec<Hold>| async move {
        confirm::confirm(&*orders, holds).await
    })?;

    let waiting = Subscription::<Purchase>::new(topics::WAITING_GROUP);
    orders.kafka.consume(waiting, orders.clone(), |orders: Arc<Orders>, purchases: Vec<Purchase>| async move {
        orders.waiting_list.rejoin(&purchases).await
    })
}
