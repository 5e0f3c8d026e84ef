//! Submitting jobs and following them. The NameNode forwards these requests to the scheduler.

use std::path::Path;
use std::time::Duration;

use dfs_job_spec::{AttemptReport, Explanation, JobId, JobReport, JobSpec, WorkerReport};
use dfs_net::http::json_reply;
use dfs_types::calls::namespace::FindScheduler;
use dfs_types::{Error, Result};
use reqwest::{Method, RequestBuilder};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};
use url::Url;
use uuid::Uuid;

use crate::Client;
use crate::job_uploads::Uploads;

const JOBS: &str = "/api/v1/jobs";
const RETRY_INTERVAL: Duration = Duration::from_millis(200);
const SCHEDULER_POLL_INTERVAL: Duration = Duration::from_secs(2);

impl Client {
    /// Returns once the job is accepted. Local paths under `cache` and `files` are taken from `spec_dir`, and uploaded.
    pub async fn submit_job(&self, spec: &JobSpec, spec_dir: &Path) -> Result<JobReport> {
        // An idempotency key: the job is accepted once, however often the request is retried.
        self.post_spec(JOBS, &[("key", Uuid::new_v4().to_string())], spec, spec_dir).await
    }

    /// Plans a job without running it.
    pub async fn explain_job(&self, spec: &JobSpec, spec_dir: &Path) -> Result<Explanation> {
        self.post_spec(&format!("{JOBS}/explain"), &[], spec, spec_dir).await
    }

    /// The job's report, as soon as it has ended or `wait` has passed. The scheduler waits 30 seconds at most.
    pub async fn job(&self, id: &JobId, wait: Duration) -> Result<JobReport> {
        self.request_json(Method::GET, &route(id)?, &[("wait", format!("{}ms", wait.as_millis()))]).await
    }

    /// The newest jobs, newest first.
    pub async fn jobs(&self, limit: usize) -> Result<Vec<JobReport>> {
        self.request_json(Method::GET, JOBS, &[("limit", limit.to_string())]).await
    }

    /// Where and when each of a job's tasks ran.
    pub async fn job_attempts(&self, id: &JobId) -> Result<Vec<AttemptReport>> {
        self.request_json(Method::GET, &format!("{}/attempts", route(id)?), &[]).await
    }

    /// Stops a job, leaving its output path as it was. A job that has already ended is left as it is.
    pub async fn kill_job(&self, id: &JobId) -> Result<JobReport> {
        self.request_json(Method::DELETE, &route(id)?, &[]).await
    }

    pub async fn workers(&self) -> Result<Vec<WorkerReport>> {
        self.request_json(Method::GET, "/api/v1/workers", &[]).await
    }

    async fn request_json<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        query: &[(&str, String)],
    ) -> Result<T> {
        self.call_scheduler(|leader| self.http().request(method.clone(), leader, route).query(query)).await
    }

    /// Retries while the scheduler restarts or is replaced, and more briefly while its workers register.
    async fn call_scheduler<T: DeserializeOwned>(&self, request: impl Fn(&Url) -> RequestBuilder) -> Result<T> {
        let attempt = |leader: Url| {
            let request = request(&leader);
            async move {
                let reply = async { json_reply(self.http().send(request).await?).await };
                match reply.await {
                    Err(error) if self.is_namenode_error(&error) => Err(error),
                    result => Ok(result),
                }
            }
        };
        let mut unreachable_since = None;
        let mut busy_since = None;
        loop {
            let result = self.retry(|| self.at_leader(&attempt)).await?;
            let (since, limit) = match result {
                Err(Error::Unreachable { .. } | Error::SchedulerReplaced) => {
                    (&mut unreachable_since, self.timeouts.timeout() / 2)
                }
                Err(Error::TryAgain { .. }) => (&mut busy_since, self.timeouts.timeout() / 8),
                _ => return result,
            };
            if since.get_or_insert_with(Instant::now).elapsed() > limit {
                return result;
            }
            sleep(RETRY_INTERVAL).await;
        }
    }

    fn is_namenode_error(&self, error: &Error) -> bool {
        match error {
            Error::Unreachable { address, .. } => {
                self.namenode_urls().iter().any(|url| url.origin().ascii_serialization() == *address)
            }
            error => *error == Error::NotLeader,
        }
    }

    /// Returns once a scheduler at another address has registered.
    #[doc(hidden)]
    pub async fn until_scheduler_leaves(&self, url: &Url) {
        loop {
            sleep(SCHEDULER_POLL_INTERVAL).await;
            if self.call(&FindScheduler {}).await.is_ok_and(|current| current != *url) {
                return;
            }
        }
    }

    /// The scheduler copies cached files before it responds, so the uploads are deleted straight afterwards.
    async fn post_spec<T: DeserializeOwned>(
        &self,
        route: &str,
        query: &[(&str, String)],
        spec: &JobSpec,
        spec_dir: &Path,
    ) -> Result<T> {
        let mut uploads = Uploads::new(self, spec_dir)?;
        let result = async {
            let spec = uploads.replace_local_paths(spec).await?;
            let post = |leader: &Url| self.http().request(Method::POST, leader, route);
            self.call_scheduler(|leader| post(leader).query(&[("user.name", self.user())]).query(query).json(&spec))
                .await
        };
        let result = result.await;
        if !matches!(result, Err(Error::Unreachable { .. })) {
            uploads.remove().await;
        }
        result
    }
}

fn route(id: &JobId) -> Result<String> {
    // Any other character could change the URL's route.
    let plain = id.0.starts_with("job-") && id.0.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    if plain { Ok(format!("{JOBS}/{id}")) } else { Err(Error::NoSuchJob { id: id.0.clone() }) }
}
