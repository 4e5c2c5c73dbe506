//! The system as an operator and its buyers see it.

use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use futures_util::future::join_all;
use jsonwebtoken::{EncodingKey, Header};
use reqwest::{Client, RequestBuilder, header::HeaderMap};
use seckill_contract::operations::Overview;
use seckill_stack::{Stack, Status};
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};

use super::{eventually, until};

pub struct System {
    pub stack: Stack,
    pub status: Status,
    pub http: Client,
}

#[derive(Clone)]
pub struct Buyer<'a> {
    system: &'a System,
    pub id: String,
    token: String,
    gateway: usize,
}

/// A status of 0 means that no answer came.
#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub body: Value,
    pub headers: HeaderMap,
    pub took: Duration,
}

pub fn fresh(prefix: &str) -> String {
    format!("{prefix}-{:012x}", fastrand::u64(..1 << 48))
}

impl System {
    pub(super) fn new(stack: Stack) -> Self {
        seckill_runtime::install_tls();
        seckill_stack::raise_open_files_limit();
        let http = Client::builder().no_proxy().pool_idle_timeout(Duration::from_secs(5)).build().unwrap();
        Self { status: stack.status(), stack, http }
    }

    pub fn gateways(&self) -> usize {
        self.status.gateways.len()
    }

    pub async fn admin(&self, method: &str, path: &str, body: Value) -> Reply {
        self.admin_at(0, method, path, body).await
    }

    pub async fn admin_at(&self, gateway: usize, method: &str, path: &str, body: Value) -> Reply {
        let url = format!("{}/admin/v1{path}", self.status.admins[gateway]);
        Reply::to(with_body(
            self.http.request(method.parse().unwrap(), url).bearer_auth(&self.status.admin_token),
            &body,
        ))
        .await
    }

    /// Repeats an operator's command until the stores take it, as the API asks.
    pub async fn admin_until_ok(&self, method: &str, path: &str, body: Value) -> Value {
        eventually(path, async || {
            let reply = self.admin(method, path, body.clone()).await;
            assert!(!(400..500).contains(&reply.status), "{method} {path}: {reply:?}");
            reply.ok()
        })
        .await
    }

    /// Returns once every replica runs the change.
    pub async fn rules(&self, patch: Value) {
        let version = self.admin_until_ok("PATCH", "/rules", patch).await["version"].as_u64();
        until("every replica has the rules", async || {
            let replicas = self.admin("GET", "/replicas", json!(null)).await.body;
            replicas["items"]
                .as_array()
                .is_some_and(|all| all.iter().all(|one| one["rulesVersion"].as_u64() >= version))
        })
        .await;
    }

    pub async fn lift_user_limit(&self) {
        let lifted = json!({"count": 1_000_000, "periodMs": 1000});
        self.rules(json!({"limits": {"user": lifted, "repeat": lifted}})).await;
    }

    /// A new open sale of ten units at 1,000 cents, but for `changes`.
    pub async fn sale(&self, changes: Value) -> String {
        let sale = fresh("sale");
        self.put_sale(&sale, changes).await;
        for gateway in 0..self.gateways() {
            let (buyer, path) = (self.buyer().at(gateway), format!("/sales/{sale}/stock"));
            until("the sale is warm", async || buyer.get(&path).await.body["remaining"].is_number()).await;
        }
        sale
    }

    pub async fn put_sale(&self, sale: &str, changes: Value) {
        self.admin_until_ok("PUT", &format!("/sales/{sale}"), Self::sale_body(changes)).await;
    }

    pub fn sale_body(changes: Value) -> Value {
        let (starts, ends) = (Utc::now() - TimeDelta::hours(1), Utc::now() + TimeDelta::hours(1));
        let mut body = json!({"title": "Test", "priceCents": 1000, "stock": 10, "startsAt": starts, "endsAt": ends});
        body.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        body
    }

    pub async fn coupon(&self, cents: i64, uses: i64) -> String {
        let code = fresh("code");
        self.admin_until_ok("PUT", &format!("/coupons/{code}"), json!({"discountCents": cents, "maxUses": uses})).await;
        code
    }

    /// Waits until the sale's books are settled at exactly these figures.
    pub async fn until_books(&self, sale: &str, available: i64, sold: i64) {
        let wanted = json!({"saleId": sale, "total": available + sold, "available": available, "pending": 0, "sold": sold, "consistent": true});
        let path = format!("/sales/{sale}/books");
        until(&format!("the books read {wanted}"), async || self.admin("GET", &path, json!(null)).await.body == wanted)
            .await;
    }

