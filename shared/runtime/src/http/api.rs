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
use bytes::Bytes;
use futures_util::future::BoxFuture;
use metrics_exporter_prometheus::PrometheusHandle;
use seckill_contract::{
    Call, Priority,
    error::{Problem, Reason},
    internal::fleet::{Ping, ReadMetrics, ReadReadiness},
};
use serde::de::DeserializeOwned;
use tokio::net::TcpListener;
use tower::ServiceExt;
use tracing::Instrument;

use super::{
    RequestContext, RouteMetrics,
    batch::{self, BatchedCall},
    serve,
};
use crate::{Readiness, ServiceContext, telemetry};

/// Room for the largest batch that the rules allow.
const MAX_BODY_BYTES: usize = 8 << 20;

/// A call with this header gets [`NOT_READY`] from a replica that is starting or draining, and has no effect there.
pub(super) const IF_READY: HeaderName = HeaderName::from_static("x-seckill-if-ready");
pub(super) const NOT_READY: StatusCode = StatusCode::PRECONDITION_FAILED;

/// Starts answering a call, given its body. It hides the call's type, so that what every route does is compiled once.
type Handler =
    dyn Fn(Bytes, RequestContext) -> Result<BoxFuture<'static, Result<Response, Problem>>, Problem> + Send + Sync;

/// The calls that a service answers, and the state that their handlers share.
pub struct Api<S> {
    context: Arc<ServiceContext>,
    state: Arc<S>,
    router: Router,
}

