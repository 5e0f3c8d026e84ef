//! The calls behind `dfs admin`.

use std::time::Instant;

use dfs_protocol::Result;
use dfs_protocol::calls::Caller;
use dfs_protocol::calls::admin::{Balance, Balancing, SetDuty, SetSafeMode};
use dfs_protocol::cluster::Duty;

use crate::namespace::Change;
use crate::service::{Service, invalid, now_millis};
use crate::state::State;

/// Blocks have one replica fewer during maintenance, and a mistaken time unit must not make that permanent.
const MAX_MAINTENANCE_DAYS: u64 = 90;
const DAY_MILLIS: u64 = 24 * 60 * 60 * 1000;

impl Service {
    pub(crate) async fn set_safe_mode(&self, caller: Caller, SetSafeMode { on }: SetSafeMode) -> Result<()> {
        let change = Change::SetSafeMode { on };
        self.require_superuser_for(&caller, &change)?;
        self.propose(caller, change).await?;
        if !on {
            self.state.write().blocks.leave_startup_safe_mode();
        }
        Ok(())
    }

    pub(crate) async fn set_duty(&self, caller: Caller, SetDuty { node, duty }: SetDuty) -> Result<()> {
        let change = Change::SetDuty { node, duty };
        self.require_superuser_for(&caller, &change)?;
        if let Duty::Maintenance { until } = duty
            && !(1..=MAX_MAINTENANCE_DAYS * DAY_MILLIS).contains(&until.saturating_sub(now_millis()))
        {
            let limit = format!("within the next {MAX_MAINTENANCE_DAYS} days, by the NameNode's clock");
            return Err(invalid(format!("maintenance must end {limit}")));
        }
        let is_known = {
            let State { namespace, blocks } = &*self.read().await?;
            blocks.info(node).is_some()
                || namespace.duty(node) != Duty::InService
                || namespace.pipelines().any(|(_, pipeline)| pipeline.contains(&node))
        };
        if !is_known {
            return Err(invalid(format!("no DataNode has the id {node}")));
        }
        self.propose(caller, change).await.map(drop)
    }

    pub(crate) async fn balance(&self, caller: Caller, Balance { threshold }: Balance) -> Result<Balancing> {
        self.require_superuser(&caller)?;
        if !(0.0..=100.0).contains(&threshold) {
            return Err(invalid(format!("the threshold must be 0 to 100 percentage points, not {threshold}")));
        }
        self.read().await?.refuse_in_safe_mode()?;
        let State { namespace, blocks } = &mut *self.state.write();
        Ok(blocks.balance(threshold / 100.0, namespace, Instant::now()))
    }
}
