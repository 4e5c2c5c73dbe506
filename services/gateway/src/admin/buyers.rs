//! Banning and erasing buyers. When a change is answered, every live gateway knows of it.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    routing::{delete, get, put},
};
use futures_util::future::join_all;
use seckill_contract::{
    BuyerId, SaleId,
    back_office::{BuyerRecord, Page},
    error::{Problem, Reason},
    internal::{
        erasure::{Erase, FindErasable},
        fleet::{ForgetWinner, RefreshBans},
    },
    orders::MAX_PAGE,
};
use seckill_resilience::SharedStore;
use seckill_runtime::{Redis, http::RequestContext};

use super::commands::{Cursor, command, look_up};
use crate::{
    bans::Bans,
    catalog::Catalog,
    clients::Clients,
    fleet::Fleet,
    http::{Answer, Context, Params, Query},
};

/// Each limit that counts by buyer, and what stands before and after the id in its key.
const BUYERS_KEYS: [(&str, &str, &str); 6] = [
    ("user", "", ""),
    ("user", "", "\nprice"),
    ("user", "", "\ncaptcha"),
    ("captcha", "", ""),
    ("given-back", "", ""),
    ("route", "buyer.", ""),
];

pub(super) struct BuyerRoutes {
    pub clients: Clients,
    /// The limits' Redis.
    pub redis: Redis,
    pub limit_store: SharedStore,
    pub bans: Arc<Bans>,
    pub catalog: Arc<Catalog>,
    pub fleet: Arc<Fleet>,
}

type Shared = State<Arc<BuyerRoutes>>;

pub(super) fn routes(state: BuyerRoutes) -> Router {
    Router::new()
        .route("/admin/v1/bans", get(list_bans))
        .route("/admin/v1/buyers/{userId}", delete(erase_buyer))
        .route("/admin/v1/buyers/{userId}/ban", put(ban_buyer).delete(lift_ban))
        .with_state(Arc::new(state))
}

/// List the banned buyers
#[utoipa::path(get, path = "/admin/v1/bans", tag = "Buyers", params(Cursor),
    responses((status = 200, description = "A hundred at most", body = Page<BuyerRecord>), (status = 503)),
)]
pub(super) async fn list_bans(
    state: Shared,
    Query(page): Query<Cursor>,
    Context(request): Context,
) -> Answer<Page<BuyerRecord>> {
    let (after, limit) = (page.parse::<BuyerId>()?, MAX_PAGE as usize);
    let bans = state.bans.store.list(after.as_ref().map_or("", BuyerId::as_str), limit + 1, request.deadline).await;
    Ok(Json(Page::cut(bans.map_err(Problem::from)?, limit, |ban| ban.pseudonym.to_string())))
}

/// Ban a buyer
///
/// Their purchases get `403 banned`. The orders and entries that they have already stay as they are.
#[utoipa::path(put, path = "/admin/v1/buyers/{userId}/ban", tag = "Buyers", params(("userId" = BuyerId, Path)),
    responses((status = 200, description = "The buyer", body = BuyerRecord), (status = 400), (status = 503), (status = 504)),
)]
pub(super) async fn ban_buyer(
    state: Shared,
    Params(buyer): Params<BuyerId>,
    Context(request): Context,
) -> Answer<BuyerRecord> {
    let pseudonym = state.pseudonym(&buyer)?;
    state.bans.store.ban(&buyer, &pseudonym, request.deadline).await.map_err(Problem::from)?;
    state.spread(&request).await;
    Ok(Json(BuyerRecord::new(Some(buyer), pseudonym, true)))
}

