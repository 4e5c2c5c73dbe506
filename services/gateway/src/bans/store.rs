//! The bans in PostgreSQL. Every write raises their version in the same statement.

use ring::hmac;
use seckill_contract::{BuyerId, InvalidValue, back_office::BuyerRecord};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::Database;
use sqlx::{Postgres, postgres::PgArguments, query, query::Query};

use super::BanList;

pub(crate) struct BanStore(pub(super) Database);

impl BanStore {
    pub(super) async fn read_if_changed(&self, known: i64, deadline: Deadline) -> Result<Option<BanList>, CallError> {
        let read = self.0.call(deadline, |mut db| async move {
            let head = query!("SELECT version, key FROM gateway.bans_version, gateway.pseudonym_key")
                .fetch_one(&mut *db)
                .await?;
            if head.version == known {
                return Ok(None);
            }
            let key = Some(hmac::Key::new(hmac::HMAC_SHA256, head.key.as_bytes()));
            let mut list = BanList { version: head.version, key, ..BanList::default() };
            for ban in query!("SELECT pseudonym, user_id FROM gateway.bans").fetch_all(&mut *db).await? {
                match ban.user_id {
                    Some(id) => list.user_ids.insert(id),
                    None => list.pseudonyms.insert(ban.pseudonym),
                };
            }
            for winner in query!("SELECT pseudonym, sale_id FROM gateway.erased_winners").fetch_all(&mut *db).await? {
                list.erased_winners.entry(winner.sale_id).or_default().insert(winner.pseudonym);
            }
            Ok(Some(list))
        });
        read.await
    }

    /// The first `most` bans whose pseudonyms come after `after`.
    pub async fn list(&self, after: &str, most: usize, deadline: Deadline) -> Result<Vec<BuyerRecord>, CallError> {
        let read = self.0.call(deadline, |mut db| async move {
            let page = query!(
                "SELECT pseudonym, user_id FROM gateway.bans WHERE pseudonym > $1 ORDER BY 1 LIMIT $2",
                after,
                most as i64
            );
            page.fetch_all(&mut *db).await
        });
        let bans = read.await.map_err(CallError::not_done)?.into_iter().map(|ban| {
            Ok(BuyerRecord::new(ban.user_id.map(BuyerId::try_from).transpose()?, ban.pseudonym.try_into()?, true))
        });
        bans.collect::<Result<_, InvalidValue>>().map_err(CallError::failed)
    }

    pub async fn ban(&self, buyer: &BuyerId, pseudonym: &BuyerId, deadline: Deadline) -> Result<(), CallError> {
        let ban = || {
            query!(
                "WITH ban AS (INSERT INTO gateway.bans VALUES ($1, nullif($2, $1)) ON CONFLICT DO NOTHING)
                 UPDATE gateway.bans_version SET version = version + 1",
                pseudonym.as_str(),
                buyer.as_str(),
            )
        };
        self.execute(deadline, ban).await
    }

    pub async fn lift(&self, pseudonym: &BuyerId, deadline: Deadline) -> Result<(), CallError> {
        let lift = || {
            query!(
                "WITH lifted AS (DELETE FROM gateway.bans WHERE pseudonym = $1) UPDATE gateway.bans_version SET version = version + 1",
                pseudonym.as_str(),
            )
        };
        self.execute(deadline, lift).await
    }

    /// Keeps a ban, and the wins in `sales`, under the pseudonym alone.
    pub async fn erase(&self, pseudonym: &BuyerId, sales: &[&str], deadline: Deadline) -> Result<(), CallError> {
        let erase = || {
            query!(
                "WITH nameless AS (UPDATE gateway.bans SET user_id = NULL WHERE pseudonym = $1),
                      won AS (INSERT INTO gateway.erased_winners SELECT $1, unnest($2::text[]) ON CONFLICT DO NOTHING)
                 UPDATE gateway.bans_version SET version = version + 1",
                pseudonym.as_str(),
                sales as _,
            )
        };
        self.execute(deadline, erase).await
    }

    async fn execute<'a>(
        &self,
        deadline: Deadline,
        query: impl Fn() -> Query<'a, Postgres, PgArguments> + Sync,
    ) -> Result<(), CallError> {
        let query = &query;
        self.0.call(deadline, |mut db| async move { query().execute(&mut *db).await }).await.map(drop)
    }
}
