//! Turns every refusal, whichever layer or handler made it, into a response with the contract's error body.

use std::{
    convert::Infallible,
    task::{Context, Poll},
};

use axum::response::Response;
use seckill_contract::error::Language;
use tower::Service;

use super::{Arrived, Finish, Finishing, Inner, Outcome};
use crate::{http::refused::render, request_id::RequestId};

#[derive(Clone)]
pub(crate) struct ErrorBody<S>(pub S);

pub(crate) struct Render(RequestId, Language);

impl<S: Inner<B>, B> Service<Arrived<B>> for ErrorBody<S> {
    type Response = Response;
    type Error = Infallible;
    type Future = Finishing<S::Future, Render>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, arrived: Arrived<B>) -> Self::Future {
        let render = Render(arrived.arrival.id, arrived.arrival.language);
        Finishing(self.0.call(arrived), render)
    }
}

impl Finish for Render {
    type Out = Response;

    fn finish(&self, outcome: Outcome) -> Response {
        let &Self(id, language) = self;
        match outcome {
            Outcome::Answered(response) => response,
            Outcome::Refused(refused, headers, _) => render(&refused.problem, language, id, headers),
        }
    }
}
