//! Against librdkafka's mock cluster, which unlike a real broker can be told how to answer.

use clap::{Args, FromArgMatches};
use rdkafka::{
    mocking::MockCluster,
    types::{RDKafkaApiKey, RDKafkaRespErr},
};
use seckill_contract::{
    operations::Service,
    topics::{DEAD_LETTERS, Partitioning, Topic},
};
use seckill_resilience::Deadline;
use seckill_runtime::Settings;
use tokio::{sync::mpsc, time::timeout};

use super::*;
use crate::{KafkaSettings, kafka::Record};

const WORDS: Topic = Topic::new("words", Partitioning::Single);
const PATIENCE: Duration = Duration::from_secs(60);

async fn with_one_word(brokers: String, settings: &str) -> Kafka {
    let words = [
        "test",
        "--demo",
        "--postgres-url=",
        "--gateway-peers=",
        "--kafka-brokers",
        &brokers,
        "--kafka-settings",
        settings,
    ];
    let matches =
        KafkaSettings::augment_args(Settings::augment_args(clap::Command::new("test"))).get_matches_from(words);
    let context = ServiceContext::new(Service::Notify, &Settings::from_arg_matches(&matches).unwrap()).unwrap();
    let kafka = Kafka::open(&context, &KafkaSettings::from_arg_matches(&matches).unwrap()).unwrap();
    let word = "tea".repeat(100);
    let publish = || kafka.publish(Deadline::after(PATIENCE), WORDS, [("key", &word)]);
    timeout(PATIENCE, retry_forever(publish)).await.expect("the word is published");
    kafka
}

fn cluster() -> MockCluster<'static, rdkafka::producer::DefaultProducerContext> {
    let cluster = MockCluster::new(1).unwrap();
    for topic in [WORDS, DEAD_LETTERS] {
        cluster.create_topic(topic.name, 1, 1).unwrap();
    }
    cluster
}

#[tokio::test]
async fn a_compressed_record_of_any_type_is_read() {
    let cluster = cluster();
    let kafka = with_one_word(cluster.bootstrap_servers(), "compression.codec=zstd").await;
    let (read, mut batches) = mpsc::unbounded_channel();
    let handle =
        |read: mpsc::UnboundedSender<_>, words: Vec<String>| async move { read.send(words).map_err(CallError::failed) };
    kafka.consume(Subscription::new(WORDS.group("readers")), read, handle).unwrap();
    assert_eq!(timeout(PATIENCE, batches.recv()).await.unwrap().unwrap(), ["tea".repeat(100)]);
}

#[tokio::test]
async fn a_client_that_asked_the_wrong_broker_for_its_offsets_is_given_up_without_the_watchdog() {
    let cluster = cluster();
    let kafka = with_one_word(cluster.bootstrap_servers(), "").await;
    cluster.request_errors(RDKafkaApiKey::OffsetFetch, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_COORDINATOR]);
    let subscription = Subscription::new(WORDS.group("readers"));
    let consumer = kafka.subscribe(&subscription).unwrap();

    let never_measured = kafka.backlog(subscription.group).unwrap();
    let mut batch = Batch::new(|_| None::<String>, |_| async { panic!("it recovered by itself") });
    let reading = kafka.read(&consumer, &subscription, &never_measured, &mut batch);
    let cause = timeout(PATIENCE, reading).await.expect("the client is given up");
    assert!(cause.contains("NotCoordinator"), "{cause}");
    assert_eq!(consumer.assignment().unwrap().count(), 1);
    let any_record = async { while consumer.recv().await.is_err() {} };
    assert!(timeout(Duration::from_secs(3), any_record).await.is_err(), "it was not stuck after all");
}

#[tokio::test]
async fn a_client_that_reads_one_partition_and_not_the_other_is_given_up() {
    const PAIR: Topic = Topic::new("pair", Partitioning::RoundRobin);
    let cluster = cluster();
    cluster.create_topic(PAIR.name, 2, 1).unwrap();
    let kafka = with_one_word(cluster.bootstrap_servers(), "").await;
    let write = |partition| kafka.send(Record::to(PAIR.name).partition(partition).payload(b"\"tea\""));
    let subscription = Subscription::new(PAIR.group("readers"));
    let (consumer, backlog) = (kafka.subscribe(&subscription).unwrap(), kafka.backlog(subscription.group).unwrap());

    let strand_one = async {
        while consumer.assignment().unwrap().count() < 2 {
            sleep(Duration::from_millis(50)).await;
        }
        let mut second = TopicPartitionList::new();
        second.add_partition(PAIR.name, 1);
        consumer.pause(&second).unwrap();
        write(1).await.unwrap();
        loop {
            write(0).await.unwrap();
            let _ = backlog.measure().await;
            sleep(Duration::from_millis(300)).await;
        }
    };
    let mut batch = Batch::new(|_| None::<String>, |_| async { Ok(()) });
    let reading = timeout(PATIENCE, kafka.read(&consumer, &subscription, &backlog, &mut batch));
    tokio::select! {
        cause = reading => assert!(cause.expect("the client is given up").contains("partition 1")),
        () = strand_one => {}
    }
}

#[tokio::test]
async fn an_idle_topic_is_left_alone_until_its_time_is_up_or_its_reader_gets_a_record() {
    let cluster = cluster();
    let kafka = with_one_word(cluster.bootstrap_servers(), "").await;
    let empty = Topic::new("empty", Partitioning::Single);
    cluster.create_topic(empty.name, 1, 1).unwrap();
    let subscription = Subscription::new(empty.group("readers"));
    let (backlog, began) = (kafka.backlog(subscription.group).unwrap(), Instant::now());
    let busy = kafka.backlog(WORDS.group("readers")).unwrap();
    let found_idle = async {
        while !backlog.is_idle(began) || busy.measure().await.is_err() {
            backlog.clone().watch().await;
        }
    };
    timeout(PATIENCE, found_idle).await.expect("it is found idle");
    assert!(!busy.is_idle(began));
    assert!(!backlog.is_idle(Instant::now() + Duration::from_secs(3)));

    let publish = || kafka.publish(Deadline::after(PATIENCE), empty, [("key", &"tea")]);
    timeout(PATIENCE, retry_forever(publish)).await.expect("the word is published");
    let consumer = kafka.subscribe(&subscription).unwrap();
    let mut batch = Batch::new(|_| None::<String>, |_| std::future::pending());
    let woken = async {
        while backlog.is_idle(began) {
            sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::select! {
        cause = kafka.read(&consumer, &subscription, &backlog, &mut batch) => panic!("{cause}"),
        woken = timeout(PATIENCE, woken) => woken.expect("the record ends the idle time"),
    }
}
