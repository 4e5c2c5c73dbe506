//! A sale's options in PostgreSQL, among them a draw's terms and its secret. A change and the closing of a draw take the
//! same row lock, so a draw that has closed was never moved afterwards.

use ring::{
    digest,
    rand::{self, SystemRandom},
};
use seckill_contract::{Beacon, Description, SaleId, WebUrl, internal::stock::DrawTerms, sales::SaleBody};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::PostgresConnection;
use sqlx::PgConnection;

use super::sales::Sales;
use crate::terms::{Before, Stage};

impl Sales {
    /// Notes that the draw has entries, and closes it if its time has come. Nothing if the sale is no draw.
    pub(crate) async fn bind_draw(&self, deadline: Deadline, sale: &SaleId) -> Result<Option<DrawTerms>, CallError> {
        let bind = |mut db: PostgresConnection| async move {
            let query = sqlx::query!(
                r#"UPDATE stock.sale_options
                   SET draw_stage = CASE WHEN draw_stage = 'closed' OR draw_at <= now() THEN 'closed' ELSE 'entered' END
                   WHERE sale_id = $1 AND draw_at IS NOT NULL
                   RETURNING draw_at AS "draw_at!", beacon, secret, draw_stage AS "stage: Stage""#,
                sale.as_str(),
            );
            query.fetch_optional(&mut *db).await
        };
        let Some(row) = self.0.call(deadline, bind).await? else { return Ok(None) };
        Ok(Some(DrawTerms {
            draw_at: row.draw_at,
            beacon: row.beacon.map(Beacon::try_from).transpose().map_err(CallError::failed)?,
            commitment: commitment(&row.secret),
            secret: (row.stage == Stage::Closed).then_some(row.secret),
        }))
    }
}

/// Locks the sale's options, and says why they cannot become those of `body`, if that is so.
pub(super) async fn objection(
    db: &mut PgConnection,
    sale: &SaleId,
    body: &SaleBody,
) -> sqlx::Result<Option<&'static str>> {
    let secret = rand::generate::<[u8; 32]>(&SystemRandom::new()).expect("the system has a source of randomness");
    let lock = sqlx::query!(
        r#"INSERT INTO stock.sale_options (sale_id, secret) VALUES ($1, $2)
           ON CONFLICT (sale_id) DO UPDATE SET sale_id = excluded.sale_id
           RETURNING currency, draw_at, beacon, draw_stage AS "stage: Stage", clock_timestamp() AS "now!",
                     EXISTS (SELECT FROM stock.ledger WHERE sale_id = $1) AS "has_orders!""#,
        sale.as_str(),
        hex::encode(secret.expose()),
    );
    let row = lock.fetch_one(db).await?;
    let before = Before {
        currency: row.currency,
        draw_at: row.draw_at,
        beacon: row.beacon,
        stage: row.stage,
        has_orders: row.has_orders,
    };
    Ok(before.objection(body, row.now))
}

pub(super) async fn write(db: &mut PgConnection, sale: &SaleId, body: &SaleBody) -> sqlx::Result<()> {
    let update = sqlx::query!(
        "UPDATE stock.sale_options SET (max_unpaid_orders, draw_at, beacon, currency, description, image_url, hidden)
             = ($2, $3, $4, $5, $6, $7, $8)
         WHERE sale_id = $1",
        sale.as_str(),
        body.max_unpaid_orders,
        body.draw_at,
        body.beacon.as_ref().map(Beacon::as_str),
        body.currency.as_str(),
        body.description.as_ref().map(Description::as_str),
        body.image_url.as_ref().map(WebUrl::as_str),
        body.hidden,
    );
    update.execute(db).await.map(drop)
}

pub(super) fn commitment(secret: &str) -> String {
    hex::encode(digest::digest(&digest::SHA256, secret.as_bytes()))
}
