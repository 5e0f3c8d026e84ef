//! A job's end is durable before it is reported, and the report says what really happened.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use super::counter;
use crate::cluster::Cluster;
use crate::http;
use crate::proxy::{Fault, Proxy};
use crate::wait::wait_until;

const OVERWRITE: &str = "input: /in\nmap: SELECT * FROM input\noutput: {path: /out, overwrite: true}";

fn with_input_and_output() -> Cluster {
    let cluster = Cluster::start_with(&["--datanodes", "1", "--slots", "1"]);
    cluster.put("/in", "new\n", &[]);
    cluster.typed("mkdir /out").ok();
    cluster.put("/out/part-0", "old\n", &[]);
    cluster
}

impl Cluster {
    fn fill_datanode(&mut self) {
        self.kill("datanode-0");
        self.restart_with("datanode-0", &["--reserve", "1000000g"], &[]);
        wait_until("no block can be written", || {
            self.typed("put -f - /probe").stdin("x").run().stderr.contains("no DataNode can take a block")
        });
    }

    /// Asks for a kill that cannot be acknowledged at once, and gives the reason.
    fn try_kill(&self, id: &str) -> String {
        let refused = http::request("DELETE", &format!("{}/api/v1/jobs/{id}?wait=200ms", self.url()), &[], b"");
        assert_eq!(refused.status, 503);
        refused.json()["message"].as_str().unwrap().to_owned()
    }

    fn report_of(&self, id: &str) -> Value {
        self.get(&format!("/api/v1/jobs/{id}"))
    }
}

#[test]
fn a_job_that_ends_while_the_datanodes_are_full_stays_ended() {
    let mut cluster = with_input_and_output();
    let nothing = "input: /in\nmap: SELECT * FROM input WHERE line = ''\noutput: /empty";
    let ids = [OVERWRITE, OVERWRITE, nothing].map(|spec| cluster.submit_stalled(spec, &["worker-0"]));
    cluster.fill_datanode();
    assert_eq!(cluster.dfs(&["job", "kill", "--json", &ids[0]]).json()["state"], "killed");
    cluster.resume_workers();
    cluster.dfs(&["job", "status", "--wait", &ids[1]]).fails_with(&["no DataNode can take a block"]);
    cluster.wait_for_job(&ids[2]);
    let reports = ids.each_ref().map(|id| cluster.report_of(id));

    for name in ["datanode-0", "scheduler"] {
        cluster.kill(name);
        cluster.restart(name);
    }
    assert_eq!(ids.each_ref().map(|id| cluster.report_of(id)), reports);
    assert_eq!(cluster.rows("/out"), ["old"]);
}

#[test]
fn a_kill_is_not_acknowledged_while_the_namenode_cannot_record_it() {
    let cluster = with_input_and_output();
    let id = cluster.submit_stalled(OVERWRITE, &["worker-0"]);
    cluster.typed("admin safemode enter").ok();
    assert!(cluster.try_kill(&id).contains("has not recorded its end"));
    assert_eq!(cluster.report_of(&id)["state"], "running");
    cluster.typed("admin safemode leave").ok();
    wait_until("the kill is recorded", || cluster.report_of(&id)["state"] == "killed");
}

#[test]
fn a_killed_job_has_written_nothing_and_a_finished_one_is_not_killed() {
    let cluster = with_input_and_output();
    let spec = "input: {path: /in, split_size: 2}\nmap: {run: 'read x && echo $x || sleep 600'}\noutput: /new";
    let id = cluster.job("submit", spec, &[]).ok().trim().to_owned();
    wait_until("a task has written its part", || counter(&cluster.report_of(&id), "output_records") == 1);
    let staged = cluster.tree(&format!("/.dfs/jobs/{id}")).into_iter().find(|path| path.ends_with("/0-0-0")).unwrap();
    cluster.dfs(&["cat", &staged]).user("eve").fails_with(&["permission denied"]);
    let killed = cluster.dfs(&["job", "kill", "--json", &id]).json();
    assert_eq!([counter(&killed, "output_records"), counter(&killed, "output_bytes")], [0, 0]);

    let finished = cluster.run_job(OVERWRITE);
    let said = cluster.dfs(&["job", "kill", finished["id"].as_str().unwrap()]).ok();
    assert!(said.contains("was not killed: it had already succeeded"), "{said}");
}

