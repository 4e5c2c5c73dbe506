//! A draw's progress, and its beacon's value.

use std::sync::Arc;

use axum::{Json, Router, extract::State, routing::get};
use chrono::Utc;
use seckill_contract::{
    SaleId,
    draws::{BeaconBody, DrawProgress},
    error::{Problem, Reason},
    internal::{
        fleet::CountTurnedAway,
        order::{ReadDraw, SetBeaconValue},
    },
};
use seckill_runtime::http::{RequestContext, ServiceClient};

use super::commands::{command, look_up};
use crate::{
    catalog::Catalog,
    fleet::Fleet,
    http::{Answer, Body, Context, Params},
};

pub(super) struct DrawRoutes {
    order: ServiceClient,
    catalog: Arc<Catalog>,
    fleet: Arc<Fleet>,
}

type Shared = State<Arc<DrawRoutes>>;

pub(super) fn routes(order: &ServiceClient, catalog: &Arc<Catalog>, fleet: &Arc<Fleet>) -> Router {
    let state = DrawRoutes { order: order.clone(), catalog: catalog.clone(), fleet: fleet.clone() };
    let draw = get(read_draw_progress).put(set_beacon_value);
    Router::new().route("/admin/v1/sales/{saleId}/draw", draw).with_state(Arc::new(state))
}

/// Read how far a draw has come
#[utoipa::path(get, path = "/admin/v1/sales/{saleId}/draw", tag = "Sales",
    params(("saleId" = SaleId, Path)),
    responses((status = 200, description = "The draw", body = DrawProgress), (status = 404), (status = 503)),
)]
pub(super) async fn read_draw_progress(
    state: Shared,
    Params(sale_id): Params<SaleId>,
    Context(request): Context,
) -> Answer<DrawProgress> {
    let progress = state.progress(&sale_id, &request).await?;
    Ok(Json(state.with_turned_away(progress, sale_id, &request).await))
}

/// Give a draw its beacon's value
///
/// It is taken once, and only when the digest is published. The draw is then made.
#[utoipa::path(put, path = "/admin/v1/sales/{saleId}/draw", tag = "Sales",
    params(("saleId" = SaleId, Path)),
    request_body(content = BeaconBody, example = json!({"beaconValue": "8c1f0a7be2d94c55"})),
    responses(
        (status = 200, description = "The draw, on a repeat too", body = DrawProgress),
        (status = 404),
        (status = 409, description = "It is too early or too late, the draw names no beacon, or it has another value"),
        (status = 503), (status = 504),
    ),
)]
pub(super) async fn set_beacon_value(
    state: Shared,
    Params(sale_id): Params<SaleId>,
    Context(request): Context,
    Body(body): Body<BeaconBody>,
) -> Answer<DrawProgress> {
    if state.progress(&sale_id, &request).await?.draw.beacon.is_none() {
        return Err(Problem::new(Reason::WrongState, "beaconValue: the draw names no beacon").into());
    }
    let call = SetBeaconValue { sale_id: sale_id.clone(), value: body.beacon_value };
    let progress = command(&state.order, &call, &request).await?;
    Ok(Json(state.with_turned_away(progress, sale_id, &request).await))
}

impl DrawRoutes {
    async fn progress(&self, sale_id: &SaleId, request: &RequestContext) -> Result<DrawProgress, Problem> {
        let announced = self.catalog.find(sale_id.as_str()).await?.draw()?;
        let call = ReadDraw { sale_id: sale_id.clone(), is_due: announced.draw_at <= Utc::now() };
        let mut progress = look_up(&self.order, &call, request).await?.unwrap_or(DrawProgress::new(announced.clone()));
        // The order service learns that it was moved only when the old time has come.
        progress.draw.draw_at = announced.draw_at;
        Ok(progress)
    }

    async fn with_turned_away(
        &self,
        mut progress: DrawProgress,
        sale_id: SaleId,
        request: &RequestContext,
    ) -> DrawProgress {
        let here = self.catalog.turned_away(&sale_id);
        let elsewhere = self.fleet.ask_other_gateways(&CountTurnedAway { sale_id }, request).await;
        progress.turned_away = here + elsewhere.into_iter().filter_map(|(_, count)| count).sum::<u64>();
        progress
    }
}
