//! How to reach a stack, and which of its processes run: what `seckill status --json` prints.

use serde::{Deserialize, Serialize};

use crate::layout::{Layout, PAYMENTS};
use crate::plan::Broker;
use crate::ports;

/// A stack's addresses, secrets and processes. The stores' addresses pass no fault proxy, so that an audit sees the
/// stores whatever the network's condition.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// The buyers' URL of every gateway, dead or alive.
    pub gateways: Vec<String>,
    /// The admin URL of the first gateway that runs.
    pub admin: String,
    /// The admin URL of every gateway.
    pub admins: Vec<String>,
    pub admin_token: String,
    pub jwt_secret: String,
    /// With a standby, this lists both hosts, the primary first.
    pub postgres_url: String,
    pub kafka_brokers: String,
    pub broker: Broker,
    pub stock_redis_url: String,
    pub limits_redis_url: String,
    /// The simulated payment provider, if the stack runs it.
    pub payments_url: Option<String>,
    /// The key to its API.
    pub stripe_key: Option<String>,
    pub processes: Vec<ProcessStatus>,
}

/// One process of a stack, dead or alive.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProcessStatus {
    pub name: String,
    /// None while the process is dead.
    pub pid: Option<u32>,
    /// Where it listens; for a service, the internal address.
    pub address: String,
    /// A service's metrics. Stores have none.
    pub metrics: Option<String>,
}

impl Layout {
    pub(crate) fn status(&self) -> Status {
        let url = |port| format!("http://{}", ports::address(port));
        let gateways = self.group("gateway");
        let admins: Vec<_> = gateways.iter().map(|gateway| url(self.port_for(gateway, "admin"))).collect();
        let living = gateways.iter().position(|gateway| self.process(gateway).is_alive());
        let processes = self.instances().into_iter().map(|instance| ProcessStatus {
            pid: self.process(&instance).pid(),
            address: ports::address(self.port(&instance)).to_string(),
            metrics: instance.is_service().then(|| url(self.port(&instance)) + "/metrics"),
            name: instance.name,
        });
        let payments_url = self.group(PAYMENTS).first().map(|provider| url(self.port(provider)));
        Status {
            gateways: gateways.iter().map(|gateway| url(self.buyers_port(gateway))).collect(),
            admin: admins.get(living.unwrap_or(0)).cloned().unwrap_or_default(),
            admins,
            admin_token: self.secret("SECKILL_ADMIN_TOKEN"),
            jwt_secret: self.secret("SECKILL_JWT_SECRET"),
            postgres_url: self.postgres_url(Self::port),
            kafka_brokers: self.addresses(&self.group("kafka"), Self::port),
            broker: self.broker,
            stock_redis_url: self.redis_url("redis-stock", Self::port),
            limits_redis_url: self.redis_url("redis-limits", Self::port),
            stripe_key: payments_url.is_some().then(|| self.secret("SECKILL_STRIPE_KEY")),
            payments_url,
            processes: processes.collect(),
        }
    }
}
