//! The part of Stripe's API that Seckill uses: Checkout Sessions, refunds and events.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use axum::{
    Json, Router,
    extract::{Path, Query, Request as HttpRequest},
    http::{HeaderMap, StatusCode, header::AUTHORIZATION},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use chrono::Utc;
use serde_json::{Value, json};

use crate::{
    Provider, Shared,
    books::{Refund, Request, Session, event, new_id},
    faults, webhooks,
};

/// The seconds for which calls are counted.
const SECONDS_COUNTED: usize = 3_600;

type Reply = Result<Json<Value>, Error>;
type Filters = Query<BTreeMap<String, String>>;

pub(crate) struct Error(StatusCode, String);

/// The calls that came in each second in which any did.
#[derive(Default)]
pub(crate) struct Calls(VecDeque<(i64, u32)>);

pub(crate) fn routes(provider: &Arc<Provider>) -> Router<Arc<Provider>> {
    Router::new()
        .route("/v1/checkout/sessions", post(create_session).get(list_sessions))
        .route("/v1/checkout/sessions/{id}", get(read_session))
        .route("/v1/checkout/sessions/{id}/expire", post(expire_session))
        .route("/v1/refunds", post(create_refund).get(list_refunds))
        .route("/v1/events", get(list_events))
        .route_layer(from_fn_with_state(provider.clone(), admit))
}

pub(crate) async fn calls(provider: Shared) -> Json<Value> {
    Json(json!({"perSecond": provider.calls.lock().0}))
}

async fn admit(provider: Shared, request: HttpRequest, next: Next) -> Result<Response, Error> {
    let this_second = provider.calls.lock().count();
    if request.headers().get(AUTHORIZATION).is_none_or(|sent| *sent != format!("Bearer {}", provider.config.stripe_key))
    {
        return Err(Error(StatusCode::UNAUTHORIZED, "Invalid API Key provided".into()));
    }
    let faults = faults::in_force(&provider);
    if faults::strikes(faults.throttle) || faults.calls_per_second.is_some_and(|most| this_second > most) {
        return Err(Error(StatusCode::TOO_MANY_REQUESTS, "Too many requests".into()));
    }
    faults::around(&provider, next.run(request)).await
}

async fn create_session(provider: Shared, headers: HeaderMap, body: String) -> Reply {
    let (request, mut books) = (read_form(&headers, &body), provider.books.lock());
    if let Some(first) = request.idempotency_key.as_ref().and_then(|key| books.find(key)) {
        require(first.request == request, "This idempotency key was first used with other parameters")?;
        return Ok(Json(books.show(&Session { is_expired: false, paid_at: None, ..first })));
    }
    require(request.get("mode") == Some("payment"), "Invalid mode: only payment is simulated")?;
    let currency = request.get("line_items[0][price_data][currency]").unwrap_or_default().to_uppercase();
    require(iso_currency::Currency::from_code(&currency).is_some(), "Invalid currency")?;
    let amount = number(&request, "line_items[0][price_data][unit_amount]")?
        .saturating_mul(number(&request, "line_items[0][quantity]")?);
    require(amount <= 99_999_999, "The total amount due must be no more than 99999999")?;
    let session = Session::new(request, amount);
    books.save(session.clone());
    Ok(Json(books.show(&session)))
}

async fn read_session(provider: Shared, Path(id): Path<String>) -> Reply {
    let books = provider.books.lock();
    Ok(Json(books.show(&books.find(&id).ok_or_else(no_such_object)?)))
}

async fn expire_session(provider: Shared, Path(id): Path<String>) -> Reply {
    let mut books = provider.books.lock();
    let mut session = books.find(&id).ok_or_else(no_such_object)?;
    require(session.status() == "open", "Only Checkout Sessions with a status of open can be expired")?;
    session.is_expired = true;
    let shown = books.show(&session);
    books.save(session);
    webhooks::send(&provider, event("checkout.session.expired", Utc::now().timestamp(), shown.clone()));
    Ok(Json(shown))
}

async fn create_refund(provider: Shared, headers: HeaderMap, body: String) -> Reply {
    let (request, mut books) = (read_form(&headers, &body), provider.books.lock());
    if let Some(session) = request.idempotency_key.as_ref().and_then(|key| books.find(key)) {
        let first = session.refunds.iter().find(|refund| refund.request == request);
        return first
            .map(|first| Json(session.show_refund(first)))
            .ok_or_else(|| invalid("This idempotency key was first used with other parameters"));
    }
    let paid = request.get("payment_intent").and_then(|id| books.find(id)).filter(|session| session.paid_at.is_some());
    let mut session = paid.ok_or_else(no_such_object)?;
    let left = session.amount - session.refunded();
    let amount = if request.get("amount").is_some() { number(&request, "amount")? } else { left };
    require((1..=left).contains(&amount), "Refund amount is greater than unrefunded amount on charge")?;
    let (created, has_failed) = (Utc::now().timestamp(), faults::strikes(faults::in_force(&provider).fail_refunds));
    let refund = Refund { id: new_id("re"), request, created, amount, has_failed };
    let shown = session.show_refund(&refund);
    session.refunds.push(refund);
    books.save(session);
    Ok(Json(shown))
}

