//! The baselines for orders: PostgreSQL alone, with no HTTP, selling in the cheapest ways that are durable.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sqlx::{Connection, Executor, PgConnection};
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::programs::{after, find, output};

const TABLES: &str = "
    DROP SCHEMA IF EXISTS baseline CASCADE;
    CREATE SCHEMA baseline;
    CREATE TABLE baseline.sales (sale_id integer PRIMARY KEY, remaining bigint NOT NULL);
    CREATE TABLE baseline.units (sale_id integer, unit bigint, PRIMARY KEY (sale_id, unit));
    CREATE TABLE baseline.orders (
        order_id bigserial PRIMARY KEY, sale_id integer, buyer bigint, created_at timestamptz DEFAULT now(),
        UNIQUE (sale_id, buyer))";

/// More than any machine sells.
const UNITS_A_SECOND: u64 = 100_000;

/// A way to keep stock in PostgreSQL.
#[derive(Clone, Copy)]
pub(super) struct Design {
    pub name: &'static str,
    /// Puts `$1` units on sale.
    stock: &'static str,
    /// Takes one, and returns its sale.
    take: &'static str,
}

pub(super) const HOT_ROW: Design = Design {
    name: "Hot row",
    stock: "INSERT INTO baseline.sales VALUES (1, $1)",
    take: "UPDATE baseline.sales SET remaining = remaining - 1 WHERE sale_id = 1 AND remaining > 0 RETURNING sale_id",
};

pub(super) const SKIP_LOCKED: Design = Design {
    name: "A row for each unit, `SKIP LOCKED`",
    stock: "INSERT INTO baseline.units SELECT 1, generate_series(1, $1::bigint)",
    take: "DELETE FROM baseline.units WHERE sale_id = 1 AND unit = (
               SELECT unit FROM baseline.units WHERE sale_id = 1 ORDER BY unit LIMIT 1 FOR UPDATE SKIP LOCKED)
           RETURNING sale_id",
};

pub(super) struct Pgbench {
    url: String,
    design: Design,
    script: NamedTempFile,
    pub clients: u32,
}

impl Pgbench {
    /// Settles on the number of clients that sells fastest, and gives its rate too.
    pub async fn tune(url: &str, design: Design, each: Duration) -> Result<(Self, f64)> {
        let mut pgbench = Self { url: url.to_owned(), design, script: NamedTempFile::new()?, clients: 1 };
        // One statement, so that no row is locked across a round trip.
        let script = format!(
            "\\set buyer random(1, 1000000000000000)
             WITH taken AS ({})
             INSERT INTO baseline.orders (sale_id, buyer) SELECT sale_id, :buyer FROM taken ON CONFLICT DO NOTHING;",
            design.take
        );
        std::fs::write(&pgbench.script, script)?;
        let mut best = (1, 0.0);
        for clients in [1, 2, 4, 16] {
            pgbench.clients = clients;
            let rate = pgbench.rate(each).await?;
            best = if rate > best.1 { (clients, rate) } else { best };
        }
        Ok((Self { clients: best.0, ..pgbench }, best.1))
    }

    /// Orders a second, on fresh tables.
    pub async fn rate(&self, duration: Duration) -> Result<f64> {
        let (mut postgres, seconds) = (PgConnection::connect(&self.url).await?, duration.as_secs().max(1));
        let units = (UNITS_A_SECOND * seconds).cast_signed();
        postgres.execute(TABLES).await?;
        sqlx::query(self.design.stock).bind(units).execute(&mut postgres).await?;
        let mut pgbench = Command::new(find("pgbench")?);
        pgbench.args(["--no-vacuum", "--protocol=prepared", &format!("--time={seconds}")]);
        pgbench.args([format!("--client={}", self.clients), format!("--jobs={}", self.clients.min(2))]);
        let printed = output(pgbench.arg("--file").arg(self.script.path()).arg(&self.url)).await?;
        let sold: i64 = sqlx::query_scalar("SELECT count(*) FROM baseline.orders").fetch_one(&mut postgres).await?;
        // Or autovacuum would work on these tables while Seckill is measured.
        postgres.execute("DROP SCHEMA baseline CASCADE").await?;
        ensure!((1..units).contains(&sold), "pgbench sold {sold} of {units} units, so its rate says nothing");
        after(&printed, "tps =").with_context(|| format!("cannot read pgbench's output:\n{printed}"))
    }
}
