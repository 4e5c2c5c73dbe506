//! The checkouts in PostgreSQL. Each change names the state that it starts from, so a late or repeated one changes
//! nothing. Whatever changes both locks the order first, and its checkout second.

use std::{collections::HashMap, time::Duration};

use seckill_contract::{Cents, Currency, InvalidValue, OrderId, Time, WebUrl, orders::OrderStatus};
use seckill_resilience::{CallError, Deadline};

use super::{Store, row::returning_orders};
use crate::checkout::provider::{Payment, Session};

/// A buyer who had to wait for their page learns of it only at their next try, so they get this much more time.
const RETRY_ALLOWANCE: Duration = Duration::from_secs(5);

/// `migrations/0005_checkouts.sql` says what each means.
#[derive(Clone, Copy, Debug, PartialEq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub(crate) enum CheckoutState {
    Opening,
    Open,
    Charging,
    Paid,
    Closed,
}

/// A checkout, and its order as it stood at the same instant.
#[derive(Clone, Debug)]
pub(crate) struct CheckoutRow {
    pub(crate) order_id: OrderId,
    pub(crate) state: CheckoutState,
    pub(crate) amount: Cents,
    pub(crate) currency: Currency,
    pub(crate) title: String,
    pub(crate) return_url: Option<String>,
    pub(crate) attempt: i32,
    pub(crate) session_id: Option<String>,
    pub(crate) url: Option<String>,
    pub(crate) payment_id: Option<String>,
    pub(crate) paid_order: bool,
    pub(crate) not_after: Time,
    pub(crate) heard_at: Time,
    pub(crate) was_cut_off: bool,
    pub(crate) order_status: OrderStatus,
    pub(crate) order_refund: Cents,
    pub(crate) pay_by: Time,
}

/// What a buyer has asked to pay for.
pub(crate) struct NewIntent<'a> {
    pub(crate) state: CheckoutState,
    pub(crate) title: &'a str,
    pub(crate) return_url: Option<&'a WebUrl>,
    pub(crate) grace: Duration,
}

