//! A service's replicas: found by name, balanced over, and left out for a while when they fail.

use std::{collections::HashMap, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderValue, Request, Response, header::AUTHORIZATION};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use parking_lot::Mutex;
use seckill_contract::{
    Call,
    error::{Problem, Reason},
    events::Origin,
    internal::fleet::Ping,
};
use seckill_resilience::{Balancer, CallError, Deadline, Picked};
use serde::de::DeserializeOwned;
use tokio::{net::lookup_host, time::timeout};

use super::{
    RequestContext, ServiceClient,
    api::{IF_READY, NOT_READY},
    server::HEAD_TIMEOUT,
};
use crate::ServiceContext;

const LOOK_UP_EVERY: Duration = Duration::from_secs(2);
/// Short enough to try another replica within the same call when an address has gone silent.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(700);

/// Sends calls with no guard. Use a [`super::ServiceClient`] unless something else bounds them.
#[derive(Clone)]
pub struct Replicas(Arc<Inner>);

struct Inner {
    balancer: Balancer<SocketAddr>,
    /// Each name's last known addresses. A failed look-up keeps them: DNS may be what is broken.
    found: Mutex<HashMap<String, Vec<SocketAddr>>>,
    client: Client<HttpConnector, Full<Bytes>>,
    authorization: HeaderValue,
}

#[derive(Clone, Copy, PartialEq)]
enum Readiness {
    Needed,
    Waived,
}

impl Replicas {
    /// `list` is `host:port,...`, from the setting named `variable`.
    pub fn new(context: &ServiceContext, variable: &str, list: &str) -> anyhow::Result<Self> {
        let authorization = format!("Bearer {}", context.internal_token().expose()).parse();
        let replicas = Self(Arc::new(Inner {
            balancer: Balancer::new(),
            found: Mutex::default(),
            client: client(),
            authorization: authorization.context("SECKILL_INTERNAL_TOKEN must be printable text")?,
        }));
        for name in list.split(',').map(str::trim) {
            let valid =
                name.rsplit_once(':').is_some_and(|(host, port)| !host.contains('/') && port.parse::<u16>().is_ok());
            ensure!(valid, "{variable}: write HOST:PORT, with commas between several, not {name:?}");
            match name.parse() {
                Ok(address) => replicas.found(name, vec![address]),
                Err(_) => context.tasks.spawn(replicas.clone().look_up(name.to_owned())),
            }
        }
        Ok(replicas)
    }

    pub fn all(&self) -> Vec<SocketAddr> {
        self.0.balancer.all()
    }

    /// Asks the least busy replica. The inner error is the service's own answer.
    pub async fn send<C: Call>(
        &self,
        call: &C,
        request_context: &RequestContext,
    ) -> Result<Result<C::Reply, Problem>, CallError> {
        request_context.deadline.bound(self.exchange(call, &request_context.origin, request_context.deadline)).await
    }

    /// Asks one replica, which need not be on the list.
    pub async fn send_to<C: Call>(
        &self,
        address: SocketAddr,
        call: &C,
        request_context: &RequestContext,
    ) -> Result<Result<C::Reply, Problem>, CallError> {
        let response = self.post(
            address,
            C::PATH,
            json(call)?,
            &request_context.origin,
            request_context.deadline,
            Readiness::Waived,
        );
        request_context.deadline.bound(async { parse(read(C::PATH, response.await?).await?) }).await
    }

    pub(super) async fn exchange<C: Call>(
        &self,
        call: &C,
        origin: &Origin,
        deadline: Deadline,
    ) -> Result<Result<C::Reply, Problem>, CallError> {
        parse(self.exchange_at(C::PATH, json(call)?, origin, deadline).await?)
    }