    /// The sum over all replicas of the samples that have these labels.
    pub async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let overview: Overview =
            serde_json::from_value(self.admin_until_ok("GET", "/overview", json!(null)).await).unwrap();
        let samples = overview.replicas.into_iter().flat_map(|replica| replica.samples).flatten();
        let wanted = samples.filter(|sample| {
            sample.name == name
                && labels.iter().all(|(key, value)| sample.labels.get(*key).is_some_and(|own| own == value))
        });
        wanted.map(|sample| sample.value).sum()
    }

    /// Runs SQL that gives one number.
    pub async fn sql(&self, sql: String) -> i64 {
        let mut db = PgConnection::connect(&self.status.postgres_url).await.unwrap();
        sqlx::query_scalar(sqlx::AssertSqlSafe(sql)).fetch_one(&mut db).await.unwrap()
    }

    pub async fn execute(&self, sql: &'static str) {
        let mut db = PgConnection::connect(&self.status.postgres_url).await.unwrap();
        sqlx::raw_sql(sql).execute(&mut db).await.unwrap();
    }

    pub async fn stock_redis(&self, words: &[&str]) {
        let client = redis::Client::open(self.status.stock_redis_url.as_str()).unwrap();
        let mut redis = client.get_multiplexed_async_connection().await.unwrap();
        redis::cmd(words[0]).arg(&words[1..]).exec_async(&mut redis).await.unwrap();
    }

    /// The keys of both Redis servers whose names or contents hold `text`.
    pub fn redis_keys_with(&self, text: &str) -> Vec<String> {
        let search = "local found = {}
            for _, key in ipairs(redis.call('KEYS', '*')) do
              local read = ({hash = {'HGETALL', key}, list = {'LRANGE', key, 0, -1}})[redis.call('TYPE', key).ok]
              if (key .. (read and table.concat(redis.call(unpack(read))) or '')):find(ARGV[1], 1, true) then table.insert(found, key) end
            end
            return found";
        let in_server = |url: &String| {
            let mut redis = redis::Client::open(url.as_str()).unwrap().get_connection().unwrap();
            redis::cmd("EVAL").arg(search).arg(0).arg(text).query::<Vec<String>>(&mut redis).unwrap()
        };
        [&self.status.stock_redis_url, &self.status.limits_redis_url].into_iter().flat_map(in_server).collect()
    }

    /// Audits every sale.
    pub async fn assert_audit_passes(&self) {
        let deployment = seckill_loadtest::Deployment::of(&self.stack).unwrap();
        let audit = seckill_loadtest::Auditor::new(&deployment, None).run().await.unwrap();
        assert!(audit.passed, "{}", json!(audit));
    }

    pub async fn provider_faults(&self, faults: Value) {
        let url = format!("{}/faults", self.status.payments_url.as_ref().unwrap());
        assert_eq!(Reply::to(self.http.put(url).json(&faults)).await.status, 204);
    }

    /// Waits until the provider has taken and given back exactly this for the order.
    pub async fn until_provider_has(&self, order: &str, captured: i64, refunded: i64) {
        let wanted = json!({"orderId": order, "capturedCents": captured, "refundedCents": refunded});
        let url = format!("{}/ledger", self.status.payments_url.as_ref().unwrap());
        until(&format!("the provider has {wanted}"), async || {
            Reply::to(self.http.get(&url)).await.body["items"].as_array().is_some_and(|items| items.contains(&wanted))
        })
        .await;
    }

    /// Whether that took the money.
    pub async fn pay_on(&self, page: &str) -> bool {
        (200..400).contains(&Reply::to(self.http.post(page)).await.status)
    }

    pub fn kafka(&self) -> rdkafka::ClientConfig {
        rdkafka::ClientConfig::new().set("bootstrap.servers", &self.status.kafka_brokers).clone()
    }

    pub fn buyer(&self) -> Buyer<'_> {
        self.buyer_with(json!({"sub": fresh("buyer")}))
    }

    pub fn buyer_with(&self, mut claims: Value) -> Buyer<'_> {
        claims.as_object_mut().unwrap().entry("exp").or_insert(json!(Utc::now().timestamp() + 3600));
        let key = EncodingKey::from_secret(self.status.jwt_secret.as_bytes()).unwrap();
        let token = jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap();
        Buyer { system: self, id: claims["sub"].as_str().unwrap().to_owned(), token, gateway: 0 }
    }

    /// That many new buyers click at once, spread over the gateways.
    pub async fn rush(&self, sale: &str, buyers: usize) -> Vec<(Buyer<'_>, Reply)> {
        let click = async |n| {
            let buyer = self.buyer().at(n % self.gateways());
            let reply = buyer.buy_with(sale, "key", json!(null)).await;
            (buyer, reply)
        };
        join_all((0..buyers).map(click)).await
    }
}

