//! The waiting lists in PostgreSQL. Each change holds its sale's lock, so a list keeps its bound and its order however
//! many replicas write to it.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use seckill_contract::{
    Cents, CouponCode, InvalidValue, OrderId, SaleId, Time, events::Origin, internal::records::Purchase,
};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::PostgresConnection;
use sqlx::{Connection, PgConnection};

use super::{Store, writes::column};

/// A purchase that asks for a place on its sale's list.
pub(crate) struct Joiner {
    pub(crate) purchase: Purchase,
    /// It is turned away if this many are waiting.
    pub(crate) bound: i64,
}

/// How a purchase stands to its sale's waiting list.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    /// Whether it is on the list itself.
    pub is_waiting: bool,
    /// The place of whoever is served next. Nothing if nobody waits.
    pub first_place: Option<i64>,
    /// The place of whoever joined last.
    pub last_place: Option<i64>,
}

impl Store {
    /// For each joiner that is on its list afterwards, how long that list has been open.
    pub(crate) async fn join_waiters(
        &self,
        deadline: Deadline,
        joiners: &[Joiner],
    ) -> Result<Vec<Option<Duration>>, CallError> {
        let join = |mut db: PostgresConnection| async move {
            let mut transaction = db.begin().await?;
            let mut lists = lock_lists(&mut transaction, joiners).await?;
            let mut admitted = Vec::new();
            let mut outcomes = Vec::with_capacity(joiners.len());
            for Joiner { purchase, bound } in joiners {
                let list = lists.get_mut(purchase.sale_id.as_str()).expect("each joiner's list is locked");
                if list.length < *bound && list.waiting.insert(purchase.order_id.to_string()) {
                    list.length += 1;
                    admitted.push(purchase);
                }
                outcomes.push(list.waiting.contains(purchase.order_id.as_str()).then_some(list.age));
            }
            append(&mut transaction, &admitted).await?;
            transaction.commit().await?;
            Ok(outcomes)
        };
        self.database.call(deadline, join).await
    }

    pub(crate) async fn first_waiters(
        &self,
        deadline: Deadline,
        sale: &SaleId,
        most: usize,
    ) -> Result<Vec<Purchase>, CallError> {
        let read = |mut db: PostgresConnection| async move {
            let query = sqlx::query_as!(
                Columns,
                "SELECT order_id, sale_id, buyer, quantity, coupon_code, price_cents, request_id, traceparent, requested_at
                 FROM orders.waiters WHERE sale_id = $1 ORDER BY place LIMIT $2",
                sale.as_str(),
                most as i64,
            );
            query.fetch_all(&mut *db).await
        };
        let rows = self.database.call(deadline, read).await?;
        rows.into_iter().map(Purchase::try_from).collect::<Result<_, _>>().map_err(CallError::failed)
    }

    /// The list itself goes with its last waiter.
    pub(crate) async fn remove_waiters(
        &self,
        deadline: Deadline,
        sale: &SaleId,
        orders: &[OrderId],
    ) -> Result<(), CallError> {
        let ids = &Vec::from_iter(orders.iter().map(OrderId::as_str));
        let remove = |mut db: PostgresConnection| async move {
            let mut transaction = db.begin().await?;
            let lock =
                sqlx::query!("SELECT sale_id FROM orders.waiting_lists WHERE sale_id = $1 FOR UPDATE", sale.as_str());
            if lock.fetch_optional(&mut *transaction).await?.is_none() {
                return transaction.commit().await;
            }
            let leave = sqlx::query!("DELETE FROM orders.waiters WHERE order_id = ANY ($1)", ids as &[&str]);
            leave.execute(&mut *transaction).await?;
            let close = sqlx::query!(
                "DELETE FROM orders.waiting_lists
                 WHERE sale_id = $1 AND NOT EXISTS (SELECT FROM orders.waiters WHERE sale_id = $1)",
                sale.as_str(),
            );
            close.execute(&mut *transaction).await?;
            transaction.commit().await
        };
        self.database.call(deadline, remove).await
    }

    pub(crate) async fn positions(
        &self,
        deadline: Deadline,
        asked: &[(SaleId, OrderId)],
    ) -> Result<Vec<Position>, CallError> {
        let sales = &Vec::from_iter(asked.iter().map(|(sale, _)| sale.as_str()));
        let orders = &Vec::from_iter(asked.iter().map(|(_, order)| order.as_str()));
        let read = |mut db: PostgresConnection| async move {
            let query = sqlx::query_as!(
                Position,
                r#"SELECT EXISTS (SELECT FROM orders.waiters WHERE order_id = asked.order_id) AS "is_waiting!",
                          (SELECT min(place) FROM orders.waiters WHERE sale_id = asked.sale_id) AS first_place,
                          (SELECT max(place) FROM orders.waiters WHERE sale_id = asked.sale_id) AS last_place
                   FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS asked (sale_id, order_id, number)
                   ORDER BY number"#,
                sales as &[&str],
                orders as &[&str],
            );
            query.fetch_all(&mut *db).await
        };
        self.database.call(deadline, read).await
    }

    pub(crate) async fn sales_with_waiters(&self, deadline: Deadline) -> Result<HashSet<SaleId>, CallError> {
        let read = |mut db: PostgresConnection| async move {
            sqlx::query_scalar!("SELECT sale_id FROM orders.waiting_lists").fetch_all(&mut *db).await
        };
        let sales = self.database.call(deadline, read).await?;
        sales.into_iter().map(SaleId::try_from).collect::<Result<_, _>>().map_err(CallError::failed)
    }

