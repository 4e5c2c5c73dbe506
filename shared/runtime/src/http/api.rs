//! A service's internal API. Every call is authenticated, admitted by priority, traced if sampled, and measured.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Instant,
};

use axum::{
    Json, Router,
    body::{Body, to_bytes},
    extract::Request,
    http::{HeaderName, StatusCode, header::AUTHORIZATION},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use metrics_exporter_prometheus::PrometheusHandle;
use seckill_contract::{
    Problem, Reason,
    calls::{
        Call,
        fleet::{Ping, ReadMetrics},
    },
};
use serde::de::DeserializeOwned;
use tokio::net::TcpListener;
use tower::ServiceExt;
use tracing::Instrument;

use super::{
    RouteMetrics, Scope,
    convoy::{self, Member},
    serve,
};
use crate::{Node, telemetry};

/// Room for the largest batch that the rules allow.
const MAX_BODY_BYTES: usize = 8 << 20;

/// A call with this header gets [`NOT_READY`] from a replica that is starting or draining, and has no effect there.
pub(super) const IF_READY: HeaderName = HeaderName::from_static("x-seckill-if-ready");
pub(super) const NOT_READY: StatusCode = StatusCode::PRECONDITION_FAILED;

pub struct Api<S> {
    node: Node,
    state: Arc<S>,
    router: Router,
}

impl<S: Send + Sync + 'static> Api<S> {
    pub fn new(node: &Node, state: Arc<S>) -> Self {
        Self { node: node.clone(), state, router: Router::new() }
    }

    /// Answers the call that `handler` takes. The handler is dropped at any await if its caller goes away.
    pub fn on<C: Call, F>(self, handler: impl Fn(Arc<S>, C, Scope) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<C::Reply, Problem>> + Send + 'static,
    {
        self.on_stream(move |state, call: C, scope| {
            let reply = handler(state, call, scope);
            async move { reply.await.map(|reply| Json(reply).into_response()) }
        })
    }

    /// As [`Api::on`], and also when the calls come in a [`super::Convoy`].
    pub fn on_convoy<C: Call, F>(
        mut self,
        handler: impl Fn(Arc<S>, C, Scope) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<C::Reply, Problem>> + Send + 'static,
    {
        let (node, state, metrics) = (self.node.clone(), self.state.clone(), Arc::new(RouteMetrics::new(C::PATH)));
        self = self.on(handler.clone());
        let route = post(async move |request: Request| {
            let (started, caller) = (Instant::now(), authenticate(&node, &request).map_err(refuse)?);
            let members: Vec<Member<C>> =
                read(&node, request).await.map_err(refuse)?.ok_or(NOT_READY.into_response())?;
            let answers = members.into_iter().map(|(ms_left, origin, call)| {
                let (node, state, metrics, handler) = (node.clone(), state.clone(), metrics.clone(), handler.clone());
                let scope = Scope::received(ms_left, origin, caller);
                async move {
                    let answer = match node.admit(C::PRIORITY) {
                        Ok(_admission) => traced::<C, _, _>(scope, |scope| handler(state, call, scope)).await,
                        Err(reason) => Err(reason.into()),
                    };
                    metrics.record(answer.as_ref().map_or_else(|no| no.reason.status(), |_| 200), started.elapsed());
                    answer
                }
            });
            Ok::<_, Response>(convoy::respond::<C, _>(answers).await)
        });
        self.router = self.router.route(&convoy::path::<C>(), route);
        self
    }

    /// As [`Api::on`], for a handler that makes its own response.
    pub fn on_stream<C: Call, F>(
        mut self,
        handler: impl Fn(Arc<S>, C, Scope) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Response, Problem>> + Send + 'static,
    {
        let (node, state, metrics) = (self.node.clone(), self.state.clone(), Arc::new(RouteMetrics::new(C::PATH)));
        let route = post(move |request: Request| async move {
            let started = Instant::now();
            let answer = handle(&node, request, move |call, scope| handler(state, call, scope)).await;
            let response = answer.unwrap_or_else(refuse);
            metrics.record(response.status().as_u16(), started.elapsed());
            response
        });
        self.router = self.router.route(C::PATH, route);
        self
    }

    pub(crate) fn serve(self, listener: TcpListener, metrics: PrometheusHandle) {
        let (exposed, readiness) = (metrics.clone(), self.node.clone());
        let Self { node, router, .. } = self
            .on(|_, _: Ping, _| async { Ok(()) })
            .on(move |_, _: ReadMetrics, _| std::future::ready(Ok(metrics.render())));
        let router = router
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(move || std::future::ready(ready(&readiness))))
            .route("/metrics", get(move || std::future::ready(exposed.render())))
            .with_state(());
        serve(&node, listener, move |mut request, peer| {
            request.extensions_mut().insert(peer);
            let response = router.clone().oneshot(request.map(Body::new));
            async move { response.await.into_response() }
        });
    }
}

async fn handle<C: Call, F>(
    node: &Node,
    request: Request,
    handler: impl FnOnce(C, Scope) -> F,
) -> Result<Response, Problem>
where
    F: Future<Output = Result<Response, Problem>>,
{
    let scope = Scope::read(request.headers(), authenticate(node, &request)?);
    let _admission = node.admit(C::PRIORITY)?;
    let Some(call) = read(node, request).await? else { return Ok(NOT_READY.into_response()) };
    traced::<C, _, _>(scope, |scope| handler(call, scope)).await
}

/// Who is calling.
fn authenticate(node: &Node, request: &Request) -> Result<IpAddr, Problem> {
    let token = request.headers().get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    let known = token.is_some_and(|token| node.internal_token().matches(token));
    Ok(request.extensions().get::<SocketAddr>().filter(|_| known).ok_or(Reason::Unauthorized)?.ip())
}

/// The body; nothing if the caller wants a replica that is ready, and this one is not.
async fn read<T: DeserializeOwned>(node: &Node, request: Request) -> Result<Option<T>, Problem> {
    let (head, body) = request.into_parts();
    let body = to_bytes(body, MAX_BODY_BYTES).await.map_err(|_| Reason::TooLarge)?;
    if head.headers.contains_key(IF_READY) && !node.awaited().is_empty() {
        return Ok(None);
    }
    serde_json::from_slice(&body).map(Some).map_err(Problem::invalid)
}

async fn traced<C: Call, T, F>(mut scope: Scope, handler: impl FnOnce(Scope) -> F) -> Result<T, Problem>
where
    F: Future<Output = Result<T, Problem>>,
{
    let span = telemetry::follow(&mut scope.origin, C::PATH);
    let answer = handler(scope).instrument(span.clone()).await;
    if !span.is_none() {
        let outcome = answer.as_ref().map_or_else(|problem| problem.reason.as_str(), |_| "ok");
        span.in_scope(|| tracing::info!(route = C::PATH, outcome, "answered"));
    }
    answer
}

fn refuse(problem: Problem) -> Response {
    (StatusCode::from_u16(problem.reason.status()).unwrap_or_default(), Json(problem)).into_response()
}

fn ready(node: &Node) -> (StatusCode, String) {
    match node.awaited().as_slice() {
        [] => (StatusCode::OK, "ready\n".to_owned()),
        awaited => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {}\n", awaited.join(", "))),
    }
}
