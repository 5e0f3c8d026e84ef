//! One registration with the scheduler: polls for orders, starts and cancels attempts, and reports how they ended.

use std::collections::BTreeMap;
use std::sync::Arc;

use dfs_protocol::calls::Call;
use dfs_protocol::calls::namespace::FindScheduler;
use dfs_protocol::{Result, Trace, TraceId};
use parking_lot::Mutex;
use tokio::task::AbortHandle;
use url::Url;

use super::attempt::Executor;
use super::until_ok;
use crate::fault::Fault;
use crate::messages::{Assignment, AttemptId, Order, PollOrders, RegisterWorker, ReportAttempt, Tally, WorkerId};

pub(super) struct Session {
    id: WorkerId,
    executor: Arc<Executor>,
    link: Link,
    running: Mutex<BTreeMap<AttemptId, AbortHandle>>,
}

impl Session {
    pub(super) async fn join(executor: &Arc<Executor>, info: &RegisterWorker) -> Arc<Self> {
        let link = Link { client: executor.client.clone(), scheduler: Mutex::default() };
        let id = link.call(info).await;
        tracing::info!(slots = info.slots, "registered with the scheduler");
        Arc::new(Self { id, executor: executor.clone(), link, running: Mutex::default() })
    }

    /// Returns once the scheduler no longer knows this registration, with nothing of it left behind.
    pub(super) async fn follow_orders(self: Arc<Self>) {
        let (mut seen, mut stages) = (0, BTreeMap::new());
        while let Some(orders) = self.link.call(&PollOrders { worker: self.id, seen }).await {
            seen += orders.len() as u64;
            for order in orders {
                match order {
                    Order::Run(mut assignment) => {
                        let stage = stages.entry((assignment.id.job.clone(), assignment.id.stage));
                        let stage = stage
                            .or_insert_with(|| assignment.stage.take().expect("a stage comes with its first task"));
                        self.clone().start(assignment.with_stage(stage.clone()));
                    }
                    Order::Cancel(id) => self.cancel(|attempt| *attempt == id),
                    Order::Forget(job) => {
                        stages.retain(|(other, _), _| *other != job);
                        self.cancel(|attempt| attempt.job == job);
                        self.executor.forget(|other| *other == job);
                    }
                }
            }
        }
        self.cancel(|_| true);
        self.executor.forget(|_| true);
    }

    fn start(self: Arc<Self>, assignment: Assignment) {
        let (id, tally) = (assignment.id.clone(), Arc::<Mutex<Tally>>::default());
        let trace = Trace::from(assignment.stage.request.clone().unwrap_or_else(TraceId::random));
        let task = self.executor.clone().spawn(assignment, trace.clone(), tally.clone());
        self.running.lock().insert(id.clone(), task.abort_handle());
        tokio::spawn(trace.scope(async move {
            let outcome = task.await.unwrap_or_else(|stopped| Err(stopped.into()));
            let (ending, fault) = {
                // Under this lock, output cannot be stored just after its job was forgotten.
                let mut running = self.running.lock();
                match (running.remove(&id), outcome) {
                    (None, _) => ("cancelled", Some(Fault::Transient("it was cancelled".to_owned()))),
                    (_, Err(fault)) => ("failed", Some(fault)),
                    (_, Ok(output)) => {
                        output.into_iter().for_each(|output| self.executor.shuffle.insert(id.clone(), output));
                        ("succeeded", None)
                    }
                }
            };
            if let Some(fault) = &fault {
                tracing::info!(job = %id.job, %fault, "{id} failed");
                self.executor.plans.discard(&id, &self.executor.threads);
            }
            let tally = std::mem::take(&mut *tally.lock());
            self.executor.stopped.count(ending, &tally.counters);
            self.link.call(&ReportAttempt { worker: self.id, attempt: id, fault, tally }).await;
        }));
    }

    fn cancel(&self, doomed: impl Fn(&AttemptId) -> bool) {
        self.running.lock().extract_if(.., |id, _| doomed(id)).for_each(|(_, task)| task.abort());
    }
}

/// The way to the scheduler, wherever the NameNode says that it is now.
struct Link {
    client: dfs_client::Client,
    scheduler: Mutex<Option<Url>>,
}

impl Link {
    async fn call<C: Call>(&self, call: &C) -> C::Reply {
        until_ok("the scheduler", || self.try_call(call)).await
    }

    async fn try_call<C: Call>(&self, call: &C) -> Result<C::Reply> {
        let known = self.scheduler.lock().clone();
        let url = match known {
            Some(url) => url,
            None => self.client.call(&FindScheduler {}).await?,
        };
        let http = self.client.http();
        let caller = http.caller(self.client.user());
        let reply = tokio::select! {
            reply = http.call(&url, &caller, call) => reply,
            // One that is paused or cut off would keep the call for a minute.
            () = self.client.until_scheduler_leaves(&url) => Err(dfs_protocol::Error::SchedulerReplaced),
        };
        *self.scheduler.lock() = reply.is_ok().then_some(url);
        reply
    }
}
