//! Made-up buyers. They come in by this gateway's own public port, so they meet every protection that real
//! ones do. There is one crowd at a time, bounded in rate, time and connections.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    Json, Router,
    extract::State,
    routing::{post, put},
};
use parking_lot::Mutex;
use reqwest::{Client, RequestBuilder, StatusCode};
use seckill_contract::{
    BuyerId, SaleId,
    error::{Problem, Reason},
    fault_injection::CrowdBody,
    internal::fleet::StopCrowd,
    operations::Count,
    orders::Accepted,
};
use seckill_runtime::Tasks;
use tokio::{
    sync::{Semaphore, oneshot},
    task::JoinSet,
    time::{Instant, sleep},
};

use crate::{
    catalog::Catalog,
    fleet::Fleet,
    http::{Answer, Body, Context, Params, within},
    identity::Identity,
};

const TICK: Duration = Duration::from_millis(10);
const CONNECTIONS: usize = 256;
/// While this many buyers are about, new ones stay away.
const MAX_BUYERS: usize = 10_000;
const BOTS: u64 = 5;
/// Of the crowd in which scripts come first.
const SCRIPTS: u32 = 20;
const PEOPLE: u32 = 180;

pub(super) struct Crowd {
    tasks: Tasks,
    public_listen: SocketAddr,
    fleet: Arc<Fleet>,
    catalog: Arc<Catalog>,
    identity: Arc<Identity>,
    /// Dropping the sender ends the crowd.
    running: Mutex<Option<oneshot::Sender<()>>>,
}

struct Visit {
    identity: Arc<Identity>,
    plan: CrowdBody,
    /// Keeps this crowd's buyers apart from the last one's, who may have bought already.
    tag: u32,
    api: String,
    client: Client,
    connections: Semaphore,
}

pub(super) fn routes(crowd: &Arc<Crowd>) -> Router {
    Router::new()
        .route("/admin/v1/crowd", put(start_crowd).delete(stop_crowd))
        .route("/admin/v1/crowd/scripts/{saleId}", post(send_scripts))
        .with_state(crowd.clone())
}

/// Send made-up buyers to a sale
///
/// They replace any earlier crowd. A tenth of the clicks come from a few bots, and most winners pay.
#[utoipa::path(put, path = "/admin/v1/crowd", tag = "Demo",
    request_body(content = CrowdBody, example = json!({"saleId": "demo-tea", "perSecond": 100, "seconds": 10})),
    responses(
        (status = 200, description = "The crowd is on its way", body = CrowdBody),
        (status = 404, description = "No such sale, or not in demo mode"),
    ),
)]
pub(super) async fn start_crowd(
    crowd: State<Arc<Crowd>>,
    Context(request): Context,
    Body(plan): Body<CrowdBody>,
) -> Answer<CrowdBody> {
    within("perSecond", plan.per_second, 1, 10_000)?;
    within("seconds", plan.seconds, 1, 600)?;
    if crowd.catalog.get(plan.sale_id.as_str()).is_none() {
        return Err(Problem::new(Reason::NotFound, "saleId: no such sale").into());
    }
    let visit = Visit::new(&crowd, plan.clone()).map_err(|_| Reason::Internal)?;
    crowd.fleet.ask_other_gateways(&StopCrowd {}, &request).await;
    let (stop, stopped) = oneshot::channel();
    *crowd.running.lock() = Some(stop);
    let tasks = crowd.tasks.clone();
    crowd.tasks.spawn(async move {
        tokio::select! {
            () = Arc::new(visit).arrive() => {}
            () = tasks.draining() => {}
            _ = stopped => {}
        }
    });
    Ok(Json(plan))
}

/// Send scripts to a sale, and people after them
///
/// Twenty scripts come at once, and 180 people over the next four seconds. Each clicks once, and none pays.
#[utoipa::path(post, path = "/admin/v1/crowd/scripts/{saleId}", tag = "Demo", params(("saleId" = SaleId, Path)),
    responses(
        (status = 200, description = "How many are on their way", body = Count), (status = 400),
        (status = 404, description = "No such sale, or not in demo mode"),
    ),
)]
pub(super) async fn send_scripts(crowd: State<Arc<Crowd>>, Params(sale_id): Params<SaleId>) -> Answer<Count> {
    crowd.catalog.get(sale_id.as_str()).ok_or_else(|| Problem::new(Reason::NotFound, "saleId: no such sale"))?;
    let visit = Visit::new(&crowd, CrowdBody { sale_id, per_second: PEOPLE / 3, seconds: 3 });
    let visit = Arc::new(visit.map_err(|_| Reason::Internal)?);
    for number in 0..SCRIPTS + PEOPLE {
        let (visit, person) = (visit.clone(), number.checked_sub(SCRIPTS));
        crowd.tasks.spawn(async move {
            let second = Duration::from_secs(1);
            sleep(person.map_or(Duration::ZERO, |place| second + second * place / visit.plan.per_second)).await;
            let kind = if person.is_some() { "person" } else { "script" };
            visit.buy(&format!("{kind}-{:x}-{number}", visit.tag), number.into()).await;
        });
    }
    Ok(Json(Count { count: (SCRIPTS + PEOPLE).into() }))
}