impl Store {
    /// Each order's checkout, if it has one. A row that cannot be read is an error for its own order alone.
    pub(crate) async fn checkouts(
        &self,
        deadline: Deadline,
        orders: &[OrderId],
    ) -> Result<Vec<Result<Option<CheckoutRow>, CallError>>, CallError> {
        let ids = &Vec::from_iter(orders.iter().map(OrderId::as_str));
        let read = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query!(
                r#"SELECT order_id, state AS "state: CheckoutState", checkouts.amount_cents, title, return_url, attempt,
                          session_id, url, payment_id, paid_order, latest_pay_by + grace AS "not_after!", heard_at,
                          was_cut_off, status, refund_cents, pay_by,
                          (SELECT currency FROM orders.currencies WHERE sale_id = orders.sale_id)
                   FROM orders.checkouts JOIN orders.orders USING (order_id)
                   WHERE checkouts.order_id = ANY ($1) AND orders.order_id = ANY ($1)"#,
                ids as &[&str],
            );
            query.fetch_all(&mut *db).await
        });
        let mut found = HashMap::new();
        for row in read.await? {
            let order_id = row.order_id.clone();
            let parse = || {
                Ok::<_, InvalidValue>(CheckoutRow {
                    order_id: row.order_id.try_into()?,
                    state: row.state,
                    amount: row.amount_cents.try_into()?,
                    currency: row.currency.map(Currency::try_from).transpose()?.unwrap_or_default(),
                    title: row.title,
                    return_url: row.return_url,
                    attempt: row.attempt,
                    session_id: row.session_id,
                    url: row.url,
                    payment_id: row.payment_id,
                    paid_order: row.paid_order,
                    not_after: row.not_after,
                    heard_at: row.heard_at,
                    was_cut_off: row.was_cut_off,
                    order_status: row.status.try_into()?,
                    order_refund: row.refund_cents.try_into()?,
                    pay_by: row.pay_by,
                })
            };
            found.insert(order_id, parse().map_err(CallError::failed));
        }
        Ok(ids.iter().map(|id| found.get(*id).cloned().transpose()).collect())
    }

    /// True if the order could still be paid, and had no other intent. This fixes the amount. The jobs take it up a
    /// moment later, in case the caller does not get far.
    pub(crate) async fn intend(
        &self,
        deadline: Deadline,
        order: &OrderId,
        intent: &NewIntent<'_>,
    ) -> Result<bool, CallError> {
        let written = self.execute(deadline, || {
            sqlx::query!(
                "INSERT INTO orders.checkouts (order_id, state, amount_cents, title, return_url, grace, latest_pay_by, due_at)
                 SELECT order_id, $2, amount_cents, $3, $4, make_interval(secs => $5), pay_by + make_interval(secs => $5),
                        now() + interval '2 seconds'
                 FROM orders.orders WHERE order_id = $1 AND status = 'confirmed' AND now() < pay_by FOR UPDATE
                 ON CONFLICT (order_id) DO UPDATE
                 SET (state, amount_cents, title, return_url, due_at, heard_at, was_cut_off, attempt, session_id, url)
                   = ($2, excluded.amount_cents, $3, $4, excluded.due_at, now(), false, checkouts.attempt + 1, NULL, NULL)
                 WHERE checkouts.state = 'closed'",
                order.as_str(),
                intent.state as CheckoutState,
                intent.title,
                intent.return_url.map(WebUrl::as_str),
                intent.grace.as_secs_f64(),
            )
        });
        Ok(written.await? == 1)
    }

    /// From here on the buyer may be given the page. If they had to wait for it, that time is theirs again.
    pub(crate) async fn note_session(
        &self,
        deadline: Deadline,
        checkout: &CheckoutRow,
        session: &Session,
    ) -> Result<(), CallError> {
        let written = self.execute(deadline, || {
            sqlx::query!(
                "WITH unpaid AS MATERIALIZED (
                     SELECT order_id FROM orders.orders WHERE order_id = $1 AND status = 'confirmed' FOR UPDATE
                 ), opened AS (
                     UPDATE orders.checkouts SET state = 'open', session_id = $3, url = $4, heard_at = now(),
                         was_cut_off = false, poll_at = now() + interval '15 seconds',
                         due_at = (SELECT pay_by FROM orders.orders WHERE order_id = $1)
                     WHERE order_id = (TABLE unpaid) AND state = 'opening' AND attempt = $2 RETURNING latest_pay_by
                 )
                 UPDATE orders.orders SET pay_by = least(pay_by + (now() - $5) + make_interval(secs => $6), latest_pay_by)
                 FROM opened WHERE order_id = $1 AND (now() - $5::timestamptz > interval '1 second' OR pay_by <= now())",
                checkout.order_id.as_str(),
                checkout.attempt,
                session.id,
                session.url,
                checkout.heard_at,
                RETRY_ALLOWANCE.as_secs_f64(),
            )
        });
        written.await.map(drop)
    }

    pub(crate) async fn next_attempt(&self, deadline: Deadline, checkout: &CheckoutRow) -> Result<(), CallError> {
        let written = self.execute(deadline, || {
            sqlx::query!(
                "UPDATE orders.checkouts SET attempt = attempt + 1 WHERE order_id = $1 AND state = 'opening' AND attempt = $2",
                checkout.order_id.as_str(),
                checkout.attempt,
            )
        });
        written.await.map(drop)
    }

    pub(crate) async fn note_cut_off(&self, deadline: Deadline, order: &OrderId) -> Result<(), CallError> {
        let written = self.execute(deadline, || {
            sqlx::query!(
                "UPDATE orders.checkouts SET was_cut_off = true, due_at = least(due_at, now()) WHERE order_id = $1 AND state = 'open'",
                order.as_str(),
            )
        });
        written.await.map(drop)
    }

    /// Gives back the time for which the provider was away, and then the order's `pay_by`.
    pub(crate) async fn note_still_open(&self, deadline: Deadline, order: &OrderId) -> Result<Option<Time>, CallError> {
        let write = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query_scalar!(
                r#"WITH locked AS MATERIALIZED (SELECT order_id, pay_by FROM orders.orders WHERE order_id = $1 FOR UPDATE),
                   before AS MATERIALIZED (
                       SELECT heard_at, was_cut_off, latest_pay_by FROM orders.checkouts
                       WHERE order_id = (SELECT order_id FROM locked) FOR UPDATE
                   ), heard AS (
                       UPDATE orders.checkouts SET heard_at = now(), was_cut_off = false FROM before WHERE order_id = $1
                   ), put_off AS (
                       UPDATE orders.orders SET pay_by = least(pay_by + (now() - heard_at), latest_pay_by)
                       FROM before WHERE order_id = $1 AND status = 'confirmed' AND was_cut_off RETURNING pay_by
                   )
                   SELECT coalesce((TABLE put_off), pay_by) AS "pay_by!" FROM locked"#,
                order.as_str(),
            );
            query.fetch_optional(&mut *db).await
        });
        write.await
    }

    pub(crate) async fn close_checkout(&self, deadline: Deadline, checkout: &CheckoutRow) -> Result<(), CallError> {
        let written = self.execute(deadline, || {
            sqlx::query!(
                "UPDATE orders.checkouts SET state = 'closed', due_at = NULL WHERE order_id = $1 AND state = $2 AND attempt = $3",
                checkout.order_id.as_str(),
                checkout.state as CheckoutState,
                checkout.attempt,
            )
        });
        written.await.map(drop)
    }

    /// Pays the order if it has not ended, however late that is, and in any case notes that the money was taken. Without
    /// a `payment`, the `Payments` trait took it. A discount since the intent becomes a refund.
    pub(crate) async fn record_payment(
        &self,
        deadline: Deadline,
        order: &OrderId,
        payment: Option<&Payment>,
        taken: Cents,
    ) -> Result<(), CallError> {
        let query = || {
            returning_orders!(
                "WITH locked AS MATERIALIZED (
                     SELECT order_id, status = 'confirmed' AND amount_cents <= $4 AS is_payable
                     FROM orders.orders WHERE order_id = $1 FOR UPDATE
                 ), noted AS (
                     UPDATE orders.checkouts
                     SET state = 'paid', payment_id = $3, amount_cents = $4, paid_order = is_payable, due_at = now()
                     FROM locked WHERE checkouts.order_id = locked.order_id AND state <> 'paid'
                       AND session_id IS NOT DISTINCT FROM $2
                     RETURNING paid_order
                 )
                 UPDATE orders.orders SET status = 'paid', amount_cents = $4, refund_cents = $4 - amount_cents,
                                          provider_owed = $4 > amount_cents
                 WHERE order_id = $1 AND (TABLE noted)",
                order.as_str(),
                payment.map(|payment| payment.session_id.as_str()),
                payment.map(|payment| payment.id.as_str()),
                taken.get(),
            )
        };
        self.change_status(deadline, &HashMap::new(), query).await??;
        Ok(())
    }

    /// Those of `payments` whose sessions are open here.
    pub(crate) async fn unrecorded(
        &self,
        deadline: Deadline,
        mut payments: Vec<Payment>,
    ) -> Result<Vec<Payment>, CallError> {
        let ids = &Vec::from_iter(payments.iter().map(|payment| payment.order_id.as_str()));
        let read = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query_scalar!(
                "SELECT order_id FROM orders.checkouts WHERE order_id = ANY ($1) AND state = 'open'",
                ids as &[&str],
            );
            query.fetch_all(&mut *db).await
        });
        let open = read.await?;
        payments.retain(|payment| open.iter().any(|id| id == payment.order_id.as_str()));
        Ok(payments)
    }
}
