//! The queue of what orders are owed. Each debt is leased by one replica at a time and backs off by itself, and those
//! tried least go first, so that none holds up another. A trigger removes a debt once its order's row shows it settled.

use std::time::Duration;

use seckill_resilience::{CallError, Deadline};
use seckill_runtime::http::RequestContext;

use super::Store;

/// The wait after a failed attempt starts at a second, and doubles up to this.
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// What an order can be owed.
#[derive(Clone, Copy)]
pub(crate) enum Debt {
    /// Its coupon was deferred.
    Coupon,
    /// The payment provider has yet to hear of a refund, or that the order ended unpaid.
    Payments,
    /// A bad row kept it from expiring with its batch.
    Expiry,
}

/// All the debts of one kind.
pub(crate) struct Backlog {
    pub(crate) count: i64,
    pub(crate) oldest_seconds: f64,
}

impl Debt {
    pub(crate) const ALL: [Self; 3] = [Self::Coupon, Self::Payments, Self::Expiry];

    /// Its name in the table and in metrics.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Coupon => "coupon",
            Self::Payments => "payments",
            Self::Expiry => "expiry",
        }
    }
}

impl Store {
    /// Leases up to `most` debts that are due, and gives their order ids to `settle`. Whichever it leaves unsettled
    /// back off. If this replica dies, they are due again after `lease`.
    pub(crate) async fn with_leased<T: Default, F>(
        &self,
        debt: Debt,
        most: usize,
        lease: Duration,
        settle: impl FnOnce(Vec<String>) -> F,
    ) -> Result<T, CallError>
    where
        F: Future<Output = Result<T, CallError>>,
    {
        let order_ids = self.lease(debt, most, lease).await?;
        if order_ids.is_empty() {
            return Ok(T::default());
        }
        let outcome = settle(order_ids.clone()).await;
        self.back_off(debt, &order_ids).await?;
        outcome
    }

    pub(crate) async fn backlog(&self, deadline: Deadline, debt: Debt) -> Result<Backlog, CallError> {
        let read = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query_as!(
                Backlog,
                r#"SELECT count(*) AS "count!",
                          coalesce(extract(epoch FROM now() - min(owed_since)), 0)::float8 AS "oldest_seconds!"
                   FROM orders.debts WHERE kind = $1"#,
                debt.as_str(),
            );
            query.fetch_one(&mut *db).await
        });
        read.await
    }

    async fn lease(&self, debt: Debt, most: usize, lease: Duration) -> Result<Vec<String>, CallError> {
        let update = self.database.call(RequestContext::background().deadline, |mut db| async move {
            let query = sqlx::query_scalar!(
                "UPDATE orders.debts SET due_at = now() + make_interval(secs => $3), attempts = attempts + 1
                 WHERE ctid = ANY (ARRAY(
                     SELECT ctid FROM orders.debts WHERE kind = $1 AND due_at <= now()
                     ORDER BY attempts, due_at LIMIT $2 FOR UPDATE SKIP LOCKED))
                 RETURNING order_id",
                debt.as_str(),
                most as i64,
                lease.as_secs_f64(),
            );
            query.fetch_all(&mut *db).await
        });
        update.await
    }

    /// Each debt has its own jitter, so those that failed together do not come back together.
    async fn back_off(&self, debt: Debt, order_ids: &[String]) -> Result<(), CallError> {
        let update = self.database.call(RequestContext::background().deadline, |mut db| async move {
            let query = sqlx::query!(
                "UPDATE orders.debts
                 SET due_at = now() + make_interval(secs => least(2 ^ least(attempts - 1, 30), $3) * (1 + random()) / 2)
                 WHERE ctid = ANY (ARRAY(
                     SELECT ctid FROM orders.debts WHERE order_id = ANY ($2) AND kind = $1 FOR UPDATE SKIP LOCKED))",
                debt.as_str(),
                order_ids,
                LONGEST_BACKOFF.as_secs_f64(),
            );
            query.persistent(false).execute(&mut *db).await
        });
        update.await.map(drop)
    }
}
