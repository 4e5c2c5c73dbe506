//! The draws in PostgreSQL. Each step of a draw's life is one guarded statement, and can only move it forward.

use std::{collections::BTreeMap, time::Duration};

use seckill_contract::{Beacon, SaleId, Time, internal::stock::DrawTerms};
use seckill_resilience::CallError;
use seckill_runtime::{Database, PostgresConnection, ServiceContext, http::RequestContext};
use sqlx::{
    Postgres,
    postgres::{PgArguments, PgRow},
    query::{Map, Query},
};

/// How long after a change to a draw every replica that trusts its memory knows of it.
pub(crate) const KNOWN_TO_ALL_AFTER: Duration = Duration::from_millis(600);

/// The draws and their entries.
#[derive(Clone)]
pub struct DrawStore(pub(crate) Database);

/// A draw. `migrations/0004_draws.sql` says what its fields mean.
#[derive(Clone, Debug)]
pub struct DrawRow {
    pub(crate) sale_id: SaleId,
    pub(crate) tag: String,
    pub(crate) draw_at: Time,
    pub(crate) commitment: String,
    pub(crate) beacon: Option<String>,
    pub(crate) accepted: u32,
    /// How many are in the draw, once it is fenced.
    pub entries: Option<u32>,
    pub(crate) digest: Option<String>,
    pub(crate) beacon_value: Option<String>,
    pub(crate) horizon: u32,
    pub(crate) servable: u32,
    pub(crate) cutoff: Option<u32>,
    pub(crate) told: u32,
    /// `draw_at` has come, by PostgreSQL's clock.
    pub(crate) is_due: bool,
    /// Not every replica may know of the cutoff yet.
    pub(crate) is_newly_cut_off: bool,
    /// Nobody waits in it.
    pub(crate) is_resting: bool,
    secret: Option<String>,
    cursors: BTreeMap<i32, u32>,
}

impl DrawRow {
    /// Whether its entries have their ranks.
    pub fn is_drawn(&self) -> bool {
        self.seed_parts().is_some()
    }

    /// The secret, the digest and the beacon's value, once all are known.
    pub fn seed_parts(&self) -> Option<(&str, &str, &str)> {
        let beacon_value = if self.beacon.is_some() { self.beacon_value.as_deref()? } else { "" };
        Some((self.secret.as_deref()?, self.digest.as_deref()?, beacon_value))
    }

    pub(crate) fn decided_through(&self, quantity: i32) -> u32 {
        self.cursors.get(&quantity).copied().unwrap_or_default()
    }

    pub(crate) fn rank_reached(&self) -> u32 {
        self.cursors.values().copied().max().unwrap_or_default()
    }

    /// Whether this rank was still beyond the horizon when the draw was over.
    pub(crate) fn has_lost(&self, rank: u32) -> bool {
        self.cutoff.is_some_and(|cutoff| cutoff < rank) && Some(rank) <= self.entries
    }

    /// Whether some who have lost are still without their notice.
    pub(crate) fn has_untold_losers(&self) -> bool {
        self.has_lost(self.told.max(self.cutoff.unwrap_or_default()) + 1)
    }
}

/// A checked query for the whole of the draws that `$draws` selects or returns. Its own arguments start at `$2`.
macro_rules! query_draws {
    ($draws:tt $(, $argument:expr)* $(,)?) => {
        sqlx::query_as!(
            Columns,
            "WITH draw AS (" + $draws + r#")
             SELECT sale_id, tag, draw_at, commitment, beacon, accepted, entries, secret, digest, beacon_value, horizon,
                    servable, cutoff, told, draw_at <= now() AS "is_due!", active_until < 'infinity' AS "is_resting!",
                    coalesce(cut_off_at > now() - make_interval(secs => $1), false) AS "is_newly_cut_off!",
                    ARRAY(SELECT quantity FROM orders.draw_cursors WHERE sale_id = draw.sale_id ORDER BY 1) AS "quantities!",
                    ARRAY(SELECT decided_through FROM orders.draw_cursors WHERE sale_id = draw.sale_id ORDER BY quantity)
                        AS "cursors!"
             FROM draw"#,
            KNOWN_TO_ALL_AFTER.as_secs_f64(),
            $($argument),*
        )
    };
}