    /// How many wait in all sales, and for how long the oldest list has been open.
    pub(crate) async fn count_waiters(&self, deadline: Deadline) -> Result<(i64, Duration), CallError> {
        let read = |mut db: PostgresConnection| async move {
            let query = sqlx::query!(
                r#"SELECT (SELECT count(*) FROM orders.waiters) AS "waiters!",
                          extract(epoch FROM now() - min(opened_at))::float8 AS age
                   FROM orders.waiting_lists"#
            );
            query.fetch_one(&mut *db).await.map(|row| (row.waiters, seconds(row.age)))
        };
        self.database.call(deadline, read).await
    }
}

/// A list, while its lock is held.
struct List {
    age: Duration,
    length: i64,
    /// Those of the batch's orders that are on it.
    waiting: HashSet<String>,
}

/// Opens the lists that are not open. Sales are locked in the order of their ids, so that two batches cannot deadlock.
async fn lock_lists(db: &mut PgConnection, joiners: &[Joiner]) -> sqlx::Result<HashMap<String, List>> {
    let sales: Vec<&str> = joiners.iter().map(|joiner| joiner.purchase.sale_id.as_str()).collect();
    let orders: Vec<&str> = joiners.iter().map(|joiner| joiner.purchase.order_id.as_str()).collect();
    let lock = sqlx::query!(
        "INSERT INTO orders.waiting_lists (sale_id) SELECT DISTINCT unnest($1::text[]) ORDER BY 1
         ON CONFLICT (sale_id) DO UPDATE SET opened_at = waiting_lists.opened_at",
        &sales as &[&str],
    );
    lock.execute(&mut *db).await?;

    // A statement of its own, so that its snapshot is taken after the locks are.
    let read = sqlx::query!(
        r#"SELECT sale_id, extract(epoch FROM clock_timestamp() - opened_at)::float8 AS age,
                  (SELECT count(*) FROM orders.waiters WHERE sale_id = list.sale_id) AS "length!",
                  ARRAY(SELECT order_id FROM orders.waiters WHERE order_id = ANY ($2)) AS "waiting!"
           FROM orders.waiting_lists list WHERE sale_id = ANY ($1)"#,
        &sales as &[&str],
        &orders as &[&str],
    );
    let rows = read.fetch_all(db).await?.into_iter();
    Ok(rows
        .map(|row| {
            (row.sale_id, List { age: seconds(row.age), length: row.length, waiting: HashSet::from_iter(row.waiting) })
        })
        .collect())
}

async fn append(db: &mut PgConnection, purchases: &[&Purchase]) -> sqlx::Result<()> {
    let query = sqlx::query!(
        "INSERT INTO orders.waiters
             (order_id, sale_id, buyer, quantity, coupon_code, price_cents, request_id, traceparent, requested_at)
         SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::integer[], $5::text[], $6::bigint[], $7::text[],
                              $8::text[], $9::timestamptz[])",
        column(purchases, |purchase| purchase.order_id.as_str()) as Vec<&str>,
        column(purchases, |purchase| purchase.sale_id.as_str()) as Vec<&str>,
        column(purchases, |purchase| purchase.buyer.as_str()) as Vec<&str>,
        column(purchases, |purchase| purchase.quantity.get()) as Vec<i32>,
        column(purchases, |purchase| purchase.coupon_code.as_ref().map(CouponCode::as_str)) as Vec<Option<&str>>,
        column(purchases, |purchase| purchase.price_cents.map(Cents::get)) as Vec<Option<i64>>,
        column(purchases, |purchase| purchase.origin.request_id.as_str()) as Vec<&str>,
        column(purchases, |purchase| purchase.origin.traceparent.as_deref()) as Vec<Option<&str>>,
        column(purchases, |purchase| purchase.requested_at) as Vec<Time>,
    );
    query.execute(db).await.map(drop)
}

/// Zero if the server's clock has been set back.
fn seconds(seconds: Option<f64>) -> Duration {
    Duration::try_from_secs_f64(seconds.unwrap_or_default()).unwrap_or_default()
}

/// A waiter or an entry as PostgreSQL gives it.
pub(super) struct Columns {
    pub(super) order_id: String,
    pub(super) sale_id: String,
    pub(super) buyer: String,
    pub(super) quantity: i32,
    pub(super) coupon_code: Option<String>,
    pub(super) price_cents: Option<i64>,
    pub(super) request_id: String,
    pub(super) traceparent: Option<String>,
    pub(super) requested_at: Time,
}

impl TryFrom<Columns> for Purchase {
    type Error = InvalidValue;

    fn try_from(row: Columns) -> Result<Self, InvalidValue> {
        Ok(Self {
            order_id: row.order_id.try_into()?,
            sale_id: row.sale_id.try_into()?,
            buyer: row.buyer.try_into()?,
            quantity: row.quantity.try_into()?,
            coupon_code: row.coupon_code.map(CouponCode::try_from).transpose()?,
            price_cents: row.price_cents.map(Cents::try_from).transpose()?,
            requested_at: row.requested_at,
            origin: Origin { request_id: row.request_id, traceparent: row.traceparent },
            is_entry: false,
        })
    }
}
