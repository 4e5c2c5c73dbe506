//! The steps that a draw takes outside this process, besides those of any purchase.

use seckill_contract::{
    SaleId,
    internal::{
        records::Purchase,
        stock::{BindDraw, DrawTerms, Offer, Reservation},
    },
};
use seckill_resilience::CallError;
use seckill_runtime::http::RequestContext;

use crate::{Orders, backend::Backend, store::DrawStore};

/// What [`Backend`] is to a purchase.
#[allow(async_fn_in_trait, reason = "it is never used as an object, and each caller knows its implementation")]
pub trait DrawBackend: Backend {
    /// The draws in PostgreSQL. It is asked for before each use, so that a simulation can pause there.
    async fn draws(&self) -> &DrawStore;
    /// Asks stock for a draw's terms, and binds its operator to them.
    async fn bind_draw(&self, sale: &SaleId) -> Result<Option<DrawTerms>, CallError>;
    /// Asks stock for the units of these entries, in this order.
    async fn offer(&self, entries: &[Purchase], offer: Offer) -> Result<Vec<Reservation>, CallError>;
    /// How the ids of the sale's entries begin.
    fn tag(&self, sale: &SaleId) -> String;
}

impl DrawBackend for Orders {
    async fn draws(&self) -> &DrawStore {
        &self.draws.store
    }

    async fn bind_draw(&self, sale: &SaleId) -> Result<Option<DrawTerms>, CallError> {
        self.stock.ledger.call(&BindDraw { sale_id: sale.clone() }, &RequestContext::background()).await
    }

    async fn offer(&self, entries: &[Purchase], offer: Offer) -> Result<Vec<Reservation>, CallError> {
        self.stock.offer(entries, offer).await
    }

    fn tag(&self, sale: &SaleId) -> String {
        self.ids.tag(sale)
    }
}
