//! An operator's calls to another service. They go past its guard, so that no rule or switch can stop them.

use std::{str::FromStr, time::Duration};

use seckill_contract::{
    Call,
    error::{Problem, Reason},
};
use seckill_runtime::http::{RequestContext, ServiceClient};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::http::shortened;

/// The query of a list that comes in pages.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Cursor {
    /// The last page's `nextCursor`.
    pub cursor: Option<String>,
}

impl Cursor {
    pub fn parse<T: FromStr>(self) -> Result<Option<T>, Problem> {
        let place = self.cursor.filter(|text| !text.is_empty()).map(|text| text.parse()).transpose();
        place.map_err(|_| Problem::invalid("cursor: must be the nextCursor of an earlier page"))
    }
}

pub(super) async fn command<C: Call>(
    client: &ServiceClient,
    call: &C,
    request: &RequestContext,
) -> Result<C::Reply, Problem> {
    client.command(call, &shortened(request, Duration::MAX)).await
}

/// A command that only reads, and so has no outcome to be unsure of.
pub(super) async fn look_up<C: Call>(
    client: &ServiceClient,
    call: &C,
    request: &RequestContext,
) -> Result<C::Reply, Problem> {
    let unavailable = |no: Problem| if no.reason == Reason::OutcomeUnknown { Reason::Unavailable.into() } else { no };
    command(client, call, request).await.map_err(unavailable)
}
