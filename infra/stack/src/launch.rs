//! Starts and stops a layout's processes. Starting one that runs only waits until it is ready.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::{join_all, try_join_all};
use nix::sys::signal::Signal;

use crate::kafka::{self, Kafka};
use crate::layout::{Instance, Layout, PAYMENTS, REDIS_ROLES, SERVICES};
use crate::plan::{Broker, Ha};
use crate::postgres::Postgres;
use crate::{ports, tools};

/// Longer than a service takes to drain.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

impl Layout {
    /// Finds what would stop the stack from starting, before anything is started.
    pub(crate) fn check(&self) -> Result<()> {
        tools::redis()?;
        tools::postgres()?;
        for gateway in self.group("gateway") {
            for port in [self.buyers_port(&gateway), self.port_for(&gateway, "admin")] {
                ensure!(
                    ports::is_free(port),
                    "port {port} is taken or not allowed: stop what holds it, or choose another with --port (0 picks free ones)"
                );
            }
        }
        Ok(())
    }

    /// Services wait for their stores by themselves, so everything starts at once.
    pub(crate) async fn start_all(&self) -> Result<()> {
        let redis = async {
            match self.plan.ha {
                None => self.start_groups(&REDIS_ROLES).await,
                Some(Ha::Sentinel) => self.start_with_sentinels().await,
                Some(Ha::Cluster) => try_join_all(REDIS_ROLES.map(|role| self.start_cluster(role))).await.map(drop),
            }
        };
        let postgres = async {
            let mut instances = self.group("postgres");
            instances.sort_by_key(|instance| instance.number != self.postgres_primary);
            for instance in &instances {
                self.start(instance).await?;
            }
            Ok(())
        };
        tokio::try_join!(self.start_groups(&["kafka", PAYMENTS]), postgres, redis, self.start_groups(&SERVICES))
            .map(drop)
    }

    pub(crate) async fn start_groups(&self, groups: &[&'static str]) -> Result<()> {
        let instances: Vec<_> = groups.iter().flat_map(|group| self.group(group)).collect();
        try_join_all(instances.iter().map(|instance| self.start(instance))).await.map(drop)
    }

    pub(crate) async fn start(&self, instance: &Instance) -> Result<()> {
        self.process(instance).signal_tree(Signal::SIGCONT);
        match instance.group {
            "redis-stock" | "redis-limits" => self.start_redis(instance).await,
            "sentinel" => self.start_sentinel(instance).await,
            "postgres" if instance.number == self.postgres_primary => self.postgres(instance).start_primary().await,
            "postgres" => self.postgres(instance).start_standby(&self.postgres(&self.primary())).await,
            "kafka" if self.broker == Broker::Embedded => self.start_embedded_broker(instance).await,
            "kafka" => self.kafka(instance).start().await,
            PAYMENTS => self.start_payments(instance).await,
            _ => self.start_service(instance).await,
        }
    }

    pub(crate) async fn stop(&self, instance: &Instance, grace: Option<Duration>) -> Result<()> {
        // After SIGTERM, PostgreSQL would wait for every client to leave.
        let signal = if instance.group == "postgres" { Signal::SIGINT } else { Signal::SIGTERM };
        self.process(instance).stop(signal, grace.unwrap_or(STOP_TIMEOUT)).await
    }

    /// Services go first, and drain into stores that are still there.
    pub(crate) async fn stop_all(&self) -> Result<()> {
        let (services, stores): (Vec<_>, Vec<_>) = self.instances().into_iter().partition(Instance::is_service);
        for store in &stores {
            self.process(store).signal_tree(Signal::SIGCONT);
        }
        let mut outcomes = join_all(services.iter().map(|instance| self.stop(instance, None))).await;
        // The last of several brokers waits in vain to hand its partitions over. What it has written is safe.
        let grace = |instance: &Instance| (instance.group == "kafka").then_some(Duration::from_secs(3));
        outcomes.extend(join_all(stores.iter().map(|instance| self.stop(instance, grace(instance)))).await);
        outcomes.into_iter().collect()
    }

    pub(crate) fn primary(&self) -> Instance {
        self.group("postgres").swap_remove(self.postgres_primary - 1)
    }

    pub(crate) fn postgres(&self, instance: &Instance) -> Postgres {
        Postgres {
            process: self.process(instance),
            port: self.port(instance),
            password: self.postgres_password.clone(),
        }
    }

    fn kafka(&self, instance: &Instance) -> Kafka {
        Kafka {
            process: self.process(instance),
            id: instance.number,
            port: self.port(instance),
            advertised: self.front(instance),
            replication: self.port_for(instance, "replication"),
            controllers: self.group("kafka").iter().map(|voter| self.port_for(voter, "controller")).collect(),
        }
    }

    async fn start_embedded_broker(&self, instance: &Instance) -> Result<()> {
        let (process, port) = (self.process(instance), self.port(instance));
        process.serve(self.seckill(&["embedded-broker", &ports::address(port).to_string()])?, &[port]).await?;
        process.until_ready(|| kafka::answers(port)).await
    }
}
