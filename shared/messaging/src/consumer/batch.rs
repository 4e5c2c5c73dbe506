//! The batch that a consumer is working on.

use futures_util::future::BoxFuture;
use rdkafka::{Message, message::BorrowedMessage};
use seckill_resilience::CallError;
use serde::de::DeserializeOwned;

use crate::dead_letters::PoisonMessage;

/// What has been read, and is yet to be finished.
pub(super) struct Batch {
    pub records: Box<dyn Records>,
    pub poison: Vec<PoisonMessage>,
    /// The last offset read in each partition.
    pub ends: Vec<(i32, i64)>,
}

/// A batch's records and their handler. It hides their type, so that the consumer loop is compiled once.
pub(super) trait Records: Send + Sync {
    /// Adds the record or, with an error, whatever can be salvaged of it.
    fn add(&mut self, payload: &[u8]) -> serde_json::Result<()>;
    fn is_empty(&self) -> bool;
    /// Hands a copy to the handler.
    fn handle(&self) -> BoxFuture<'_, Result<(), CallError>>;
    fn clear(&mut self);
}

struct Typed<T, H> {
    records: Vec<T>,
    salvage: fn(&[u8]) -> Option<T>,
    handler: H,
}

impl Batch {
    pub fn new<T, F>(salvage: fn(&[u8]) -> Option<T>, handler: impl Fn(Vec<T>) -> F + Send + Sync + 'static) -> Self
    where
        T: DeserializeOwned + Clone + Send + Sync + 'static,
        F: Future<Output = Result<(), CallError>> + Send,
    {
        let records = Box::new(Typed { records: Vec::new(), salvage, handler });
        Self { records, poison: Vec::new(), ends: Vec::new() }
    }

    pub fn add(&mut self, message: &BorrowedMessage<'_>) {
        self.ends.retain(|&(partition, _)| partition != message.partition());
        self.ends.push((message.partition(), message.offset()));
        let payload = message.payload().unwrap_or_default();
        if let Err(error) = self.records.add(payload) {
            self.poison.push(PoisonMessage::new(message.key(), payload, &error));
        }
    }

    /// Empties the batch, and gives its `ends`.
    pub fn finish(&mut self) -> Vec<(i32, i64)> {
        self.records.clear();
        self.poison.clear();
        std::mem::take(&mut self.ends)
    }
}

impl<T, H, F> Records for Typed<T, H>
where
    T: DeserializeOwned + Clone + Send + Sync,
    H: Fn(Vec<T>) -> F + Send + Sync,
    F: Future<Output = Result<(), CallError>> + Send,
{
    fn add(&mut self, payload: &[u8]) -> serde_json::Result<()> {
        let record = serde_json::from_slice(payload).inspect_err(|_| self.records.extend((self.salvage)(payload)))?;
        self.records.push(record);
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    fn handle(&self) -> BoxFuture<'_, Result<(), CallError>> {
        Box::pin(async { (self.handler)(self.records.clone()).await })
    }

    fn clear(&mut self) {
        self.records.clear();
    }
}
