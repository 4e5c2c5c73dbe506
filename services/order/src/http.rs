//! The calls that order answers.

use std::sync::Arc;

use chrono::Utc;
use seckill_contract::{
    error::{Problem, Reason},
    internal::order::{
        Cancel, HearWebhook, ListDeadLetters, Pay, ReadSalesWithWaiters, ReplayDeadLetter, ReplayOutbox, StartCheckout,
    },
    operations::Count,
    orders::{Checkout, Order},
};
use seckill_messaging::DeadLetters;
use seckill_resilience::CallError;
use seckill_runtime::http::{Api, RequestContext};

use crate::{Orders, back_office, buy, draw, read};

pub(crate) fn api(orders: Arc<Orders>) -> Api<Orders> {
    back_office::answer_calls(Api::new(&orders.context.clone(), orders))
        .on_batch(buy::answer)
        .on_batch(|orders, call, request| async move { buy::sold_out_lease(&*orders, call, request).await })
        .on(|orders, _: ReadSalesWithWaiters, _| async move { Ok(orders.waiting_list.recent_sales().await) })
        .on_batch(read::order)
        .on(read::list)
        .on(read::tally)
        .on(read::statuses)
        .on(draw::read::progress)
        .on(draw::read::entries)
        .on(draw::read::set_beacon_value)
        .on(pay)
        .on(check_out)
        .on(cancel)
        .on(hear_webhook)
        .on(|orders, _: ListDeadLetters, _| async move {
            Ok(DeadLetters::new(&orders.kafka).list().await.map_err(CallError::not_done)?)
        })
        .on(|orders, call: ReplayDeadLetter, request| async move {
            DeadLetters::new(&orders.kafka).replay(&call.id, request.deadline).await
        })
        .on(|orders, _: ReplayOutbox, _| async move { Ok(Count { count: orders.store.outbox.replay().await? }) })
}

async fn pay(orders: Arc<Orders>, call: Pay, request: RequestContext) -> Result<Order, Problem> {
    read::require_owner(&orders, &call.order_id, &call.buyer)?;
    orders.payment_window.wait().await;
    orders.cashier.pay(&call.order_id, call.seen, &request).await
}

async fn check_out(orders: Arc<Orders>, call: StartCheckout, request: RequestContext) -> Result<Checkout, Problem> {
    read::require_owner(&orders, &call.order_id, &call.buyer)?;
    let row = orders.lookup.row(&call.order_id, request.deadline).await?;
    let title = row.as_ref().map(|row| {
        let sale = orders.stock.last_seen(&row.sale_id);
        format!("{} × {}", sale.as_ref().map_or(row.sale_id.as_str(), |seen| seen.0.title.as_str()), row.quantity.get())
    });
    orders.cashier.check_out(row, &title.unwrap_or_default(), call.return_url.as_ref(), &request).await
}

async fn cancel(orders: Arc<Orders>, call: Cancel, request: RequestContext) -> Result<Order, Problem> {
    read::require_owner(&orders, &call.order_id, &call.buyer)?;
    orders.payment_window.wait().await;
    orders.cashier.cancel(&call.order_id, &request).await
}

async fn hear_webhook(orders: Arc<Orders>, call: HearWebhook, request: RequestContext) -> Result<String, Problem> {
    let guarded = orders.cashier.checkouts.provider.as_ref();
    let guarded = guarded.ok_or_else(|| Problem::new(Reason::NotFound, "no payment provider is set up"))?;
    let webhook = guarded.provider.read_webhook(&call.headers, &call.body, Utc::now());
    let webhook = webhook.ok_or_else(|| Problem::invalid("the webhook's signature is wrong or too old"))?;
    if let Some(order) = &webhook.order_id {
        orders.cashier.checkouts.store.wake_checkout(request.deadline, order).await?;
    }
    Ok(webhook.reply)
}
