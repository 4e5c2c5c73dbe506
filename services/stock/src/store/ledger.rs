//! The ledger in PostgreSQL. A batch is one transaction that takes each sale's row lock once, however many orders it has.

use std::collections::HashMap;

use seckill_contract::{BuyerId, Currency, InvalidValue, OrderId, SaleId, internal::records::Hold};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::{Database, PostgresConnection};
use sqlx::{Connection, PgConnection};

use crate::decide::{Entry, Page, Release, State, Tally};

pub(crate) struct Ledger(pub(crate) Database);

/// A sale's figures at one instant.
#[derive(Clone, Copy)]
pub(crate) struct Sums {
    pub(crate) total: i64,
    /// What the sale's row says is sold.
    pub(crate) counted: i64,
    /// The units of its sold entries.
    pub(crate) sold: i64,
}

impl Sums {
    /// Whether the ledger agrees with the row, and has sold no more than there is.
    pub(crate) fn are_sound(self) -> bool {
        self.sold == self.counted && self.sold <= self.total
    }
}

/// Entries in one page of a sale's ledger.
const PAGE: i64 = 500;

impl Ledger {
    /// Each hold's entry as it stands now; nothing for a stale one.
    pub(crate) async fn commit(&self, deadline: Deadline, holds: &[Hold]) -> Result<Vec<Option<Entry>>, CallError> {
        let ids = holds.iter().map(|Hold { purchase, .. }| (&purchase.sale_id, &purchase.order_id, &purchase.buyer));
        self.update(deadline, ids.collect(), |page| holds.iter().map(|hold| page.commit(hold)).collect()).await
    }

    pub(crate) async fn release(&self, deadline: Deadline, orders: &[Release]) -> Result<Vec<Entry>, CallError> {
        let ids = orders.iter().map(|order| (&order.sale_id, &order.order_id, &order.buyer));
        self.update(deadline, ids.collect(), |page| orders.iter().map(|order| page.release(order)).collect()).await
    }

    /// The next entries of a sale, dead ones too, in the order of their ids. Empty at the end.
    pub(crate) async fn page(
        &self,
        deadline: Deadline,
        sale: &SaleId,
        after: Option<&OrderId>,
    ) -> Result<Vec<Entry>, CallError> {
        let read = |mut db: PostgresConnection| async move {
            let query = sqlx::query_as!(
                Columns,
                r#"SELECT sale_id, order_id, buyer, quantity, state AS "state: State", hold FROM stock.ledger
                   WHERE sale_id = $1 AND order_id > $2 ORDER BY order_id LIMIT $3"#,
                sale.as_str(),
                after.map_or("", OrderId::as_str),
                PAGE,
            );
            entries(query.fetch_all(&mut *db).await?)
        };
        self.0.call(deadline, read).await
    }

    /// Each sale's sums, by its id.
    pub(crate) async fn add_up(
        &self,
        deadline: Deadline,
        sales: &[SaleId],
    ) -> Result<HashMap<String, Sums>, CallError> {
        let ids = &Vec::from_iter(sales.iter().map(SaleId::as_str));
        let read = |mut db: PostgresConnection| async move {
            let query = sqlx::query!(
                r#"SELECT sale_id, total, sold AS counted,
                          (SELECT coalesce(sum(quantity), 0) FROM stock.ledger
                           WHERE ledger.sale_id = sales.sale_id AND state = 'sold') AS "sold!"
                   FROM stock.sales WHERE sale_id = ANY ($1)"#,
                ids as &[&str],
            );
            let rows = query.fetch_all(&mut *db).await?.into_iter();
            Ok(rows.map(|row| (row.sale_id, Sums { total: row.total, counted: row.counted, sold: row.sold })).collect())
        };
        self.0.call(deadline, read).await
    }

    async fn update<T: Send>(
        &self,
        deadline: Deadline,
        ids: Vec<(&SaleId, &OrderId, &BuyerId)>,
        decide: impl Fn(&mut Page) -> T + Sync,
    ) -> Result<T, CallError> {
        let (ids, decide) = (&ids, &decide);
        let transaction = |mut db: PostgresConnection| async move {
            let mut transaction = db.begin().await?;
            let mut page = lock_and_read(&mut transaction, ids).await?;
            let outcome = decide(&mut page);
            write(&mut transaction, &page).await?;
            transaction.commit().await?;
            Ok(outcome)
        };
        self.0.call(deadline, transaction).await
    }
}