impl<S: Send + Sync + 'static> Api<S> {
    pub fn new(context: &ServiceContext, state: Arc<S>) -> Self {
        Self { context: Arc::new(context.clone()), state, router: Router::new() }
    }

    /// Answers the call that `handler` takes. The handler is dropped at any await if its caller goes away.
    pub fn on<C: Call, F>(
        self,
        handler: impl Fn(Arc<S>, C, RequestContext) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<C::Reply, Problem>> + Send + 'static,
    {
        self.on_stream(move |state, call: C, request_context| {
            let reply = handler(state, call, request_context);
            async move { reply.await.map(|reply| Json(reply).into_response()) }
        })
    }

    /// As [`Api::on`], and also when the calls come in a [`super::BatchClient`].
    pub fn on_batch<C: Call, F>(
        mut self,
        handler: impl Fn(Arc<S>, C, RequestContext) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<C::Reply, Problem>> + Send + 'static,
    {
        let (context, state, metrics) =
            (self.context.clone(), self.state.clone(), Arc::new(RouteMetrics::new(C::PATH)));
        self = self.on(handler.clone());
        let route = post(async move |request: Request| {
            let (started, caller) = (Instant::now(), authenticate(&context, &request).map_err(refuse)?);
            let body = read(&context, request).await.map_err(refuse)?.ok_or(NOT_READY.into_response())?;
            let calls: Vec<BatchedCall<C>> = parse(&body).map_err(refuse)?;
            let answers = calls.into_iter().map(|(ms_left, origin, call)| {
                let (context, state, metrics, handler) =
                    (context.clone(), state.clone(), metrics.clone(), handler.clone());
                let request_context = RequestContext::received(ms_left, origin, caller);
                async move {
                    let answer = match context.load_shedder.admit(C::PRIORITY) {
                        Ok(_admission) => {
                            traced(C::PATH, request_context, |request_context| handler(state, call, request_context))
                                .await
                        }
                        Err(reason) => Err(reason.into()),
                    };
                    metrics.record(answer.as_ref().map_or_else(|no| no.reason.status(), |_| 200), started.elapsed());
                    answer
                }
            });
            Ok::<_, Response>(batch::respond::<C, _>(answers).await)
        });
        self.router = self.router.route(&batch::path::<C>(), route);
        self
    }

    /// As [`Api::on`], for a handler that makes its own response.
    pub fn on_stream<C: Call, F>(
        mut self,
        handler: impl Fn(Arc<S>, C, RequestContext) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Response, Problem>> + Send + 'static,
    {
        let state = self.state.clone();
        let handler: Arc<Handler> =
            Arc::new(move |body, request_context| Ok(Box::pin(handler(state.clone(), parse(&body)?, request_context))));
        self.router = add_route(self.router, self.context.clone(), C::PATH, C::PRIORITY, handler);
        self
    }

    /// Its routes alone, so that what starts and serves them is compiled once and not for each service.
    pub(crate) fn without_state(self) -> Api<()> {
        Api { context: self.context, state: Arc::new(()), router: self.router }
    }
}

impl Api<()> {
    pub(crate) fn serve(self, listener: TcpListener, metrics: PrometheusHandle) {
        let (exposed, readiness) = (metrics.clone(), self.context.clone());
        let checks = self.context.readiness.clone();
        let Self { context, router, .. } = self
            .on(move |_, _: ReadReadiness, _| std::future::ready(Ok(why_not_ready(&checks))))
            .on(|_, _: Ping, _| async { Ok(()) })
            .on(move |_, _: ReadMetrics, _| std::future::ready(Ok(metrics.render())));
        let router = router
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(move || std::future::ready(ready(&readiness))))
            .route("/metrics", get(move || std::future::ready(exposed.render())))
            .with_state(());
        serve(&context, listener, move |mut request, peer| {
            request.extensions_mut().insert(peer);
            let response = router.clone().oneshot(request.map(Body::new));
            async move { response.await.into_response() }
        });
    }
}

fn add_route(
    router: Router,
    context: Arc<ServiceContext>,
    path: &'static str,
    priority: Priority,
    handler: Arc<Handler>,
) -> Router {
    let metrics = Arc::new(RouteMetrics::new(path));
    let route = post(async move |request: Request| {
        let started = Instant::now();
        let answer = async {
            let request_context = RequestContext::read(request.headers(), authenticate(&context, &request)?);
            let _admission = context.load_shedder.admit(priority)?;
            let Some(body) = read(&context, request).await? else { return Ok(NOT_READY.into_response()) };
            traced(path, request_context, |request_context| async { handler(body, request_context)?.await }).await
        };
        let response = answer.await.unwrap_or_else(refuse);
        metrics.record(response.status().as_u16(), started.elapsed());
        response
    });
    router.route(path, route)
}

/// Who is calling.
fn authenticate(context: &ServiceContext, request: &Request) -> Result<IpAddr, Problem> {
    let token = request.headers().get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    let known = token.is_some_and(|token| context.internal_token().matches(token));
    Ok(request.extensions().get::<SocketAddr>().filter(|_| known).ok_or(Reason::Unauthorized)?.ip())
}

/// The body; nothing if the caller wants a replica that is ready, and this one is not.
async fn read(context: &ServiceContext, request: Request) -> Result<Option<Bytes>, Problem> {
    let (head, body) = request.into_parts();
    let body = to_bytes(body, MAX_BODY_BYTES).await.map_err(|_| Reason::TooLarge)?;
    if head.headers.contains_key(IF_READY) && !context.readiness.pending().is_empty() {
        return Ok(None);
    }
    Ok(Some(body))
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    serde_json::from_slice(body).map_err(Problem::invalid)
}

async fn traced<T, F>(
    path: &'static str,
    mut request_context: RequestContext,
    handler: impl FnOnce(RequestContext) -> F,
) -> Result<T, Problem>
where
    F: Future<Output = Result<T, Problem>>,
{
    let span = telemetry::follow(&mut request_context.origin, path);
    let answer = handler(request_context).instrument(span.clone()).await;
    if !span.is_none() {
        let outcome = answer.as_ref().map_or_else(|problem| problem.reason.as_str(), |_| "ok");
        span.in_scope(|| tracing::info!(route = path, outcome, "answered"));
    }
    answer
}

fn refuse(problem: Problem) -> Response {
    (StatusCode::from_u16(problem.reason.status()).unwrap_or_default(), Json(problem)).into_response()
}

/// The known causes if there are any, since whatever else is pending waits for those.
fn why_not_ready(readiness: &Readiness) -> Vec<String> {
    let waiting = || readiness.pending().iter().map(|check| format!("it waits for {check}")).collect();
    Some(readiness.causes()).filter(|causes| !causes.is_empty()).unwrap_or_else(waiting)
}

fn ready(context: &ServiceContext) -> (StatusCode, String) {
    match context.readiness.pending().as_slice() {
        [] => (StatusCode::OK, "ready\n".to_owned()),
        pending => {
            let lines = [vec![format!("not ready: {}", pending.join(", "))], context.readiness.causes()].concat();
            (StatusCode::SERVICE_UNAVAILABLE, lines.join("\n") + "\n")
        }
    }
}
