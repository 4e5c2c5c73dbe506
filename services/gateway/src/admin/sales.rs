//! Sales and their books. The stock service owns both; when a change is answered, every live gateway knows of it.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::State,
    routing::{get, put},
};
use http::{HeaderMap, header::IF_NONE_MATCH};
use seckill_contract::{
    SaleId,
    back_office::Page,
    body,
    error::{Problem, Reason},
    internal::{
        fleet::RefreshCatalog,
        stock::{ArchiveSale, FreezeSale, ListArchive, PutSale, ReadBooks, ReadSale},
    },
    operations::Items,
    sales::{Books, Sale, SaleBody, Sales},
};
use seckill_runtime::http::{RequestContext, ServiceClient};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::time::timeout_at;

use super::commands::{Cursor, command, look_up};
use crate::{
    catalog::Catalog,
    fleet::Fleet,
    http::{Answer, Body, Context, Params, Query, shortened},
};

pub(super) struct SaleRoutes {
    stock: ServiceClient,
    catalog: Arc<Catalog>,
    fleet: Arc<Fleet>,
}

#[derive(Deserialize)]
pub(super) struct SalePatch {
    version: Option<i64>,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

type Shared = State<Arc<SaleRoutes>>;

pub(super) fn routes(stock: &ServiceClient, catalog: &Arc<Catalog>, fleet: &Arc<Fleet>) -> Router {
    let state = SaleRoutes { stock: stock.clone(), catalog: catalog.clone(), fleet: fleet.clone() };
    Router::new()
        .route("/admin/v1/sales", get(list_sales))
        .route("/admin/v1/sales/{saleId}", put(put_sale).patch(patch_sale))
        .route("/admin/v1/sales/{saleId}/freeze", put(freeze_sale).delete(resume_sale))
        .route("/admin/v1/sales/{saleId}/books", get(read_books))
        .route("/admin/v1/sales/{saleId}/archive", put(archive_sale))
        .route("/admin/v1/archive", get(list_archive))
        .route("/admin/v1/books", get(list_books))
        .with_state(Arc::new(state))
}

/// List the sales, hidden ones too
#[utoipa::path(get, path = "/admin/v1/sales", tag = "Sales", responses((status = 200, description = "Every sale that is not archived", body = Sales)))]
pub(super) async fn list_sales(state: Shared) -> Json<Sales> {
    Json(state.catalog.sales())
}

/// Create or replace a sale
///
/// It replaces the whole sale: `maxPerOrder`, `payWithinSeconds`, `captcha` and the other optional fields go back to their
/// defaults if they are left out. To restock, or to change only some fields, use `PATCH`.
#[utoipa::path(put, path = "/admin/v1/sales/{saleId}", tag = "Sales",
    params(
        ("saleId" = SaleId, Path),
        ("If-None-Match" = Option<String>, Header, nullable = false, pattern = r"^\*$",
            description = "`*` only creates, and leaves a sale that exists alone"),
    ),
    request_body(content = SaleBody, example = json!({
        "title": "Spring tea", "priceCents": 4900, "stock": 1000,
        "startsAt": "2025-01-01T10:00:00+08:00", "endsAt": "2099-01-01T10:00:00+08:00",
    })),
    responses(
        (status = 200, description = "The sale", body = Sale),
        (status = 409, description = "`stock` is below what is already taken, the sale exists and must not, or its draw is too far on for the change"),
        (status = 503), (status = 504),
    ),
)]
pub(super) async fn put_sale(
    state: Shared,
    Params(sale_id): Params<SaleId>,
    Context(request): Context,
    headers: HeaderMap,
    Body(body): Body<SaleBody>,
) -> Answer<Sale> {
    body.check()?;
    let if_version = headers.get(IF_NONE_MATCH).is_some_and(|tag| tag == "*").then_some(0);
    let sale = command(&state.stock, &PutSale { sale_id, body, if_version }, &request).await?;
    state.spread(sale, &request).await
}

/// Change some of a sale's fields
///
/// The body is a JSON merge patch of the `PUT`'s body, in which `null` restores a default. `stock` is the total, sold or
/// not, so raising it restocks. A patch that names a `version` applies only to that one.
#[utoipa::path(patch, path = "/admin/v1/sales/{saleId}", tag = "Sales",
    params(("saleId" = SaleId, Path)),
    request_body(content = Object, example = json!({"stock": 500})),
    responses(
        (status = 200, description = "The sale", body = Sale),
        (status = 404),
        (status = 409, description = "The sale is no longer at `version`, or `stock` is below what is already taken"),
        (status = 503), (status = 504),
    ),
)]
pub(super) async fn patch_sale(
    state: Shared,
    Params(sale_id): Params<SaleId>,
    Context(request): Context,
    Body(patch): Body<SalePatch>,
) -> Answer<Sale> {
    let read = ReadSale { sale_id: sale_id.clone() };
    let mut current = look_up(&state.stock, &read, &request).await?;
    // Each write names the version that it was made from. If another change came first, the patch is made again on top
    // of that one, until the deadline fails a call.
    loop {
        let body = patch.apply(&current)?;
        let write = PutSale { sale_id: sale_id.clone(), body, if_version: Some(current.version) };
        let conflict = match command(&state.stock, &write, &request).await {
            Ok(sale) => return state.spread(sale, &request).await,
            Err(problem) if problem.reason == Reason::WrongState => problem,
            Err(problem) => return Err(problem.into()),
        };
        let newer = look_up(&state.stock, &read, &request).await?;
        if newer.version == current.version {
            return Err(conflict.into());
        }
        current = newer;
    }
}

