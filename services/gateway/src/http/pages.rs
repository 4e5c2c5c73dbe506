//! The web pages, embedded in the binary. They run no inline script, and load nothing from another origin but a sale's
//! picture.

use axum::{
    Router,
    response::{IntoResponse, Response},
    routing::get,
};
use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS};
use include_dir::{Dir, include_dir};
use seckill_contract::error::Reason;

use super::{Params, Refused};

static WEB: Dir = include_dir!("$CARGO_MANIFEST_DIR/web");

pub(crate) fn routes(home: &'static str, api: &serde_json::Value) -> Router {
    let api = Bytes::from(api.to_string());
    Router::new()
        .route("/", get(move || async move { file(home) }))
        .route("/docs", get(|| async { file("docs/index.html") }))
        .route("/assets/{*path}", get(|Params(path): Params<String>| async move { file(&path) }))
        .route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], api)))
}

fn file(path: &str) -> Result<Response, Refused> {
    let file = WEB.get_file(path).ok_or(Reason::NotFound)?;
    let kind = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        Some("png") => "image/png",
        _ => "application/octet-stream",
    };
    let headers = [
        (CONTENT_TYPE, kind),
        (CONTENT_SECURITY_POLICY, "default-src 'self'; img-src 'self' data: http: https:"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (X_FRAME_OPTIONS, "DENY"),
        (CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, file.contents()).into_response())
}
