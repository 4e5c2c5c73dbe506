//! A sale's state in Redis: its definition, its counts, and whether it is warm. A sale is *cold*, and sells nothing, from
//! when Redis may have lost some of its data until it has been rebuilt.

use std::{collections::HashMap, slice};

use futures_util::future::try_join_all;
use seckill_contract::{SaleId, Time};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::RedisConnection;

use super::{
    holds::{Holds, cursor},
    keys::{key, on_sale, script},
    sales::SaleRow,
};

/// Sales read in one guarded call, so that any number of them stays inside its timeout.
const SALES_PER_CALL: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Counts {
    /// Zero if the sale is cold.
    pub(crate) epoch: i64,
    pub(crate) revision: i64,
    pub(crate) total: i64,
    /// Units of pending and live holds.
    pub(crate) taken: i64,
    pub(crate) pending: i64,
    /// Holds whose orders have no row yet.
    pub(crate) unrecorded: i64,
}

/// Names one loss of a sale's data, and stays the same for as long as Redis loses nothing more. A rebuild can finish only
/// with the token that it began with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FencingToken(pub(crate) String);

/// The fields of the `sale` hash that the stock snapshot reads.
type StockFields = (Option<i64>, Option<i64>, Option<i64>, Option<i64>, Option<String>, Option<String>, Option<String>);

/// A sale's stock at one moment.
#[derive(Debug, PartialEq)]
pub(crate) struct Level {
    /// The units on sale, or nothing for a cold sale.
    pub(crate) remaining: Option<i64>,
    /// If all its units are taken: the cursor of a sold-out lease that lists every buyer.
    pub(crate) sold_out_at: Option<String>,
}

pub(crate) enum Shrunk {
    Done,
    MoreIsTaken,
    Cold,
}

impl Holds {
    /// A sale that is not `new` stays cold, if it was, until it is rebuilt.
    pub(crate) async fn define(&self, deadline: Deadline, row: &SaleRow, new: bool) -> Result<(), CallError> {
        if row.archived {
            return Ok(());
        }
        let mut call = on_sale(script!("define"), &row.sale_id);
        call.arg(new).arg(fresh_token()).arg(row.revision).arg(&[
            ("total", row.total),
            ("price", row.price_cents.get()),
            ("startsAt", row.starts_at.timestamp_millis()),
            ("endsAt", row.ends_at.timestamp_millis()),
            ("maxPerOrder", row.max_per_order.get().into()),
            ("payWithin", row.pay_within_seconds.into()),
            ("frozen", row.frozen.into()),
            ("draw", row.draw_at.is_some().into()),
            ("maxUnpaid", row.max_unpaid_orders.unwrap_or_default().into()),
        ]);
        self.invoke(deadline, &call).await
    }

    pub(crate) async fn shrink(
        &self,
        deadline: Deadline,
        sale: &SaleId,
        total: i64,
        revision: i64,
    ) -> Result<Shrunk, CallError> {
        let mut call = on_sale(script!("shrink"), sale);
        call.arg(total).arg(revision);
        Ok(match self.invoke::<String>(deadline, &call).await?.as_str() {
            "done" => Shrunk::Done,
            "taken" => Shrunk::MoreIsTaken,
            _ => Shrunk::Cold,
        })
    }

