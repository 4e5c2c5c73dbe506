//! Extracts the buyer from a request's token, or refuses it with `401`.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use chrono::Utc;
use http::request::Parts;
use seckill_contract::{BuyerId, error::Reason, operations::Step};

use crate::{
    buyers::purchase::Purchases,
    http::{AtStep, Refused},
    identity::{Buyer, Identity},
};

/// The buyer whose token came with the request.
pub(in crate::buyers) struct SignedIn(pub BuyerId);

impl<S: Sync> FromRequestParts<S> for SignedIn {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refused> {
        let identity: &Arc<Identity> = parts.extensions.get().ok_or(Reason::Internal)?;
        Ok(Self(verify(identity, parts)?.id.parse().map_err(|_| Reason::Unauthorized)?))
    }
}

impl FromRequestParts<Arc<Purchases>> for Buyer<'static> {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, purchases: &Arc<Purchases>) -> Result<Self, Refused> {
        // A layer may have checked the token already.
        parts.extensions.remove().map_or_else(|| verify(&purchases.identity, parts), Ok)
    }
}

fn verify(identity: &Identity, parts: &Parts) -> Result<Buyer<'static>, Refused> {
    identity.verify(&parts.headers, &mut [0; _], Utc::now()).map(Buyer::into_owned).at(Step::SignIn)
}
