//! Reads a request's parts into valid values, or refuses it in the contract's body.

use axum::extract::{FromRequest, FromRequestParts, Path, Request, path::ErrorKind, rejection::PathRejection};
use http::{Method, request::Parts};
use http_body_util::BodyExt;
use seckill_contract::{
    body,
    error::{Language, Problem, Reason},
    events::Origin,
};
use seckill_resilience::Deadline;
use seckill_runtime::http::RequestContext;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::Refused;
use crate::request_id::RequestId;

/// What the layers know of a request. Nothing in it is taken on trust from the caller's headers but the language.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub id: RequestId,
    pub is_purchase: bool,
    /// It waited longer than `overload.queueDelayMs` to be read.
    pub is_late: bool,
    pub at: Instant,
    pub deadline: Deadline,
    pub language: Language,
}

/// A JSON body, whatever its `Content-Type` says. A layer has read it already, within bounds of size and time.
pub(crate) struct Body<T>(pub T);

/// The path's parameters. A malformed id names nothing, so a look-up gets `404`; a write gets `400`.
pub(crate) struct Params<T>(pub T);

/// The query string.
pub(crate) struct Query<T>(pub T);

/// The request's id and deadline, for calls made on its behalf.
pub(crate) struct Context(pub RequestContext);

impl Arrival {
    pub fn request_context(&self) -> RequestContext {
        RequestContext::new(self.deadline, Origin { request_id: self.id.to_string(), traceparent: None })
    }
}

impl<S: Sync> FromRequestParts<S> for Arrival {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refused> {
        Ok(*parts.extensions.get::<Self>().ok_or(Reason::Internal)?)
    }
}

impl<S: Sync> FromRequestParts<S> for Context {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refused> {
        Ok(Self(Arrival::from_request_parts(parts, state).await?.request_context()))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Refused;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refused> {
        let body = request.into_body().collect().await.map_err(|_| Reason::Internal)?;
        Ok(Self(body::parse(&body.to_bytes())?))
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Params<T> {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refused> {
        let mistake = match Path::from_request_parts(parts, state).await {
            Ok(Path(params)) => return Ok(Self(params)),
            Err(PathRejection::FailedToDeserializePathParams(error)) => match error.into_kind() {
                ErrorKind::Message(message) | ErrorKind::DeserializeError { message, .. } => {
                    body::plain_words(&message)
                }
                _ => "the path holds a malformed id".to_owned(),
            },
            Err(_) => return Err(Reason::Internal.into()),
        };
        let look_up = matches!(parts.method, Method::GET | Method::HEAD);
        Err(Problem::new(if look_up { Reason::NotFound } else { Reason::InvalidRequest }, mistake).into())
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refused> {
        let query = axum::extract::Query::try_from_uri(&parts.uri).map_err(|mistake| {
            let text = mistake.body_text();
            let text = text.trim_start_matches("Failed to deserialize query string: ");
            Problem::invalid(match text.split_once(": ") {
                Some((field, cause)) => format!("{field}: {}", body::plain_words(cause)),
                None => body::plain_words(text),
            })
        });
        Ok(Self(query?.0))
    }
}

/// Refuses a figure that is out of its range.
pub(crate) fn within(field: &str, value: u32, min: u32, max: u32) -> Result<(), Problem> {
    let valid = (min..=max).contains(&value);
    valid.then_some(()).ok_or_else(|| Problem::invalid(format!("{field}: must be from {min} to {max}")))
}
