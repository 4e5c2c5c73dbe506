//! Calls that the order service answers. It also answers [`super::stock::ReadSoldOutLease`].

use super::call;
use crate::{
    Beacon, BuyerId, Cents, CouponCode, IdempotencyKey, OrderId, Quantity, SaleId, Time, WebUrl,
    back_office::{OrderFilter, OrderRecord, Page, Revenue},
    draws::DrawProgress,
    error::Reason,
    operations::{Count, DeadLetter},
    orders::{Accepted, Checkout, Order, OrderStatus, Orders},
};

call! {
    /// Places a purchase.
    "buy", L1, Buy {
        sale_id: SaleId,
        buyer: BuyerId,
        /// The gateway makes one up if the buyer sent none, so that its own retry is a repeat.
        key: IdempotencyKey,
        quantity: Quantity,
        coupon_code: Option<CouponCode>,
        requested_at: Time,
        /// The unit price that the buyer saw.
        price_cents: Option<Cents>,
        /// The sale is a draw, so this is an entry.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_entry: bool,
        /// The answer, unless this repeats a purchase that was accepted.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        unless_repeat: Option<Reason>,
        /// The sale is archived, so only the order rows can tell a repeat.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_archived: bool,
    } -> Accepted
}

call! {
    /// The sales in which anyone waits, or did a moment ago.
    "waiting", Last, ReadSalesWithWaiters {} -> Vec<SaleId>
}

call! {
    /// How a draw stands. Nothing if it has no entry yet, unless it `is_due` by the caller's clock.
    "draws/read", L2, ReadDraw { sale_id: SaleId, is_due: bool } -> Option<DrawProgress>
}

call! {
    /// The next order ids of a draw that is drawn, in rank order, each followed by a newline.
    "draws/entries", L2, ReadEntries { sale_id: SaleId, after_rank: u32 } -> String
}

call! {
    /// Gives a draw its beacon's value, once.
    "draws/beacon", Last, SetBeaconValue { sale_id: SaleId, value: Beacon } -> DrawProgress
}

call! {
    /// One of the buyer's orders.
    "orders/read", L1, ReadOrder { buyer: BuyerId, order_id: OrderId } -> Order
}

call! {
    /// A page of the buyer's orders.
    "orders/list", L2, ListOrders { buyer: BuyerId, cursor: Option<String>, limit: u32 } -> Orders
}

call! {
    /// Pays for an order.
    "orders/pay", Last, Pay { buyer: BuyerId, order_id: OrderId, seen: Option<Cents> } -> Order
}

call! {
    /// Gives the provider's page on which an order can be paid for.
    "orders/checkout", Last, StartCheckout { buyer: BuyerId, order_id: OrderId, return_url: Option<WebUrl> } -> Checkout
}

call! {
    /// Passes on what claims to be the payment provider's webhook, and gives the body to answer it with.
    "payments/webhook", L2, HearWebhook { headers: Vec<(String, String)>, body: String } -> String
}

call! {
    /// Cancels an unpaid order.
    "orders/cancel", Last, Cancel { buyer: BuyerId, order_id: OrderId } -> Order
}

call! {
    /// For the reconciler: the units of each sale's confirmed and paid orders.
    "orders/tally", L2, Tally { sales: Vec<SaleId> } -> Vec<i64>
}

call! {
    /// For the reconciler. An id with no row is `queued`.
    "orders/statuses", L2, ReadStatuses { orders: Vec<OrderId> } -> Vec<OrderStatus>
}

call! {
    /// The newest hundred of each partition.
    "dead-letters/list", Last, ListDeadLetters {} -> Vec<DeadLetter>
}

call! {
    /// Sends a parked record to its topic again.
    "dead-letters/replay", Last, ReplayDeadLetter { id: String } -> DeadLetter
}

call! {
    /// Publishes every kept event again, and counts the outbox rows. `POST /admin/v1/outbox/replay`.
    "outbox/replay", Last, ReplayOutbox {} -> Count
}

call! {
    /// Whether nobody waits in the sale, and none of its orders can still be paid.
    "sales/finished", Last, IsFinished { sale_id: SaleId } -> bool
}

call! {
    /// A page of anyone's orders, newest first.
    "back-office/search", Last, SearchOrders { filter: OrderFilter, limit: u32 } -> Page<OrderRecord>
}

call! {
    /// Anyone's order.
    "back-office/read", Last, InspectOrder { order_id: OrderId } -> OrderRecord
}

call! {
    /// Cancels anyone's unpaid order.
    "back-office/cancel", Last, CancelOrder { order_id: OrderId } -> OrderRecord
}

call! {
    /// Cancels a paid order, and owes its buyer all of the amount.
    "back-office/refund", Last, RefundOrder { order_id: OrderId } -> OrderRecord
}

call! {
    /// For each sale, in the order asked.
    "back-office/revenue", Last, ReadRevenue { sales: Vec<SaleId> } -> Vec<Revenue>
}
