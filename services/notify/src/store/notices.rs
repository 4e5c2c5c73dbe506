//! The notices. Their ids become visible in rising order, so "everything after this id" never skips one.

use seckill_contract::{
    BuyerId, Cents, InvalidValue, SaleId, Time, error::Reason, events::OrderEvent, notices::Notice, orders::MAX_PAGE,
};
use seckill_resilience::{CallError, Deadline};
use sqlx::PgConnection;

use super::Store;

/// A notice, and whose it is.
pub(crate) struct Stored {
    pub(crate) id: i64,
    pub(crate) buyer: BuyerId,
    pub(crate) notice: Notice,
}

struct Row {
    id: i64,
    buyer: String,
    order_id: String,
    sale_id: String,
    kind: String,
    reason: Option<String>,
    refund_cents: Option<i64>,
    at: Time,
    quantity: Option<i32>,
    amount_cents: Option<i64>,
    currency: Option<String>,
}

impl Store {
    /// Writes a notice for each event that has none, and `with_webhooks` owes a webhook for it.
    pub(crate) async fn record(
        &self,
        events: &[OrderEvent],
        with_webhooks: bool,
        deadline: Deadline,
    ) -> Result<(), CallError> {
        let texts = |of: fn(&OrderEvent) -> &str| events.iter().map(of).collect::<Vec<_>>();
        let insert = self.database.call(deadline, |mut db| async move {
            // The lock is taken before any id is drawn and held until the commit. As this is one statement, a replica
            // that freezes cannot keep it. A buyer is waiting to hear `confirmed` or `rejected`, so those are important,
            // but for a draw's many losers.
            let query = sqlx::query!(
                "WITH locked AS (
                     SELECT pg_advisory_xact_lock('notify.notices'::regclass::oid::bigint)
                 ), events AS (
                     SELECT event.*, coalesce((SELECT pseudonym FROM notify.erased WHERE order_id = event.order_id), id_given) AS buyer
                     FROM locked,
                         unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::bigint[], $7::timestamptz[],
                                $9::integer[], $10::bigint[], $11::text[])
                         AS event (order_id, kind, id_given, sale_id, reason, refund_cents, at, quantity, amount_cents, currency)
                 ), statuses AS (
                     INSERT INTO notify.notices (order_id, kind, buyer, sale_id, reason, at, quantity, amount_cents, currency)
                     SELECT order_id, kind, buyer, sale_id, reason, at, quantity, amount_cents, currency
                     FROM events WHERE refund_cents IS NULL
                     ON CONFLICT ON CONSTRAINT told_once DO NOTHING RETURNING id, sale_id,
                         kind IN ('confirmed', 'rejected') AND reason IS DISTINCT FROM 'not_drawn' AS important
                 ), refunds AS (
                     INSERT INTO notify.refund_notices (order_id, buyer, sale_id, refund_cents, at, quantity, amount_cents, currency)
                     SELECT order_id, buyer, sale_id, refund_cents, at, quantity, amount_cents, currency
                     FROM events WHERE refund_cents IS NOT NULL
                     ON CONFLICT DO NOTHING RETURNING id, sale_id, false AS important
                 )
                 INSERT INTO notify.webhooks (notice_id, important)
                 SELECT id, important FROM (TABLE statuses UNION ALL TABLE refunds) AS written
                 WHERE $8 AND NOT starts_with(sale_id, $12)",
                texts(|event| event.order_id.as_str()) as _,
                texts(|event| event.status.as_str()) as _,
                texts(|event| event.buyer.as_str()) as _,
                texts(|event| event.sale_id.as_str()) as _,
                events.iter().map(|event| event.reason.map(Reason::as_str)).collect::<Vec<_>>() as _,
                events.iter().map(|event| event.refund_cents.map(Cents::get)).collect::<Vec<_>>() as _,
                &events.iter().map(|event| event.at).collect::<Vec<_>>(),
                with_webhooks,
                &events.iter().map(|event| event.quantity.get()).collect::<Vec<_>>(),
                &events.iter().map(|event| event.amount_cents.get()).collect::<Vec<_>>(),
                texts(|event| event.currency.as_str()) as _,
                SaleId::MUTED_LOAD_TEST,
            );
            query.execute(&mut *db).await
        });
        insert.await.map(drop)
    }

    /// Newest first, by when they happened: events may have arrived in any order.
    pub(crate) async fn inbox(&self, buyer: &BuyerId, deadline: Deadline) -> Result<Vec<Stored>, CallError> {
        let read = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query_as!(
                Row,
                r#"SELECT id AS "id!", buyer AS "buyer!", order_id AS "order_id!", sale_id AS "sale_id!", kind AS "kind!",
                          reason, refund_cents, at AS "at!", quantity, amount_cents, currency
                   FROM notify.all_notices WHERE buyer = $1 ORDER BY at DESC, id DESC LIMIT $2"#,
                buyer.as_str(),
                i64::from(MAX_PAGE),
            );
            query.fetch_all(&mut *db).await
        });
        read.await.map(readable)
    }

    pub(crate) async fn newest_id(&self, deadline: Deadline) -> Result<i64, CallError> {
        let read = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query_scalar!(
                r#"SELECT greatest((SELECT max(id) FROM notify.notices), (SELECT max(id) FROM notify.refund_notices), 0)
                   AS "id!""#
            );
            query.fetch_one(&mut *db).await
        });
        read.await
    }

    /// The first `limit` of these buyers' notices with an id above `after` and up to `until`.
    pub(crate) async fn between(
        &self,
        after: i64,
        until: i64,
        buyers: &[&str],
        limit: usize,
        deadline: Deadline,
    ) -> Result<Vec<Stored>, CallError> {
        if after >= until {
            return Ok(Vec::new());
        }
        let read = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query_scalar!(
                r#"SELECT id AS "id!" FROM notify.all_notices
                   WHERE id > $1 AND id <= $2 AND buyer = ANY ($3) ORDER BY id LIMIT $4"#,
                after,
                until,
                buyers as _,
                limit as i64,
            );
            // Planned anew each time: one buyer's past wants the one index, and all buyers' last moment the other.
            let ids = query.persistent(false).fetch_all(&mut *db).await?;
            find(&mut db, &ids).await
        });
        read.await
    }
}

