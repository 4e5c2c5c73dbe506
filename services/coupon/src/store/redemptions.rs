//! The decision on each order id. A coupon's count moves in the same statement, by the rows that really changed.

use seckill_contract::{
    BuyerId, CouponCode, OrderId,
    coupons::CouponView,
    internal::coupon::{Claim, Redemption},
};
use seckill_resilience::{CallError, Deadline};
use sqlx::{Connection, PgConnection};

use super::{Store, coupons, decode};
use crate::redeem::{BuyersUses, Decided};

type Decide = for<'a> fn(&'a [Claim], Vec<CouponView>, BuyersUses, &Decided) -> Vec<(&'a Claim, Redemption)>;

impl Store {
    /// Stores what `decide` makes of the new claims, and gives the state of them all.
    pub(crate) async fn redeem(
        &self,
        claims: &[Claim],
        decide: Decide,
        deadline: Deadline,
    ) -> Result<Decided, CallError> {
        let (orders, codes): &(Vec<_>, Vec<_>) =
            &claims.iter().map(|claim| (claim.order_id.as_str(), claim.code.as_str())).unzip();
        let redeem = self.database.call(deadline, |mut db| async move {
            let mut transaction = db.begin().await?;
            let coupons = coupons::lock(&mut transaction, codes).await?;
            let is_limited = coupons.iter().any(|coupon| coupon.max_uses_per_buyer.is_some());
            let uses = if is_limited { buyers_uses(&mut transaction, claims).await? } else { BuyersUses::new() };
            let mut decided = read(&mut transaction, orders).await?;
            let new = decide(claims, coupons, uses, &decided);
            if insert(&mut transaction, &new).await? == new.len() {
                decided.extend(new.into_iter().map(|(claim, redemption)| (claim.order_id.clone(), redemption)));
            } else {
                // An unknown code has no row to lock, so another replica decided some of these meanwhile.
                decided = read(&mut transaction, orders).await?;
            }
            transaction.commit().await?;
            Ok(decided)
        });
        redeem.await
    }

    /// Gives back each order's use, or leaves a tombstone for a claim that has yet to arrive.
    pub(crate) async fn release(
        &self,
        orders: &[(&OrderId, &CouponCode)],
        deadline: Deadline,
    ) -> Result<(), CallError> {
        let (orders, codes): &(Vec<_>, Vec<_>) =
            &orders.iter().map(|(order, code)| (order.as_str(), code.as_str())).unzip();
        let release = self.database.call(deadline, |mut db| async move {
            let mut transaction = db.begin().await?;
            coupons::lock(&mut transaction, codes).await?;
            // `xmax` is zero in a row that was inserted rather than updated. A tombstone frees no use.
            let query = sqlx::query!(
                "WITH released AS (
                     INSERT INTO coupon.redemptions (order_id, code, status, discount_cents)
                     SELECT DISTINCT ON (order_id) order_id, code, 'released', 0
                     FROM unnest($1::text[], $2::text[]) AS ended (order_id, code) ORDER BY order_id
                     ON CONFLICT (order_id) DO UPDATE SET status = 'released', discount_cents = 0
                     WHERE redemptions.status = 'applied'
                     RETURNING code, xmax <> 0 AS was_applied
                 )
                 UPDATE coupon.coupons SET used = used - freed.uses
                 FROM (SELECT code, count(*) AS uses FROM released WHERE was_applied GROUP BY code) AS freed
                 WHERE coupons.code = freed.code",
                orders as _,
                codes as _,
            );
            query.execute(&mut *transaction).await?;
            transaction.commit().await
        });
        release.await
    }
}

async fn read(db: &mut PgConnection, orders: &[&str]) -> sqlx::Result<Decided> {
    let query = sqlx::query!(
        "SELECT order_id, status, discount_cents FROM coupon.redemptions WHERE order_id = ANY ($1)",
        orders as _,
    );
    let mut decided = Decided::new();
    for row in query.fetch_all(db).await? {
        let redemption = Redemption { status: decode(row.status)?, discount_cents: decode(row.discount_cents)? };
        decided.insert(decode(row.order_id)?, redemption);
    }
    Ok(decided)
}

async fn buyers_uses(db: &mut PgConnection, claims: &[Claim]) -> sqlx::Result<BuyersUses> {
    let query = sqlx::query!(
        r#"SELECT code, buyer AS "buyer!", count(*) AS "uses!" FROM coupon.redemptions
           WHERE buyer = ANY ($1) AND status = 'applied' GROUP BY code, buyer"#,
        claims.iter().filter_map(|claim| claim.buyer.as_ref()).map(BuyerId::as_str).collect::<Vec<_>>() as _,
    );
    query.fetch_all(db).await?.into_iter().map(|row| Ok(((decode(row.code)?, decode(row.buyer)?), row.uses))).collect()
}

/// Counts the rows that were not there already.
async fn insert(db: &mut PgConnection, new: &[(&Claim, Redemption)]) -> sqlx::Result<usize> {
    let (orders, codes): (Vec<_>, Vec<_>) =
        new.iter().map(|(claim, _)| (claim.order_id.as_str(), claim.code.as_str())).unzip();
    let (statuses, discounts): (Vec<_>, Vec<_>) =
        new.iter().map(|(_, redemption)| (redemption.status.as_str(), redemption.discount_cents.get())).unzip();
    let query = sqlx::query_scalar!(
        r#"WITH inserted AS (
               INSERT INTO coupon.redemptions (order_id, code, status, discount_cents, buyer)
               SELECT order_id, code, status, new.discount_cents, CASE WHEN max_uses_per_buyer IS NOT NULL THEN buyer END
               FROM unnest($1::text[], $2::text[], $3::text[], $4::bigint[], $5::text[])
                   AS new (order_id, code, status, discount_cents, buyer) LEFT JOIN coupon.coupons USING (code)
               ORDER BY 1
               ON CONFLICT DO NOTHING RETURNING code, status
           ), counted AS (
               UPDATE coupon.coupons SET used = used + taken.uses
               FROM (SELECT code, count(*) AS uses FROM inserted WHERE status = 'applied' GROUP BY code) AS taken
               WHERE coupons.code = taken.code
           )
           SELECT count(*) AS "count!" FROM inserted"#,
        orders as _,
        codes as _,
        statuses as _,
        &discounts,
        new.iter().map(|(claim, _)| claim.buyer.as_ref().map(BuyerId::as_str)).collect::<Vec<_>>() as _,
    );
    Ok(query.fetch_one(db).await? as usize)
}
