//! The outbox: records are written in the transaction that makes them true, and published afterwards, at least once.
//!
//! Rows are kept for three days. Only this module creates its topic, so a missing topic is the mark of a wiped cluster:
//! it makes every kept row due again first, and creates the topic second, so a crash in between loses nothing.
//!
//! Its SQL is built at run time, as it runs in the schema of whichever service starts it.

use std::{sync::Arc, time::Duration};

use seckill_contract::topics::Topic;
use seckill_resilience::CallError;
use seckill_runtime::{Database, PostgresConnection, Work, http::RequestContext, telemetry};
use serde::Serialize;
use sqlx::{AssertSqlSafe, PgConnection, SqlSafeStr, SqlStr};
use tokio::{sync::Notify, time::sleep};

use crate::Kafka;

pub(crate) const APPEND: &str = "INSERT INTO SCHEMA.outbox (events, keys, payloads) VALUES (cardinality($1), $1, $2)";

/// Rows are leased rather than locked, so that no transaction stays open while Kafka is slow.
const CLAIM: &str = "
    WITH due AS (
        SELECT id, events FROM SCHEMA.outbox
        WHERE published_in < (SELECT generation FROM SCHEMA.outbox_generation) AND claimed_until < now()
        ORDER BY published_in, id LIMIT $1 FOR UPDATE SKIP LOCKED
    ), running AS (
        SELECT id, sum(events) OVER (ORDER BY id) - events AS before FROM due
    )
    UPDATE SCHEMA.outbox SET claimed_until = now() + interval '1 second'
    WHERE id = ANY (ARRAY(SELECT id FROM running WHERE before < $1))
    RETURNING id, keys, payloads, (SELECT generation FROM SCHEMA.outbox_generation)";

const PRUNE: &str = "
    DELETE FROM SCHEMA.outbox WHERE id IN (
        SELECT id FROM (SELECT id, created_at, published_in FROM SCHEMA.outbox ORDER BY id LIMIT 100) oldest
        WHERE created_at < now() - interval '3 days' AND published_in = (SELECT generation FROM SCHEMA.outbox_generation))";

const OWED: &str = "SELECT coalesce(sum(events), 0) FROM SCHEMA.outbox WHERE published_in < (SELECT generation FROM SCHEMA.outbox_generation)";

const MARK_PUBLISHED: &str = "UPDATE SCHEMA.outbox SET published_in = $2 WHERE id = ANY ($1)";

const NEXT_GENERATION: &str = "UPDATE SCHEMA.outbox_generation SET generation = generation + 1";

/// After publishing less than a full batch. Every consumer pays for each batch, however small.
const REST: Duration = Duration::from_millis(150);

/// One topic's outbox. It needs the tables `outbox` and `outbox_generation` in the service's schema, as order's first
/// migration makes them.
#[derive(Clone)]
pub struct Outbox {
    relay: Relay,
    wake: Arc<Notify>,
}

#[derive(Clone)]
struct Relay {
    kafka: Kafka,
    database: Database,
    topic: Topic,
}

impl Outbox {
    /// Starts publishing to `topic`, which must have been declared [`with_outbox`](Topic::with_outbox).
    pub fn start(kafka: &Kafka, database: &Database, topic: Topic) -> Self {
        kafka.0.topics.note(topic);
        let jobs = &kafka.0.context.jobs;
        let relay = Relay { kafka: kafka.clone(), database: database.clone(), topic };
        jobs.start(Duration::from_secs(1), relay.clone(), Relay::keep_up);
        Self { wake: jobs.start(Duration::from_millis(500), relay.clone(), Relay::publish), relay }
    }

    /// Adds `(key, record)` pairs to the caller's transaction. Call [`Outbox::wake`] once that is committed.
    pub async fn append<T: Serialize>(
        &self,
        transaction: &mut PgConnection,
        records: &[(&str, &T)],
    ) -> sqlx::Result<()> {
        append(self.relay.sql(APPEND), transaction, records).await
    }

