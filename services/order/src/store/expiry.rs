//! Expiring the orders that were not paid in time. One that may be being paid for waits for its checkout to be closed,
//! though not beyond its grace.

use std::collections::HashMap;

use seckill_resilience::{CallError, Deadline};

use super::{Store, bad_rows::skipping_bad_rows, row::returning_orders};

impl Store {
    /// Deals with up to `most` overdue orders, and counts them. A batch with a bad row in it is set aside as
    /// [`Debt::Expiry`](super::Debt::Expiry), so that the next batch starts behind it.
    pub(crate) async fn expire_overdue(&self, deadline: Deadline, most: usize) -> Result<usize, CallError> {
        let query = || {
            returning_orders!(
                "UPDATE orders.orders SET status = 'expired', provider_owed = true,
                     coupon_status = CASE WHEN coupon_status IN ('applied', 'deferred') THEN 'released' ELSE coupon_status END
                 WHERE order_id = ANY (ARRAY(
                     SELECT order_id FROM orders.orders
                     WHERE status = 'confirmed' AND pay_by <= now()
                       AND NOT EXISTS (SELECT FROM orders.debts WHERE debts.order_id = orders.order_id AND kind = 'expiry')
                       AND NOT EXISTS (SELECT FROM orders.unresolved_checkouts WHERE order_id = orders.order_id AND now() < pay_by + grace)
                     ORDER BY pay_by LIMIT $1 FOR UPDATE SKIP LOCKED))",
                most as i64,
            )
        };
        match self.change_status(deadline, &HashMap::new(), query).await? {
            Ok(expired) => Ok(expired.len()),
            Err(_) => self.set_aside_overdue(deadline, most).await,
        }
    }

    /// Expires all of these overdue orders but the bad rows among them, and counts them.
    pub(crate) async fn expire_each(&self, deadline: Deadline, order_ids: &[String]) -> Result<usize, CallError> {
        let no_causes = &HashMap::new();
        let expire = |order_ids| {
            self.change_status(deadline, no_causes, move || {
                returning_orders!(
                    "UPDATE orders.orders SET status = 'expired', provider_owed = true,
                         coupon_status = CASE WHEN coupon_status IN ('applied', 'deferred') THEN 'released' ELSE coupon_status END
                     WHERE order_id = ANY (ARRAY(
                         SELECT order_id FROM orders.orders
                         WHERE order_id = ANY ($1) AND status = 'confirmed' AND pay_by <= now()
                           AND NOT EXISTS (SELECT FROM orders.unresolved_checkouts WHERE order_id = orders.order_id AND now() < pay_by + grace)
                         FOR UPDATE SKIP LOCKED))",
                    order_ids as &[String],
                )
            })
        };
        Ok(skipping_bad_rows(order_ids, String::as_str, expire).await?.len())
    }

    async fn set_aside_overdue(&self, deadline: Deadline, most: usize) -> Result<usize, CallError> {
        let insert = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query!(
                "INSERT INTO orders.debts (order_id, kind)
                 SELECT order_id, 'expiry' FROM orders.orders
                 WHERE status = 'confirmed' AND pay_by <= now()
                   AND NOT EXISTS (SELECT FROM orders.debts WHERE debts.order_id = orders.order_id AND kind = 'expiry')
                   AND NOT EXISTS (SELECT FROM orders.unresolved_checkouts WHERE order_id = orders.order_id AND now() < pay_by + grace)
                 ORDER BY pay_by LIMIT $1 FOR UPDATE SKIP LOCKED
                 ON CONFLICT DO NOTHING",
                most as i64,
            );
            query.execute(&mut *db).await
        });
        Ok(insert.await?.rows_affected() as usize)
    }
}