    pub(crate) async fn counts<'a>(&self, deadline: Deadline, sales: &'a [SaleRow]) -> Result<Vec<Counts>, CallError> {
        let inspect = |mut redis: RedisConnection, row: &'a SaleRow| async move {
            let (epoch, revision, total, taken, pending, unrecorded) =
                on_sale(script!("inspect"), &row.sale_id).invoke_async(&mut redis).await?;
            Ok(Counts { epoch, revision, total, taken, pending, unrecorded })
        };
        self.for_each(deadline, sales, inspect).await
    }

    /// What the stock snapshot shows of each sale. Several times a second for every sale, so it runs no script for each.
    pub(crate) async fn levels<'a>(
        &self,
        deadline: Deadline,
        sales: &'a [SaleRow],
        now: Time,
    ) -> Result<Vec<Level>, CallError> {
        let read = |mut redis: RedisConnection, row: &'a SaleRow| async move {
            let mut command = redis::cmd("HMGET");
            command.arg(key(&row.sale_id, "sale"));
            command.arg(&["epoch", "total", "taken", "shutUntil", "shutFor", "mark", "runId"]);
            let (epoch, total, taken, shut_until, shut_for, mark, run_id): StockFields =
                command.query_async(&mut redis).await?;
            let free = epoch.and(total).map(|total| (total - taken.unwrap_or_default()).max(0));
            // Units that have just come back are not shown until they can be bought.
            let withheld = shut_for.as_deref() == Some("sold_out") && shut_until > Some(now.timestamp_millis());
            let mut level = Level { remaining: free.map(|free| if withheld { 0 } else { free }), sold_out_at: None };
            if let Some(mark) = mark.filter(|_| free == Some(0) && now < row.ends_at) {
                let accepted = redis::cmd("LLEN").arg(key(&row.sale_id, "accepted")).query_async(&mut redis).await?;
                level.sold_out_at = Some(cursor(&mark, accepted));
            }
            Ok((level, run_id))
        };
        let (mut levels, mut is_warm) = (Vec::with_capacity(sales.len()), HashMap::new());
        for (row, (mut level, run_id)) in sales.iter().zip(self.for_each(deadline, sales, read).await?) {
            // After a failover a sale may look sold out and lack its last buyers. Only a script can tell, and one sale
            // tells it for all that were on the same server.
            if level.sold_out_at.is_some() && !is_warm.contains_key(&run_id) {
                is_warm.insert(run_id.clone(), self.counts(deadline, slice::from_ref(row)).await?[0].epoch > 0);
            }
            level.sold_out_at.take_if(|_| !is_warm[&run_id]);
            levels.push(level);
        }
        Ok(levels)
    }

    /// In each sale, the hold that has been without an order row for longest since it was published.
    pub(crate) async fn oldest_unrecorded<'a>(
        &self,
        deadline: Deadline,
        sales: &'a [SaleRow],
    ) -> Result<Vec<Option<String>>, CallError> {
        let oldest = |mut redis: RedisConnection, row: &'a SaleRow| async move {
            let mut command = redis::cmd("ZRANGEBYSCORE");
            command.arg(key(&row.sale_id, "unrecorded")).arg(&["-inf", "+inf", "LIMIT", "0", "1"]);
            command.query_async(&mut redis).await.map(|mut ids: Vec<String>| ids.pop())
        };
        self.for_each(deadline, sales, oldest).await
    }

    pub(crate) async fn purge(&self, deadline: Deadline, sale: &SaleId, revision: i64) -> Result<(), CallError> {
        self.invoke(deadline, on_sale(script!("purge"), sale).arg(revision)).await
    }

    pub(crate) async fn recount(&self, deadline: Deadline, sale: &SaleId) -> Result<(), CallError> {
        self.invoke(deadline, &on_sale(script!("recount"), sale)).await
    }

    /// Shuts the sale if Redis is cold or behind the row's epoch, and then gives the token that [`Holds::reopen`] needs.
    pub(crate) async fn begin_rebuild(
        &self,
        deadline: Deadline,
        row: &SaleRow,
    ) -> Result<Option<FencingToken>, CallError> {
        let mut call = on_sale(script!("begin_rebuild"), &row.sale_id);
        call.arg(row.epoch).arg(fresh_token());
        Ok(self.invoke::<Option<String>>(deadline, &call).await?.map(FencingToken))
    }

    /// Opens the sale in the row's epoch, unless Redis has lost data again.
    pub(crate) async fn reopen(
        &self,
        deadline: Deadline,
        row: &SaleRow,
        token: &FencingToken,
    ) -> Result<bool, CallError> {
        let mut call = on_sale(script!("reopen"), &row.sale_id);
        call.arg(&token.0).arg(row.epoch);
        self.invoke(deadline, &call).await
    }

    pub(super) async fn for_each<'a, T, F>(
        &self,
        deadline: Deadline,
        sales: &'a [SaleRow],
        read: impl Fn(RedisConnection, &'a SaleRow) -> F,
    ) -> Result<Vec<T>, CallError>
    where
        F: Future<Output = redis::RedisResult<T>>,
    {
        let mut found = Vec::with_capacity(sales.len());
        for some in sales.chunks(SALES_PER_CALL) {
            let read_all = |redis: RedisConnection| {
                try_join_all(some.iter().map(|row| read(redis.clone(), row)).collect::<Vec<_>>())
            };
            found.extend(self.0.run(deadline, read_all).await?);
        }
        Ok(found)
    }
}

fn fresh_token() -> String {
    format!("{:016x}", fastrand::u64(..))
}
