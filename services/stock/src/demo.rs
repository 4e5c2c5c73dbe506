//! Demo mode's sales, which are open whenever the stack has just been started.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use seckill_contract::{error::Reason, internal::stock::PutSale, rules::Dependency, sales::SaleBody};
use seckill_runtime::{Jobs, ReadinessCheck, http::RequestContext};

use crate::{Stock, define};

/// Id, title, price in cents, units, and whether it asks for a captcha.
const SALES: [(&str, &str, i64, i64, bool); 4] = [
    ("demo-phone", "Aurora phone 极光手机", 199_900, 1_000, false),
    ("demo-sneakers", "Cloud sneakers 云朵跑鞋", 29_900, 200, false),
    ("demo-tea", "Longjing tea 龙井茶", 4_900, 1_000_000, false),
    ("demo-concert", "Concert ticket 演唱会门票", 58_000, 500, true),
];

pub(crate) async fn open_sales(stock: Arc<Stock>, readiness: ReadinessCheck) {
    let mut backoff = Jobs::backoff();
    for sale in SALES {
        while open(&stock, sale).await.is_err() {
            tokio::time::sleep(backoff.next_wait()).await;
        }
    }
    while open_next_draw(&stock).await.is_err() {
        tokio::time::sleep(backoff.next_wait()).await;
    }
    readiness.pass();
}

/// A draw is made only once, so the stack makes a new one when it starts, once an hour at most.
async fn open_next_draw(stock: &Stock) -> anyhow::Result<()> {
    let (deadline, now) = (RequestContext::background().deadline, Utc::now());
    let title = "Limited figure, by draw 限量手办（抽签）".parse()?;
    let mut body = SaleBody::new(title, 59_900.try_into()?, 20, now - TimeDelta::minutes(1), now + TimeDelta::days(1));
    body.draw_at = Some(now + TimeDelta::minutes(10));
    let sale_id = format!("demo-draw-{}", now.format("%y%m%d-%H")).parse()?;
    match define::put(stock, deadline, PutSale { sale_id, body, if_version: Some(0) }).await {
        Err(problem) if problem.reason != Reason::WrongState => Err(problem.into()),
        _ => Ok(()),
    }
}

async fn open(stock: &Stock, (id, title, price, units, captcha): (&str, &str, i64, i64, bool)) -> anyhow::Result<()> {
    let (sale_id, request, now) = (id.parse()?, RequestContext::background(), Utc::now());
    // A sale created without Redis would have to be rebuilt before it could open.
    anyhow::ensure!(
        !stock.context.readiness.pending().contains(&Dependency::RedisStock.as_str()),
        "Redis is not there yet"
    );
    let old = stock.sales.read(request.deadline, &sale_id).await?;
    if old.as_ref().is_some_and(|old| old.sold < old.total && old.ends_at > now + TimeDelta::days(1)) {
        return Ok(());
    }
    let mut body = SaleBody::new(
        title.parse()?,
        price.try_into()?,
        old.map_or(units, |old| old.total.max(old.sold + units)),
        now - TimeDelta::minutes(1),
        now + TimeDelta::days(30),
    );
    body.captcha = captcha;

    define::put(stock, request.deadline, PutSale { sale_id, body, if_version: None }).await?;
    Ok(())
}
