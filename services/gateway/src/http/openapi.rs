//! Completes an OpenAPI document that was made from the handlers.
//!
//! A handler lists the error statuses that are its own. Where a status has several reasons, it names in backticks those
//! that it can give. The errors that any request can get are added here, with each error's body.

use seckill_contract::error::Reason;
use serde_json::{Value, json};
use utoipa::openapi::OpenApi;

/// `common` holds the errors that every route can give. `details` is merged in last.
pub(crate) fn complete(api: &OpenApi, common: &[Reason], details: &Value) -> Value {
    let mut document = json!(api);
    for operation in members(&mut document["paths"]).flat_map(members) {
        let unauthorized = operation.get("security").map(|_| &Reason::Unauthorized);
        let responses = &mut operation["responses"];
        for reason in common.iter().chain(unauthorized) {
            let response = &mut responses[reason.status().to_string()];
            if response.is_null() {
                *response = json!({"description": format!("`{reason}`")});
            }
        }
        for (status, response) in responses.as_object_mut().into_iter().flatten() {
            if let Ok(status @ 400..) = status.parse() {
                describe_error(status, response);
            }
        }
    }
    json_patch::merge(&mut document, details);
    for (name, bounds) in bounds() {
        document["components"]["schemas"].get_mut(name).into_iter().for_each(|it| json_patch::merge(it, &bounds));
    }
    document
}

/// The values of a JSON object.
fn members(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    object.as_object_mut().into_iter().flat_map(|object| object.values_mut())
}

fn describe_error(status: u16, response: &mut Value) {
    let own = response["description"].as_str().unwrap_or_default();
    if !own.split('`').any(|word| word.parse::<Reason>().is_ok()) {
        let usual = match status {
            409 => Some(&Reason::WrongState),
            503 => Some(&Reason::Unavailable),
            _ => Reason::ALL.iter().find(|reason| reason.status() == status),
        };
        let parts = usual.map(|reason| format!("`{reason}`")).into_iter().chain([own.to_owned()]);
        response["description"] = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ").into();
    }
    response["content"] = json!({"application/json": {"schema": {"$ref": "#/components/schemas/ErrorBody"}}});
    if matches!(status, 429 | 503) {
        response["headers"] = json!({"Retry-After": {"description": "In seconds", "schema": {"type": "integer"}}});
    }
}

/// What the contract's small types accept. They check it when they are parsed, where utoipa cannot see it.
fn bounds() -> [(&'static str, Value); 8] {
    [
        ("SaleId", json!({"pattern": "^[A-Za-z0-9_-]{1,64}$", "examples": ["demo-tea"]})),
        ("OrderId", json!({"pattern": "^[0-9a-f]{32}$", "examples": ["0123456789abcdef0123456789abcdef"]})),
        ("CouponCode", json!({"pattern": r"^\s*([A-Za-z0-9_-]|[^\x00-\x7F]){1,64}\s*$", "examples": ["WELCOME"]})),
        ("BuyerId", json!({"minLength": 1, "maxLength": 128, "examples": ["alice"]})),
        ("Title", json!({"minLength": 1, "maxLength": 600, "examples": ["Spring tea"]})),
        ("Currency", json!({"pattern": r"^\s*[A-Za-z]{3}\s*$", "examples": ["CNY"]})),
        ("Cents", json!({"minimum": 0, "maximum": 10_i64.pow(15)})),
        ("Quantity", json!({"minimum": 1, "maximum": 10_000})),
    ]
}
