//! An Apache Kafka broker as a local process, tuned to start fast and to come back fast after a kill.

use std::fs;

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::process::{self, Process};
use crate::{ports, tools};

const CLUSTER_ID: &str = "c2Vja2lsbC1sb2NhbC0wMQ";
/// The quick compiler alone halves the CPU that a broker spends in its first minutes.
const JVM: [&str; 5] =
    ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Dlog4j2.level=WARN"];

pub(crate) struct Kafka {
    pub process: Process,
    /// Counted from 1, in the order of `controllers`.
    pub id: usize,
    pub port: u16,
    /// Where clients are told to connect: a fault proxy, or `port`.
    pub advertised: u16,
    /// Where the other brokers connect.
    pub replication: u16,
    pub controllers: Vec<u16>,
}

impl Kafka {
    pub async fn start(&self) -> Result<()> {
        self.start_with(self.settings()).await
    }

    pub async fn start_with(&self, settings: String) -> Result<()> {
        let (java, jars) = tools::kafka()?;
        let Self { process, id, .. } = self;
        // All that Kafka's formatting tool must write when the voters are fixed, without a second JVM's start.
        let mark = process.data().join("meta.properties");
        if !mark.exists() {
            fs::create_dir_all(process.data())?;
            fs::write(mark, format!("version=1\ncluster.id={CLUSTER_ID}\nnode.id={id}\n"))?;
        }
        fs::write(process.home.join("server.properties"), settings)?;

        let mut broker = process::command(java);
        broker.current_dir(&process.home).args(JVM).arg("-cp").arg(jars.join("*"));
        broker.args(["kafka.Kafka", "server.properties"]);
        process.serve(broker, &[self.port, self.replication, self.controllers[id - 1]]).await?;
        process.until_ready(|| answers(self.port)).await
    }

    pub fn settings(&self) -> String {
        let Self { id, port, advertised, replication, controllers, .. } = self;
        let voters: Vec<_> = controllers.iter().zip(1..).map(|(port, id)| format!("{id}@127.0.0.1:{port}")).collect();
        let (voters, controller, copies) = (voters.join(","), controllers[id - 1], controllers.len());
        let in_sync = copies.min(2);
        format!(
            "node.id={id}
process.roles=broker,controller
log.dirs=data
listeners=CLIENT://127.0.0.1:{port},BROKER://127.0.0.1:{replication},CONTROLLER://127.0.0.1:{controller}
advertised.listeners=CLIENT://127.0.0.1:{advertised},BROKER://127.0.0.1:{replication}
listener.security.protocol.map=CLIENT:PLAINTEXT,BROKER:PLAINTEXT,CONTROLLER:PLAINTEXT
inter.broker.listener.name=BROKER
controller.listener.names=CONTROLLER
controller.quorum.voters={voters}
auto.create.topics.enable=false
default.replication.factor={copies}
min.insync.replicas={in_sync}
offsets.topic.replication.factor={copies}
offsets.topic.num.partitions=4
group.initial.rebalance.delay.ms=0
broker.session.timeout.ms=2000
broker.heartbeat.interval.ms=500
metadata.max.idle.interval.ms=0
log.cleaner.dedupe.buffer.size=8388608
"
        )
    }
}

/// A broker opens its port early, and answers on it only once it has joined the cluster.
pub(crate) async fn answers(port: u16) -> bool {
    // Length 10, ApiVersions (18), version 0, correlation id 1, no client id.
    const REQUEST: [u8; 14] = [0, 0, 0, 10, 0, 18, 0, 0, 0, 0, 0, 1, 0xff, 0xff];
    let Ok(mut stream) = TcpStream::connect(ports::address(port)).await else { return false };
    stream.write_all(&REQUEST).await.is_ok() && stream.read_i32().await.is_ok()
}
