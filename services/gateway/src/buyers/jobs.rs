//! This side's background work. All of it only reads, and each replica does it for itself.

use std::{sync::Arc, time::Duration};

use seckill_contract::internal::fleet::Ping;
use seckill_runtime::{
    Tasks,
    http::{RequestContext, ServiceClient},
};
use tokio::time::sleep;

use super::{degradation::Degradation, limits::Limits};
use crate::{catalog::Catalog, clients::Clients, fleet::Fleet, request_id::RequestIds};

const SECOND: Duration = Duration::from_secs(1);
const OFTEN: Duration = Duration::from_millis(250);

/// Lets circuit breakers open and close with no traffic, so that a `202` can say what is degraded.
pub(super) fn keep_breakers_current(tasks: &Tasks, clients: &Clients) {
    tasks.spawn(keep_pinging(clients.coupon.clone()));
    tasks.spawn(keep_pinging(clients.notify.clone()));
    for client in [&clients.order, &clients.order_status, &clients.checkout] {
        // While the breaker is closed, quick pings would water down the share of slow purchases.
        tasks.every(OFTEN, client.clone(), |client| async move {
            if client.dependency.is_degraded() {
                ping(&client).await;
            }
        });
    }
}

/// Tells the limits and the degradation how many gateways there are, how much traffic, and how the stores are doing.
pub(super) fn follow_load(
    tasks: &Tasks,
    limits: &Arc<Limits>,
    degradation: &Arc<Degradation>,
    catalog: &Arc<Catalog>,
    fleet: &Arc<Fleet>,
    purchase_ids: &Arc<RequestIds>,
) {
    tasks.every(OFTEN, (limits.clone(), fleet.clone()), |(limits, fleet)| async move {
        limits.store.set_replicas(fleet.gateways());
    });
    tasks.every(SECOND, (limits.clone(), catalog.clone()), |(limits, catalog)| async move {
        limits.adapt(catalog.snapshot().as_ref());
    });
    tasks.every(OFTEN, degradation.clone(), |degradation| async move { degradation.report() });
    let state = (degradation.clone(), purchase_ids.clone(), fleet.clone());
    tasks.every(SECOND, state, |(degradation, purchase_ids, fleet)| async move {
        degradation.measure_traffic(purchase_ids.issued(), fleet.gateways());
    });
}

async fn keep_pinging(client: ServiceClient) {
    client.until_started(&Ping {}, |_| true).await;
    loop {
        tokio::join!(ping(&client), sleep(SECOND));
    }
}

async fn ping(client: &ServiceClient) {
    // The breaker has heard the outcome, and nobody else needs it.
    let _ = client.call(&Ping {}, &RequestContext::background()).await;
}
