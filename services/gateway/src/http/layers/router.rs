//! The end of a chain: an axum router. Its own errors, such as an unknown path, become refusals like a handler's.

use std::{
    convert::Infallible,
    task::{Context, Poll},
};

use axum::{
    Extension, Router,
    body::Body,
    extract::{MatchedPath, Request},
    middleware::{Next, from_fn},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{StatusCode, header::CONTENT_LENGTH};
use seckill_contract::error::Reason;
use tower::Service;

use super::{Arrived, Outcome};
use crate::http::Refused;

#[derive(Clone)]
pub(crate) struct Routes(Router);

impl Routes {
    pub fn new(router: Router) -> Self {
        Self(router.layer(from_fn(name_route)).with_state(()))
    }

    /// Adds the purchase route. The metrics know it by name, so it is spared the layer that tells them.
    pub fn with_purchases(self, route: Router) -> Self {
        Self(self.0.merge(route).with_state(()))
    }
}

impl Service<Arrived<Bytes>> for Routes {
    type Response = Outcome;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Outcome, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, Arrived { arrival, mut request }: Arrived<Bytes>) -> Self::Future {
        request.extensions_mut().insert(arrival);
        let response = self.0.call(request.map(Body::from));
        Box::pin(async { response.await.map(outcome) })
    }
}

fn outcome(response: Response) -> Outcome {
    let reason = match response.status() {
        StatusCode::NOT_FOUND => Reason::NotFound,
        StatusCode::METHOD_NOT_ALLOWED => Reason::MethodNotAllowed,
        status if status.is_client_error() => Reason::InvalidRequest,
        status if status.is_server_error() => Reason::Internal,
        _ => return Outcome::Answered(response),
    };
    let (mut head, _) = response.into_parts();
    head.headers.remove(CONTENT_LENGTH);
    let refused = head.extensions.remove::<Refused>().unwrap_or_else(|| reason.into());
    Outcome::Refused(refused, head.headers, head.extensions.remove())
}

/// Tells the metrics which route it was.
async fn name_route(request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    (route.map(Extension), next.run(request).await).into_response()
}
