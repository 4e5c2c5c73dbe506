//! The tower layers that wrap a port's whole router. `buyers::serve` and `admin::serve` each put them in a chain.
//!
//! They are written by hand so that a refusal passes through them with no lock, no label look-up and no allocation but
//! its body. For the same reason they hand each other plain values, [`Arrived`] inward and [`Outcome`] outward, where
//! middleware would usually use a request's extensions. All of them are always ready.

mod body_limit;
mod deadline;
mod error_body;
mod metrics;
mod panic_guard;
mod request_id;
mod router;

use std::{
    cell::RefCell,
    convert::Infallible,
    pin::Pin,
    task::{Context, Poll, ready},
};

use axum::{extract::MatchedPath, response::Response};
use futures_util::{FutureExt, future::Either};
use http::{HeaderMap, Request};
use hyper::body::Incoming;
use seckill_runtime::ServiceContext;
use tokio::{net::TcpListener, task::yield_now};
use tower::Service;

pub(crate) use self::{
    body_limit::BodyLimit, deadline::set_deadline, error_body::ErrorBody, metrics::Metrics, panic_guard::PanicGuard,
    request_id::SetRequestId, router::Routes,
};
use super::{Arrival, Refused};

/// A request on its way in.
pub(crate) struct Arrived<B> {
    pub arrival: Arrival,
    pub request: Request<B>,
}

/// What came of a request, on its way out.
pub(crate) enum Outcome {
    Answered(Response),
    /// It becomes a response, with these headers, in [`ErrorBody`].
    Refused(Refused, HeaderMap, Option<MatchedPath>),
}

impl Outcome {
    /// A refusal that never reached the router.
    pub fn refused(refused: impl Into<Refused>) -> Self {
        Self::Refused(refused.into(), HeaderMap::new(), None)
    }
}

/// The rest of a chain, from a layer's point of view.
pub(crate) trait Inner<B>:
    Service<Arrived<B>, Response = Outcome, Error = Infallible, Future: Unpin + Send + 'static> + Clone + Send + 'static
{
}

impl<B, S> Inner<B> for S where
    S: Service<Arrived<B>, Response = Outcome, Error = Infallible, Future: Unpin + Send + 'static>
        + Clone
        + Send
        + 'static
{
}

/// What a layer keeps of a request, in order to act on its answer.
pub(crate) trait Finish<In = Outcome> {
    type Out;

    fn finish(&self, answer: In) -> Self::Out;
}

/// A layer's future: the inner one, and then [`Finish::finish`].
pub(crate) struct Finishing<F, Kept>(pub F, pub Kept);

impl<F, In, Kept> Future for Finishing<F, Kept>
where
    F: Future<Output = Result<In, Infallible>> + Unpin,
    Kept: Finish<In> + Unpin,
{
    type Output = Result<Kept::Out, Infallible>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Ok(answer) = ready!(self.0.poll_unpin(context));
        Poll::Ready(Ok(self.1.finish(answer)))
    }
}

/// Answers the requests that come to `listener` with `chain`.
pub(crate) fn serve<S>(context: &ServiceContext, listener: TcpListener, chain: S)
where
    S: Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Unpin + Send + 'static>,
    S: Clone + Send + 'static,
{
    // Each connection has a copy of its own, so no request pays for a clone.
    let chain = RefCell::new(chain);
    seckill_runtime::http::serve(context, listener, move |request, _| {
        let mut response = chain.borrow_mut().call(request).map(|Ok(response)| response);
        // A refusal is finished here and now. Its request is then gone before hyper reads on, so hyper can use its
        // buffer again.
        match (&mut response).now_or_never() {
            // The other requests that are waiting get their turn first. Answers then leave in a run, which wakes the
            // load balancer once rather than for each.
            Some(response) => Either::Left(yield_now().map(|()| response)),
            // Boxed, so that a refusal's future stays small.
            None => Either::Right(Box::pin(response)),
        }
    });
}

#[cfg(test)]
mod tests {
    use axum::{Router, routing::get};
    use bytes::Bytes;
    use http_body_util::{BodyExt, Full};
    use serde_json::Value;
    use tower::{ServiceBuilder, ServiceExt, service_fn};

    use super::*;
    use crate::request_id::RequestIds;

    /// The status and the reason that `inner` gives for `body`, under the layers that every port has.
    async fn ask(inner: impl Inner<Bytes>, path: &str, body: &'static str) -> (u16, Value) {
        let chain = ServiceBuilder::new()
            .layer_fn(|inner| SetRequestId::new(inner, RequestIds::new("test").into(), None))
            .map_request(set_deadline(|| std::time::Duration::from_secs(3)))
            .layer_fn(ErrorBody)
            .layer_fn(Metrics)
            .layer_fn(PanicGuard)
            .layer_fn(|inner| BodyLimit::new(inner, 8))
            .service(inner);
        let Ok(response) = chain.oneshot(Request::get(path).body(Full::new(Bytes::from(body))).unwrap()).await;
        let (head, body) = response.into_parts();
        let body: Value = serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap();
        assert_eq!(body["requestId"], head.headers["x-request-id"].to_str().unwrap());
        (head.status.as_u16(), body["reason"].clone())
    }

    #[tokio::test]
    async fn a_panic_a_large_body_and_an_unknown_path_all_get_the_error_body() {
        async fn broken() {
            panic!("in a handler");
        }
        let routes = || Routes::new(Router::new().route("/", get(broken)));
        assert_eq!(ask(routes(), "/", "").await, (500, "internal".into()));
        assert_eq!(ask(routes(), "/", "123456789").await, (413, "too_large".into()));
        assert_eq!(ask(routes(), "/nothing", "12345678").await, (404, "not_found".into()));

        let layer = service_fn(|_| -> std::future::Ready<Result<Outcome, Infallible>> { panic!("in a layer") });
        assert_eq!(ask(layer, "/", "").await, (500, "internal".into()));
    }
}
