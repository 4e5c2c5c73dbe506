//! Reads the services' tables as they stood at one instant: one read-only snapshot for each database.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use seckill_contract::Time;
use sqlx::{
    Connection, Executor, FromRow, PgConnection,
    postgres::{PgConnectOptions, PgRow},
};
use tokio::time::timeout;

use crate::Databases;

#[derive(Clone, Default)]
pub(super) struct Tables {
    pub sales: Vec<Sale>,
    /// The sales that are archived, and so have nothing in Redis.
    pub archived: HashSet<String>,
    pub ledger: Vec<Entry>,
    pub orders: Vec<Order>,
    pub coupons: Vec<Coupon>,
    pub redemptions: Vec<Redemption>,
    pub points: Vec<Points>,
    pub notices: Vec<Notice>,
    /// Under the shortest retention that can be set, notices from before this time may be gone.
    pub notices_pruned_before: Option<Time>,
    /// This and the next two are `None` in a deployment of release 0.1.0, which has no such tables.
    pub refund_notices: Option<Vec<RefundNotice>>,
    pub waiters: Option<Vec<Waiter>>,
    /// Those found in the last day, of any sale: only their ids are known.
    pub lost: Option<Vec<LostOrder>>,
    /// Empty in a deployment that has no such tables.
    pub draws: Vec<Draw>,
    pub entries: Vec<DrawEntry>,
    /// Those that have had a session.
    pub checkouts: Vec<Checkout>,
    /// What the provider says, if it was asked.
    pub provider: Option<super::provider::Ledger>,
    /// With stock and orders in two databases, a restock can fall between their snapshots. These are the sales' totals
    /// after both.
    pub later_totals: HashMap<String, i64>,
}

#[derive(Clone, Default, FromRow)]
pub(super) struct Sale {
    pub sale_id: String,
    pub price_cents: i64,
    pub total: i64,
    pub sold: i64,
    /// 1 until an operator changes the sale.
    pub revision: i64,
    pub frozen: bool,
}

#[derive(Clone, Default, FromRow)]
pub(super) struct Entry {
    pub order_id: String,
    pub sale_id: String,
    pub buyer: String,
    pub quantity: i32,
    pub state: String,
}

#[derive(Clone, Default, FromRow)]
pub(super) struct Order {
    pub order_id: String,
    pub sale_id: String,
    pub buyer: String,
    pub quantity: i32,
    pub status: String,
    pub reason: Option<String>,
    pub price_cents: i64,
    pub amount_cents: i64,
    pub discount_cents: i64,
    pub refund_cents: i64,
    pub coupon_code: Option<String>,
    pub coupon_status: Option<String>,
    pub provider_owed: bool,
    pub request_id: String,
    pub created_at: Time,
    pub pay_by: Time,
    pub past_pay_by: bool,
}

#[derive(Clone, Default, FromRow)]
pub(super) struct Coupon {
    pub code: String,
    pub discount_cents: i64,
    pub max_uses: i64,
    pub used: i64,
}

#[derive(Clone, Default, FromRow)]
pub(super) struct Redemption {
    pub order_id: String,
    pub code: String,
    pub status: String,
    pub discount_cents: i64,
}

#[derive(Clone, Default, FromRow)]
pub(super) struct Points {
    pub order_id: String,
    pub buyer: String,
    pub points: i64,
    pub credited: bool,
    /// Taken back for a refund. Release 0.1.0 has no such column.
    #[sqlx(default)]
    pub reversed: i64,
}

#[derive(Clone, Default, FromRow)]
pub(super) struct Notice {
    pub order_id: String,
    pub buyer: String,
    pub kind: String,
    pub at: Time,
}

#[derive(Clone, Default, FromRow)]
pub(super) struct RefundNotice {
    pub order_id: String,
    pub refund_cents: i64,
}

#[derive(Clone, Default, FromRow)]
pub(super) struct Waiter {
    pub order_id: String,
    pub sale_id: String,
}

#[derive(Clone, Default, FromRow)]
pub(super) struct LostOrder {
    pub order_id: String,
}

#[derive(Clone, Default, FromRow)]
pub(super) struct Draw {
    pub sale_id: String,
    pub draw_at: Time,
    pub commitment: String,
    pub beacon: Option<String>,
    pub entries: Option<i32>,
    pub secret: Option<String>,
    pub digest: Option<String>,
    pub beacon_value: Option<String>,
    pub cutoff: Option<i32>,
}

