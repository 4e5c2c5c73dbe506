//! The coupons, each with the count of its uses.

use seckill_contract::{
    CouponCode, SaleId, Time,
    coupons::{CouponTerms, CouponView},
};
use seckill_resilience::{CallError, Deadline};
use sqlx::PgConnection;

use super::{Store, decode};

struct Row {
    code: String,
    discount_cents: i64,
    max_uses: i64,
    used: i64,
    max_uses_per_buyer: Option<i64>,
    ends_at: Option<Time>,
    sale_ids: Option<Vec<String>>,
}

impl Store {
    pub(crate) async fn coupon(&self, code: &CouponCode, deadline: Deadline) -> Result<Option<CouponView>, CallError> {
        let read = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query_as!(
                Row,
                "SELECT code, discount_cents, max_uses, used, max_uses_per_buyer, ends_at, sale_ids
                 FROM coupon.coupons WHERE code = $1",
                code.as_str(),
            );
            query.fetch_optional(&mut *db).await?.map(Row::coupon).transpose()
        });
        read.await
    }

    /// The first `most` whose codes come after `after`.
    pub(crate) async fn coupons(
        &self,
        after: Option<&CouponCode>,
        most: usize,
        deadline: Deadline,
    ) -> Result<Vec<CouponView>, CallError> {
        let read = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query_as!(
                Row,
                "SELECT code, discount_cents, max_uses, used, max_uses_per_buyer, ends_at, sale_ids
                 FROM coupon.coupons WHERE code > $1 ORDER BY code LIMIT $2",
                after.map_or("", CouponCode::as_str),
                most as i64,
            );
            query.fetch_all(&mut *db).await?.into_iter().map(Row::coupon).collect()
        });
        read.await
    }

    /// Changes nothing, and answers nothing, if more uses are taken than `body` allows.
    pub(crate) async fn put_coupon(
        &self,
        code: &CouponCode,
        body: &CouponTerms,
        deadline: Deadline,
    ) -> Result<Option<CouponView>, CallError> {
        let put = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query_as!(
                Row,
                "INSERT INTO coupon.coupons (code, discount_cents, max_uses, max_uses_per_buyer, ends_at, sale_ids)
                 VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (code) DO UPDATE
                 SET (discount_cents, max_uses, max_uses_per_buyer, ends_at, sale_ids) = ($2, $3, $4, $5, $6) WHERE coupons.used <= $3
                 RETURNING code, discount_cents, max_uses, used, max_uses_per_buyer, ends_at, sale_ids",
                code.as_str(),
                body.discount_cents.get(),
                body.max_uses,
                body.max_uses_per_buyer,
                body.ends_at,
                body.sale_ids.as_ref().map(|sales| sales.iter().map(SaleId::as_str).collect()) as Option<Vec<&str>>,
            );
            query.fetch_optional(&mut *db).await?.map(Row::coupon).transpose()
        });
        put.await
    }

    /// Leaves alone a `WELCOME` that an operator has changed.
    pub(crate) async fn add_demo_coupon(&self, deadline: Deadline) -> Result<(), CallError> {
        let insert = self.database.call(deadline, |mut db| async move {
            let query = sqlx::query!(
                "INSERT INTO coupon.coupons (code, discount_cents, max_uses) VALUES ('WELCOME', 500, 1000000)
                 ON CONFLICT DO NOTHING"
            );
            query.execute(&mut *db).await
        });
        insert.await.map(drop)
    }
}

/// Those of `codes` that exist, locked until the transaction ends.
pub(super) async fn lock(db: &mut PgConnection, codes: &[&str]) -> sqlx::Result<Vec<CouponView>> {
    let query = sqlx::query_as!(
        Row,
        "SELECT code, discount_cents, max_uses, used, max_uses_per_buyer, ends_at, sale_ids
                 FROM coupon.coupons WHERE code = ANY ($1) ORDER BY code FOR UPDATE",
        codes as _,
    );
    query.fetch_all(db).await?.into_iter().map(Row::coupon).collect()
}

impl Row {
    fn coupon(self) -> sqlx::Result<CouponView> {
        let mut terms = CouponTerms::new(decode(self.discount_cents)?, self.max_uses);
        terms.max_uses_per_buyer = self.max_uses_per_buyer;
        terms.ends_at = self.ends_at;
        terms.sale_ids = self.sale_ids.map(|sales| sales.into_iter().map(decode).collect()).transpose()?;
        Ok(CouponView::new(decode(self.code)?, terms, self.used))
    }
}