    /// Publishes what is due now, rather than at the next look.
    pub fn wake(&self) {
        self.wake.notify_one();
    }

    /// Makes every kept record due again, and counts them.
    pub async fn replay(&self) -> Result<u64, CallError> {
        self.relay.execute(NEXT_GENERATION).await?;
        self.relay.owed().await.map(i64::unsigned_abs)
    }
}

pub(crate) async fn append<T: Serialize>(
    sql: SqlStr,
    transaction: &mut PgConnection,
    records: &[(&str, &T)],
) -> sqlx::Result<()> {
    if records.is_empty() {
        return Ok(());
    }
    let keys: Vec<&str> = records.iter().map(|(key, _)| *key).collect();
    let payloads: Result<Vec<String>, _> = records.iter().map(|(_, record)| serde_json::to_string(record)).collect();
    let payloads = payloads.map_err(|error| sqlx::Error::Encode(error.into()))?;
    sqlx::query(sql).bind(keys).bind(payloads).execute(transaction).await.map(drop)
}

impl Relay {
    async fn publish(self) -> Result<Work, CallError> {
        let deadline = RequestContext::background().deadline;
        let batch = self.kafka.0.context.jobs.batch_size();
        let claim = |mut db: PostgresConnection| {
            let query = sqlx::query_as(self.sql(CLAIM)).bind(batch as i64);
            async move { query.fetch_all(&mut *db).await }
        };
        let rows: Vec<(i64, Vec<String>, Vec<String>, i64)> = self.database.call(deadline, claim).await?;
        let Some(&(.., generation)) = rows.first() else { return Ok(Work::Done) };

        let (mut ids, mut keys, mut payloads) = (Vec::new(), Vec::new(), Vec::new());
        for (id, row_keys, row_payloads, _) in rows {
            ids.push(id);
            keys.extend(row_keys);
            payloads.extend(row_payloads);
        }
        let records: Vec<(&str, String)> = keys.iter().map(String::as_str).zip(payloads).collect();
        self.kafka.publish_text(deadline, self.topic, &records).await?;

        // The generation read before publishing: if the topic was replaced meanwhile, these rows stay due.
        let mark = |mut db: PostgresConnection| {
            let query = sqlx::query(self.sql(MARK_PUBLISHED)).bind(&ids).bind(generation);
            async move { query.execute(&mut *db).await }
        };
        self.database.call(deadline, mark).await?;
        let work = Work::after(records.len(), batch);
        if work == Work::Done {
            sleep(REST).await;
        }
        Ok(work)
    }

    async fn keep_up(self) -> Result<Work, CallError> {
        telemetry::debt("events", self.owed().await?);
        if self.kafka.missing_topics().await?.contains(&self.topic) {
            tracing::info!(
                topic = self.topic.name,
                "creating the outbox's topic, and publishing every kept record to it"
            );
            self.execute(NEXT_GENERATION).await?;
            self.kafka.create(self.topic).await?;
        }
        Ok(Work::after(self.execute(PRUNE).await? as usize, 100))
    }

    async fn owed(&self) -> Result<i64, CallError> {
        let read =
            |mut db: PostgresConnection| async move { sqlx::query_scalar(self.sql(OWED)).fetch_one(&mut *db).await };
        self.database.call(RequestContext::background().deadline, read).await
    }

    async fn execute(&self, template: &str) -> Result<u64, CallError> {
        let write = |mut db: PostgresConnection| async move { sqlx::query(self.sql(template)).execute(&mut *db).await };
        Ok(self.database.call(RequestContext::background().deadline, write).await?.rows_affected())
    }

    /// The schema's name is a constant of the service's, never input.
    fn sql(&self, template: &str) -> SqlStr {
        AssertSqlSafe(template.replace("SCHEMA", self.database.schema())).into_sql_str()
    }
}
