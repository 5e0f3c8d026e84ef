//! What an operator watches: metrics, the audit log, request ids, and the description of the API.

mod audit;
mod metrics;
mod openapi;
mod request_ids;
mod schema;

use std::fs;

use serde_json::Value;

use crate::cluster::Cluster;
use crate::http::{self, Response};
use crate::wait::wait_for;

const COUNT_LINES: &str = "{input: /in, sql: 'SELECT line, count(*) FROM input GROUP BY line', output: /out}";

impl Cluster {
    #[track_caller]
    fn send(&self, method: &str, route: &str, headers: &[(&str, &str)], body: &str) -> Response {
        http::request(method, &format!("{}{route}", self.url()), headers, body.as_bytes())
    }

    /// Waits for a job that was posted to end, and gives its report.
    #[track_caller]
    fn wait_for_posted_job(&self, posted: &Response) -> Value {
        assert_eq!(posted.status, 201, "{}", posted.json());
        let route = format!("/api/v1/jobs/{}?wait=10s", posted.json()["id"].as_str().unwrap());
        wait_for("the job ends", || Some(self.get(&route)).filter(|report| report["state"] != "running"))
    }

    /// The lines of the audit log, once it has caught up with every change so far.
    fn audit_log(&self) -> Vec<Value> {
        let mark = format!("/mark-{}", fastrand::u64(..));
        self.dfs(&["mkdir", &mark]).ok();
        let text = wait_for("the audit log has caught up", || {
            let text = fs::read_to_string(self.process("namenode-0").dir.join("audit.log")).ok()?;
            (text.contains(&mark) && text.ends_with('\n')).then_some(text)
        });
        text.lines().take_while(|line| !line.contains(&mark)).map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