/// Send the crowd home
#[utoipa::path(delete, path = "/admin/v1/crowd", tag = "Demo",
    responses(
        (status = 200, description = "How many crowds there were", body = Count),
        (status = 404, description = "Not in demo mode"),
    ),
)]
pub(super) async fn stop_crowd(crowd: State<Arc<Crowd>>, Context(request): Context) -> Json<Count> {
    let here = crowd.stop();
    let elsewhere = crowd.fleet.ask_other_gateways(&StopCrowd {}, &request).await;
    Json(Count { count: elsewhere.into_iter().filter_map(|(_, had_one)| had_one).chain([here]).map(u64::from).sum() })
}

impl Crowd {
    pub fn new(
        tasks: &Tasks,
        public_listen: SocketAddr,
        fleet: &Arc<Fleet>,
        catalog: &Arc<Catalog>,
        identity: &Arc<Identity>,
    ) -> Self {
        Self {
            tasks: tasks.clone(),
            public_listen,
            fleet: fleet.clone(),
            catalog: catalog.clone(),
            identity: identity.clone(),
            running: Mutex::default(),
        }
    }

    /// Whether there was one to stop.
    pub(super) fn stop(&self) -> bool {
        self.running.lock().take().is_some_and(|stop| !stop.is_closed())
    }
}

impl Visit {
    fn new(crowd: &Crowd, plan: CrowdBody) -> reqwest::Result<Self> {
        let api = format!("http://{}/api/v1", reachable(crowd.public_listen));
        let client = Client::builder().no_proxy().tls_certs_only([]).pool_idle_timeout(Duration::from_secs(5));
        let client = client.timeout(Duration::from_secs(4)).build()?;
        Ok(Self {
            identity: crowd.identity.clone(),
            plan,
            tag: fastrand::u32(..),
            api,
            client,
            connections: Semaphore::new(CONNECTIONS),
        })
    }

    async fn arrive(self: Arc<Self>) {
        let (began, length) = (Instant::now(), Duration::from_secs(self.plan.seconds.into()));
        let per_second = f64::from(self.plan.per_second);
        let (mut buyers, mut arrived) = (JoinSet::new(), 0);
        while arrived < u64::from(self.plan.per_second * self.plan.seconds) {
            sleep(TICK).await;
            while buyers.try_join_next().is_some() {}
            let due = (began.elapsed().min(length).as_secs_f64() * per_second) as u64;
            // Those who find no room are dropped rather than queued, so the crowd ends on time.
            let room = if self.connections.available_permits() == 0 { 0 } else { MAX_BUYERS - buyers.len() };
            for number in (arrived..due).take(room.min(CONNECTIONS)) {
                buyers.spawn(self.clone().shop(number));
            }
            arrived = due;
        }
        buyers.join_all().await;
    }

    /// Ends early, as a person would, at the first refusal.
    async fn shop(self: Arc<Self>, number: u64) -> Option<()> {
        let name = if number.is_multiple_of(10) { format!("bot-{}", number / 10 % BOTS) } else { number.to_string() };
        let (token, Accepted { order_id, .. }) = self.buy(&format!("crowd-{:x}-{name}", self.tag), number).await?;
        let step = match fastrand::u8(..10) {
            0..7 => "payment",
            7 => "cancellation",
            _ => return None,
        };
        sleep(Duration::from_millis(fastrand::u64(1_000..3_000))).await;
        self.send(self.client.post(format!("{}/orders/{order_id}/{step}", self.api)).bearer_auth(token)).await.map(drop)
    }

    /// The buyer's token and the answer, if the purchase is accepted.
    async fn buy(&self, buyer: &str, key: u64) -> Option<(String, Accepted)> {
        let token = self.identity.sign(&buyer.parse::<BuyerId>().ok()?, None)?;
        let purchase = self.client.post(format!("{}/sales/{}/orders", self.api, self.plan.sale_id));
        let (status, body) = self.send(purchase.bearer_auth(&token).header("idempotency-key", key)).await?;
        Some((token, serde_json::from_slice(&body).ok().filter(|_| status == StatusCode::ACCEPTED)?))
    }

    async fn send(&self, request: RequestBuilder) -> Option<(StatusCode, bytes::Bytes)> {
        let _connection = self.connections.acquire().await.ok()?;
        let response = request.send().await.ok()?;
        Some((response.status(), response.bytes().await.ok()?))
    }
}

/// A listener on every address is reached on loopback.
fn reachable(mut listener: SocketAddr) -> SocketAddr {
    if listener.ip().is_unspecified() {
        listener.set_ip(if listener.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    listener
}
