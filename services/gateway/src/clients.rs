//! The other services, each behind its guard.

use seckill_contract::rules::{Dependency, Rules};
use seckill_resilience::GuardRule;
use seckill_runtime::{
    ServiceContext,
    http::{Replicas, ServiceClient},
};

use crate::config::Config;

#[derive(Clone)]
pub(crate) struct Clients {
    /// For buying only, so that nothing else shares its circuit breaker and bulkhead.
    pub order: ServiceClient,
    /// For everything else that is asked of the order service.
    pub order_status: ServiceClient,
    /// For what waits on the payment provider, which is slow.
    pub checkout: ServiceClient,
    pub stock: ServiceClient,
    pub coupon: ServiceClient,
    pub notify: ServiceClient,
}

impl Clients {
    pub fn new(context: &ServiceContext, config: &Config) -> anyhow::Result<Self> {
        let client = |replicas, dependency| ServiceClient::new(replicas, context.dependencies.get(dependency));
        let order = Replicas::new(context, "SECKILL_ORDER_PEERS", &config.order_peers)?;
        let checkout = GuardRule { max_in_flight: 512, ..Rules::default().guards.order_status };
        Ok(Self {
            order: client(order.clone(), Dependency::Order),
            checkout: ServiceClient::new(order.clone(), context.dependencies.declare("checkout", checkout)),
            order_status: client(order, Dependency::OrderStatus),
            stock: client(Replicas::new(context, "SECKILL_STOCK_PEERS", &config.stock_peers)?, Dependency::Catalog),
            coupon: client(Replicas::new(context, "SECKILL_COUPON_PEERS", &config.coupon_peers)?, Dependency::Coupon),
            notify: client(Replicas::new(context, "SECKILL_NOTIFY_PEERS", &config.notify_peers)?, Dependency::Notify),
        })
    }
}
