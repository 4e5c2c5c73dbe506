//! What a Redis URL names, and how to connect to it.

use anyhow::{Context, bail, ensure};
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisResult,
    aio::MultiplexedConnection, cluster::ClusterClient, io::tcp::TcpSettings,
};
use tokio::time::timeout;

use super::{CONNECT_TIMEOUT, Connected, RedisConnection};
use crate::stores::url::one_per_host;

pub(super) enum Topology {
    Single(ConnectionInfo),
    Sentinel { sentinels: Vec<ConnectionInfo>, master: String },
    Cluster(Box<ClusterClient>),
}

impl Topology {
    pub fn parse(url: &str) -> anyhow::Result<Self> {
        let (scheme, rest) = url.split_once("://").context("write it as redis://HOST:PORT")?;
        let (scheme, kind) = scheme.split_once('+').unwrap_or((scheme, ""));
        let nodelay = TcpSettings::default().set_nodelay(true);
        let servers = |rest: &str| -> RedisResult<Vec<ConnectionInfo>> {
            let server = |url: String| Ok(url.into_connection_info()?.set_tcp_settings(nodelay.clone()));
            one_per_host(&format!("{scheme}://{rest}")).into_iter().map(server).collect()
        };
        Ok(match kind {
            "" => {
                let mut servers = servers(rest)?;
                ensure!(servers.len() == 1, "several hosts need redis+sentinel:// or redis+cluster://");
                Self::Single(servers.remove(0))
            }
            "sentinel" => {
                let named = rest.split_once('/').filter(|(_, master)| !master.is_empty());
                let (hosts, master) = named.context("end a Sentinel URL with /MASTER_NAME")?;
                Self::Sentinel { sentinels: servers(hosts)?, master: master.to_owned() }
            }
            "cluster" => {
                let client = ClusterClient::builder(servers(rest)?).tcp_settings(nodelay.clone());
                let client = client.connection_timeout(CONNECT_TIMEOUT).response_timeout(CONNECT_TIMEOUT);
                Self::Cluster(Box::new(client.retries(2).min_retry_wait(10).max_retry_wait(100).build()?))
            }
            _ => bail!("only +sentinel and +cluster can follow redis or rediss"),
        })
    }

    /// The one server to talk to. A cluster has none.
    pub async fn server(&self) -> anyhow::Result<Option<ConnectionInfo>> {
        let (sentinels, master) = match self {
            Self::Single(server) => return Ok(Some(server.clone())),
            Self::Cluster(_) => return Ok(None),
            Self::Sentinel { sentinels, master } => (sentinels, master),
        };
        let ask = |sentinel: &ConnectionInfo| {
            let sentinel = sentinel.clone();
            Box::pin(async move {
                let mut command = redis::cmd("SENTINEL");
                let command = command.arg("GET-MASTER-ADDR-BY-NAME").arg(master);
                let found: Option<(String, u16)> = command.query_async(&mut connect(sentinel.clone()).await?).await?;
                let found = found.with_context(|| format!("it knows no master named {master}"))?;
                // The master is reached as the Sentinels are: the same password, and TLS or not.
                let mut address = sentinel.addr().clone();
                if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } = &mut address {
                    (*host, *port) = found;
                }
                anyhow::Ok(sentinel.set_addr(address))
            })
        };
        let first = futures_util::future::select_ok(sentinels.iter().map(ask));
        let (master, _) = timeout(CONNECT_TIMEOUT, first).await.context("no Sentinel answers")?.context("Sentinel")?;
        Ok(Some(master))
    }

    pub async fn connect(&self, server: Option<ConnectionInfo>) -> anyhow::Result<RedisConnection> {
        Ok(RedisConnection(match self {
            Self::Cluster(client) => {
                Connected::Cluster(timeout(3 * CONNECT_TIMEOUT, client.get_async_connection()).await??)
            }
            _ => Connected::Server(connect(server.context("no Sentinel names a master")?).await?),
        }))
    }
}

async fn connect(server: ConnectionInfo) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new().set_connection_timeout(Some(CONNECT_TIMEOUT)).set_response_timeout(None);
    Client::open(server)?.get_multiplexed_async_connection_with_config(&config).await
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn fuzzed_sentinel_urls_give_each_host_the_password(
            hosts in prop::collection::vec(("[a-z][a-z.]{0,5}[a-z]", 1..=u16::MAX), 1..4),
            (password, name) in ("[a-zA-Z0-9,+:@]{1,8}", "[a-z-]{0,3}"),
        ) {
            let list = Vec::from_iter(hosts.iter().map(|(host, port)| format!("{host}:{port}"))).join(", ");
            match Topology::parse(&format!("redis+sentinel://:{password}@{list}/{name}")) {
                Ok(Topology::Sentinel { sentinels, master }) => {
                    let addresses = Vec::from_iter(sentinels.iter().map(|sentinel| sentinel.addr().to_string()));
                    prop_assert_eq!((addresses.join(", "), master), (list, name.clone()));
                    prop_assert!(sentinels.iter().all(|it| it.redis_settings().password() == Some(&password)));
                    prop_assert!(!name.is_empty());
                }
                _ => prop_assert!(name.is_empty()),
            }
        }

        #[test]
        fn fuzzed_urls_never_put_their_password_in_an_error(
            url in r"(redis|rediss|http)(\+(cluster|sentinel|x))?:/{1,2}:hunter2([a-z0-9:,@/?#%\[\] ]|\PC){0,12}",
        ) {
            let error = Topology::parse(&url).err().map(|error| format!("{error:#}")).unwrap_or_default();
            prop_assert!(!error.contains("hunter2"), "{}", error);
        }
    }
}