#[derive(Clone, Default, FromRow)]
pub(super) struct DrawEntry {
    pub order_id: String,
    pub sale_id: String,
    pub number: i32,
    pub buyer: String,
    pub quantity: i32,
    pub request_id: String,
    pub requested_at: Time,
}

#[derive(Clone, Default, FromRow)]
pub(super) struct Checkout {
    pub order_id: String,
    pub paid_order: bool,
    pub grace_seconds: i64,
    pub currency: String,
}

impl Order {
    pub fn is_live(&self) -> bool {
        self.status == "confirmed" || self.status == "paid"
    }

    /// Whether an operator cancelled it after it was paid. Only its notices can tell that of a free order.
    pub fn is_refunded(&self) -> bool {
        self.status == "cancelled" && self.refund_cents == self.amount_cents
    }

    pub fn coupon_is(&self, status: &str) -> bool {
        self.coupon_status.as_deref() == Some(status)
    }
}

impl Tables {
    /// The rows of the run whose ids begin with `run`; all rows if that is empty.
    pub async fn read(databases: &Databases, run: &str) -> Result<Self> {
        let [stock, order, coupon, notify] = urls(databases)?;
        let mut snapshots = Snapshots::open(databases).await?;
        let code = &run.to_uppercase();
        let ledger =
            "SELECT order_id, sale_id, buyer, quantity, state FROM stock.ledger WHERE starts_with(sale_id, $1)";
        let orders = "SELECT *, pay_by < now() AS past_pay_by FROM orders.orders WHERE starts_with(sale_id, $1)";
        let notices = "SELECT order_id, buyer, kind, at FROM notify.notices WHERE starts_with(sale_id, $1)";
        let refunds = "SELECT order_id, refund_cents FROM notify.refund_notices WHERE starts_with(sale_id, $1)";
        let waiters = "SELECT order_id, sale_id FROM orders.waiters WHERE starts_with(sale_id, $1)";
        let lost = "SELECT order_id FROM orders.lost WHERE found_at > now() - $1::text::interval";
        let draws = "SELECT * FROM orders.draws WHERE starts_with(sale_id, $1)";
        let entries = "SELECT * FROM orders.entries WHERE starts_with(sale_id, $1)";
        let checkouts = "SELECT order_id, paid_order, extract(epoch FROM grace)::bigint AS grace_seconds,
                                coalesce(currency, 'CNY') AS currency
                         FROM orders.checkouts JOIN orders.orders USING (order_id) LEFT JOIN orders.currencies USING (sale_id)
                         WHERE starts_with(sale_id, $1) AND session_id IS NOT NULL";
        let mut later_totals = HashMap::new();
        if stock != order {
            let totals = "SELECT sale_id, total FROM stock.sales WHERE starts_with(sale_id, $1)";
            later_totals.extend(Snapshots::open(databases).await?.rows::<(String, i64)>(stock, totals, run).await?);
        }
        let archived =
            "SELECT sale_id FROM stock.sales WHERE starts_with(sale_id, $1) EXCEPT SELECT sale_id FROM stock.catalog";
        let archived = snapshots.rows_if_table::<(String,)>(stock, "stock.catalog", archived, run).await?;
        let pruned =
            "SELECT now() - $1::text::interval FROM notify.retention WHERE began_at < now() - $1::text::interval";
        let pruned = snapshots.rows_if_table::<(Time,)>(notify, "notify.retention", pruned, "8 days").await?;
        Ok(Self {
            notices_pruned_before: pruned.into_iter().flatten().next().map(|(time,)| time),
            archived: archived.into_iter().flatten().map(|(sale,)| sale).collect(),
            later_totals,
            provider: None,
            checkouts: snapshots.rows_if_table(order, "orders.checkouts", checkouts, run).await?.unwrap_or_default(),
            draws: snapshots.rows_if_table(order, "orders.draws", draws, run).await?.unwrap_or_default(),
            entries: snapshots.rows_if_table(order, "orders.entries", entries, run).await?.unwrap_or_default(),
            refund_notices: snapshots.rows_if_table(notify, "notify.refund_notices", refunds, run).await?,
            waiters: snapshots.rows_if_table(order, "orders.waiters", waiters, run).await?,
            lost: snapshots.rows_if_table(order, "orders.lost", lost, "1 day").await?,
            sales: snapshots.rows(stock, "SELECT * FROM stock.sales WHERE starts_with(sale_id, $1)", run).await?,
            ledger: snapshots.rows(stock, ledger, run).await?,
            orders: snapshots.rows(order, orders, run).await?,
            coupons: snapshots.rows(coupon, "SELECT * FROM coupon.coupons WHERE starts_with(code, $1)", code).await?,
            redemptions: snapshots
                .rows(coupon, "SELECT * FROM coupon.redemptions WHERE starts_with(code, $1)", code)
                .await?,
            points: snapshots.rows(coupon, "SELECT * FROM coupon.points WHERE starts_with(buyer, $1)", run).await?,
            notices: snapshots.rows(notify, notices, run).await?,
        })
    }
}

