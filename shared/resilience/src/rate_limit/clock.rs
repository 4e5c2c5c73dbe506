//! The limiters' time, in microseconds. Tests can set it by hand, and Redis is then told to use it too.

use tokio::time::Instant;

#[derive(Clone, Debug)]
pub(crate) enum Clock {
    Since(Instant),
    #[cfg(all(test, feature = "redis"))]
    Manual(std::sync::Arc<std::sync::atomic::AtomicU64>),
}

impl Clock {
    pub fn start() -> Self {
        Self::Since(Instant::now())
    }

    pub fn now(&self) -> u64 {
        match self {
            Self::Since(start) => start.elapsed().as_micros() as u64,
            #[cfg(all(test, feature = "redis"))]
            Self::Manual(now) => now.load(std::sync::atomic::Ordering::Relaxed),
        }
    }

    /// The time to send with a script; normally none, since only Redis's clock is the same for all replicas.
    #[cfg(feature = "redis")]
    pub fn for_redis(&self) -> Option<u64> {
        (!matches!(self, Self::Since(_))).then(|| self.now())
    }
}