    /// Boxed, so that it is compiled once and not for each call.
    fn exchange_at<'a>(
        &'a self,
        path: &'a str,
        body: Bytes,
        origin: &'a Origin,
        deadline: Deadline,
    ) -> BoxFuture<'a, Result<Result<Bytes, Problem>, CallError>> {
        Box::pin(async move { read(path, self.open(path, body, origin, deadline).await?).await })
    }

    pub(super) async fn open(
        &self,
        path: &str,
        body: Bytes,
        origin: &Origin,
        deadline: Deadline,
    ) -> Result<Response<Incoming>, CallError> {
        let (response, replica) = self.open_at(path, body, origin, deadline).await?;
        replica.inspect(Picked::succeeded);
        Ok(response)
    }

    /// A replica that refuses the connection, or says that it is starting or draining, has done nothing. So the next is
    /// tried at no cost to the retry budget. If none is ready, one that listens has to do what it can.
    ///
    /// A ready replica is returned with its response, and counts as busy until the caller has judged it.
    pub(super) async fn open_at(
        &self,
        path: &str,
        body: Bytes,
        origin: &Origin,
        deadline: Deadline,
    ) -> Result<(Response<Incoming>, Option<Picked<SocketAddr>>), CallError> {
        let (mut tried, mut unready, mut refusal) = (Vec::new(), None, None);
        while let Some(replica) = self.0.balancer.pick_except(&tried) {
            if replica.is_trial() {
                self.try_out(replica);
                continue;
            }
            match self.post(*replica, path, body.clone(), origin, deadline, Readiness::Needed).await {
                Ok(response) if response.status() == NOT_READY => unready = Some(*replica),
                Ok(response) => return Ok((response, Some(replica))),
                Err(error) if error.maybe_done => {
                    replica.failed();
                    return Err(error);
                }
                Err(error) => refusal = Some(error),
            }
            replica.refused();
            tried.push(*replica);
        }
        match unready {
            Some(address) => Ok((self.post(address, path, body, origin, deadline, Readiness::Waived).await?, None)),
            None => Err(refusal.unwrap_or_else(|| CallError::unreachable("no replica is known"))),
        }
    }

    /// A ping decides whether an ejected replica is back, so that no real call hangs on one that is still frozen.
    fn try_out(&self, replica: Picked<SocketAddr>) {
        let replicas = self.clone();
        tokio::spawn(async move {
            let RequestContext { origin, deadline, .. } = RequestContext::within(CONNECT_TIMEOUT);
            let ping = async {
                replicas.post(*replica, Ping::PATH, json(&Ping {})?, &origin, deadline, Readiness::Needed).await
            };
            match deadline.bound(ping).await {
                Ok(response) if response.status().is_success() => replica.succeeded(),
                _ => replica.failed(),
            }
        });
    }

    /// Boxed, so that the HTTP client is compiled once and not in every service.
    fn post(
        &self,
        address: SocketAddr,
        path: &str,
        body: Bytes,
        origin: &Origin,
        deadline: Deadline,
        readiness: Readiness,
    ) -> BoxFuture<'_, Result<Response<Incoming>, CallError>> {
        let mut request = Request::post(format!("http://{address}{path}")).header(AUTHORIZATION, &self.0.authorization);
        if readiness == Readiness::Needed {
            request = request.header(IF_READY, HeaderValue::from_static("1"));
        }
        let request = RequestContext::write(origin, deadline, request).body(body.into());
        Box::pin(async move {
            self.0.client.request(request.map_err(CallError::unreachable)?).await.map_err(|error| {
                let connecting = error.is_connect();
                let detail = format!("{address}: {:#}", anyhow::Error::from(error));
                if connecting { CallError::unreachable(detail) } else { CallError::broken(detail) }
            })
        })
    }

    async fn look_up(self, name: String) {
        let mut failing = false;
        loop {
            let found = lookup_host(&name).await.map(|addresses| self.found(&name, addresses.collect()));
            if !failing && let Err(error) = &found {
                tracing::warn!(name, %error, "cannot look up a peer");
            }
            failing = found.is_err();
            let known = self.0.found.lock().contains_key(&name);
            tokio::time::sleep(if known { LOOK_UP_EVERY } else { LOOK_UP_EVERY / 10 }).await;
        }
    }

    fn found(&self, name: &str, addresses: Vec<SocketAddr>) {
        let mut found = self.0.found.lock();
        found.insert(name.to_owned(), addresses);
        let mut all: Vec<_> = found.values().flatten().copied().collect();
        all.sort_unstable();
        all.dedup();
        self.0.balancer.set(all);
    }
}

/// Whether the replica listening on `address` is ready. The error says what it waits for.
pub async fn probe(address: SocketAddr) -> anyhow::Result<()> {
    let response = timeout(Duration::from_secs(2), client().get(format!("http://{address}/readyz").parse()?));
    let (head, body) = response.await.context("no answer")?.context("not listening")?.into_parts();
    ensure!(head.status.is_success(), "{}", String::from_utf8_lossy(&body.collect().await?.to_bytes()).trim());
    Ok(())
}

pub(super) async fn read(path: &str, response: Response<Incoming>) -> Result<Result<Bytes, Problem>, CallError> {
    let (head, body) = response.into_parts();
    let body = body.collect().await.map_err(CallError::broken)?.to_bytes();
    if head.status.is_success() {
        return Ok(Ok(body));
    }
    match serde_json::from_slice::<Problem>(&body) {
        Ok(problem) if problem.reason == Reason::Unauthorized => Err(wrong_token()),
        Ok(problem) if problem.reason != Reason::Internal => Ok(Err(problem)),
        _ => Err(CallError::failed(format!("{path} answered {}", head.status))),
    }
}

pub(crate) fn wrong_token() -> CallError {
    CallError::failed("the services disagree on SECKILL_INTERNAL_TOKEN").not_done()
}

/// The body of a success, unread.
pub(super) async fn body(path: &str, response: Response<Incoming>) -> Result<Incoming, CallError> {
    if response.status().is_success() {
        return Ok(response.into_body());
    }
    Err(ServiceClient::call_error(read(path, response).await?.err().unwrap_or_else(|| Reason::Internal.into())))
}

fn parse<T: DeserializeOwned>(answer: Result<Bytes, Problem>) -> Result<Result<T, Problem>, CallError> {
    match answer {
        Ok(body) => serde_json::from_slice(&body).map(Ok).map_err(CallError::failed),
        Err(problem) => Ok(Err(problem)),
    }
}

pub(super) fn json(call: &impl Call) -> Result<Bytes, CallError> {
    serde_json::to_vec(call).map(Bytes::from).map_err(CallError::unreachable)
}

fn client() -> Client<HttpConnector, Full<Bytes>> {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    // Idle connections are given up before the server would close them under a request.
    Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(HEAD_TIMEOUT / 2)
        .build(connector)
}
