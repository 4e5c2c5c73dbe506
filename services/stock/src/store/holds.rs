//! The holds in Redis. Each method is one script on one sale, so it is atomic, and safe to repeat.

use std::{borrow::Cow, time::Duration};

use redis::{FromRedisValue, ScriptInvocation};
use seckill_contract::{
    CouponCode, OrderId, Quantity, SaleId,
    error::Reason,
    internal::{
        records::{Hold, Purchase, Terms},
        stock::{Offer, Reservation, Reserve, SoldOutLease},
    },
};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::Redis;

use super::keys::{key, on_sale, script};
use crate::decide::{Entry, State};

const BUYERS_PER_PAGE: usize = 5_000;

/// The fencing token, the next offset, the buyers, and the reason and length of the lease.
type LeasePage = (String, u64, Vec<String>, Option<String>, u64);

pub(crate) struct Holds(pub(crate) Redis);

/// A purchase that asks for units.
#[derive(Clone, Copy)]
pub(crate) struct Arrival<'a> {
    pub(crate) purchase: &'a Purchase,
    pub(crate) standing: Standing,
}

/// How a purchase stands to its sale's waiting list. [`Reserve`] says what each means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    NobodyWaits,
    BehindWaiters,
    Waited { pause_if_frozen: bool },
    Drawn(Offer),
}

impl Standing {
    pub(crate) fn of(call: &Reserve) -> Self {
        match call {
            Reserve { offer: Some(offer), .. } => Self::Drawn(*offer),
            Reserve { from_waiting_list: true, .. } => Self::Waited { pause_if_frozen: call.pause_if_frozen },
            Reserve { behind_waiters: true, .. } => Self::BehindWaiters,
            _ => Self::NobodyWaits,
        }
    }

    pub(crate) fn has_waited(self) -> bool {
        matches!(self, Self::Waited { .. } | Self::Drawn(_))
    }

    fn for_script(self) -> Cow<'static, str> {
        match self {
            Self::NobodyWaits => "new".into(),
            Self::BehindWaiters => "behind".into(),
            Self::Waited { pause_if_frozen: false } => "waited".into(),
            Self::Waited { pause_if_frozen: true } => "waited_pausing".into(),
            Self::Drawn(Offer { yields_to, is_last }) => {
                let offer = if is_last { "last_offer" } else { "offer" };
                format!("{offer}:{}", yields_to.map_or(0, Quantity::get)).into()
            }
        }
    }
}

