//! What a coupon is worth now. A quote reserves nothing, and is at most [`FRESH`] old.

use std::time::{Duration, Instant};

use chrono::Utc;
use moka::{policy::EvictionPolicy, sync::Cache};
use seckill_contract::{Cents, CouponCode, SaleId, coupons::CouponView};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::telemetry;

use crate::Coupons;

/// Long enough that a crowd asking for one code costs a few queries a second.
pub(crate) const FRESH: Duration = Duration::from_millis(200);
/// Past this many codes, the one asked for longest ago is forgotten.
const CODES: u64 = 10_000;

/// Each answer is dated from before its query was sent, so that a slow query cannot prolong an old one.
pub(crate) struct Quotes(Cache<CouponCode, (Instant, Option<CouponView>)>);

impl Quotes {
    pub(crate) fn new() -> Self {
        Self(Cache::builder().max_capacity(CODES).eviction_policy(EvictionPolicy::lru()).build())
    }

    /// For codes whose uses this replica has just changed.
    pub(crate) fn forget<'a>(&self, codes: impl Iterator<Item = &'a CouponCode>) {
        codes.for_each(|code| self.0.invalidate(code));
    }
}

impl Coupons {
    /// Nothing if the coupon is no good for this sale now. It knows no buyer, and so no buyer's limit.
    pub(crate) async fn quote(
        &self,
        code: CouponCode,
        sale: Option<&SaleId>,
        deadline: Deadline,
    ) -> Result<Option<Cents>, CallError> {
        let coupon = self.recent(code, deadline).await?;
        Ok(coupon.filter(|coupon| coupon.is_good_for(sale, Utc::now())).map(|coupon| coupon.discount_cents))
    }

    async fn recent(&self, code: CouponCode, deadline: Deadline) -> Result<Option<CouponView>, CallError> {
        let remembered = self.quotes.0.get(&code).filter(|(asked, _)| asked.elapsed() < FRESH);
        telemetry::cache_request("coupons", remembered.is_some());
        if let Some((_, coupon)) = remembered {
            return Ok(coupon);
        }
        let asked = Instant::now();
        let coupon = self.store.coupon(&code, deadline).await?;
        self.quotes.0.insert(code, (asked, coupon.clone()));
        Ok(coupon)
    }
}