/// Lift a ban
#[utoipa::path(delete, path = "/admin/v1/buyers/{userId}/ban", tag = "Buyers", params(("userId" = BuyerId, Path)),
    responses((status = 200, description = "The buyer", body = BuyerRecord), (status = 400), (status = 503), (status = 504)),
)]
pub(super) async fn lift_ban(
    state: Shared,
    Params(buyer): Params<BuyerId>,
    Context(request): Context,
) -> Answer<BuyerRecord> {
    let pseudonym = state.pseudonym(&buyer)?;
    state.bans.store.lift(&pseudonym, request.deadline).await.map_err(Problem::from)?;
    state.spread(&request).await;
    Ok(Json(BuyerRecord::new(Some(buyer), pseudonym, false)))
}

/// Erase a buyer
///
/// A pseudonym takes the place of their id, so the books still balance. It cannot be undone. After a `504`, send it again.
#[utoipa::path(delete, path = "/admin/v1/buyers/{userId}", tag = "Buyers", params(("userId" = BuyerId, Path)),
    responses(
        (status = 200, description = "The pseudonym, on a repeat too", body = BuyerRecord),
        (status = 400), (status = 409, description = "An order of theirs is queued, unpaid or owed money"),
        (status = 503), (status = 504),
    ),
)]
pub(super) async fn erase_buyer(
    state: Shared,
    Params(buyer): Params<BuyerId>,
    Context(request): Context,
) -> Answer<BuyerRecord> {
    let (Clients { order_status: order, stock, coupon, notify, .. }, pseudonym) =
        (&state.clients, state.pseudonym(&buyer)?);
    let orders = look_up(order, &FindErasable { buyer: buyer.clone(), pseudonym: pseudonym.clone() }, &request).await?;
    let erase = Erase { buyer, pseudonym, orders };

    // The gateways take over "one order a buyer" before stock forgets the id.
    let won = erase.orders.iter().filter(|order| order.is_paid).map(|order| &order.sale_id);
    let won = Vec::from_iter(won.filter(|sale| state.catalog.get(sale.as_str()).is_some()).map(SaleId::as_str));
    state.bans.store.erase(&erase.pseudonym, &won, request.deadline).await.map_err(Problem::from)?;
    tokio::join!(state.spread(&request), state.forget_wins(&erase, &request));
    command(stock, &erase, &request).await?;
    let rest = tokio::try_join!(
        command(coupon, &erase, &request),
        command(notify, &erase, &request),
        command(order, &erase, &request),
        state.forget_attempts(&erase.buyer, &request),
    );
    rest.map_err(|_| Reason::OutcomeUnknown)?;

    let banned = state.bans.is_banned_as(&erase.pseudonym);
    Ok(Json(BuyerRecord::new(None, erase.pseudonym, banned)))
}

impl BuyerRoutes {
    fn pseudonym(&self, buyer: &BuyerId) -> Result<BuyerId, Reason> {
        self.bans.pseudonym(buyer).ok_or(Reason::Unavailable)
    }

    async fn spread(&self, request: &RequestContext) {
        let _ =
            tokio::join!(self.bans.refresh(request.deadline), self.fleet.ask_other_gateways(&RefreshBans {}, request));
    }

    async fn forget_wins(&self, Erase { buyer, orders, .. }: &Erase, request: &RequestContext) {
        let listed = orders.iter().filter(|order| self.catalog.get(order.sale_id.as_str()).is_some());
        join_all(listed.map(async |order| {
            let winner = ForgetWinner { sale_id: order.sale_id.clone(), buyer: buyer.clone() };
            self.catalog.forget_winner(&winner);
            self.fleet.ask_other_gateways(&winner, request).await;
        }))
        .await;
    }

    /// The limits' keys would expire by themselves, but only with their periods.
    async fn forget_attempts(&self, buyer: &BuyerId, request: &RequestContext) -> Result<(), Problem> {
        for (kind, prefix, suffix) in BUYERS_KEYS {
            let key = &self.limit_store.key(kind, &format!("{prefix}{buyer}{suffix}"));
            let expire = |mut redis| async move { redis::cmd("PEXPIRE").arg(key).arg(0).exec_async(&mut redis).await };
            self.redis.run(request.deadline, expire).await?;
        }
        Ok(())
    }
}