/// These notices, in the order of their ids.
pub(super) async fn find(db: &mut PgConnection, ids: &[i64]) -> sqlx::Result<Vec<Stored>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_as!(
        Row,
        r#"SELECT id AS "id!", buyer AS "buyer!", order_id AS "order_id!", sale_id AS "sale_id!", kind AS "kind!",
                  reason, refund_cents, at AS "at!", quantity, amount_cents, currency
           FROM notify.all_notices WHERE id = ANY ($1) ORDER BY id"#,
        ids,
    );
    query.fetch_all(db).await.map(readable)
}

/// A damaged row is left out, so that it holds up no other.
fn readable(rows: Vec<Row>) -> Vec<Stored> {
    let parse_or_log = |row: Row| {
        let id = row.id;
        parse(row).inspect_err(|error| tracing::error!(notice = id, %error, "skipping a bad row")).ok()
    };
    rows.into_iter().filter_map(parse_or_log).collect()
}

fn parse(row: Row) -> Result<Stored, InvalidValue> {
    let mut notice =
        Notice::new(row.id.to_string(), row.order_id.parse()?, row.sale_id.parse()?, row.kind.parse()?, row.at);
    // A later release may have stored a reason that this one does not know.
    notice.reason = row.reason.and_then(|reason| reason.parse().ok());
    notice.refund_cents = row.refund_cents.map(Cents::try_from).transpose()?;
    notice.quantity = row.quantity.map(TryInto::try_into).transpose()?;
    notice.amount_cents = row.amount_cents.map(Cents::try_from).transpose()?;
    notice.currency = row.currency.map(TryInto::try_into).transpose()?;
    Ok(Stored { id: row.id, buyer: row.buyer.parse()?, notice })
}

#[cfg(test)]
impl Stored {
    pub(crate) fn example(id: i64, buyer: &str) -> Self {
        let row = Row {
            id,
            buyer: buyer.to_owned(),
            order_id: format!("{id:032x}"),
            sale_id: "tea".to_owned(),
            kind: "confirmed".to_owned(),
            reason: None,
            refund_cents: None,
            at: Time::UNIX_EPOCH,
            quantity: None,
            amount_cents: None,
            currency: None,
        };
        parse(row).unwrap()
    }
}