/// Stop selling
#[utoipa::path(put, path = "/admin/v1/sales/{saleId}/freeze", tag = "Sales",
    params(("saleId" = SaleId, Path)),
    responses((status = 200, description = "The sale", body = Sale), (status = 400), (status = 404), (status = 503), (status = 504)),
)]
pub(super) async fn freeze_sale(
    state: Shared,
    Params(sale_id): Params<SaleId>,
    Context(request): Context,
) -> Answer<Sale> {
    let sale = command(&state.stock, &FreezeSale { sale_id, frozen: true }, &request).await?;
    state.spread(sale, &request).await
}

/// Resume selling
#[utoipa::path(delete, path = "/admin/v1/sales/{saleId}/freeze", tag = "Sales",
    params(("saleId" = SaleId, Path)),
    responses((status = 200, description = "The sale", body = Sale), (status = 400), (status = 404), (status = 503), (status = 504)),
)]
pub(super) async fn resume_sale(
    state: Shared,
    Params(sale_id): Params<SaleId>,
    Context(request): Context,
) -> Answer<Sale> {
    let sale = command(&state.stock, &FreezeSale { sale_id, frozen: false }, &request).await?;
    state.spread(sale, &request).await
}

/// Archive a finished sale
///
/// It leaves Redis and the lists. It can still be read by its id, and its orders found and refunded. A `PUT` or `PATCH` of the
/// sale brings it back.
#[utoipa::path(put, path = "/admin/v1/sales/{saleId}/archive", tag = "Sales",
    params(("saleId" = SaleId, Path)),
    responses(
        (status = 200, description = "The sale, on a repeat too", body = Sale), (status = 400), (status = 404),
        (status = 409, description = "It has not ended, or has orders that are not final"), (status = 503), (status = 504),
    ),
)]
pub(super) async fn archive_sale(
    state: Shared,
    Params(sale_id): Params<SaleId>,
    Context(request): Context,
) -> Answer<Sale> {
    let sale = command(&state.stock, &ArchiveSale { sale_id }, &request).await?;
    state.spread(sale, &request).await
}

/// List the archived sales
#[utoipa::path(get, path = "/admin/v1/archive", tag = "Sales", params(Cursor),
    responses((status = 200, description = "A hundred at most, newest first", body = Page<Sale>), (status = 503)),
)]
pub(super) async fn list_archive(
    state: Shared,
    Query(page): Query<Cursor>,
    Context(request): Context,
) -> Answer<Page<Sale>> {
    Ok(Json(look_up(&state.stock, &ListArchive { after: page.parse()? }, &request).await?))
}

/// Read a sale's books
#[utoipa::path(get, path = "/admin/v1/sales/{saleId}/books", tag = "Sales",
    params(("saleId" = SaleId, Path)),
    responses((status = 200, description = "What Redis and the ledger hold", body = Books), (status = 404), (status = 503)),
)]
pub(super) async fn read_books(
    state: Shared,
    Params(sale_id): Params<SaleId>,
    Context(request): Context,
) -> Answer<Books> {
    let mut books = look_up(&state.stock, &ReadBooks { sale_id: Some(sale_id) }, &request).await?;
    Ok(Json(books.pop().ok_or_else(|| Problem::new(Reason::NotFound, "no such sale"))?))
}

/// Read every sale's books
#[utoipa::path(get, path = "/admin/v1/books", tag = "Sales",
    responses((status = 200, description = "What Redis and the ledger hold", body = Items<Books>), (status = 503)),
)]
pub(super) async fn list_books(state: Shared, Context(request): Context) -> Answer<Items<Books>> {
    Ok(Json(Items { items: look_up(&state.stock, &ReadBooks { sale_id: None }, &request).await? }))
}

impl SaleRoutes {
    /// Has every gateway read the changed sale. The change is made, so it is answered even with no time left for that.
    async fn spread(&self, sale: Sale, request: &RequestContext) -> Answer<Sale> {
        let here = timeout_at(shortened(request, Duration::MAX).deadline.instant(), self.catalog.refresh());
        let _ = tokio::join!(here, self.fleet.ask_other_gateways(&RefreshCatalog {}, request));
        Ok(Json(sale))
    }
}

impl SalePatch {
    fn apply(&self, sale: &Sale) -> Result<SaleBody, Problem> {
        if self.version.is_some_and(|version| version != sale.version) {
            return Err(Problem::new(
                Reason::WrongState,
                format!("version: the sale is now at version {}", sale.version),
            ));
        }
        let mut document = json!(sale);
        json_patch::merge(
            &mut document,
            &json!({"saleId": null, "frozen": null, "version": null, "commitment": null, "archived": null}),
        );
        json_patch::merge(&mut document, &Value::Object(self.fields.clone()));
        let body: SaleBody = body::from_value(&document)?;
        body.check().map(|()| body)
    }
}