#[test]
fn the_rows_of_a_query_stay_private_if_its_command_has_gone() {
    let cluster = with_input_and_output();
    cluster.pause("worker-0");
    let query = cluster.dfs(&["sql", "SELECT * FROM '/in'"]).spawn();
    wait_until("the job is stored", || cluster.typed("ls /.dfs/jobs/*/job.json").run().code == Some(0));
    drop(query);
    cluster.typed("rm -r -skipTrash /user/ada/.dfs-sql-*").ok();
    cluster.resume("worker-0");
    let report = cluster.wait_for_job(cluster.get("/api/v1/jobs")[0]["id"].as_str().unwrap());
    cluster.dfs(&["ls", report["output"].as_str().unwrap()]).user("eve").fails_with(&["permission denied"]);
}

#[test]
fn the_rows_that_an_error_quotes_stay_out_of_the_servers_logs() {
    let cluster = with_input_and_output();
    cluster.put("/private", "a-secret-row\n", &[]);
    let spec = "input: /private\nmap: SELECT CAST(line AS int) FROM input\noutput: /numbers";
    cluster.job("run", spec, &[]).fails_with(&["a-secret-row"]);
    wait_until("the end is logged", || cluster.log().contains("job ended"));
    assert!(!cluster.log().contains("a-secret-row"));
}

#[test]
fn a_job_whose_files_cannot_be_read_at_a_restart_is_recovered_once_they_can() {
    let mut cluster = with_input_and_output();
    let id = cluster.submit_stalled(OVERWRITE, &["worker-0"]);
    ["datanode-0", "scheduler", "worker-0"].into_iter().for_each(|name| cluster.kill(name));
    cluster.restart("scheduler");
    let refused = cluster.try_kill(&id);
    assert!(refused.contains("is not recovered yet"), "{refused}");
    let retried = http::request("POST", &format!("{}/api/v1/jobs?key=any", cluster.url()), &[], OVERWRITE.as_bytes());
    assert!(retried.json()["message"].as_str().unwrap().contains("may repeat"), "{}", retried.json());
    ["datanode-0", "worker-0"].into_iter().for_each(|name| cluster.restart(name));
    wait_until("the job has succeeded", || cluster.get("/api/v1/jobs")[0]["state"] == "succeeded");
    assert_eq!(cluster.rows("/out"), ["new"], "{id}");
}

#[test]
fn a_kill_stops_a_commit_until_its_edit_is_sent() {
    let mut cluster = with_input_and_output();
    let proxy = cluster.proxy_to_namenode("scheduler");
    wait_until("the worker has registered", || cluster.get("/api/v1/workers")[0]["live"] == true);
    for (stalled_at, answer, state, row) in [
        ("_SUCCESS", "has not recorded its end", "killed", "old"),
        ("\"staging\"", "is committing its output", "succeeded", "new"),
    ] {
        let id = cluster.submit_stalled(OVERWRITE, &["worker-0"]);
        let held = proxy.hold(stalled_at);
        cluster.resume_workers();
        held.wait();
        assert!(cluster.try_kill(&id).contains(answer));
        drop(held);
        wait_until("the job has ended", || cluster.report_of(&id)["state"] != "running");
        assert_eq!(cluster.report_of(&id)["state"], state);
        assert_eq!(cluster.rows("/out"), [row]);
    }
}

#[test]
fn an_interrupted_submission_is_not_sent_again() {
    let mut cluster = with_input_and_output();
    cluster.kill("scheduler");
    let proxy = Proxy::to(cluster.process("namenode-0").addresses()[0]);
    let first = proxy.once("POST /api/v1/jobs", Fault::Delay(Duration::from_millis(1)));
    let mut run = cluster.job("run", OVERWRITE, &[]).env("DFS_NAMENODE", proxy.url()).spawn();
    first.wait();
    // One more may be under way when the signal is noticed.
    let later = proxy.once_after(2, "POST /api/v1/jobs", Fault::Delay(Duration::from_millis(1)));
    run.signal(Signal::INT);
    assert_eq!(run.wait().code, Some(130));
    assert!(!later.has_struck());
}
