//! Demo mode's ways to break things: injected faults, and a crowd of made-up buyers. Outside demo mode none of it acts.
//!
//! To do without it, delete this folder and every line that names `fault_injection` or `FaultInjection`.

mod crowd;
mod faults;
mod layer;
mod payments;

use std::{future::ready, sync::Arc};

use axum::Router;
use seckill_contract::internal::fleet::StopCrowd;
use seckill_runtime::{ServiceContext, http::Api};
use utoipa::OpenApi;

use self::{crowd::Crowd, faults::InjectedFaults};
use crate::{catalog::Catalog, config::Config, fleet::Fleet, identity::Identity};

/// The admin routes that break things, and a layer for the buyers' chain.
#[derive(Clone, OpenApi)]
#[openapi(paths(
    faults::list_faults,
    faults::inject_fault,
    faults::end_fault,
    payments::break_provider,
    payments::mend_provider,
    crowd::start_crowd,
    crowd::send_scripts,
    crowd::stop_crowd
))]
pub(crate) struct FaultInjection {
    enabled: bool,
    faults: Arc<InjectedFaults>,
    crowd: Arc<Crowd>,
    payments_url: Option<String>,
}

impl FaultInjection {
    pub fn new(
        context: &ServiceContext,
        config: &Config,
        fleet: &Arc<Fleet>,
        catalog: &Arc<Catalog>,
        identity: &Arc<Identity>,
    ) -> Self {
        Self {
            enabled: context.is_demo(),
            faults: Arc::new(InjectedFaults { injector: context.fault_injector.clone(), fleet: fleet.clone() }),
            payments_url: crate::config::given(&config.simulated_payments_url).map(str::to_owned),
            crowd: Arc::new(Crowd::new(&context.tasks, config.public_listen, fleet, catalog, identity)),
        }
    }

    /// Lets another gateway send this one's crowd home.
    pub fn answer_calls(&self, api: Api<()>) -> Api<()> {
        let crowd = self.crowd.clone();
        api.on(move |_, _: StopCrowd, _| ready(Ok(crowd.stop())))
    }

    /// The caller puts them behind the admin token.
    pub fn routes(&self) -> Router {
        if self.enabled {
            faults::routes(&self.faults)
                .merge(crowd::routes(&self.crowd))
                .merge(payments::routes(self.payments_url.clone()))
        } else {
            Router::new()
        }
    }

    pub fn in_force(&self) -> Vec<seckill_contract::fault_injection::InjectedFault> {
        self.faults.in_force()
    }
}
