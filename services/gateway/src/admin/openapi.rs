//! The admin API's OpenAPI document, made from the handlers.

use seckill_contract::{
    Cents,
    error::{ErrorBody, Reason},
};
use serde_json::{Value, json};
use utoipa::{OpenApi, openapi::security::SecurityRequirement};

use super::{buyers, change_log, coupons, draws, export, orders, overview, recovery, rules, sales, webhooks};
use crate::{fault_injection::FaultInjection, http::openapi::complete};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Seckill admin API",
        description = "Sales, orders, buyers, coupons, live rules and a view of every replica."
    ),
    paths(
        sales::list_sales,
        sales::put_sale,
        sales::patch_sale,
        sales::freeze_sale,
        sales::resume_sale,
        sales::archive_sale,
        sales::list_archive,
        sales::read_books,
        sales::list_books,
        draws::read_draw_progress,
        draws::set_beacon_value,
        orders::search_orders,
        orders::inspect_order,
        orders::cancel_order,
        orders::refund_order,
        orders::read_revenue,
        orders::list_revenue,
        export::export_orders,
        buyers::list_bans,
        buyers::ban_buyer,
        buyers::lift_ban,
        buyers::erase_buyer,
        coupons::list_coupons,
        coupons::read_coupon,
        coupons::put_coupon,
        rules::read_rules,
        rules::patch_rules,
        rules::list_rules_history,
        rules::roll_back_rules,
        rules::put_override,
        rules::end_override,
        overview::list_replicas,
        overview::read_overview,
        overview::read_decision,
        recovery::list_dead_letters,
        recovery::replay_dead_letter,
        recovery::replay_outbox,
        webhooks::list_failed_webhooks,
        webhooks::replay_webhooks,
        change_log::list_changes,
    ),
    components(schemas(ErrorBody))
)]
struct Routes;

pub(crate) fn openapi() -> Value {
    let mut api = Routes::openapi();
    api.merge(FaultInjection::openapi());
    for path in api.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.put, &mut path.post, &mut path.patch, &mut path.delete].into_iter().flatten()
        {
            operation.security = Some(vec![SecurityRequirement::new("adminToken", [""; 0])]);
        }
    }
    let token = "The admin token: the gateways' `SECKILL_ADMIN_TOKEN`. `seckill status --json` gives a local stack's.";
    let details = json!({"components": {
        "securitySchemes": {"adminToken": {"type": "http", "scheme": "bearer", "description": token}},
        "schemas": defaults_and_ranges(),
    }});
    complete(&api, &[Reason::InvalidRequest, Reason::TooLarge], &details)
}

fn defaults_and_ranges() -> Value {
    let range = |min: i64, max: i64| json!({"minimum": min, "maximum": max});
    json!({
        "SaleBody": {"properties": {
            "priceCents": range(0, Cents::MAX_PRICE.get()),
            "stock": range(0, 1_000_000_000),
            "maxPerOrder": {"default": 1},
            "payWithinSeconds": {"default": 900, "minimum": 1, "maximum": 2_592_000},
            "captcha": {"default": false},
            "maxUnpaidOrders": range(1, 1_000),
        }},
        "CouponBody": {"properties": {
            "discountCents": range(0, Cents::MAX_PRICE.get()),
            "maxUses": range(0, 1_000_000_000),
            "maxUsesPerBuyer": range(1, 1_000_000_000),
        }},
    })
}
