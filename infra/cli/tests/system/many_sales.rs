//! More sales than stock's jobs take in one turn, and sales too quiet for their buyers to share a lease.

use futures_util::future::join_all;
use seckill_stack::Plan;

use crate::harness::*;

const SALES: usize = 230;

#[test]
fn each_of_hundreds_of_sales_is_leased_repaired_and_rebuilt() {
    on_own_stack(Plan { gateways: 1, ..Plan::default() }, async |system| {
        let sales = Vec::from_iter((0..SALES).map(|number| format!("sale-{number}")));
        for sale in &sales {
            system.put_sale(sale, json!({"stock": 1})).await;
        }
        let (watched, mut winners) = (&sales[SALES - 30..], Vec::new());
        for sale in watched {
            let buyer = system.buyer();
            winners.push((buyer.buy_with(sale, "key", json!(null)).await.order_id(), buyer));
        }
        let only_winners_get_through = async || {
            let click = async |(sale, (order, winner)): (&String, &(String, Buyer<'_>))| {
                system.until_books(sale, 0, 1).await;
                let stranger = once_sure(async || system.buyer().buy_with(sale, "key", json!(null)).await).await;
                stranger.assert_refused(409, "sold_out");
                assert_eq!(
                    &once_sure(async || winner.buy_with(sale, "key", json!(null)).await).await.order_id(),
                    order
                );
            };
            join_all(watched.iter().zip(&winners).map(click)).await;
        };
        only_winners_get_through().await;

        // Neighbours have different turns.
        for sale in &sales[..3] {
            system.stock_redis(&["HSET", &format!("seckill:stock:{{{sale}}}:sale"), "taken", "1"]).await;
        }
        system.stock_redis(&["DEL", &format!("seckill:stock:{{{}}}:sale", sales[4])]).await;
        for sale in &sales[..5] {
            system.until_books(sale, 1, 0).await;
        }

        system.stock_redis(&["FLUSHALL"]).await;
        until("every sale is rebuilt", async || {
            let books = system.admin_until_ok("GET", "/books", json!(null)).await;
            let books = books["items"].as_array().unwrap();
            books.len() >= SALES && books.iter().all(|books| books["consistent"] == true)
        })
        .await;
        only_winners_get_through().await;

        // More than a turn's worth at once. All of them are found in one lap.
        let miscount = "WITH t AS (UPDATE stock.sales SET sold = 1 - sold WHERE sale_id LIKE 'sale-%' RETURNING 1)
                        SELECT count(*) FROM t";
        assert_eq!(system.sql(miscount.into()).await, SALES as i64);
        let frozen = async || system.sql("SELECT count(*) FROM stock.sales WHERE frozen".into()).await;
        until("every oversold sale is frozen", async || frozen().await == SALES as i64).await;
    });
}

#[test]
fn a_quiet_sale_refuses_without_asking_and_never_refuses_whoever_has_won_since() {
    on_own_stack(Plan::default(), async |system| {
        let (sale, first) = (system.sale(json!({"stock": 1})).await, system.buyer());
        let order = first.win(&sale, json!(null)).await;
        let leases = async || system.metric("seckill_requests_total", &[("route", "/internal/closure")]).await;
        let refuses_from_memory = async || {
            let before = leases().await;
            for _ in 0..3 {
                // Longer than a lease.
                tokio::time::sleep(SECOND / 2).await;
                system.buyer().at(0).buy_with(&sale, "key", json!(null)).await.assert_refused(409, "sold_out");
            }
            before > 0.0 && leases().await == before
        };
        until("snapshots renew the lease", refuses_from_memory).await;

        // The first gateway sees none of this but the snapshots, which end as they began: sold out.
        first.act(&order, "cancellation").await;
        system.until_books(&sale, 1, 0).await;
        tokio::time::sleep(SECOND).await;
        let second = system.buyer().at(1);
        let order = second.buy_with(&sale, "key", json!(null)).await.order_id();
        system.until_books(&sale, 0, 1).await;
        tokio::time::sleep(SECOND).await;
        assert_eq!(second.at(0).buy_with(&sale, "key", json!(null)).await.order_id(), order);
    });
}
