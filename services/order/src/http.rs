//! The calls that order answers.

use std::sync::Arc;

use seckill_contract::{
    internal::order::{ListDeadLetters, ReplayDeadLetter, ReplayOutbox},
    operations::Count,
};
use seckill_messaging::DeadLetters;
use seckill_resilience::CallError;
use seckill_runtime::http::Api;

use crate::{Orders, buy, draw, pay, read};

pub(crate) fn api(orders: Arc<Orders>) -> Api<Orders> {
    Api::new(&orders.context.clone(), orders)
        .on_batch(buy::answer)
        .on_batch(|orders, call, request| async move { buy::sold_out_lease(&*orders, call, request).await })
        .on_batch(read::order)
        .on(read::list)
        .on(read::tally)
        .on(read::statuses)
        .on(draw::read::progress)
        .on(draw::read::entries)
        .on(draw::read::set_beacon_value)
        .on(pay::pay)
        .on(pay::cancel)
        .on(|orders, _: ListDeadLetters, _| async move {
            Ok(DeadLetters::new(&orders.kafka).list().await.map_err(CallError::not_done)?)
        })
        .on(|orders, call: ReplayDeadLetter, request| async move {
            DeadLetters::new(&orders.kafka).replay(&call.id, request.deadline).await
        })
        .on(|orders, _: ReplayOutbox, _| async move { Ok(Count { count: orders.store.outbox.replay().await? }) })
}
