//! The seam for a payment provider that charges in one call, with no page of its own.

use futures_util::future::BoxFuture;
use seckill_contract::{Cents, OrderId, Problem};

/// Both calls may be repeated, and dropped at any await, so a provider must key them by the order id.
pub trait Payments: Send + Sync + 'static {
    /// Takes `amount` for the order, unless something was taken for it before, and says how much it now holds. It must
    /// refuse an order that was settled at zero. The error is shown to the buyer.
    fn charge<'a>(&'a self, order: &'a OrderId, amount: Cents) -> BoxFuture<'a, Result<Cents, Problem>>;

    /// Gives back whatever was taken for the order beyond `keep`. Called until it succeeds: with zero for every order
    /// that ends unpaid, charged or not, and with the net amount after a late discount.
    fn settle<'a>(&'a self, order: &'a OrderId, keep: Cents) -> BoxFuture<'a, Result<(), Problem>>;

    /// A stand-in says no, and the service then warns of it outside demo mode.
    fn moves_money(&self) -> bool {
        true
    }
}

/// Always succeeds, and moves no money.
pub struct DemoPayments;

impl Payments for DemoPayments {
    fn charge<'a>(&'a self, _: &'a OrderId, amount: Cents) -> BoxFuture<'a, Result<Cents, Problem>> {
        Box::pin(std::future::ready(Ok(amount)))
    }

    fn settle<'a>(&'a self, _: &'a OrderId, _: Cents) -> BoxFuture<'a, Result<(), Problem>> {
        Box::pin(std::future::ready(Ok(())))
    }

    fn moves_money(&self) -> bool {
        false
    }
}
