//! A service as a local process: the settings that tie it to its stores and peers, and the test of its readiness.

use std::net::SocketAddr;
use std::process::Command;

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::layout::{Instance, Layout, PAYMENTS, SERVICES};
use crate::plan::Ha;
use crate::{ports, postgres, process};

/// The demo's secrets, which services refuse outside demo mode.
const SECRETS: [(&str, &str); 4] = [
    ("SECKILL_ADMIN_TOKEN", "seckill-demo-admin-token"),
    ("SECKILL_JWT_SECRET", "seckill-demo-jwt-secret"),
    ("SECKILL_INTERNAL_TOKEN", "seckill-demo-internal-token"),
    ("SECKILL_ORDER_ID_SECRET", "seckill-demo-order-id-secret"),
];

/// The simulated payment provider's.
const PAYMENT_SECRETS: [(&str, &str); 2] =
    [("SECKILL_STRIPE_KEY", "sk_test_seckill_demo"), ("SECKILL_STRIPE_WEBHOOK_SECRET", "whsec_seckill_demo")];

/// Chooses the port by which a process is reached: [`Layout::front`] or [`Layout::port`].
pub(crate) type Route = fn(&Layout, &Instance) -> u16;

impl Layout {
    pub(crate) async fn start_service(&self, instance: &Instance) -> Result<()> {
        let mut command = self.seckill(&["serve", instance.group])?;
        command.envs(SECRETS);
        command.envs(self.group(PAYMENTS).iter().flat_map(|_| PAYMENT_SECRETS));
        command.envs(self.settings(instance).into_iter().map(|(name, value)| (format!("SECKILL_{name}"), value)));
        command.envs(self.plan.env.iter().cloned());
        let mut listens = vec![self.port(instance)];
        if instance.group == "gateway" {
            listens.extend(["public", "admin"].map(|purpose| self.port_for(instance, purpose)));
        }
        let process = self.process(instance);
        process.serve(command, &listens).await?;
        process.until_ready(|| is_ready(ports::address(self.port(instance)))).await
    }

    pub(crate) async fn start_payments(&self, instance: &Instance) -> Result<()> {
        let (mut command, address) = (self.seckill(&[PAYMENTS])?, ports::address(self.port(instance)));
        let webhook =
            |gateway| format!("http://{}/api/v1/payments/webhook", ports::address(self.buyers_port(&gateway)));
        command.args(["--listen", &address.to_string()]).arg("--journal").arg(self.dir.join("payments.jsonl"));
        command.args(
            self.group("gateway").into_iter().flat_map(|gateway| ["--webhook-urls".to_owned(), webhook(gateway)]),
        );
        command.envs(PAYMENT_SECRETS).envs(self.plan.env.iter().cloned());
        let process = self.process(instance);
        process.serve(command, &[address.port()]).await?;
        process.until_ready(|| is_ready(address)).await
    }

    pub(crate) fn seckill(&self, words: &[&str]) -> Result<Command> {
        let binary = self.plan.binary.clone().filter(|binary| binary.is_file());
        let mut command = process::command(binary.map_or_else(std::env::current_exe, Ok)?);
        command.args(words);
        Ok(command)
    }

    pub(crate) fn secret(&self, name: &str) -> String {
        let given = self.plan.env.iter().rev().map(|(name, value)| (name.as_str(), value.as_str()));
        given
            .chain(SECRETS)
            .chain(PAYMENT_SECRETS)
            .find(|secret| secret.0 == name)
            .map(|secret| secret.1.to_owned())
            .unwrap_or_default()
    }

    fn settings(&self, instance: &Instance) -> Vec<(String, String)> {
        let listen = |port| ports::address(port).to_string();
        let mut settings = vec![
            ("NAME", instance.name.clone()),
            ("DEMO", "1".to_owned()),
            ("LISTEN", listen(self.port(instance))),
            ("POSTGRES_URL", self.postgres_url(Self::front)),
            ("STOCK_REDIS_URL", self.redis_url("redis-stock", Self::front)),
            ("KAFKA_BROKERS", self.addresses(&self.group("kafka"), Self::front)),
            ("KAFKA_REPLICATION", self.group("kafka").len().to_string()),
        ];
        // Everything shares this machine, and threads beyond a service's share of it would only wake each other.
        if std::env::var_os("SECKILL_THREADS").is_none() {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            settings.push(("THREADS", (cores / 2).max(1).to_string()));
        }
        if instance.group == "gateway" {
            let limits = match self.proxies_limits_by_caller() {
                true => format!("redis://{}", listen(self.port_for(instance, "limits-proxy"))),
                false => self.redis_url("redis-limits", Self::front),
            };
            settings.push(("LIMITS_REDIS_URL", limits));
            settings.push(("PUBLIC_LISTEN", listen(self.port_for(instance, "public"))));
            settings.push(("ADMIN_LISTEN", listen(self.port_for(instance, "admin"))));
        }
        if let Some(standby) = self.group("postgres").iter().find(|instance| instance.number != self.postgres_primary) {
            settings.push(("POSTGRES_REPLICA_URL", postgres::url(&self.postgres_password, &[self.front(standby)])));
        }
        for provider in self.group(PAYMENTS) {
            settings.push(("STRIPE_URL", format!("http://{}", listen(self.front(&provider)))));
            settings.push(("SIMULATED_PAYMENTS_URL", format!("http://{}", listen(self.port(&provider)))));
            settings.push(("PAYMENT_CALLS_PER_SECOND", "100".to_owned()));
        }
        let peers =
            SERVICES.map(|peer| (peer.to_uppercase() + "_PEERS", self.addresses(&self.slots(peer), Self::front)));
        settings.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(peers).collect()
    }

    /// Lists the primary first.
    pub(crate) fn postgres_url(&self, route: Route) -> String {
        let mut instances = self.group("postgres");
        instances.sort_by_key(|instance| instance.number != self.postgres_primary);
        postgres::url(
            &self.postgres_password,
            &instances.iter().map(|instance| route(self, instance)).collect::<Vec<_>>(),
        )
    }

    pub(crate) fn redis_url(&self, role: &'static str, route: Route) -> String {
        match self.plan.ha {
            None => format!("redis://{}", self.addresses(&self.group(role), route)),
            Some(Ha::Cluster) => format!("redis+cluster://{}", self.addresses(&self.group(role), route)),
            Some(Ha::Sentinel) => format!("redis+sentinel://{}/{role}", self.addresses(&self.group("sentinel"), route)),
        }
    }

    pub(crate) fn addresses(&self, instances: &[Instance], route: Route) -> String {
        instances.iter().map(|instance| ports::address(route(self, instance)).to_string()).collect::<Vec<_>>().join(",")
    }
}

async fn is_ready(address: SocketAddr) -> bool {
    let Ok(mut stream) = TcpStream::connect(address).await else { return false };
    let mut reply = Vec::new();
    stream.write_all(b"GET /readyz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").await.is_ok()
        && stream.read_to_end(&mut reply).await.is_ok()
        && reply.starts_with(b"HTTP/1.1 200")
}