/// An open transaction for each distinct URL.
pub(super) struct Snapshots<'a>(HashMap<&'a str, PgConnection>);

impl<'a> Snapshots<'a> {
    pub async fn open(databases: &'a Databases) -> Result<Self> {
        let mut connections = HashMap::new();
        for url in urls(databases)? {
            if !connections.contains_key(url) {
                connections.insert(url, primary(url).await?);
            }
        }
        Ok(Self(connections))
    }

    /// `None` if there is no such table.
    async fn rows_if_table<T>(
        &mut self,
        url: &str,
        table: &str,
        query: &'static str,
        argument: &str,
    ) -> Result<Option<Vec<T>>>
    where
        T: for<'row> FromRow<'row, PgRow> + Send + Unpin,
    {
        match self.rows::<(bool,)>(url, "SELECT to_regclass($1) IS NOT NULL", table).await?[..] {
            [(true,)] => self.rows(url, query, argument).await.map(Some),
            _ => Ok(None),
        }
    }

    async fn rows<T>(&mut self, url: &str, query: &'static str, argument: &str) -> Result<Vec<T>>
    where
        T: for<'row> FromRow<'row, PgRow> + Send + Unpin,
    {
        let connection = self.0.get_mut(url).expect("every database was opened");
        let rows = timeout(Duration::from_secs(120), sqlx::query_as(query).bind(argument).fetch_all(connection)).await;
        rows.context("PostgreSQL did not answer")?.context("cannot read Seckill's tables")
    }
}

fn urls(databases: &Databases) -> Result<[&str; 4]> {
    match [&databases.stock, &databases.order, &databases.coupon, &databases.notify].map(Option::as_deref) {
        [Some(stock), Some(order), Some(coupon), Some(notify)] => Ok([stock, order, coupon, notify]),
        _ => Err(anyhow!("the audit reads the tables: give --postgres-url or SECKILL_POSTGRES_URL")),
    }
}

async fn primary(url: &str) -> Result<PgConnection> {
    let mut failures = Vec::new();
    for (host, url) in each_host(url)? {
        let attempt = async {
            // A pooler refuses sqlx's start-up parameter, and would keep named statements for its next client.
            let options = url.parse::<PgConnectOptions>()?.extra_float_digits(None).statement_cache_capacity(0);
            let mut connection = PgConnection::connect_with(&options).await?;
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
            let standby: bool = sqlx::query_scalar("SELECT pg_is_in_recovery()").fetch_one(&mut connection).await?;
            ensure!(!standby, "it is a standby");
            Ok(connection)
        };
        match timeout(Duration::from_secs(5), attempt).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => failures.push(format!("{host}: {error}")),
            Err(_) => failures.push(format!("{host}: no answer")),
        }
    }
    Err(anyhow!("cannot reach PostgreSQL at {}", failures.join("; ")))
}

/// Each host of the URL, with a URL for it alone.
fn each_host(url: &str) -> Result<Vec<(&str, String)>> {
    let (scheme, rest) = url.split_once("://").context("a PostgreSQL URL begins with postgres://")?;
    let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let (user, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    Ok(hosts.split(',').map(|host| (host, format!("{scheme}://{user}{host}{tail}"))).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_url_with_several_hosts_gives_one_url_for_each() {
        let hosts = super::each_host("postgres://u:p,w@a:1,b:2/db?sslmode=require").unwrap();
        assert_eq!(hosts[0], ("a:1", "postgres://u:p,w@a:1/db?sslmode=require".to_owned()));
        assert_eq!(hosts[1], ("b:2", "postgres://u:p,w@b:2/db?sslmode=require".to_owned()));
    }
}
