//! The buyers' OpenAPI document, made from the handlers.

use seckill_contract::{
    OrderId, SaleId,
    error::{ErrorBody, Reason},
};
use serde_json::{Value, json};
use utoipa::OpenApi;

use super::routes::{checkout, draws, notices, orders, purchase, sales, sessions, stream};
use crate::http::openapi::complete;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Seckill buyers' API",
        description = "Money is integer cents and times are RFC 3339. A body may have 16 KB, and so may the headers. \
                       Every reply has an `X-Request-Id`."
    ),
    paths(
        sessions::sign_in,
        sessions::new_captcha,
        sales::list_sales,
        sales::read_sale,
        sales::read_stock,
        sales::quote,
        sales::recommend,
        draws::read_draw,
        draws::list_entries,
        purchase::buy,
        orders::list_orders,
        orders::read_order,
        checkout::check_out,
        checkout::hear_webhook,
        orders::pay,
        orders::cancel,
        notices::read_points,
        notices::list_notices,
        stream::stream_notices,
    ),
    components(schemas(ErrorBody, SaleId, OrderId))
)]
struct Routes;

pub(crate) fn openapi() -> Value {
    let token = "A buyer's token: a JWT from your own sign-in or identity provider, whose `sub` is the buyer. In demo \
                 mode, `POST /api/v1/sessions` gives one.";
    let details = json!({"components": {
        "securitySchemes": {"buyer": {"type": "http", "scheme": "bearer", "description": token}},
        "schemas": {"SignIn": {"properties": {"tier": {"maxLength": 64, "examples": ["vip"]}}}},
    }});
    complete(&Routes::openapi(), &[Reason::InvalidRequest, Reason::TooLarge, Reason::RouteLimit], &details)
}
