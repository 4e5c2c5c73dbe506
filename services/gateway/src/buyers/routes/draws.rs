//! All that is needed to check a draw. It takes no token, so that anyone can.

use std::sync::Arc;

use axum::{Json, Router, body::Body, extract::State, response::IntoResponse, routing::get};
use chrono::Utc;
use futures_util::{StreamExt, stream};
use http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE};
use seckill_contract::{
    Call, Priority, SaleId,
    draws::Draw,
    error::{Problem, Reason},
    internal::order::{ReadDraw, ReadEntries},
};
use seckill_resilience::CallError;
use seckill_runtime::{
    ServiceContext,
    http::{RequestContext, ServiceClient},
    load_shedding::LoadShedder,
};
use tokio::sync::Semaphore;

use crate::{
    buyers::limits::{Limits, PublicRoute},
    catalog::Catalog,
    http::{Answer, Context, Params, Refused},
};

/// An order id and its newline.
const LINE_BYTES: usize = 33;
/// Each holds one page in memory.
const DOWNLOADS_AT_ONCE: usize = 32;

pub(in crate::buyers) struct DrawRoutes {
    load_shedder: LoadShedder,
    order: ServiceClient,
    limits: Arc<Limits>,
    catalog: Arc<Catalog>,
    downloads: Arc<Semaphore>,
}

type Shared = State<Arc<DrawRoutes>>;

pub(in crate::buyers) fn routes(
    context: &ServiceContext,
    order: &ServiceClient,
    limits: &Arc<Limits>,
    catalog: &Arc<Catalog>,
) -> Router {
    let state = DrawRoutes {
        load_shedder: context.load_shedder.clone(),
        order: order.clone(),
        limits: limits.clone(),
        catalog: catalog.clone(),
        downloads: Arc::new(Semaphore::new(DOWNLOADS_AT_ONCE)),
    };
    Router::new()
        .route("/api/v1/sales/{saleId}/draw", get(read_draw))
        .route("/api/v1/sales/{saleId}/draw/entries", get(list_entries))
        .with_state(Arc::new(state))
}

/// Read a draw
///
/// `H` is SHA-256 in hexadecimal. `commitment` is `H(secret)`, `digest` is `H` of the sorted list of entries, `seed` is
/// `H(secret + digest + beaconValue)`, and the entries are ranked by ascending `H(seed + orderId)`.
#[utoipa::path(
    get, path = "/api/v1/sales/{saleId}/draw", tag = "sales", params(("saleId" = SaleId, Path)),
    responses(
        (status = 200, description = "As much of the draw as is known by now", body = Draw),
        (status = 404), (status = 503, description = "`overloaded`, `unavailable`"),
    ),
)]
pub(in crate::buyers) async fn read_draw(
    state: Shared,
    Params(sale_id): Params<SaleId>,
    Context(request): Context,
) -> Answer<Draw> {
    Ok(Json(state.draw(sale_id, &request).await?))
}

/// List a draw's entries
#[utoipa::path(
    get, path = "/api/v1/sales/{saleId}/draw/entries", tag = "sales", params(("saleId" = SaleId, Path)),
    responses(
        (status = 200, description = "One order id a line, in rank order", content_type = "text/plain", body = String),
        (status = 404), (status = 409, description = "The draw has not been made yet"),
        (status = 503, description = "`overloaded`, `unavailable`"),
    ),
)]
pub(in crate::buyers) async fn list_entries(
    state: Shared,
    Params(sale_id): Params<SaleId>,
    Context(request): Context,
) -> Result<impl IntoResponse, Refused> {
    let Draw { entries: Some(entries), seed: Some(_), .. } = state.draw(sale_id.clone(), &request).await? else {
        return Err(Problem::new(Reason::WrongState, "the draw has not been made yet").into());
    };
    let permit = state.downloads.clone().try_acquire_owned();
    let permit = permit.map_err(|_| Problem::new(Reason::Overloaded, "too many lists are being downloaded"))?;
    let first = state.ask(&ReadEntries { sale_id: sale_id.clone(), after_rank: 0 }, &request).await?;
    // With the length given, a list that is cut short cannot pass for a whole one.
    let rest = stream::try_unfold((first.len() / LINE_BYTES, permit), move |(sent, permit)| {
        let (state, call) = (state.clone(), ReadEntries { sale_id: sale_id.clone(), after_rank: sent as u32 });
        async move {
            let page = state.ask(&call, &RequestContext::background()).await?;
            let sent = sent + page.len() / LINE_BYTES;
            Ok::<_, Problem>((!page.is_empty()).then_some((page, (sent, permit))))
        }
    });
    let headers = [
        (CONTENT_TYPE, "text/plain; charset=utf-8".to_owned()),
        (CONTENT_LENGTH, (entries as usize * LINE_BYTES).to_string()),
        (CACHE_CONTROL, "public, max-age=86400".to_owned()),
    ];
    Ok((headers, Body::from_stream(stream::iter([Ok(first)]).chain(rest))))
}

impl DrawRoutes {
    async fn draw(&self, sale_id: SaleId, request: &RequestContext) -> Result<Draw, Problem> {
        self.limits.pass_public(PublicRoute::Draw).await?;
        let announced = self.catalog.find(sale_id.as_str()).await?.draw()?;
        if Utc::now() < announced.draw_at {
            return Ok(announced);
        }
        let _in_flight = self.load_shedder.admit(Priority::L2)?;
        Ok(self.ask(&ReadDraw { sale_id, is_due: true }, request).await?.map_or(announced, |progress| progress.draw))
    }

    async fn ask<C: Call>(&self, call: &C, request: &RequestContext) -> Result<C::Reply, Problem> {
        self.order.relay(call, request, |_| true).await.map_err(CallError::not_done)?
    }
}
