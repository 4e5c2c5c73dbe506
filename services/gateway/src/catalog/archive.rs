//! The archived sales that somebody has lately asked for. No snapshot holds them, so each is fetched by its id.

use std::{collections::HashMap, sync::Arc, time::Duration};

use moka::{policy::EvictionPolicy, sync::Cache};
use seckill_contract::{SaleId, internal::stock::FindArchived, sales::Sale};
use seckill_resilience::{Batcher, CallError};
use seckill_runtime::http::{RequestContext, ServiceClient};

const KEPT: u64 = 1_000;
const MAX_BATCH: usize = 500;
const LINGER: Duration = Duration::from_millis(100);

/// A sale, and the units that it left unsold.
type Archived = Arc<(Sale, i64)>;

pub(super) struct Archive {
    /// Anyone can ask for an unknown sale, so concurrent questions share one query.
    questions: Batcher<SaleId, Option<Archived>>,
    /// By id and by the archive's version, since a sale can be brought back and archived anew.
    known: Cache<(SaleId, i64), Archived>,
}

impl Archive {
    pub fn new(stock: &ServiceClient) -> Self {
        let stock = stock.clone();
        let find_all = move |sales: Vec<SaleId>| {
            let (stock, call) = (stock.clone(), FindArchived { sales });
            async move {
                let found = stock.call_excusing_refusals(&call, &RequestContext::within(super::FRESH)).await?;
                let found: HashMap<_, _> = found.into_iter().map(|it| (it.0.sale_id.clone(), Arc::new(it))).collect();
                Ok(call.sales.iter().map(|sale| found.get(sale).cloned()).collect())
            }
        };
        let known = Cache::builder().max_capacity(KEPT).eviction_policy(EvictionPolicy::lru()).build();
        Self { questions: Batcher::new(MAX_BATCH, LINGER, find_all), known }
    }

    pub fn get(&self, sale: &SaleId, version: i64) -> Option<Archived> {
        self.known.get(&(sale.clone(), version))
    }

    pub async fn fetch(&self, sale: SaleId, version: i64) -> Result<Option<Archived>, CallError> {
        let found = self.questions.call(sale.clone()).await.map_err(CallError::not_done)?;
        Ok(found.inspect(|archived| self.known.insert((sale, version), archived.clone())))
    }
}