impl Holds {
    /// Takes units for purchases of one sale, in order.
    pub(crate) async fn reserve(
        &self,
        deadline: Deadline,
        sale: &SaleId,
        arrivals: &[Arrival<'_>],
    ) -> Result<Vec<Reservation>, CallError> {
        let mut call = on_sale(script!("reserve"), sale);
        for Arrival { purchase, standing } in arrivals {
            let seen_price = purchase.price_cents.map(|price| price.get().to_string()).unwrap_or_default();
            call.arg(&*standing.for_script()).arg(purchase.order_id.as_str()).arg(purchase.buyer.as_str());
            call.arg(purchase.quantity.get()).arg(coupon(purchase)).arg(seen_price);
            call.arg(purchase.requested_at.timestamp_millis()).arg(json(purchase)?);
        }
        let Some((epoch, answers)): Option<(i64, Vec<(String, String)>)> = self.invoke(deadline, &call).await? else {
            return Ok(vec![Reservation::Recovering; arrivals.len()]);
        };
        let read = |(arrival, (answer, detail)): (&Arrival<'_>, (String, String))| match answer.as_str() {
            "hold" => Ok(Stored::parse(&detail, epoch)?.answer(arrival.purchase, arrival.standing.has_waited())),
            "behind" => Ok(Reservation::Behind),
            reason => Ok(Reservation::Refused {
                reason: reason.parse().map_err(CallError::failed)?,
                order_id: detail.parse().ok(),
            }),
        };
        arrivals.iter().zip(answers).map(read).collect()
    }

    /// Moves ids of one sale forward to what the ledger says of them.
    pub(crate) async fn advance(&self, deadline: Deadline, sale: &SaleId, entries: &[&Entry]) -> Result<(), CallError> {
        // The requests are most of the bytes, and Redis needs them only if it has lost an id.
        for with_requests in [false, true] {
            let mut call = on_sale(script!("advance"), sale);
            for entry in entries {
                let request = match &entry.hold {
                    Some(hold) if with_requests => Cow::from(json(&hold.purchase)?),
                    Some(_) => "?".into(),
                    None => "".into(),
                };
                call.arg(entry.order_id.as_str()).arg(entry.buyer.as_str()).arg(stored(entry)).arg(&*request);
            }
            let needs_requests: bool = self.invoke(deadline, &call).await?;
            if !needs_requests {
                break;
            }
        }
        Ok(())
    }

    /// Up to `most` holds with no order row that were last published `age` ago or earlier. They count as published now.
    pub(crate) async fn sweep(
        &self,
        deadline: Deadline,
        sale: &SaleId,
        age: Duration,
        most: usize,
    ) -> Result<Vec<Hold>, CallError> {
        let mut call = on_sale(script!("sweep"), sale);
        call.arg(age.as_millis() as u64).arg(most);
        let found: Option<(i64, Vec<(String, String)>)> = self.invoke(deadline, &call).await?;
        let (epoch, found) = found.unwrap_or_default();
        let read = |(hold, request): (String, String)| {
            let purchase = serde_json::from_str(&request).map_err(CallError::failed)?;
            Ok(Hold { purchase, terms: Stored::parse(&hold, epoch)?.terms })
        };
        // A hold that cannot be read stays until it is mended, and holds up no other.
        let warn = |error: &CallError| tracing::warn!(%sale, %error, "cannot read a hold in Redis");
        Ok(found.into_iter().filter_map(|hold| read(hold).inspect_err(warn).ok()).collect())
    }

    /// Whether each of `orders` is a hold of this sale with no order row yet.
    pub(crate) async fn are_unrecorded(
        &self,
        deadline: Deadline,
        sale: &SaleId,
        orders: &[OrderId],
    ) -> Result<Vec<bool>, CallError> {
        let mut command = redis::cmd("HMGET");
        command.arg(key(sale, "requests")).arg(Vec::from_iter(orders.iter().map(OrderId::as_str)));
        let command = &command;
        let requests: Vec<Option<String>> =
            self.0.run(deadline, |mut redis| async move { command.query_async(&mut redis).await }).await?;
        Ok(requests.iter().map(Option::is_some).collect())
    }

    pub(crate) async fn forget(&self, deadline: Deadline, sale: &SaleId, orders: &[&OrderId]) -> Result<(), CallError> {
        let mut call = on_sale(script!("forget"), sale);
        for order in orders {
            call.arg(order.as_str());
        }
        self.invoke(deadline, &call).await
    }

    pub(crate) async fn sold_out_lease(
        &self,
        deadline: Deadline,
        sale: &SaleId,
        cursor: Option<&str>,
    ) -> Result<SoldOutLease, CallError> {
        let (token, offset) = cursor.and_then(|cursor| cursor.split_once(':')).unwrap_or_default();
        let mut call = on_sale(script!("sold_out_lease"), sale);
        call.arg(token).arg(offset.parse::<u32>().unwrap_or_default()).arg(BUYERS_PER_PAGE);
        let page: Option<LeasePage> = self.invoke(deadline, &call).await?;
        let Some((token, offset, buyers, reason, lease_ms)) = page else {
            return Ok(SoldOutLease { cursor: cursor.map(str::to_owned), ..SoldOutLease::default() });
        };
        let reason: Option<Reason> = reason.map(Reason::try_from).transpose().map_err(CallError::failed)?;
        let lease = reason.map(|reason| (reason, Duration::from_millis(lease_ms)));
        Ok(SoldOutLease { buyers, cursor: Some(self::cursor(&token, offset)), more: lease.is_none(), lease })
    }

    pub(super) async fn invoke<T: FromRedisValue>(
        &self,
        deadline: Deadline,
        call: &ScriptInvocation<'_>,
    ) -> Result<T, CallError> {
        self.0.run(deadline, |mut redis| async move { call.invoke_async(&mut redis).await }).await
    }
}

/// A place in a sale's list of accepted buyers, which begins anew with each fencing token.
pub(super) fn cursor(token: &str, offset: u64) -> String {
    format!("{token}:{offset}")
}

/// A value of the `holds` hash.
struct Stored<'a> {
    state: &'a str,
    quantity: i32,
    coupon: &'a str,
    terms: Terms,
}

