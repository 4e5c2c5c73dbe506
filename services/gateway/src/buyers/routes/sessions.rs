//! Proving who one is: the demo's sign-in, and the captcha.

use std::sync::Arc;

use axum::{Json, Router, extract::State, routing::post};
use chrono::Utc;
use seckill_contract::{
    Feature, Priority, SaleId,
    error::{Problem, Reason},
    sessions::{Captcha, Session, SignIn},
};
use seckill_runtime::{ServiceContext, load_shedding::LoadShedder};

use super::signed_in::SignedIn;
use crate::{
    buyers::{
        captcha::Captchas,
        degradation::{Degradation, fall_back},
        limits::{Limits, PublicRoute},
    },
    catalog::Catalog,
    http::{Answer, Body, Params, Refused},
    identity::Identity,
};

pub(in crate::buyers) struct SessionRoutes {
    demo: bool,
    load_shedder: LoadShedder,
    identity: Arc<Identity>,
    limits: Arc<Limits>,
    catalog: Arc<Catalog>,
    degradation: Arc<Degradation>,
    captchas: Arc<Captchas>,
}

type Shared = State<Arc<SessionRoutes>>;

pub(in crate::buyers) fn routes(
    context: &ServiceContext,
    identity: &Arc<Identity>,
    limits: &Arc<Limits>,
    catalog: &Arc<Catalog>,
    degradation: &Arc<Degradation>,
    captchas: &Arc<Captchas>,
) -> Router {
    let state = SessionRoutes {
        demo: context.is_demo(),
        load_shedder: context.load_shedder.clone(),
        identity: identity.clone(),
        limits: limits.clone(),
        catalog: catalog.clone(),
        degradation: degradation.clone(),
        captchas: captchas.clone(),
    };
    Router::new()
        .route("/api/v1/sessions", post(sign_in))
        .route("/api/v1/sales/{saleId}/captcha", post(new_captcha))
        .with_state(Arc::new(state))
}

/// Sign in without a password
///
/// Demo mode only. Otherwise tokens come from your own sign-in, and this is a `404`.
#[utoipa::path(
    post, path = "/api/v1/sessions", tag = "sessions",
    request_body(content = SignIn, example = json!({"userId": "alice"})),
    responses(
        (status = 200, description = "A token for twelve hours", body = Session),
        (status = 404), (status = 503, description = "`overloaded`"),
    ),
)]
pub(in crate::buyers) async fn sign_in(state: Shared, body: Result<Body<SignIn>, Refused>) -> Answer<Session> {
    if !state.demo {
        return Err(Reason::NotFound.into());
    }
    let Body(SignIn { user_id, tier }) = body?;
    if tier.as_ref().is_some_and(|tier| tier.len() > 64) {
        return Err(Problem::invalid("tier: at most 64 bytes").into());
    }
    let _in_flight = state.load_shedder.admit(Priority::L1)?;
    state.limits.pass_public(PublicRoute::SignIn).await?;
    Ok(Json(Session { token: state.identity.sign(&user_id, tier.as_deref()).ok_or(Reason::Internal)? }))
}

/// Get a captcha
///
/// Send the challenge and the picture's digits with the purchase. It is good for one guess, within two minutes.
#[utoipa::path(
    post, path = "/api/v1/sales/{saleId}/captcha", tag = "sessions", security(("buyer" = [])),
    params(("saleId" = SaleId, Path)),
    responses(
        (status = 200, description = "A challenge, or nulls if none is needed now", body = Captcha),
        (status = 404), (status = 409, description = "`not_started`"), (status = 503, description = "`overloaded`, `unavailable`"),
    ),
)]
pub(in crate::buyers) async fn new_captcha(
    state: Shared,
    SignedIn(buyer): SignedIn,
    Params(sale_id): Params<SaleId>,
) -> Answer<Captcha> {
    // Shedding this alone would turn buyers away, so it ranks with buying.
    let _in_flight = state.load_shedder.admit(Priority::L1)?;
    state.limits.pass_buyer(&buyer).await?;
    let none = |degraded| Captcha { challenge: None, image: None, degraded };
    let (listing, now) = (state.catalog.find(sale_id.as_str()).await?, Utc::now());
    Ok(Json(match (listing.sale.captcha, state.degradation.cause(Feature::Captcha)) {
        (false, _) => none(Vec::new()),
        // A script would solve it beforehand, and start with a lead.
        (true, _) if now < listing.sale.starts_at => return Err(Reason::NotStarted.into()),
        (true, Some(cause)) => none(fall_back(Feature::Captcha, cause)),
        (true, None) => state.captchas.issue(buyer.as_str(), &sale_id, now),
    }))
}
