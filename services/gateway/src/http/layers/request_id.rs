//! Gives each request an id, and each response that id as `X-Request-Id`. An id that the caller sent is never read.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use axum::response::Response;
use http::Request;
use tower::Service;

use super::{Finish, Finishing};
use crate::{
    http::{purchased_sale, refused::REQUEST_ID},
    request_id::{RequestId, RequestIds},
};

#[derive(Clone)]
pub(crate) struct SetRequestId<S> {
    inner: S,
    ids: Arc<RequestIds>,
    purchase_ids: Option<Arc<RequestIds>>,
}

/// A request that has its id.
pub(crate) struct Identified<B> {
    pub id: RequestId,
    pub is_purchase: bool,
    pub request: Request<B>,
}

impl<S> SetRequestId<S> {
    /// A port that takes purchases numbers them in a series of their own, `purchase_ids`.
    pub fn new(inner: S, ids: Arc<RequestIds>, purchase_ids: Option<Arc<RequestIds>>) -> Self {
        Self { inner, ids, purchase_ids }
    }
}

impl<S, B> Service<Request<B>> for SetRequestId<S>
where
    S: Service<Identified<B>, Response = Response, Error = Infallible, Future: Unpin>,
{
    type Response = Response;
    type Error = Infallible;
    type Future = Finishing<S::Future, RequestId>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let purchase_ids = self.purchase_ids.as_ref().filter(|_| purchased_sale(&request).is_some());
        let id = purchase_ids.unwrap_or(&self.ids).next();
        let identified = Identified { id, is_purchase: purchase_ids.is_some(), request };
        Finishing(self.inner.call(identified), id)
    }
}

impl Finish<Response> for RequestId {
    type Out = Response;

    fn finish(&self, mut response: Response) -> Response {
        // An error has the header already, cut from its body.
        response.headers_mut().entry(REQUEST_ID).or_insert_with(|| self.header());
        response
    }
}
