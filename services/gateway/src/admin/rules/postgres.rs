//! The copy of the rules that outlives a restart of everything.

use seckill_contract::operations::RulesVersion;
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::{Database, PostgresConnection, ServiceContext};
use serde_json::json;
use sqlx::{query, query_scalar};

use super::{
    store::{CALL_TIMEOUT, Claim, KEPT, own_guard},
    stored,
};

#[derive(Clone)]
pub(super) struct InPostgres(Database);

impl InPostgres {
    pub fn new(context: &ServiceContext, database: &Database) -> Self {
        Self(database.with_guard(own_guard(context, "rule-store-postgres")))
    }

    /// Newest first.
    pub async fn newest(&self, count: usize, deadline: Deadline) -> Result<Vec<RulesVersion>, CallError> {
        let read = self.call(deadline, |mut db| async move {
            query!(
                r#"SELECT changed_at, rules::text AS "rules!" FROM gateway.rules ORDER BY version DESC LIMIT $1"#,
                count as i64
            )
            .fetch_all(&mut *db)
            .await
        });
        read.await?.iter().map(|row| stored::read(row.changed_at, &row.rules)).collect()
    }

    pub async fn count(&self, deadline: Deadline) -> Result<i64, CallError> {
        self.call(deadline, |mut db| async move {
            query_scalar!(r#"SELECT count(*) AS "count!" FROM gateway.rules"#).fetch_one(&mut *db).await
        })
        .await
    }

    pub async fn claim(&self, new: &RulesVersion, deadline: Deadline) -> Result<Claim, CallError> {
        // The update changes nothing. It makes the statement return a rival's row, even one that is newer than it.
        let insert = self.call(deadline, |mut db| async move {
            query!(
                r#"WITH forgotten AS (DELETE FROM gateway.rules WHERE version <= $1::bigint - $4::bigint)
                   INSERT INTO gateway.rules (version, changed_at, rules) VALUES ($1, $2, $3)
                   ON CONFLICT (version) DO UPDATE SET changed_at = rules.changed_at
                   RETURNING changed_at = $2 AND rules = $3 AS "ours!", changed_at, rules::text AS "rules!""#,
                new.rules.version as i64,
                new.changed_at,
                new.rules.to_document(),
                KEPT as i64
            )
            .fetch_one(&mut *db)
            .await
        });
        let row = insert.await?;
        Ok(if row.ours { Claim::Won } else { Claim::Lost(stored::read(row.changed_at, &row.rules)?.into()) })
    }

    /// Adds versions that were made elsewhere. Of two with one number, the later stays.
    pub async fn keep(&self, versions: &[RulesVersion], deadline: Deadline) -> Result<(), CallError> {
        let insert = self.call(deadline, |mut db| async move {
            query!(
                r#"INSERT INTO gateway.rules (version, changed_at, rules)
                   SELECT (rules ->> 'version')::bigint, "changedAt", rules
                   FROM jsonb_to_recordset($1) AS given ("changedAt" timestamptz, rules jsonb) ORDER BY 1
                   ON CONFLICT (version) DO UPDATE SET changed_at = excluded.changed_at, rules = excluded.rules
                   WHERE rules.changed_at < excluded.changed_at"#,
                json!(versions)
            )
            .execute(&mut *db)
            .await
        });
        insert.await.map(drop)
    }

    pub async fn overrides(&self, deadline: Deadline) -> Result<Vec<String>, CallError> {
        self.call(deadline, |mut db| async move {
            query_scalar!("SELECT record FROM gateway.rule_overrides ORDER BY id").fetch_all(&mut *db).await
        })
        .await
    }

    pub async fn add_override(&self, id: &str, record: &str, deadline: Deadline) -> Result<(), CallError> {
        let insert = self.call(deadline, |mut db| async move {
            query!("INSERT INTO gateway.rule_overrides (id, record) VALUES ($1, $2) ON CONFLICT DO NOTHING", id, record)
                .execute(&mut *db)
                .await
        });
        insert.await.map(drop)
    }

    pub async fn delete_overrides(&self, ids: &[String], deadline: Deadline) -> Result<(), CallError> {
        let delete = self.call(deadline, |mut db| async move {
            query!("DELETE FROM gateway.rule_overrides WHERE id = ANY ($1)", ids).execute(&mut *db).await
        });
        delete.await.map(drop)
    }

    async fn call<T: Send, F>(
        &self,
        deadline: Deadline,
        op: impl Fn(PostgresConnection) -> F + Sync,
    ) -> Result<T, CallError>
    where
        F: Future<Output = sqlx::Result<T>> + Send,
    {
        self.0.call(deadline.min(Deadline::after(CALL_TIMEOUT)), op).await
    }
}
