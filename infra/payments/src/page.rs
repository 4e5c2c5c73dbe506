//! The page on which a buyer pays. A `POST` to it is answered below 400 exactly when that request took the money.

use axum::{
    extract::Path,
    http::StatusCode,
    response::{Html, IntoResponse, Redirect, Response},
};
use chrono::Utc;

use crate::{
    Shared,
    api::Error,
    books::{Session, event},
    faults, webhooks,
};

pub(crate) async fn show(provider: Shared, Path(id): Path<String>) -> Response {
    let Some(session) = provider.books.lock().find(&id) else { return StatusCode::NOT_FOUND.into_response() };
    page(&session, "").into_response()
}

pub(crate) async fn pay(provider: Shared, Path(id): Path<String>, form: String) -> Result<Response, Error> {
    let take = async {
        let mut books = provider.books.lock();
        let Some(mut session) = books.find(&id) else { return StatusCode::NOT_FOUND.into_response() };
        if session.status() != "open" {
            return (StatusCode::CONFLICT, page(&session, "")).into_response();
        }
        if form == "card=declined" || faults::strikes(faults::in_force(&provider).decline) {
            return (StatusCode::PAYMENT_REQUIRED, page(&session, "The card was declined. 银行卡被拒绝。"))
                .into_response();
        }
        let now = Utc::now().timestamp();
        session.paid_at = Some(now);
        books.save(session.clone());
        webhooks::send(&provider, event("checkout.session.completed", now, books.show(&session)));
        match session.request.get("success_url").filter(|_| !form.is_empty()).and_then(|url| url::Url::parse(url).ok())
        {
            Some(url) => Redirect::to(url.as_str()).into_response(),
            None => page(&session, "").into_response(),
        }
    };
    faults::around(&provider, take).await
}

fn page(session: &Session, problem: &str) -> Html<String> {
    let title = escaped(session.request.get("line_items[0][price_data][product_data][name]").unwrap_or_default());
    let currency = session.currency().to_uppercase();
    let decimals = iso_currency::Currency::from_code(&currency).and_then(|it| it.exponent()).unwrap_or_default();
    let price =
        |amount: i64| format!("{:.*} {currency}", decimals.into(), amount as f64 / 10_f64.powi(decimals.into()));
    let state = match session.status() {
        "open" => r#"<form method="post"><button name="card" value="good">Pay 支付</button>
                     <button name="card" value="declined">Try a card that is declined 模拟拒付</button></form>"#
            .to_owned(),
        "expired" => "<p>This page has expired, and nothing was taken. 页面已过期，未扣款。</p>".to_owned(),
        _ if session.refunded() > 0 => {
            format!("<p>Paid, and {} refunded. 已支付，已退款。</p>", price(session.refunded()))
        }
        _ => "<p>Paid. 已支付。</p>".to_owned(),
    };
    let back = session.request.get("cancel_url").filter(|url| url.starts_with("http"));
    let back = back
        .map(|url| format!(r#"<p><a href="{}">Back to the shop 返回商城</a></p>"#, escaped(url)))
        .unwrap_or_default();
    Html(format!(
        r#"<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
           <title>Simulated payment</title>
           <style>body {{ font: 1rem/1.5 system-ui; max-width: 26rem; margin: 4rem auto; padding: 1rem; color-scheme: light dark }}
                  button {{ font: inherit; width: 100%; padding: .7rem; margin-bottom: .5rem }}</style>
           <p>A simulated payment provider: no money moves. 模拟支付，不会真实扣款。</p>
           <h1>{}</h1><p>{title}</p><p role="alert">{problem}</p>{state}{back}</html>"#,
        price(session.amount),
    ))
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}