impl<'a> Stored<'a> {
    /// A hold that a warm sale still counts is good in that sale's current epoch, whenever it was made.
    fn parse(text: &'a str, epoch: i64) -> Result<Self, CallError> {
        let mut fields = text.split('|');
        let mut read = || {
            let (state, quantity) = (fields.next()?, fields.next()?.parse().ok()?);
            let price_cents = fields.next()?.parse::<i64>().ok()?.try_into().ok()?;
            let (pay_within_seconds, refusal) = (fields.next()?.parse().ok()?, fields.next()?);
            // A reason that is not known must not pass for no refusal.
            let refusal = if refusal.is_empty() { None } else { Some(refusal.parse().ok()?) };
            let terms = Terms { epoch, price_cents, pay_within_seconds, refusal, currency: Default::default() };
            Some(Self { state, quantity, coupon: fields.next()?, terms })
        };
        read().ok_or_else(|| CallError::failed(format!("cannot read the hold {text:?}")))
    }

    fn answer(&self, purchase: &Purchase, has_waited: bool) -> Reservation {
        let same = self.quantity == purchase.quantity.get() && self.coupon == coupon(purchase);
        let refused = self.terms.refusal.is_some();
        if !same && !has_waited {
            Reservation::Refused { reason: Reason::IdempotencyConflict, order_id: None }
        } else if same && (self.state == "pending" || has_waited && refused) {
            Reservation::Held(self.terms)
        } else {
            Reservation::Known { reserved: !refused }
        }
    }
}

fn stored(entry: &Entry) -> String {
    let (state, quantity) = (if entry.state == State::Sold { "live" } else { "dead" }, entry.quantity.get());
    let Some(Hold { purchase, terms }) = &entry.hold else { return format!("{state}|{quantity}|0|0||") };
    let refusal = terms.refusal.map_or("", Reason::as_str);
    format!(
        "{state}|{quantity}|{}|{}|{refusal}|{}",
        terms.price_cents.get(),
        terms.pay_within_seconds,
        coupon(purchase)
    )
}

fn coupon(purchase: &Purchase) -> &str {
    purchase.coupon_code.as_ref().map_or("", CouponCode::as_str)
}

fn json(purchase: &Purchase) -> Result<String, CallError> {
    serde_json::to_string(purchase).map_err(CallError::unreachable)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn fuzzed_holds_are_read_as_written_or_not_at_all(
            text in r"(pending|dead)\|(0|-?[1-9][0-9]{0,10}|x)\|(0|-?[1-9][0-9]{0,16})\|[1-9][0-9]{0,9}\|(|sold_out|soldout|unheard_of)(\|[A-Z券]{0,4})?",
        ) {
            if let Ok(Stored { state, quantity, coupon, terms }) = Stored::parse(&text, 1) {
                let (price, pay_within) = (terms.price_cents.get(), terms.pay_within_seconds);
                let refusal = terms.refusal.map_or("", Reason::as_str);
                prop_assert_eq!(&format!("{state}|{quantity}|{price}|{pay_within}|{refusal}|{coupon}"), &text);
            }
        }
    }

    #[test]
    fn a_refusal_that_is_not_known_is_an_error_and_no_reservation() {
        assert_eq!(Stored::parse("dead|1|5|60|sold_out|", 1).unwrap().terms.refusal, Some(Reason::SoldOut));
        assert!(Stored::parse("dead|1|5|60|unheard_of|", 1).is_err());
    }
}