async fn list_sessions(provider: Shared, Query(filters): Filters) -> Reply {
    let books = provider.books.lock();
    let wanted = books.sessions.iter().filter(|it| filters.get("status").is_none_or(|status| status == it.status()));
    page("/v1/checkout/sessions", wanted.map(|it| (it.created, &*it.id, it)).collect(), &filters, |session| {
        books.show(session)
    })
}

async fn list_refunds(provider: Shared, Query(filters): Filters) -> Reply {
    let books = provider.books.lock();
    let one = filters.get("payment_intent").map(|id| Vec::from_iter(books.find(id)));
    let sessions = one.as_ref().unwrap_or(&books.sessions).iter();
    let refunds =
        sessions.flat_map(|session| session.refunds.iter().map(move |it| (it.created, &*it.id, (session, it))));
    page("/v1/refunds", refunds.collect(), &filters, |(session, refund)| session.show_refund(refund))
}

async fn list_events(provider: Shared, Query(filters): Filters) -> Reply {
    const KIND: &str = "checkout.session.completed";
    require(filters.get("type").is_some_and(|kind| kind == KIND), "Only checkout.session.completed events are listed")?;
    let books = provider.books.lock();
    let paid = books.sessions.iter().filter_map(|it| Some((it.paid_at?, &*it.id, it)));
    page("/v1/events", paid.collect(), &filters, |it| event(KIND, it.paid_at.unwrap_or_default(), books.show(it)))
}

/// Each item comes with its time, and with the end of its id. Newest first.
fn page<T>(
    url: &str,
    mut items: Vec<(i64, &str, T)>,
    filters: &BTreeMap<String, String>,
    show: impl Fn(T) -> Value,
) -> Reply {
    let figure = |name: &str, default| {
        filters.get(name).map_or(Ok(default), |text| text.parse().map_err(|_| invalid("Invalid integer")))
    };
    let (since, limit) = (figure("created[gte]", 0)?, figure("limit", 10)?.clamp(1, 100) as usize);
    items.retain(|&(created, ..)| created >= since);
    items.sort_unstable_by_key(|&(created, id, _)| std::cmp::Reverse((created, id)));
    let start = match filters.get("starting_after") {
        Some(last) => 1 + items.iter().position(|(_, id, _)| last.ends_with(id)).ok_or_else(no_such_object)?,
        None => 0,
    };
    let has_more = items.len() > start + limit;
    let data: Vec<_> = items.into_iter().skip(start).take(limit).map(|(.., item)| show(item)).collect();
    Ok(Json(json!({"object": "list", "url": url, "data": data, "has_more": has_more})))
}

fn read_form(headers: &HeaderMap, body: &str) -> Request {
    let idempotency_key = headers.get("idempotency-key").and_then(|key| key.to_str().ok()).map(str::to_owned);
    Request { idempotency_key, form: url::form_urlencoded::parse(body.as_bytes()).into_owned().collect() }
}

fn number(request: &Request, name: &str) -> Result<i64, Error> {
    let number = request.get(name).and_then(|text| text.parse().ok()).filter(|&number| number > 0);
    number.ok_or_else(|| invalid(&format!("Invalid positive integer: {name}")))
}

fn require(holds: bool, otherwise: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(invalid(otherwise)) }
}

fn invalid(message: &str) -> Error {
    Error(StatusCode::BAD_REQUEST, message.to_owned())
}

fn no_such_object() -> Error {
    Error(StatusCode::NOT_FOUND, "No such object".into())
}

impl Error {
    pub fn outage() -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, "The simulated provider is down".into())
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let kind = if self.0.is_server_error() { "api_error" } else { "invalid_request_error" };
        (self.0, Json(json!({"error": {"type": kind, "message": self.1}}))).into_response()
    }
}

impl Calls {
    /// Counts a call, and gives its number within this second.
    fn count(&mut self) -> u32 {
        let now = Utc::now().timestamp();
        if let Some((_, count)) = self.0.back_mut().filter(|(second, _)| *second == now) {
            *count += 1;
            return *count;
        }
        self.0.push_back((now, 1));
        self.0.drain(..self.0.len().saturating_sub(SECONDS_COUNTED));
        1
    }
}
