//! Order's background jobs. Every replica runs them all: each change is one guarded update.

use std::{sync::Arc, time::Duration};

use crate::{Orders, checkout, draw, lost, serve, settle, waiting_list::POLL_EVERY};

const SECOND: Duration = Duration::from_secs(1);

pub(crate) fn start(orders: &Arc<Orders>) {
    let context = &orders.context;
    let copier = orders.clone();
    context.tasks.spawn(async move { copier.stock.keep_copy(SECOND / 2).await });
    context.tasks.every(POLL_EVERY, orders.clone(), |orders| async move { orders.waiting_list.poll().await });
    context.tasks.every(SECOND, orders.clone(), |orders| async move { orders.waiting_list.report().await });
    context.jobs.start(POLL_EVERY / 2, orders.clone(), serve::round);
    draw::jobs::start(orders);
    checkout::jobs::start(context, &orders.cashier.checkouts);
    context.jobs.start(SECOND, orders.clone(), lost::search);
    context.tasks.every(SECOND, orders.clone(), settle::report_debts);
    context.jobs.start(SECOND / 2, orders.clone(), settle::expire);
    context.jobs.start(SECOND, orders.clone(), settle::expire_set_aside);
    context.jobs.start(SECOND, orders.clone(), settle::coupons);
    context.jobs.start(SECOND, orders.clone(), settle::payments);
}
