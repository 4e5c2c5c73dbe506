//! An operator creates, reads, changes or freezes a sale. Redis has a change by the time the call is answered.

use std::sync::Arc;

use seckill_contract::{
    error::{Problem, Reason},
    internal::stock::{BindDraw, DrawTerms, FreezeSale, PutSale, ReadSale},
    sales::Sale,
};
use seckill_resilience::Deadline;
use seckill_runtime::http::RequestContext;

use crate::{
    Stock,
    backend::Backend,
    store::{
        Shrunk,
        sales::{Put, SaleRow},
    },
};

pub(crate) async fn put(backend: &impl Backend, deadline: Deadline, call: PutSale) -> Result<Sale, Problem> {
    let PutSale { sale_id, body, if_version } = call;
    body.check()?;
    let below_taken = || Problem::new(Reason::WrongState, "stock: more units than that are already taken");
    // Goes round again only if another change came first. The deadline ends it.
    loop {
        let old = backend.read_sale(deadline, &sale_id).await?;
        let revision = old.as_ref().map_or(0, |old| old.revision);
        if let Some(expected) = if_version {
            require_version(expected, revision)?;
        }
        if old.as_ref().is_some_and(|old| body.stock < old.sold) {
            return Err(below_taken());
        }
        // Lowering alone goes to Redis first, which knows of promised units that the ledger has not seen yet.
        if old.is_some_and(|old| body.stock < old.total && !old.archived) {
            if let Some(objection) = backend.objection(deadline, &sale_id, &body).await? {
                return Err(Problem::new(Reason::WrongState, objection));
            }
            match backend.shrink(deadline, &sale_id, body.stock, revision + 1).await? {
                Shrunk::Done => {}
                Shrunk::MoreIsTaken => return Err(below_taken()),
                Shrunk::Cold => return Err(Problem::new(Reason::Unavailable, "the sale is being rebuilt")),
            }
        }
        match backend.put_sale(deadline, &sale_id, &body, revision).await? {
            Put::Stored(row) => return copy_to_redis(backend, deadline, &row).await,
            Put::Refused(objection) => return Err(Problem::new(Reason::WrongState, objection)),
            Put::Overtaken => {}
        }
    }
}

/// From PostgreSQL and never from a cache, since an edit starts from it.
pub(crate) async fn read(stock: Arc<Stock>, call: ReadSale, request: RequestContext) -> Result<Sale, Problem> {
    let row = stock.sales.read(request.deadline, &call.sale_id).await?.ok_or(Reason::NotFound)?;
    Ok((&row).into())
}

pub(crate) async fn freeze(stock: Arc<Stock>, call: FreezeSale, request: RequestContext) -> Result<Sale, Problem> {
    let row = stock.sales.revise(request.deadline, &call.sale_id, Some(call.frozen)).await?.ok_or(Reason::NotFound)?;
    copy_to_redis(&*stock, request.deadline, &row).await
}

pub(crate) async fn bind_draw(
    stock: Arc<Stock>,
    call: BindDraw,
    request: RequestContext,
) -> Result<Option<DrawTerms>, Problem> {
    Ok(stock.sales.bind_draw(request.deadline, &call.sale_id).await?)
}

/// Version 0 is a sale that does not exist.
fn require_version(expected: i64, found: i64) -> Result<(), Problem> {
    let detail = match (expected, found) {
        _ if expected == found => return Ok(()),
        (0, _) => "a sale with this id exists already".to_owned(),
        (_, 0) => "there is no sale with this id".to_owned(),
        _ => format!("version: the sale has changed, and is at version {found}, not {expected}"),
    };
    Err(Problem::new(Reason::WrongState, detail))
}

async fn copy_to_redis(backend: &impl Backend, deadline: Deadline, row: &SaleRow) -> Result<Sale, Problem> {
    tracing::info!(sale = %row.sale_id, row.revision, row.total, row.frozen, "sale defined");
    let not_copied = |_| Problem::new(Reason::OutcomeUnknown, "stored, and in force once Redis is back");
    backend.define(deadline, row, row.revision == 1).await.map_err(not_copied)?;
    Ok(row.into())
}
