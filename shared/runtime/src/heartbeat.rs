//! Tells every gateway that this replica lives, and brings back newer rules. No store is involved, so a switch
//! reaches every replica whichever store is down.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use seckill_contract::{internal::fleet::Heartbeat, rules::UNREADABLE};
use seckill_resilience::{Limit, LocalLimiter};

use crate::{
    ReadinessCheck, ServiceContext,
    http::{Replicas, RequestContext, wrong_token},
};

const PERIOD: Duration = Duration::from_millis(250);
const LOG_EVERY: Duration = Duration::from_secs(10);

/// Sends this replica's heartbeats.
#[derive(Clone)]
pub(crate) struct Heartbeats {
    context: ServiceContext,
    gateways: Replicas,
    port: u16,
    heard: ReadinessCheck,
    log_limiter: Arc<LocalLimiter>,
}

impl Heartbeats {
    pub(crate) fn start(context: &ServiceContext, port: u16) -> anyhow::Result<Self> {
        let gateways = Replicas::new(context, "SECKILL_GATEWAY_PEERS", &context.settings().gateway_peers)?;
        let heard = context.readiness.waived_check("heartbeat");
        let heartbeats = Self { context: context.clone(), gateways, port, heard, log_limiter: Arc::default() };
        context.tasks.every(PERIOD, heartbeats.clone(), Self::send);
        Ok(heartbeats)
    }

    /// One heartbeat to every gateway. After shutdown, a last one tells them that this replica has not been lost.
    pub(crate) async fn send(self) {
        let Self { context, gateways, port, heard, log_limiter } = &self;
        let heartbeat = &Heartbeat {
            name: context.name().to_owned(),
            service: context.service(),
            port: *port,
            ready: context.readiness.pending().is_empty(),
            demo: context.is_demo(),
            draining: context.tasks.is_draining(),
            rules: context.rules.stamp(),
        };
        let request = &RequestContext::within(2 * PERIOD);
        let exchange = |gateway| async move {
            match gateways.send_to(gateway, heartbeat, request).await {
                Ok(Ok(news)) => {
                    heard.pass();
                    news.rules.into_iter().for_each(|rules| context.rules.adopt(rules));
                    context.fault_injector.adopt(news.faults);
                }
                // A gateway that is busy or down misses this heartbeat, and nothing else.
                Ok(Err(_)) => {}
                Err(error) => {
                    if error == wrong_token() || error.detail().starts_with(UNREADABLE) {
                        heard.refuse(&error);
                    }
                    if log_limiter.check(&Limit::new(1, LOG_EVERY)).is_ok() {
                        tracing::warn!(%gateway, %error, "a heartbeat was not heard");
                    }
                }
            }
        };
        join_all(gateways.all().into_iter().map(exchange)).await;
    }
}