impl DrawStore {
    /// With connections of its own, for a simulation.
    pub fn open(context: &ServiceContext) -> anyhow::Result<Self> {
        Ok(Self(super::open_database(context)?))
    }

    pub(crate) async fn active(&self) -> Result<Vec<DrawRow>, CallError> {
        self.fetch(|| query_draws!("SELECT * FROM orders.draws WHERE active_until > now()")).await
    }

    /// The draw whose entries' ids begin with `tag`.
    pub async fn find(&self, tag: &str) -> Result<Option<DrawRow>, CallError> {
        let found = self.fetch(|| query_draws!("SELECT * FROM orders.draws WHERE tag = $2", tag)).await;
        Ok(found.map_err(CallError::not_done)?.pop())
    }

    /// Creates the draw or brings it up to `terms`. If they hold the secret, this is the fence.
    pub async fn follow_terms(&self, sale: &SaleId, tag: &str, terms: &DrawTerms) -> Result<DrawRow, CallError> {
        // An upsert watches one unique index, and could fail on the other when two replicas create a draw at once.
        self.execute(|| {
            sqlx::query!(
                "INSERT INTO orders.draws (sale_id, tag, draw_at, commitment, beacon) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT DO NOTHING",
                sale.as_str(),
                tag,
                terms.draw_at,
                terms.commitment,
                terms.beacon.as_ref().map(Beacon::as_str),
            )
        })
        .await?;
        let query = || {
            query_draws!(
                "UPDATE orders.draws
                 SET draw_at = greatest(draw_at, $3), secret = coalesce(secret, $4),
                     entries = coalesce(entries, CASE WHEN $4::text IS NOT NULL THEN accepted END)
                 WHERE sale_id = $2 RETURNING *",
                sale.as_str(),
                terms.draw_at,
                terms.secret,
            )
        };
        self.fetch(query).await?.pop().ok_or_else(|| CallError::failed("another sale's draw has the same tag"))
    }

    /// Stores the hash of the entries, once.
    pub async fn publish_digest(&self, sale: &SaleId, digest: &str) -> Result<(), CallError> {
        self.execute(|| {
            sqlx::query!(
                "UPDATE orders.draws SET digest = $2 WHERE sale_id = $1 AND digest IS NULL",
                sale.as_str(),
                digest
            )
        })
        .await
    }

    /// Only after the digest, or the value could be known to someone who can still add entries.
    pub(crate) async fn set_beacon_value(&self, sale: &SaleId, value: &Beacon) -> Result<(), CallError> {
        self.execute(|| {
            sqlx::query!(
                "UPDATE orders.draws SET beacon_value = $2
                 WHERE sale_id = $1 AND beacon IS NOT NULL AND digest IS NOT NULL AND beacon_value IS NULL AND cutoff IS NULL",
                sale.as_str(),
                value.as_str(),
            )
        })
        .await
    }

    /// Lets offers go up to the horizon, if it has stood for `notice`, and moves it `step` ranks towards `wanted`. So
    /// this sets the pace for all replicas together. A draw that is over has nobody left to pace.
    pub async fn raise_horizon(
        &self,
        sale: &SaleId,
        wanted: u32,
        step: u32,
        notice: Duration,
    ) -> Result<(), CallError> {
        self.execute(|| {
            sqlx::query!(
                "UPDATE orders.draws SET servable = horizon, raised_at = now(),
                     horizon = greatest(horizon, least($2, CASE WHEN cutoff IS NULL THEN horizon + $3 END))
                 WHERE sale_id = $1 AND servable < $2 AND raised_at <= now() - make_interval(secs => $4)",
                sale.as_str(),
                wanted.cast_signed(),
                step.cast_signed(),
                notice.as_secs_f64(),
            )
        })
        .await
    }

    pub(crate) async fn advance_cursors(&self, sale: &SaleId, cursors: &BTreeMap<i32, u32>) -> Result<(), CallError> {
        let (quantities, ranks): (Vec<i32>, Vec<i32>) =
            cursors.iter().map(|(&quantity, rank)| (quantity, rank.cast_signed())).unzip();
        self.execute(|| {
            sqlx::query!(
                "INSERT INTO orders.draw_cursors (sale_id, quantity, decided_through)
                 SELECT $1, * FROM unnest($2::integer[], $3::integer[])
                 ON CONFLICT (sale_id, quantity) DO UPDATE
                 SET decided_through = greatest(draw_cursors.decided_through, excluded.decided_through)",
                sale.as_str(),
                &quantities,
                &ranks,
            )
        })
        .await
    }

