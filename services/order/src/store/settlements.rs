//! The writes that settle a debt. Rows that someone else has locked are left for the next attempt, which also rules out
//! a deadlock.

use seckill_contract::internal::coupon::{Claim, Redemption};
use seckill_resilience::{CallError, Deadline};

use super::{
    Row, Store,
    bad_rows::{BadRow, skipping_bad_rows},
    row::returning_orders,
    writes::column,
};

impl Store {
    /// Lowers the amount of an unpaid order, and owes a refund on a paid one. The guard on `deferred` makes it happen
    /// once, and never to an order that has ended unpaid meanwhile. Counts the orders changed.
    pub(crate) async fn apply_coupons(
        &self,
        deadline: Deadline,
        coupons: &[(Claim, Redemption)],
    ) -> Result<usize, CallError> {
        let changed = skipping_bad_rows(
            coupons,
            |(claim, _)| claim.order_id.as_str(),
            |part| self.apply_together(deadline, part),
        );
        Ok(changed.await?.len())
    }

    /// Records that the provider has settled these orders as they were read. One whose refund has grown since then
    /// stays owed. Counts the orders changed.
    pub(crate) async fn mark_settled(&self, deadline: Deadline, orders: &[Row]) -> Result<usize, CallError> {
        let changed = skipping_bad_rows(orders, |row| row.order_id.as_str(), |part| self.mark_together(deadline, part));
        Ok(changed.await?.len())
    }

    async fn apply_together(
        &self,
        deadline: Deadline,
        coupons: &[(Claim, Redemption)],
    ) -> Result<Result<Vec<Row>, BadRow>, CallError> {
        let query = || {
            returning_orders!(
                "UPDATE orders.orders SET coupon_status = late.status, discount_cents = late.discount,
                     amount_cents = amount_cents - CASE orders.status WHEN 'paid' THEN 0 ELSE late.discount END,
                     refund_cents = refund_cents + CASE orders.status WHEN 'paid' THEN late.discount ELSE 0 END,
                     provider_owed = provider_owed OR orders.status = 'paid' AND late.discount > 0
                 FROM unnest($1::text[], $2::text[], $3::bigint[]) AS late (order_id, status, discount)
                 WHERE orders.order_id = late.order_id AND orders.order_id = ANY (ARRAY(
                     SELECT order_id FROM orders.orders
                     WHERE order_id = ANY ($1) AND coupon_status = 'deferred' FOR UPDATE SKIP LOCKED))",
                column(coupons, |(claim, _)| claim.order_id.as_str()) as _,
                column(coupons, |(_, redemption)| redemption.status.as_str()) as _,
                &column(coupons, |(_, redemption)| redemption.discount_cents.get()),
            )
        };
        self.write(deadline, query, |row| row.refund_event(None).into_iter().collect()).await
    }

    async fn mark_together(
        &self,
        deadline: Deadline,
        orders: &[Row],
    ) -> Result<Result<Vec<String>, BadRow>, CallError> {
        let update = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query_scalar!(
                "UPDATE orders.orders SET provider_owed = false
                 FROM unnest($1::text[], $2::bigint[]) AS settled (id, refund)
                 WHERE order_id = id AND refund_cents = refund AND order_id = ANY (ARRAY(
                     SELECT order_id FROM orders.orders WHERE order_id = ANY ($1) FOR UPDATE SKIP LOCKED))
                 RETURNING order_id",
                column(orders, |row| row.order_id.as_str()) as _,
                &column(orders, |row| row.refund_cents.get()),
            );
            BadRow::catch(query.fetch_all(&mut *db).await)
        });
        update.await
    }
}