async fn lock_and_read(db: &mut PgConnection, ids: &[(&SaleId, &OrderId, &BuyerId)]) -> sqlx::Result<Page> {
    let sales: Vec<&str> = ids.iter().map(|id| id.0.as_str()).collect();
    let orders: Vec<&str> = ids.iter().map(|id| id.1.as_str()).collect();
    let buyers: Vec<&str> = ids.iter().map(|id| id.2.as_str()).collect();
    let mut page = Page::default();
    let lock = sqlx::query!(
        "SELECT sale_id, total, sold, epoch, (SELECT currency FROM stock.sale_options WHERE sale_id = sales.sale_id)
         FROM stock.sales WHERE sale_id = ANY ($1) ORDER BY sale_id FOR UPDATE",
        &sales as &[&str],
    );
    for row in lock.fetch_all(&mut *db).await? {
        let currency = row.currency.map(Currency::try_from).transpose().map_err(undecodable)?.unwrap_or_default();
        let tally = Tally { total: row.total, sold: row.sold, epoch: row.epoch, currency };
        page.sales.insert(row.sale_id.try_into().map_err(undecodable)?, tally);
    }

    // The batch's own entries, and its buyers' live ones. `LIMIT 1` keeps each an index look-up. It is a statement of its
    // own, so that its snapshot is taken after the locks are.
    let read = sqlx::query_as!(
        Columns,
        r#"SELECT found.sale_id AS "sale_id!", found.order_id AS "order_id!", found.buyer AS "buyer!",
                  found.quantity AS "quantity!", found.state AS "state!: State", found.hold
           FROM unnest($1::text[], $2::text[], $3::text[]) AS asked (sale_id, order_id, buyer), LATERAL (
               (SELECT * FROM stock.ledger WHERE sale_id = asked.sale_id AND order_id = asked.order_id LIMIT 1)
               UNION ALL
               (SELECT * FROM stock.ledger WHERE sale_id = asked.sale_id AND buyer = asked.buyer AND state = 'sold' LIMIT 1)
           ) found"#,
        &sales as &[&str],
        &orders as &[&str],
        &buyers as &[&str],
    );
    for entry in entries(read.fetch_all(db).await?)? {
        if entry.state == State::Sold {
            page.live_buyers.insert((entry.sale_id.clone(), entry.buyer.clone()));
        }
        page.entries.insert((entry.sale_id.clone(), entry.order_id.clone()), entry);
    }
    Ok(page)
}

async fn write(db: &mut PgConnection, page: &Page) -> sqlx::Result<()> {
    if page.changed.is_empty() {
        return Ok(());
    }
    let changed: Vec<&Entry> = page.changed.iter().map(|key| &page.entries[key]).collect();
    let holds = changed.iter().map(|entry| entry.hold.as_ref().map(serde_json::to_string).transpose());
    let holds = holds.collect::<Result<Vec<_>, _>>().map_err(|error| sqlx::Error::Encode(error.into()))?;
    let (sales, sold): (Vec<&str>, Vec<i64>) =
        page.sales.iter().map(|(sale, tally)| (sale.as_str(), tally.sold)).unzip();
    // Only a release can change a row. Any other entry was just found to be new, and `ON CONFLICT` would look again.
    let query = sqlx::query!(
        "WITH tallies AS (
             UPDATE stock.sales SET sold = tally.sold FROM unnest($7::text[], $8::bigint[]) AS tally (sale_id, sold)
             WHERE sales.sale_id = tally.sale_id AND sales.sold <> tally.sold
         ), changed (sale_id, order_id, buyer, quantity, state, hold) AS (
             SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::integer[], $5::text[], $6::text[])
         ), released AS (
             INSERT INTO stock.ledger (sale_id, order_id, buyer, quantity, state, hold)
             SELECT * FROM changed WHERE state = 'released'
             ON CONFLICT (sale_id, order_id) DO UPDATE SET state = excluded.state WHERE ledger.state = 'sold'
         )
         INSERT INTO stock.ledger (sale_id, order_id, buyer, quantity, state, hold)
         SELECT * FROM changed WHERE state <> 'released'",
        changed.iter().map(|entry| entry.sale_id.as_str()).collect::<Vec<_>>() as Vec<&str>,
        changed.iter().map(|entry| entry.order_id.as_str()).collect::<Vec<_>>() as Vec<&str>,
        changed.iter().map(|entry| entry.buyer.as_str()).collect::<Vec<_>>() as Vec<&str>,
        changed.iter().map(|entry| entry.quantity.get()).collect::<Vec<_>>() as Vec<i32>,
        changed.iter().map(|entry| entry.state).collect::<Vec<_>>() as Vec<State>,
        holds as Vec<Option<String>>,
        sales as Vec<&str>,
        &sold,
    );
    query.execute(db).await.map(drop)
}

/// A row as PostgreSQL gives it.
struct Columns {
    sale_id: String,
    order_id: String,
    buyer: String,
    quantity: i32,
    state: State,
    hold: Option<String>,
}

fn entries(rows: Vec<Columns>) -> sqlx::Result<Vec<Entry>> {
    let entry = |row: Columns| {
        Ok(Entry {
            sale_id: row.sale_id.try_into()?,
            order_id: row.order_id.try_into()?,
            buyer: row.buyer.try_into()?,
            quantity: row.quantity.try_into()?,
            state: row.state,
            // The columns decide. A damaged copy of the request must not stop its sale from being rebuilt.
            hold: row.hold.and_then(|json| serde_json::from_str(&json).ok()),
        })
    };
    rows.into_iter().map(entry).collect::<Result<_, _>>().map_err(undecodable)
}

fn undecodable(error: InvalidValue) -> sqlx::Error {
    sqlx::Error::Decode(error.into())
}
