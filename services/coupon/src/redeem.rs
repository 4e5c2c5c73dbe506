//! Taking a use of a coupon and giving it back. Each order id is decided once, a refusal included, and a repeat is
//! answered with the current state.

use std::collections::{HashMap, HashSet};

use chrono::Utc;
use seckill_contract::{
    BuyerId, Cents, CouponCode, OrderId,
    coupons::{CouponStatus, CouponView},
    internal::coupon::{Claim, Redemption},
};
use seckill_resilience::{CallError, Deadline};

use crate::Coupons;

/// The state of each order id that has been decided.
pub(crate) type Decided = HashMap<OrderId, Redemption>;
/// How often each buyer has used each coupon that limits it.
pub(crate) type BuyersUses = HashMap<(CouponCode, BuyerId), i64>;

impl Coupons {
    /// Answers in the order of `claims`.
    pub(crate) async fn redeem(&self, claims: &[Claim], deadline: Deadline) -> Result<Vec<Redemption>, CallError> {
        if claims.is_empty() {
            return Ok(Vec::new());
        }
        let decided = self.store.redeem(claims, decide, deadline).await?;
        self.quotes.forget(claims.iter().map(|claim| &claim.code));
        let answer = |claim: &Claim| decided.get(&claim.order_id).copied();
        claims.iter().map(answer).collect::<Option<_>>().ok_or_else(|| CallError::failed("a redemption has vanished"))
    }

    pub(crate) async fn release(
        &self,
        orders: &[(&OrderId, &CouponCode)],
        deadline: Deadline,
    ) -> Result<(), CallError> {
        if !orders.is_empty() {
            self.store.release(orders, deadline).await?;
            self.quotes.forget(orders.iter().map(|&(_, code)| code));
        }
        Ok(())
    }
}

/// Decides the claims that are new, first come first served.
fn decide<'a>(
    claims: &'a [Claim],
    coupons: Vec<CouponView>,
    mut uses: BuyersUses,
    decided: &Decided,
) -> Vec<(&'a Claim, Redemption)> {
    let mut coupons: HashMap<_, _> = coupons.into_iter().map(|coupon| (coupon.code.clone(), coupon)).collect();
    let mut seen = HashSet::new();
    let new = claims.iter().filter(|claim| !decided.contains_key(&claim.order_id) && seen.insert(&claim.order_id));
    let mut take_use = |claim: &Claim| {
        let at = claim.requested_at.unwrap_or_else(Utc::now);
        let coupon = coupons.get_mut(&claim.code).filter(|coupon| coupon.is_good_for(claim.sale_id.as_ref(), at))?;
        if let Some(most) = coupon.max_uses_per_buyer {
            let own = uses.entry((claim.code.clone(), claim.buyer.clone()?)).or_default();
            *own = Some(*own + 1).filter(|&own| own <= most)?;
        }
        coupon.used += 1;
        Some(Redemption { status: CouponStatus::Applied, discount_cents: coupon.discount_cents.min(claim.price_cents) })
    };
    let invalid = Redemption { status: CouponStatus::Invalid, discount_cents: Cents::ZERO };
    new.map(|claim| (claim, take_use(claim).unwrap_or(invalid))).collect()
}

#[cfg(test)]
mod tests {
    use seckill_contract::coupons::{
        CouponStatus::{Applied, Invalid, Released},
        CouponTerms,
    };

    use super::*;

    fn claim(order: u32, code: &str) -> Claim {
        Claim {
            order_id: format!("{order:032x}").parse().unwrap(),
            code: code.parse().unwrap(),
            price_cents: 1_000.try_into().unwrap(),
            origin: Default::default(),
            buyer: None,
            sale_id: None,
            requested_at: None,
        }
    }

    fn coupon(code: &str, discount: i64, max_uses: i64, used: i64) -> CouponView {
        CouponView::new(code.parse().unwrap(), CouponTerms::new(discount.try_into().unwrap(), max_uses), used)
    }

    fn outcomes(claims: &[Claim], coupons: Vec<CouponView>, decided: &Decided) -> Vec<(u32, CouponStatus, i64)> {
        let order = |claim: &Claim| u32::from_str_radix(claim.order_id.as_str(), 16).unwrap();
        let decisions = decide(claims, coupons, BuyersUses::new(), decided).into_iter();
        decisions.map(|(claim, answer)| (order(claim), answer.status, answer.discount_cents.get())).collect()
    }

    #[test]
    fn a_one_use_coupon_worth_more_than_the_price_gives_one_discount_of_the_price() {
        let claims = [claim(1, "BIG"), claim(2, "BIG"), claim(3, "BIG")];
        let outcomes = outcomes(&claims, vec![coupon("BIG", 9_999, 1, 0)], &Decided::new());
        assert_eq!(outcomes, [(1, Applied, 1_000), (2, Invalid, 0), (3, Invalid, 0)]);
    }

    #[test]
    fn unknown_and_used_up_codes_are_refused_beside_a_good_one() {
        let claims = [claim(1, "NONE"), claim(2, "GONE"), claim(3, "GOOD")];
        let outcomes = outcomes(&claims, vec![coupon("GONE", 1, 5, 5), coupon("GOOD", 300, 5, 4)], &Decided::new());
        assert_eq!(outcomes, [(1, Invalid, 0), (2, Invalid, 0), (3, Applied, 300)]);
    }

    #[test]
    fn an_order_that_is_twice_in_a_batch_takes_one_use() {
        let claims = [claim(1, "TWO"), claim(1, "TWO"), claim(2, "TWO")];
        let outcomes = outcomes(&claims, vec![coupon("TWO", 300, 2, 0)], &Decided::new());
        assert_eq!(outcomes, [(1, Applied, 300), (2, Applied, 300)]);
    }

    #[test]
    fn a_claim_that_arrives_after_its_release_leaves_the_use_to_the_next() {
        let claims = [claim(1, "ONE"), claim(2, "ONE")];
        let tombstone = Redemption { status: Released, discount_cents: Cents::ZERO };
        let decided = Decided::from([(claims[0].order_id.clone(), tombstone)]);
        assert_eq!(outcomes(&claims, vec![coupon("ONE", 300, 1, 0)], &decided), [(2, Applied, 300)]);
    }
}