    /// Ends the draw for the entries beyond its horizon. Those within it may have an offer on its way, so the ledger
    /// has to decide them.
    pub async fn cut_off(&self, sale: &SaleId) -> Result<(), CallError> {
        self.execute(|| {
            sqlx::query!(
                "UPDATE orders.draws SET cutoff = horizon, cut_off_at = now() WHERE sale_id = $1 AND cutoff IS NULL",
                sale.as_str(),
            )
        })
        .await
    }

    /// Lets go of a draw in which nobody waits, unless someone has joined since. It stays in memory for the last polls.
    pub(crate) async fn rest(&self, draw: &DrawRow) -> Result<(), CallError> {
        self.execute(|| {
            sqlx::query!(
                "UPDATE orders.draws SET active_until = now() + interval '10 minutes' WHERE sale_id = $1 AND accepted = $2",
                draw.sale_id.as_str(),
                draw.accepted.cast_signed(),
            )
        })
        .await
    }

    /// The sale's units that are paid for, or zero while any order is unpaid. The array and the sort keep the search
    /// within the sale, as in `back_office.rs`.
    pub(crate) async fn units_if_all_paid(&self, sale: &SaleId) -> Result<i64, CallError> {
        let read = |mut db: PostgresConnection| async move {
            let query = sqlx::query_scalar!(
                r#"SELECT coalesce(sum(quantity), 0) AS "units!" FROM orders.orders
                   WHERE sale_id = $1 AND status = 'paid'
                     AND (SELECT true FROM orders.orders WHERE sale_id = ANY (ARRAY[$1]) AND status = 'confirmed'
                          ORDER BY sale_id DESC, created_at DESC LIMIT 1) IS NULL"#,
                sale.as_str(),
            );
            query.fetch_one(&mut *db).await
        };
        self.0.call(RequestContext::background().deadline, read).await
    }

    async fn execute<'a>(&self, query: impl Fn() -> Query<'a, Postgres, PgArguments> + Sync) -> Result<(), CallError> {
        super::execute(&self.0, RequestContext::background().deadline, query).await.map(drop)
    }

    async fn fetch<'a, F>(
        &self,
        query: impl Fn() -> Map<'a, Postgres, F, PgArguments> + Sync,
    ) -> Result<Vec<DrawRow>, CallError>
    where
        F: FnMut(PgRow) -> sqlx::Result<Columns> + Send,
    {
        let query = &query;
        let read = |mut db: PostgresConnection| async move { query().fetch_all(&mut *db).await };
        self.0.call(RequestContext::background().deadline, read).await?.into_iter().map(parse).collect()
    }
}

/// A row as PostgreSQL gives it.
struct Columns {
    sale_id: String,
    tag: String,
    draw_at: Time,
    commitment: String,
    beacon: Option<String>,
    accepted: i32,
    entries: Option<i32>,
    secret: Option<String>,
    digest: Option<String>,
    beacon_value: Option<String>,
    horizon: i32,
    servable: i32,
    cutoff: Option<i32>,
    told: i32,
    is_due: bool,
    is_resting: bool,
    is_newly_cut_off: bool,
    quantities: Vec<i32>,
    cursors: Vec<i32>,
}

fn parse(row: Columns) -> Result<DrawRow, CallError> {
    Ok(DrawRow {
        sale_id: row.sale_id.try_into().map_err(CallError::failed)?,
        tag: row.tag,
        draw_at: row.draw_at,
        commitment: row.commitment,
        beacon: row.beacon,
        accepted: row.accepted.unsigned_abs(),
        entries: row.entries.map(i32::unsigned_abs),
        secret: row.secret,
        digest: row.digest,
        beacon_value: row.beacon_value,
        horizon: row.horizon.unsigned_abs(),
        servable: row.servable.unsigned_abs(),
        cutoff: row.cutoff.map(i32::unsigned_abs),
        told: row.told.unsigned_abs(),
        is_due: row.is_due,
        is_resting: row.is_resting,
        is_newly_cut_off: row.is_newly_cut_off,
        cursors: row.quantities.into_iter().zip(row.cursors.into_iter().map(i32::unsigned_abs)).collect(),
    })
}
