//! Who may not buy: banned buyers, and erased ones in the sales that they have won. Every gateway keeps them all in
//! memory, so a purchase asks no store. While PostgreSQL is away, the last copy holds.

mod store;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use arc_swap::ArcSwap;
use ring::hmac;
use seckill_contract::{BuyerId, SaleId, error::Reason, internal::fleet::RefreshBans};
use seckill_resilience::{CallError, Deadline};
use seckill_runtime::{
    Database, ServiceContext,
    http::{Api, RequestContext},
};

use self::store::BanStore;

/// For a gateway that missed the call.
const POLL: Duration = Duration::from_millis(800);
const PSEUDONYM_BYTES: usize = 16;

pub(crate) struct Bans {
    pub store: BanStore,
    list: ArcSwap<BanList>,
}

#[derive(Default)]
struct BanList {
    version: i64,
    key: Option<hmac::Key>,
    user_ids: HashSet<String>,
    /// Of banned buyers who are erased.
    pseudonyms: HashSet<String>,
    /// Pseudonyms, by sale.
    erased_winners: HashMap<String, HashSet<String>>,
}

impl Bans {
    pub fn start(context: &ServiceContext, database: &Database) -> Arc<Self> {
        let bans = Arc::new(Self { store: BanStore(database.clone()), list: ArcSwap::default() });
        context.tasks.every(POLL, bans.clone(), |bans| async move {
            // The guard has logged it.
            let _ = bans.refresh(RequestContext::background().deadline).await;
        });
        bans
    }

    pub fn answer_calls(self: &Arc<Self>, api: Api<()>) -> Api<()> {
        let bans = self.clone();
        api.on(move |_, _: RefreshBans, request| {
            let bans = bans.clone();
            async move { Ok(bans.refresh(request.deadline).await?) }
        })
    }

    pub async fn refresh(&self, deadline: Deadline) -> Result<(), CallError> {
        let known = self.list.load().version;
        if let Some(list) = self.store.read_if_changed(known, deadline).await?.map(Arc::new) {
            // Of two readers, the first to finish stands. The next poll corrects it if that was the older.
            self.list
                .rcu(|now| if now.version == known || now.version < list.version { list.clone() } else { now.clone() });
        }
        Ok(())
    }

    pub fn is_banned(&self, buyer: &str) -> bool {
        self.list.load().user_ids.contains(buyer)
    }

    pub fn is_banned_as(&self, pseudonym: &BuyerId) -> bool {
        self.list.load().pseudonyms.contains(pseudonym.as_str())
    }

    /// What holds against a buyer who was erased. It may cost a hash, so it comes after the refusals from memory.
    pub fn refusal_of_erased(&self, buyer: &str, sale: &SaleId) -> Option<Reason> {
        let list = self.list.load();
        let winners = list.erased_winners.get(sale.as_str());
        let key = list.key.as_ref().filter(|_| winners.is_some() || !list.pseudonyms.is_empty())?;
        let pseudonym = pseudonym(key, buyer);
        let banned = list.pseudonyms.contains(&pseudonym).then_some(Reason::Banned);
        banned.or(winners.is_some_and(|it| it.contains(&pseudonym)).then_some(Reason::AlreadyOrdered))
    }

    pub fn pseudonym(&self, buyer: &BuyerId) -> Option<BuyerId> {
        pseudonym(self.list.load().key.as_ref()?, buyer.as_str()).parse().ok()
    }
}

/// A pseudonym is its own, so that an operator can go on acting on it.
fn pseudonym(key: &hmac::Key, buyer: &str) -> String {
    if buyer.strip_prefix("erased-").is_some_and(|hash| hash.len() == 2 * PSEUDONYM_BYTES && hex::decode(hash).is_ok())
    {
        return buyer.to_owned();
    }
    format!("erased-{}", hex::encode(&hmac::sign(key, buyer.as_bytes()).as_ref()[..PSEUDONYM_BYTES]))
}
