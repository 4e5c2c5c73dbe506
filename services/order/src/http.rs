//! The calls that order answers.

use std::sync::Arc;

use seckill_contract::{
    admin::Count,
    calls::order::{ListDeadLetters, ReplayDeadLetter, ReplayOutbox},
};
use seckill_resilience::Fault;
use seckill_runtime::Api;

use crate::{Orders, buy, pay, read, waiting_list};

pub(crate) fn api(orders: Arc<Orders>) -> Api<Orders> {
    Api::new(&orders.node.clone(), orders)
        .on_convoy(buy::buy)
        .on_convoy(waiting_list::closure)
        .on_convoy(read::order)
        .on(read::list)
        .on(read::tally)
        .on(read::statuses)
        .on(pay::pay)
        .on(pay::cancel)
        .on(|orders, _: ListDeadLetters, _| async move { Ok(orders.kafka.dead_letters().await.map_err(Fault::not_done)?) })
        .on(|orders, call: ReplayDeadLetter, scope| async move { orders.kafka.replay_dead_letter(&call.id, scope.deadline).await })
        .on(|orders, _: ReplayOutbox, _| async move { Ok(Count { count: orders.store.outbox.replay().await? }) })
}