impl Buyer<'_> {
    pub fn at(&self, gateway: usize) -> Self {
        Self { gateway, ..self.clone() }
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let url = format!("{}/api/v1{path}", self.system.status.gateways[self.gateway]);
        self.system.http.request(method.parse().unwrap(), url).bearer_auth(&self.token)
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request("GET", path)).await
    }

    pub async fn buy(&self, sale: &str) -> Reply {
        Reply::to(self.request("POST", &format!("/sales/{sale}/orders"))).await
    }

    pub async fn buy_with(&self, sale: &str, key: &str, body: Value) -> Reply {
        Reply::to(with_body(
            self.request("POST", &format!("/sales/{sale}/orders")).header("Idempotency-Key", key),
            &body,
        ))
        .await
    }

    /// Stands in for a person reading the picture, and gives a purchase's body.
    pub async fn solve_captcha(&self, sale: &str) -> Value {
        let challenge =
            Reply::to(self.request("POST", &format!("/sales/{sale}/captcha"))).await.body["challenge"].take();
        let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, self.system.status.admin_token.as_bytes());
        let terms = challenge.as_str().unwrap().rsplit_once('.').unwrap().0;
        let mac = ring::hmac::sign(&key, format!("captcha\n{}\n{sale}\n{terms}", self.id).as_bytes());
        let digits: String = mac.as_ref()[16..21].iter().map(|byte| (byte % 10).to_string()).collect();
        json!({"captcha": {"challenge": challenge, "answer": digits}})
    }

    /// Buys with the key `key`, and waits for the confirmation.
    pub async fn win(&self, sale: &str, body: Value) -> String {
        let order = self.buy_with(sale, "key", body).await.order_id();
        self.until(&order, "confirmed").await;
        order
    }

    /// Pays or cancels, repeating as a client would while the answer is not final.
    pub async fn act(&self, order: &str, action: &str) -> Reply {
        eventually(action, async || {
            let reply = Reply::to(self.request("POST", &format!("/orders/{order}/{action}"))).await;
            (reply.status != 429 && reply.status < 500).then_some(reply)
        })
        .await
    }

    /// The provider's page for the order.
    pub async fn check_out(&self, order: &str) -> String {
        let reply = self.act(order, "checkout").await;
        reply.body["url"].as_str().unwrap_or_else(|| panic!("{reply:?}")).to_owned()
    }

    pub async fn until(&self, order: &str, status: &str) -> Value {
        self.until_order(order, &format!("the order is {status}"), |order| order["status"] == status).await
    }

    pub async fn until_order(&self, order: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(what, async || {
            let reply = self.get(&format!("/orders/{order}")).await;
            assert_ne!(reply.status, 404, "an accepted order is never missing");
            reply.ok().filter(&holds)
        })
        .await
    }

    /// The kinds of the buyer's notices, in alphabetical order, once there are `count` or more.
    pub async fn notices(&self, count: usize) -> Vec<String> {
        eventually("the notices arrive", async || {
            let inbox = self.get("/notifications").await.ok()?;
            let mut kinds: Vec<_> =
                inbox["items"].as_array()?.iter().map(|item| item["kind"].as_str().unwrap().to_owned()).collect();
            kinds.sort();
            (kinds.len() >= count).then_some(kinds)
        })
        .await
    }
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let started = Instant::now();
        let Ok(response) = request.timeout(Duration::from_secs(20)).send().await else {
            return Self { status: 0, body: Value::Null, headers: HeaderMap::new(), took: started.elapsed() };
        };
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, body: response.json().await.unwrap_or_default(), took: started.elapsed() }
    }

    pub fn ok(self) -> Option<Value> {
        (self.status == 200).then_some(self.body)
    }

    #[track_caller]
    pub fn order_id(&self) -> String {
        assert_eq!(self.status, 202, "{}", self.body);
        self.body["orderId"].as_str().unwrap().to_owned()
    }

    pub fn reason(&self) -> &str {
        self.body["reason"].as_str().unwrap_or_default()
    }

    pub fn degrades(&self, feature: &str) -> bool {
        self.body["degraded"].as_array().is_some_and(|all| all.contains(&json!(feature)))
    }

    /// Checks the whole error body.
    #[track_caller]
    pub fn assert_refused(&self, status: u16, reason: &str) {
        assert_eq!((self.status, self.reason()), (status, reason), "{}", self.body);
        assert_eq!(self.body["code"], status);
        assert!(self.body["message"].is_string());
        assert_eq!(self.body["requestId"], self.headers["x-request-id"].to_str().unwrap());
        assert_eq!(self.headers.contains_key("retry-after"), matches!(status, 429 | 503));
    }
}

fn with_body(request: RequestBuilder, body: &Value) -> RequestBuilder {
    if body.is_null() { request } else { request.json(body) }
}
