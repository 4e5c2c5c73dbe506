//! Each folder of `tests/stored` is what one release left in PostgreSQL, Redis and Kafka, with work under way. Every
//! later version must open it and finish that work. After changing a stored format, add a folder and keep the old ones:
//!
//!     RECORD_STORED=RELEASE cargo test -p seckill --test system stored

use std::{collections::BTreeMap, fs, path::Path, process::Command, time::Duration};

use futures_util::future::join_all;
use rdkafka::{
    Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    producer::{FutureProducer, FutureRecord},
};
use seckill_stack::Plan;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::harness::*;

const SERVICES: [&str; 5] = ["gateway-1", "order-1", "stock-1", "coupon-1", "notify-1"];
const SALE: &str = "stored";
const DRAW: &str = "stored-draw";

#[test]
fn what_each_release_stored_opens_whole_and_its_work_is_finished_on_apache_kafka() {
    let (root, plan) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored"), Plan { gateways: 1, ..Plan::default() });
    if let Some(release) = std::env::var_os("RECORD_STORED") {
        on_own_stack(plan.clone(), async |system| record(system, &root.join(release)).await);
    }
    let releases = Vec::from_iter(fs::read_dir(&root).unwrap().map(|entry| entry.unwrap().path()));
    assert!(!releases.is_empty());
    for release in releases {
        on_own_stack(plan.clone(), async |system| {
            restore(system, &release).await;
            check(system, read(&release, "orders.json")).await;
            if !release.ends_with("0.1.0") {
                check_draw(system, read(&release, "draw.json")).await;
            }
        });
    }
}

async fn check(system: &System, orders: BTreeMap<String, String>) {
    let rules = system.admin_until_ok("GET", "/rules", json!(null)).await;
    assert_eq!(
        (&rules["limits"]["sales"][SALE]["count"], &rules["switches"]["stock"]),
        (&json!(77), &json!("degraded"))
    );
    assert!(system.admin_until_ok("GET", "/rules/history", json!(null)).await["items"].as_array().unwrap().len() > 1);
    system.rules(json!({"switches": {"stock": "auto", "postgres": "auto"}})).await;

    let buyer = |name: &str| system.buyer_with(json!({"sub": name}));
    for (name, order) in &orders {
        let status = if ["paid", "cancelled"].contains(&name.as_str()) { name } else { "confirmed" };
        buyer(name).until(order, status).await;
    }
    let paid = buyer("paid");
    assert_eq!(paid.until(&orders["paid"], "paid").await["amountCents"], 700);
    assert_eq!(paid.buy_with(SALE, "key", json!({"couponCode": "KEPT"})).await.order_id(), orders["paid"]);
    assert_eq!(paid.notices(2).await, ["confirmed", "paid"]);
    assert_eq!(paid.get("/points").await.body["points"], 7);
    assert_eq!(buyer("cancelled").notices(2).await, ["cancelled", "confirmed"]);
    assert_eq!(system.admin_until_ok("GET", "/coupons/KEPT", json!(null)).await["used"], 1);
    assert_eq!(paid.get(&format!("/sales/{SALE}")).await.body["title"], "龙井茶");
    system.until_books(SALE, 6, 4).await;

    let unpaid = system.admin_until_ok("GET", &format!("/orders?saleId={SALE}&status=confirmed"), json!(null)).await;
    for order in unpaid["items"].as_array().unwrap() {
        system
            .admin_until_ok(
                "POST",
                &format!("/orders/{}/cancellation", order["orderId"].as_str().unwrap()),
                json!(null),
            )
            .await;
    }
    system.admin_until_ok("PATCH", &format!("/sales/{SALE}"), json!({"endsAt": chrono::Utc::now()})).await;
    let archive = format!("/sales/{SALE}/archive");
    eventually("it is archived", async || system.admin("PUT", &archive, json!(null)).await.ok()).await;
    system.until_books(SALE, 9, 1).await;
    assert_eq!(paid.buy_with(SALE, "key", json!({"couponCode": "KEPT"})).await.order_id(), orders["paid"]);
}

