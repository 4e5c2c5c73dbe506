//! A sale's orders as CSV. It is sent a page at a time, so its size costs no memory.

use std::time::{Duration, Instant};

use axum::{body::Body, response::IntoResponse};
use futures_util::{StreamExt, stream};
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use seckill_contract::{
    SaleId,
    back_office::{OrderFilter, OrderRecord, blank_as_none},
    error::Problem,
    internal::order::SearchOrders,
    orders::OrderStatus,
};
use seckill_runtime::http::RequestContext;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::IntoParams;

use super::{commands::look_up, orders::Shared};
use crate::http::{Context, Params, Query, Refused};

const COLUMNS: [&str; 14] = [
    "orderId",
    "saleId",
    "userId",
    "status",
    "reason",
    "quantity",
    "amountCents",
    "currency",
    "discountCents",
    "refundCents",
    "couponCode",
    "couponStatus",
    "createdAt",
    "paidAt",
];
/// Small enough that no purchase waits long behind the writing of one.
const PAGE: u32 = 150;
/// An export rests as long as it works, and this many times as long while a stream of buyers passes.
const REST_BESIDE_BUYERS: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(1);
/// Without it, Excel reads the file in the system's own code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Selection {
    #[serde(default, deserialize_with = "blank_as_none")]
    status: Option<OrderStatus>,
}

/// Export a sale's orders
///
/// UTF-8 with a byte order mark, newest first. A cell that a spreadsheet would run as a formula gets a `'` in front. If a
/// store fails on the way, the connection is broken off, so that a part cannot pass for the whole.
#[utoipa::path(get, path = "/admin/v1/sales/{saleId}/orders.csv", tag = "Orders", params(("saleId" = SaleId, Path), Selection),
    responses(
        (status = 200, description = "A header row, then an order a row", content_type = "text/csv", body = String),
        (status = 404), (status = 503),
    ),
)]
pub(super) async fn export_orders(
    state: Shared,
    Params(sale_id): Params<SaleId>,
    Query(selection): Query<Selection>,
    Context(request): Context,
) -> Result<impl IntoResponse, Refused> {
    state.catalog.find(sale_id.as_str()).await?;
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{sale_id}-orders.csv\"")),
    ];
    let mut call = SearchOrders { filter: OrderFilter::default(), limit: PAGE };
    (call.filter.sale_id, call.filter.status) = (Some(sale_id), selection.status);
    let first = look_up(&state.order, &call, &request).await?;
    let start = [format!("{BYTE_ORDER_MARK}{}\r\n", COLUMNS.join(",")).into_bytes(), rows(&first.items)];

    let rest = stream::try_unfold(first.next_cursor, move |cursor| {
        let (state, mut call) = (state.clone(), call.clone());
        async move {
            let Some(cursor) = cursor else { return Ok::<_, Problem>(None) };
            call.filter.cursor = Some(cursor);
            let began = Instant::now();
            let page = look_up(&state.order, &call, &RequestContext::background()).await?;
            let rows = rows(&page.items);
            let rest = if state.window.is_crowded() { REST_BESIDE_BUYERS } else { 1 };
            tokio::time::sleep((rest * began.elapsed()).min(LONGEST_REST)).await;
            Ok(Some((rows, page.next_cursor)))
        }
    });
    Ok((headers, Body::from_stream(stream::iter(start.map(Ok)).chain(rest))))
}

fn rows(orders: &[OrderRecord]) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    for order in orders {
        let fields = json!(order);
        writer.write_record(COLUMNS.map(|name| cell(&fields[name]))).expect("memory takes any row");
    }
    writer.into_inner().expect("memory takes any row")
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) => {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        number => number.to_string(),
    }
}
