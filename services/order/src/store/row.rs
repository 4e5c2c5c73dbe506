//! An order's row, and what buyers and other services are told of it.

use chrono::Utc;
use seckill_contract::{
    BuyerId, Cents, CouponCode, Currency, Feature, InvalidValue, OrderId, Quantity, SaleId, Time,
    coupons::CouponStatus,
    error::Reason,
    events::{OrderEvent, Origin},
    orders::{Order, OrderStatus},
};
use sqlx::{
    Postgres,
    postgres::{PgArguments, PgRow},
    query::Map,
};

use super::bad_rows::BadRow;

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub(crate) order_id: OrderId,
    pub(crate) status: OrderStatus,
    pub(crate) price_cents: Cents,
    pub(crate) amount_cents: Cents,
    pub(crate) refund_cents: Cents,
    pub(crate) coupon_code: Option<CouponCode>,
    pub(crate) pay_by: Time,
    pub(crate) sale_id: SaleId,
    pub(crate) quantity: Quantity,
    currency: Currency,
    pub(crate) buyer: BuyerId,
    reason: Option<Reason>,
    discount_cents: Cents,
    coupon_status: Option<CouponStatus>,
    origin: Origin,
    pub(crate) requested_at: Time,
    pub(crate) created_at: Time,
}

impl Row {
    /// Whether nothing that the buyer sees can change any more, short of an operator's refund.
    pub(crate) fn is_finished(&self) -> bool {
        self.status != OrderStatus::Confirmed && self.coupon_status != Some(CouponStatus::Deferred)
    }

    pub(crate) fn net_paid(&self) -> Cents {
        if self.status == OrderStatus::Paid { self.amount_cents.minus(self.refund_cents) } else { Cents::ZERO }
    }

    /// The purchase that made the order.
    pub(crate) fn origin(&self) -> Origin {
        self.origin.clone()
    }

    /// Says how much of its payment the order gets back, if any.
    pub(super) fn refund_event(&self, cause: Option<&Origin>) -> Option<OrderEvent> {
        (self.refund_cents > Cents::ZERO).then(|| {
            let mut event = self.status_event(cause);
            event.status = OrderStatus::Paid;
            event.refund_cents = Some(self.refund_cents);
            event
        })
    }

    /// Says that the order has reached its status, through `cause` or else through the purchase.
    pub(super) fn status_event(&self, cause: Option<&Origin>) -> OrderEvent {
        let mut event = OrderEvent::new(
            self.order_id.clone(),
            self.sale_id.clone(),
            self.buyer.clone(),
            self.quantity,
            self.status,
            self.amount_cents,
            Utc::now(),
        );
        event.reason = self.reason;
        event.currency = self.currency;
        event.coupon_code = self.coupon_code.clone();
        event.origin = cause.unwrap_or(&self.origin).clone();
        event
    }
}

impl From<Row> for Order {
    fn from(row: Row) -> Self {
        let mut order = Self::new(row.order_id, row.status);
        order.sale_id = Some(row.sale_id);
        order.reason = row.reason;
        order.quantity = Some(row.quantity);
        order.amount_cents = Some(row.amount_cents);
        order.currency = Some(row.currency);
        order.discount_cents = Some(row.discount_cents);
        order.refund_cents = Some(row.refund_cents);
        order.coupon_status = row.coupon_status;
        order.pay_by = (row.status == OrderStatus::Confirmed).then_some(row.pay_by);
        order.created_at = Some(row.created_at);
        order.degraded =
            (row.coupon_status == Some(CouponStatus::Deferred)).then_some(Feature::Coupon).into_iter().collect();
        order
    }
}

/// A row as PostgreSQL gives it, before its values are checked.
pub(super) struct Columns {
    pub(super) order_id: String,
    pub(super) sale_id: String,
    pub(super) buyer: String,
    pub(super) quantity: i32,
    pub(super) status: String,
    pub(super) reason: Option<String>,
    pub(super) price_cents: i64,
    pub(super) amount_cents: i64,
    pub(super) discount_cents: i64,
    pub(super) refund_cents: i64,
    pub(super) coupon_code: Option<String>,
    pub(super) coupon_status: Option<String>,
    pub(super) request_id: String,
    pub(super) traceparent: Option<String>,
    pub(super) requested_at: Time,
    pub(super) created_at: Time,
    pub(super) pay_by: Time,
    pub(super) currency: Option<String>,
}

/// `sqlx::query_as!` for [`Columns`], with `$sql` after `FROM orders.orders`. The columns are named because a prepared
/// `*` fails once a later release adds one.
macro_rules! select_orders {
    ($sql:tt, $($arguments:tt)*) => {
        sqlx::query_as!(
            $crate::store::row::Columns,
            "SELECT order_id, sale_id, buyer, quantity, status, reason, price_cents, amount_cents, discount_cents,
                    refund_cents, coupon_code, coupon_status, request_id, traceparent, requested_at, created_at, pay_by,
                    (SELECT currency FROM orders.currencies WHERE sale_id = orders.sale_id)
             FROM orders.orders " + $sql,
            $($arguments)*
        )
    };
}

/// `sqlx::query_as!` for the [`Columns`] of the orders that `$sql` writes.
macro_rules! returning_orders {
    ($sql:tt, $($arguments:tt)*) => {
        sqlx::query_as!(
            $crate::store::row::Columns,
            $sql + " RETURNING orders.order_id, sale_id, buyer, quantity, orders.status, reason, price_cents, amount_cents,
                               discount_cents, refund_cents, coupon_code, coupon_status, request_id, traceparent,
                               requested_at, created_at, pay_by,
                               (SELECT currency FROM orders.currencies WHERE sale_id = orders.sale_id)",
            $($arguments)*
        )
    };
}

pub(super) use {returning_orders, select_orders};

/// What those two macros make.
pub(super) type OrderQuery<D> = Map<'static, Postgres, D, PgArguments>;

/// The closure by which an [`OrderQuery`] reads its rows.
pub(super) trait Decoder: FnMut(PgRow) -> sqlx::Result<Columns> + Send {}

impl<D: FnMut(PgRow) -> sqlx::Result<Columns> + Send> Decoder for D {}

pub(super) fn parse_all(rows: Vec<Columns>) -> Result<Vec<Row>, BadRow> {
    let parsed: Result<_, _> = rows.into_iter().map(parse).collect();
    parsed.map_err(|error| BadRow::new(format_args!("a column cannot be read: {error}")))
}

fn parse(row: Columns) -> Result<Row, InvalidValue> {
    Ok(Row {
        order_id: row.order_id.try_into()?,
        status: row.status.try_into()?,
        price_cents: row.price_cents.try_into()?,
        amount_cents: row.amount_cents.try_into()?,
        refund_cents: row.refund_cents.try_into()?,
        coupon_code: row.coupon_code.map(TryInto::try_into).transpose()?,
        pay_by: row.pay_by,
        sale_id: row.sale_id.try_into()?,
        currency: row.currency.map(Currency::try_from).transpose()?.unwrap_or_default(),
        buyer: row.buyer.try_into()?,
        quantity: row.quantity.try_into()?,
        reason: row.reason.map(TryInto::try_into).transpose()?,
        discount_cents: row.discount_cents.try_into()?,
        coupon_status: row.coupon_status.map(TryInto::try_into).transpose()?,
        origin: Origin { request_id: row.request_id, traceparent: row.traceparent },
        requested_at: row.requested_at,
        created_at: row.created_at,
    })
}
