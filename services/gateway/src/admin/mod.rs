//! The operators' port: the control room and the admin API. Every gateway serves all of it, and no route of the API
//! answers without the admin token.

mod buyers;
mod change_log;
mod commands;
mod coupons;
mod draws;
mod export;
mod openapi;
mod orders;
mod overview;
mod recovery;
mod rules;
mod sales;
mod samples;
mod webhooks;

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use axum::{
    Router,
    extract::{Request, State},
    middleware::{Next, from_fn_with_state},
    response::Response,
};
use http::header::AUTHORIZATION;
use seckill_contract::error::{Problem, Reason};
use seckill_resilience::{BatchWindow, SharedStore};
use seckill_runtime::{Database, Redis, Secret, ServiceContext, http::bind};
use tower::ServiceBuilder;

use self::{buyers::BuyerRoutes, change_log::ChangeLog};
pub(crate) use self::{openapi::openapi, rules::own_guard};
use crate::{
    bans::Bans,
    catalog::Catalog,
    clients::Clients,
    config::Config,
    decision_log::DecisionLog,
    fault_injection::FaultInjection,
    fleet::Fleet,
    http::{
        Refused,
        layers::{self, BodyLimit, ErrorBody, Metrics, PanicGuard, Routes, SetRequestId, set_deadline},
        pages,
    },
    request_id::RequestIds,
};

const MAX_BODY_BYTES: usize = 1 << 20;
/// Not a rule, so that no rule can lock the operator out.
const TIMEOUT: Duration = Duration::from_secs(3);

/// What this side is made from. No part keeps it: each takes the few handles that it uses.
pub(crate) struct Needs {
    pub token: Secret,
    /// The limits' Redis.
    pub redis: Redis,
    pub limit_store: SharedStore,
    pub database: Database,
    pub bans: Arc<Bans>,
    pub clients: Clients,
    /// The buyers', to which an export gives way.
    pub window: Arc<BatchWindow>,
    pub fleet: Arc<Fleet>,
    pub catalog: Arc<Catalog>,
    pub decisions: Arc<DecisionLog>,
    pub fault_injection: FaultInjection,
}

pub(crate) fn serve(context: &ServiceContext, config: &Config, needs: Needs) -> anyhow::Result<()> {
    let listener = bind(config.admin_listen).context("SECKILL_ADMIN_LISTEN")?;
    let Needs {
        token,
        redis,
        limit_store,
        database,
        bans,
        clients,
        window,
        fleet,
        catalog,
        decisions,
        fault_injection,
    } = needs;
    let change_log = ChangeLog::start(context, &database, &bans);
    let buyers = BuyerRoutes {
        clients: clients.clone(),
        redis: redis.clone(),
        limit_store,
        bans,
        catalog: catalog.clone(),
        fleet: fleet.clone(),
    };
    let router = Router::new()
        .merge(sales::routes(&clients.stock, &catalog, &fleet))
        .merge(draws::routes(&clients.order_status, &catalog, &fleet))
        .merge(orders::routes(&clients.order_status, &catalog, &window, &fleet))
        .merge(buyers::routes(buyers))
        .merge(coupons::routes(&clients.coupon))
        .merge(rules::start(context, &database, &redis, &fleet)?)
        .merge(overview::routes(context, config, &clients.order_status, &fleet, &decisions, &fault_injection))
        .merge(recovery::routes(&clients.order_status))
        .merge(webhooks::routes(&clients.notify))
        .merge(fault_injection.routes())
        .merge(change_log.routes())
        .route_layer(from_fn_with_state(change_log, change_log::record))
        .route_layer(from_fn_with_state(token, require_token))
        .merge(pages::routes("control/index.html", &openapi()));

    let ids = Arc::new(RequestIds::new(context.name()));
    let chain = ServiceBuilder::new()
        .layer_fn(|inner| SetRequestId::new(inner, ids.clone(), None))
        .map_request(set_deadline(|| TIMEOUT))
        .layer_fn(ErrorBody)
        .layer_fn(Metrics)
        .layer_fn(PanicGuard)
        .layer_fn(|inner| BodyLimit::new(inner, MAX_BODY_BYTES))
        .service(Routes::new(router));
    layers::serve(context, listener, chain);
    Ok(())
}

async fn require_token(State(admin_token): State<Secret>, request: Request, next: Next) -> Result<Response, Refused> {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked(7));
    let token = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer ")).map(|(_, token)| token);
    if !token.is_some_and(|token| admin_token.matches(token.trim_ascii())) {
        return Err(Problem::new(Reason::Unauthorized, "send the admin token as a bearer token").into());
    }
    Ok(next.run(request).await)
}
