//! An operator's queries, and the refund of a whole order.
//!
//! PostgreSQL takes a sale's orders to be spread evenly in time, and would look for them among those of every sale. So
//! a query for its latest orders sorts by the sale first, which only the right index can do. It names the sale in an
//! array, since with `= $1` that sort would be dropped.

use std::collections::HashMap;

use seckill_contract::{
    BuyerId, Cents, Currency, InvalidValue, OrderId, SaleId,
    back_office::{OrderChange, OrderFilter, OrderRecord, Revenue},
    orders::OrderStatus,
};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::http::RequestContext;
use sqlx::Connection;

use super::{
    Row, Store,
    row::{parse_all, returning_orders, select_orders},
    writes::column,
};

impl Store {
    /// Newest first.
    pub(crate) async fn search(
        &self,
        deadline: Deadline,
        filter: &OrderFilter,
        after: Option<&OrderId>,
        most: usize,
    ) -> Result<Vec<Row>, CallError> {
        let read = self.database.call(deadline, |mut db| async move {
            let query = select_orders!(
                "WHERE ($1::text IS NULL OR sale_id = ANY (ARRAY[$1]))
                   AND ($2::text IS NULL OR buyer = $2) AND ($3::text IS NULL OR status = $3)
                   AND ($4::text IS NULL OR (created_at, order_id) < ((SELECT created_at FROM orders.orders WHERE order_id = $4), $4))
                 ORDER BY CASE WHEN $1 IS NOT NULL THEN sale_id END DESC, created_at DESC, order_id DESC LIMIT $5",
                filter.sale_id.as_ref().map(SaleId::as_str),
                filter.user_id.as_ref().map(BuyerId::as_str),
                filter.status.map(OrderStatus::as_str),
                after.map(OrderId::as_str),
                most as i64,
            );
            // Planned anew each time, as each filter has its own index.
            let mut transaction = db.begin().await?;
            sqlx::query!("SET LOCAL plan_cache_mode = force_custom_plan").execute(&mut *transaction).await?;
            let rows = query.fetch_all(&mut *transaction).await?;
            transaction.commit().await.map(|()| rows)
        });
        Ok(parse_all(read.await.map_err(CallError::not_done)?)?)
    }

    pub(crate) async fn with_histories(
        &self,
        deadline: Deadline,
        rows: Vec<Row>,
    ) -> Result<Vec<OrderRecord>, CallError> {
        let ids = &column(&rows, |row| row.order_id.as_str());
        let read = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query!(
                "SELECT order_id, at, status, refund_cents FROM orders.history WHERE order_id = ANY ($1) ORDER BY at",
                ids as _,
            );
            query.fetch_all(&mut *db).await
        });
        let mut changes = HashMap::<String, Vec<OrderChange>>::new();
        for row in read.await.map_err(CallError::not_done)? {
            let change =
                || Ok::<_, InvalidValue>(OrderChange::new(row.at, row.status.parse()?, row.refund_cents.try_into()?));
            let change = change().map_err(CallError::failed)?;
            changes.entry(row.order_id).or_default().push(change);
        }
        let record = |row: Row| {
            let first = if row.status == OrderStatus::Rejected { row.status } else { OrderStatus::Confirmed };
            let mut history = vec![OrderChange::new(row.created_at, first, Cents::ZERO)];
            history.extend(changes.remove(row.order_id.as_str()).unwrap_or_default());
            let (buyer, code) = (row.buyer.clone(), row.coupon_code.clone());
            OrderRecord::new(row.into(), buyer, code, history)
        };
        Ok(rows.into_iter().map(record).collect())
    }

    /// Cancels the order if it is paid. Its events give back the units, the coupon and the points, and its debt the money.
    pub(crate) async fn refund(&self, order: &OrderId, request: &RequestContext) -> Result<(), CallError> {
        let query = || {
            returning_orders!(
                "UPDATE orders.orders SET status = 'cancelled', refund_cents = amount_cents, provider_owed = true,
                     coupon_status = CASE WHEN coupon_status IN ('applied', 'deferred') THEN 'released' ELSE coupon_status END
                 WHERE order_id = $1 AND status = 'paid'",
                order.as_str(),
            )
        };
        self.change_status(request.deadline, &HashMap::from([(order, &request.origin)]), query).await??;
        Ok(())
    }

    pub(crate) async fn revenue(&self, deadline: Deadline, sales: &[SaleId]) -> Result<Vec<Revenue>, CallError> {
        let read = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query!(
                r#"SELECT paid AS "paid!", unpaid AS "unpaid!", cents AS "cents!",
                          (SELECT currency FROM orders.currencies WHERE sale_id = asked.sale_id)
                   FROM unnest($1::text[]) WITH ORDINALITY AS asked (sale_id, place), LATERAL (
                       SELECT count(*) FILTER (WHERE status = 'paid') AS paid, count(*) FILTER (WHERE status = 'confirmed') AS unpaid,
                              coalesce(sum(amount_cents - refund_cents) FILTER (WHERE status = 'paid'), 0)::bigint AS cents
                       FROM orders.orders WHERE sale_id = asked.sale_id) AS sums
                   ORDER BY place"#,
                column(sales, SaleId::as_str) as _,
            );
            query.fetch_all(&mut *db).await
        });
        let mut all = Vec::new();
        for (sale, row) in sales.iter().zip(read.await.map_err(CallError::not_done)?) {
            let currency = row.currency.map(Currency::try_from).transpose().map_err(CallError::failed)?;
            all.push(Revenue::new(sale.clone(), row.paid, row.unpaid, row.cents, currency.unwrap_or_default()));
        }
        Ok(all)
    }

    pub(crate) async fn is_finished(&self, deadline: Deadline, sale: &SaleId) -> Result<bool, CallError> {
        let query = || {
            sqlx::query_scalar!(
                r#"SELECT NOT (EXISTS (SELECT FROM orders.waiters WHERE sale_id = $1)
                            OR EXISTS (SELECT FROM orders.draws WHERE sale_id = $1 AND accepted > 0 AND active_until = 'infinity')
                            OR (SELECT true FROM orders.orders WHERE sale_id = ANY (ARRAY[$1]) AND status = 'confirmed'
                                ORDER BY sale_id DESC, created_at DESC LIMIT 1) IS NOT NULL) AS "is!""#,
                sale.as_str(),
            )
        };
        self.database
            .call(deadline, |mut db| async move { query().fetch_one(&mut *db).await })
            .await
            .map_err(CallError::not_done)
    }
}
