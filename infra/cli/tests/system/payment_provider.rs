//! Two order replicas that are built, as an adopter's would be, around a payment provider of their own.

use std::{
    env,
    fs::{self, OpenOptions},
    io::Write,
    path::{Path, PathBuf},
    process::Stdio,
};

use clap::Parser;
use futures_util::future::BoxFuture;
use seckill_contract::{Cents, OrderId, Problem};
use seckill_order::Payments;
use seckill_stack::Plan;
use tokio::process::{Child, Command};

use crate::harness::*;

/// Names the file in which the provider lists what it has settled. With it set, the test's process is a replica.
const SETTLED_FILE: &str = "SECKILL_TEST_SETTLED_FILE";
/// The provider refuses to settle the orders whose ids begin with this.
const REFUSED: &str = "bad0bad0";
/// The provider takes four seconds to charge this.
const SLOW_AMOUNT: i64 = 4_444;

#[test]
fn debts_that_the_provider_refuses_back_off_while_each_later_one_is_settled_once_and_a_slow_charge_keeps_its_order() {
    if let Some(settled) = env::var_os(SETTLED_FILE) {
        seckill_order::main_with(Cli::parse_from(["order"]).config, Provider { settled: settled.into() });
        return;
    }
    on_own_stack(Plan { gateways: 1, ..Plan::default() }, async |system| {
        let settled = tempfile::NamedTempFile::new().unwrap();
        system.stack.add("order").await.unwrap();
        let _replicas =
            [replace(system, "order-1", settled.path()).await, replace(system, "order-2", settled.path()).await];

        owe(system, REFUSED, 500).await;
        let fewest_attempts = "SELECT min(attempts)::bigint FROM orders.debts";
        until("the refused have been retried", async || system.sql(fewest_attempts.to_owned()).await >= 2).await;
        owe(system, "600d600d", 1_500).await;
        let owed = "SELECT count(*) FROM orders.orders WHERE provider_owed";
        until("the later ones are settled", async || system.sql(owed.to_owned()).await == 500).await;
        assert_eq!(fs::read_to_string(settled.path()).unwrap().lines().count(), 1_500);

        // The waits are at least 0.5, 1, 2… seconds, so attempts grow as the logarithm of a debt's age.
        let hasty = "SELECT count(*) FROM orders.debts
                     WHERE (2 ^ (attempts - 1) - 1) / 2 > extract(epoch FROM now() - owed_since)";
        assert_eq!(system.sql(hasty.to_owned()).await, 0);
        let age = async || system.metric("seckill_debt_age_seconds", &[("kind", "payments")]).await;
        until("their age is reported", async || age().await > 2.0).await;

        // The charge outlasts both the request and the time to pay.
        system.until_healthy().await;
        let (buyer, sale) =
            (system.buyer(), system.sale(json!({"priceCents": SLOW_AMOUNT, "payWithinSeconds": 3})).await);
        let order = buyer.win(&sale, json!(null)).await;
        Reply::to(buyer.request("POST", &format!("/orders/{order}/payment")))
            .await
            .assert_refused(504, "outcome_unknown");
        assert_eq!(
            buyer.until_order(&order, "it has ended", |order| order["status"] != "confirmed").await["status"],
            "paid"
        );
    });
}

#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    config: seckill_order::Config,
}

struct Provider {
    settled: PathBuf,
}

impl Payments for Provider {
    fn charge<'a>(&'a self, _: &'a OrderId, amount: Cents) -> BoxFuture<'a, Result<Cents, Problem>> {
        Box::pin(async move {
            if amount.get() == SLOW_AMOUNT {
                tokio::time::sleep(4 * SECOND).await;
            }
            Ok(amount)
        })
    }

    fn settle<'a>(&'a self, order: &'a OrderId, _: Cents) -> BoxFuture<'a, Result<(), Problem>> {
        Box::pin(async move {
            if order.as_str().starts_with(REFUSED) {
                return Err(Problem::invalid("no such payment"));
            }
            // Slow enough that the two replicas' rounds overlap.
            tokio::time::sleep(SECOND / 25).await;
            let mut file = OpenOptions::new().append(true).open(&self.settled).unwrap();
            file.write_all(format!("{order}\n").as_bytes()).unwrap();
            Ok(())
        })
    }
}

/// Stops a replica, and runs this test's other half at its address until the result is dropped.
async fn replace(system: &System, name: &str, settled: &Path) -> Child {
    let processes = system.stack.status().processes;
    let address = |name: &str| processes.iter().find(|process| process.name == name).unwrap().address.as_str();
    system.stack.stop(name).await.unwrap();
    Command::new(env::current_exe().unwrap())
        .arg("debts_that_the_provider_refuses")
        .env(SETTLED_FILE, settled)
        .envs([
            ("SECKILL_DEMO", "1"),
            ("SECKILL_NAME", name),
            ("SECKILL_LISTEN", address(name)),
            ("SECKILL_POSTGRES_URL", &system.status.postgres_url),
            ("SECKILL_KAFKA_BROKERS", &system.status.kafka_brokers),
            ("SECKILL_KAFKA_REPLICATION", "1"),
            ("SECKILL_GATEWAY_PEERS", address("gateway-1")),
            ("SECKILL_STOCK_PEERS", address("stock-1")),
            ("SECKILL_COUPON_PEERS", address("coupon-1")),
        ])
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap()
}

/// Writes expired orders, of which the provider has yet to hear.
async fn owe(system: &System, id_prefix: &str, count: i64) {
    let insert = format!(
        "INSERT INTO orders.orders (order_id, sale_id, buyer, quantity, status, price_cents, amount_cents,
                                    discount_cents, provider_owed, request_id, requested_at, pay_by)
         SELECT '{id_prefix}' || lpad(n::text, 24, '0'), 'past', 'buyer-' || n, 1, 'expired', 1, 1, 0, true, '', now(), now()
         FROM generate_series(1, {count}) AS n RETURNING 1"
    );
    assert_eq!(system.sql(format!("WITH written AS ({insert}) SELECT count(*) FROM written")).await, count);
}
