//! The buyers' port: the shop and its API. [`serve`] has the whole way of a request, from the outermost layer to the
//! router.

mod captcha;
mod cors;
mod degradation;
mod jobs;
mod limits;
mod openapi;
mod purchase;
mod routes;
mod sampling;

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use axum::{Extension, Router, extract::Request, middleware::map_request};
use seckill_contract::rules::{Protection, Rules};
use seckill_resilience::{BatchWindow, SharedStore};
use seckill_runtime::{Redis, Secret, ServiceContext, http::bind};
use tower::ServiceBuilder;

pub(crate) use self::openapi::openapi;
use self::{
    captcha::Captchas,
    degradation::Degradation,
    limits::{Limits, PublicRoute},
    purchase::{EarlyRefusals, LogRefusals, Purchases},
    routes::{checkout, draws, notices, orders, sales, sessions, stream},
    sampling::Sampler,
};
use crate::{
    bans::Bans,
    catalog::Catalog,
    clients::Clients,
    config::{Config, given},
    decision_log::DecisionLog,
    fault_injection::FaultInjection,
    fleet::Fleet,
    http::{
        Refused,
        layers::{self, BodyLimit, ErrorBody, Metrics, PanicGuard, Routes, SetRequestId, set_deadline},
        pages,
    },
    identity::Identity,
    request_id::RequestIds,
};

const MAX_BODY_BYTES: usize = 16 << 10;

/// What this side is made from. No part keeps it: each takes the few handles that it uses.
pub(crate) struct Needs {
    /// The same on every gateway.
    pub captcha_secret: Secret,
    /// The limits' Redis.
    pub redis: Redis,
    pub limit_store: SharedStore,
    pub clients: Clients,
    pub window: Arc<BatchWindow>,
    pub identity: Arc<Identity>,
    pub fleet: Arc<Fleet>,
    pub catalog: Arc<Catalog>,
    pub bans: Arc<Bans>,
    pub decisions: Arc<DecisionLog>,
    pub fault_injection: FaultInjection,
}

pub(crate) fn serve(context: &ServiceContext, config: &Config, needs: Needs) -> anyhow::Result<()> {
    let listener = bind(config.public_listen).context("SECKILL_PUBLIC_LISTEN")?;
    let cors = given(&config.cors_origins).map(cors::layer).transpose().context("SECKILL_CORS_ORIGINS")?;
    let (routes, purchases) = start(context, &needs);
    let Needs { decisions, fault_injection, .. } = needs;
    let ids = Arc::new(RequestIds::new(context.name()));
    let rules = context.rules.clone();

    let chain = ServiceBuilder::new()
        .option_layer(cors)
        .layer_fn(|inner| SetRequestId::new(inner, ids.clone(), Some(decisions.ids.clone())))
        .map_request(set_deadline(move || timeout(&rules.current())))
        .layer_fn(ErrorBody)
        .layer_fn(Metrics)
        .layer_fn(|inner| LogRefusals::new(inner, decisions.clone()))
        .layer_fn(PanicGuard)
        .layer_fn(|inner| BodyLimit::new(inner, MAX_BODY_BYTES))
        .layer(fault_injection)
        // Gives 57% more refusals a second on one core: 38,481 against 24,529 through the router, in
        // `seckill bench refusals`. Without it every answer is the same.
        .layer_fn(|inner| EarlyRefusals::new(inner, purchases.clone()))
        .service(routes);
    layers::serve(context, listener, chain);
    Ok(())
}

/// Makes this side's parts and starts its jobs.
fn start(context: &ServiceContext, needs: &Needs) -> (Routes, Arc<Purchases>) {
    let Needs { clients, catalog, identity, fleet, decisions, window, .. } = needs;
    let limits = Arc::new(Limits::new(&context.rules, &needs.limit_store));
    let degradation = Arc::new(Degradation::new(context, clients, catalog, &needs.limit_store));
    let captchas = Arc::new(Captchas::new(&needs.captcha_secret));
    let sampler = Arc::new(Sampler::new(&context.rules));
    let purchases = Purchases::start(
        context,
        identity,
        &clients.order,
        &needs.redis,
        catalog,
        &needs.bans,
        &limits,
        window,
        &degradation,
        &captchas,
        &sampler,
        decisions,
    );
    jobs::keep_breakers_current(&context.tasks, clients);
    jobs::follow_load(&context.tasks, &limits, &degradation, catalog, fleet, &decisions.ids);

    let page_limits = limits.clone();
    let limit_pages = map_request(move |request: Request| {
        let limits = page_limits.clone();
        async move { limits.pass_public(PublicRoute::Pages).await.map(|()| request).map_err(Refused::from) }
    });
    let router = Router::new()
        .merge(sessions::routes(context, identity, &limits, catalog, &degradation, &captchas))
        .merge(sales::routes(context, &clients.coupon, &limits, catalog, &degradation))
        .merge(draws::routes(context, &clients.order_status, &limits, catalog))
        .merge(orders::routes(context, &clients.order_status, &limits, window, &sampler, catalog, fleet))
        .merge(checkout::routes(context, &clients.checkout, &limits, window))
        .merge(notices::routes(context, clients, &limits))
        .merge(stream::routes(context, &clients.notify, &limits, &degradation))
        .layer(Extension(identity.clone()))
        .merge(pages::routes("shop/index.html", &openapi()).route_layer(limit_pages));
    (Routes::new(router).with_purchases(routes::purchase::routes(&purchases)), purchases)
}

/// How long a buyer's request may take.
fn timeout(rules: &Rules) -> Duration {
    Duration::from_millis(if rules.protects(Protection::Timeouts) { rules.guards.order.timeout_ms } else { 60_000 })
}