async fn check_draw(system: &System, kept: Value) {
    let [entrant, banned] = ["entrant", "banned"].map(|name| system.buyer_with(json!({"sub": name})));
    banned.buy(DRAW).await.assert_refused(403, "banned");
    crate::draws::draw_now(system, DRAW).await;
    let order = entrant.until(kept["orderId"].as_str().unwrap(), "confirmed").await;
    assert_eq!((&order["rank"], &order["currency"]), (&json!(1), &json!("JPY")));
    assert_eq!(entrant.get(&format!("/sales/{DRAW}/draw")).await.body["commitment"], kept["commitment"]);
}

/// A draw that is still open, with one entry, and a buyer who is banned.
async fn record_draw(system: &System) -> Value {
    let terms = json!({"drawAt": "2098-01-01T00:00:00Z", "endsAt": "2099-01-01T00:00:00Z", "currency": "JPY"});
    system.put_sale(DRAW, terms).await;
    system.admin_until_ok("PUT", "/buyers/banned/ban", json!(null)).await;
    let entrant = system.buyer_with(json!({"sub": "entrant"}));
    let order = entrant.buy(DRAW).await.order_id();
    json!({"orderId": order, "commitment": entrant.get(&format!("/sales/{DRAW}/draw")).await.body["commitment"]})
}

/// Each buyer is named for the state in which the copy finds their order.
async fn record(system: &System, dir: &Path) {
    system.put_sale(SALE, json!({"title": "龙井茶", "endsAt": "2099-01-01T00:00:00Z"})).await;
    system.admin_until_ok("PUT", "/coupons/KEPT", json!({"discountCents": 300, "maxUses": 5})).await;
    system.until_healthy().await;
    let draw = record_draw(system).await;
    let mut orders = BTreeMap::new();
    let mut buy = async |name: &'static str, body| {
        let buyer = system.buyer_with(json!({"sub": name}));
        let order = buyer.buy_with(SALE, "key", body).await.order_id();
        orders.insert(name, order.clone());
        (buyer, order)
    };
    let (buyer, order) = buy("paid", json!({"couponCode": "KEPT"})).await;
    buyer.until(&order, "confirmed").await;
    buyer.act(&order, "payment").await;
    buyer.notices(2).await;
    system.stack.stop("notify-1").await.unwrap();
    let (buyer, order) = buy("cancelled", json!(null)).await;
    buyer.until(&order, "confirmed").await;
    buyer.act(&order, "cancellation").await;
    system.until_books(SALE, 9, 1).await;
    let limit = json!({"count": 77, "periodMs": 1000});
    system
        .admin_until_ok(
            "PATCH",
            "/rules",
            json!({"limits": {"sales": {SALE: limit}}, "switches": {"postgres": "degraded"}}),
        )
        .await;
    tokio::time::sleep(SECOND).await;
    buy("held", json!(null)).await;
    let (_, unpublished) = buy("held in Redis alone", json!(null)).await;
    system.admin_until_ok("PATCH", "/rules", json!({"switches": {"stock": "degraded"}})).await;
    tokio::time::sleep(SECOND).await;
    buy("waiting", json!(null)).await;
    join_all(SERVICES.map(|name| system.stack.kill(name))).await.into_iter().for_each(Result::unwrap);

    let dump = Command::new("pg_dump").args(["--inserts", "--no-owner", &system.status.postgres_url]).output().unwrap();
    let dump = String::from_utf8(dump.stdout).unwrap();
    let statements = dump.lines().filter(|line| !(line.is_empty() || line.starts_with(['-', '\\'])));
    fs::create_dir_all(dir).unwrap();
    fs::write(dir.join("postgres.sql"), String::from_iter(statements.map(|line| format!("{line}\n")))).unwrap();
    write(dir, "redis.json", json!(redis_commands(system)));
    write(
        dir,
        "kafka.json",
        kafka_records(system).into_iter().filter(|[_, key, _]| *key != unpublished).map(|it| json!(it)).collect(),
    );
    write(dir, "orders.json", json!(orders));
    write(dir, "draw.json", draw);
}

async fn restore(system: &System, dir: &Path) {
    join_all(SERVICES.map(|name| system.stack.stop(name))).await.into_iter().for_each(Result::unwrap);
    let mut db = PgConnection::connect(&system.status.postgres_url).await.unwrap();
    let sql = fs::read_to_string(dir.join("postgres.sql")).unwrap();
    let sql = format!("DROP SCHEMA gateway, orders, stock, coupon, notify CASCADE; {sql}");
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut db).await.unwrap();
    if !dir.ends_with("0.1.0") {
        // Or the copy's notices would outlive their retention one day.
        sqlx::raw_sql("UPDATE notify.retention SET began_at = now()").execute(&mut db).await.unwrap();
    }

    system.stack.wipe("redis-limits").await.unwrap();
    system.stack.start("redis-limits").await.unwrap();
    system.stock_redis(&["FLUSHALL"]).await;
    for command in read::<Vec<Vec<String>>>(dir, "redis.json") {
        system.stock_redis(&Vec::from_iter(command.iter().map(String::as_str))).await;
    }
    let producer: FutureProducer = system.kafka().create().unwrap();
    for [topic, key, payload] in read::<Vec<[String; 3]>>(dir, "kafka.json") {
        producer.send(FutureRecord::to(&topic).key(&key).payload(&payload), Duration::ZERO).await.unwrap();
    }
    join_all(SERVICES.map(|name| system.stack.start(name))).await.into_iter().for_each(Result::unwrap);
}

fn redis_commands(system: &System) -> Vec<Vec<String>> {
    let mut redis = redis::Client::open(system.status.stock_redis_url.as_str()).unwrap().get_connection().unwrap();
    let mut ask = |words: &[&str]| match redis::cmd(words[0]).arg(&words[1..]).query(&mut redis).unwrap() {
        redis::Value::SimpleString(word) => vec![word],
        list => redis::from_redis_value::<Vec<String>>(list).unwrap(),
    };
    let mut commands = Vec::new();
    for key in ask(&["KEYS", "*"]) {
        let (verb, values) = match ask(&["TYPE", &key])[0].as_str() {
            "hash" => ("HSET", ask(&["HGETALL", &key])),
            "list" => ("RPUSH", ask(&["LRANGE", &key, "0", "-1"])),
            "zset" => ("ZADD", ask(&["ZRANGE", &key, "0", "-1", "WITHSCORES"]).into_iter().rev().collect()),
            other => panic!("{key} is a {other}, which this cannot copy"),
        };
        commands.push([verb.to_owned(), key].into_iter().chain(values).collect());
    }
    commands
}

fn kafka_records(system: &System) -> Vec<[String; 3]> {
    let reader: BaseConsumer = system.kafka().set("group.id", "copy").create().unwrap();
    let mut all = TopicPartitionList::new();
    for topic in ["seckill.requests", "seckill.waiting", "seckill.events"] {
        all.add_partition_range(topic, 0, 3);
    }
    all.set_all_offsets(Offset::Beginning).unwrap();
    reader.assign(&all).unwrap();
    let text = |bytes: Option<&[u8]>| String::from_utf8(bytes.unwrap().to_vec()).unwrap();
    let records = std::iter::from_fn(|| reader.poll(3 * SECOND)).map(Result::unwrap);
    records.map(|record| [record.topic().to_owned(), text(record.key()), text(record.payload())]).collect()
}

fn read<T: serde::de::DeserializeOwned>(dir: &Path, file: &str) -> T {
    serde_json::from_slice(&fs::read(dir.join(file)).unwrap()).unwrap()
}

fn write(dir: &Path, file: &str, value: Value) {
    fs::write(dir.join(file), format!("{value:#}\n")).unwrap();
}
