//! The audit log tells who changed what, and who was refused.

use dfs_client::CreateOptions;
use serde_json::{Value, json};

use super::COUNT_LINES;
use crate::cluster::Cluster;
use crate::command::USER;
use crate::wait::block_on;

/// The user, the operation, the final path, and the error or else the outcome.
fn summarize(line: &Value) -> String {
    let first = |keys: &[&str]| keys.iter().find_map(|key| line[key].as_str()).unwrap_or("-");
    [first(&["user"]), first(&["op"]), first(&["to", "path"]), first(&["error", "outcome"])].join(" ")
}

/// Summaries of the audit lines that `changes` adds, except those of the servers themselves and of temporary files.
fn audited(cluster: &Cluster, changes: impl FnOnce()) -> Vec<String> {
    let before = cluster.audit_log().len() + 1;
    changes();
    let lines = cluster.audit_log().split_off(before);
    let is_temp_file = |line: &&Value| line["op"] == "create" && line["outcome"] == "done";
    lines
        .iter()
        .filter(|line| line["user"] != "dfs" && !line["from"].is_null() && !is_temp_file(line))
        .map(summarize)
        .collect()
}

#[test]
fn each_change_has_one_line_and_a_read_has_none() {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    let lines = audited(&cluster, || {
        cluster.typed("mkdir /d").ok();
        cluster.put("/d/f", [7; 2000], &["--block-size", "512"]);
        cluster.cat("/d/f");
        cluster.send("PUT", &format!("/webhdfs/v1/d/f?op=RENAME&destination=/d/g&user.name={USER}"), &[], "");
        for line in ["chmod 600 /d/g", "truncate 512 /d/g", "rm /d/g"] {
            cluster.typed(line).ok();
        }
    });
    let expected = [
        "ada mkdir /d done",
        "ada close /d/f done",
        "ada rename /d/g done",
        "ada set_mode /d/g done",
        "ada truncate /d/g done",
        "ada trash /user/ada/.Trash/Current/d/g done",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn a_refusal_has_a_line_whichever_check_made_it() {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    cluster.put("/f", "text", &[]);
    let lines = audited(&cluster, || {
        for (method, query) in [
            ("DELETE", "DELETE"),
            ("PUT", "CREATE&overwrite=true"),
            ("POST", "APPEND"),
            ("POST", "TRUNCATE&newlength=0"),
        ] {
            assert_eq!(cluster.send(method, &format!("/webhdfs/v1/f?op={query}&user.name=eve"), &[], "").status, 403);
        }
        cluster.typed("admin safemode enter").user("eve").fails_with(&["permission denied"]);
        cluster.typed("admin safemode enter").ok();
        cluster.typed("mkdir /d").fails_with(&["safe mode"]);
        cluster.typed("admin safemode leave").ok();
    });
    let expected = [
        "eve delete /f permission_denied",
        "eve create /f permission_denied",
        "eve append /f permission_denied",
        "eve truncate /f permission_denied",
        "eve set_safe_mode - forbidden",
        "ada set_safe_mode - done",
        "ada mkdir /d read_only",
        "ada set_safe_mode - done",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn a_caller_with_no_name_is_nobody_to_webhdfs_and_the_scheduler_to_a_job() {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    cluster.put("/in", "a\n", &[]);
    cluster.send("PUT", "/webhdfs/v1/out?op=MKDIRS", &[], "");
    cluster.wait_for_posted_job(&cluster.send("POST", "/api/v1/jobs", &[], COUNT_LINES));
    let lines: Vec<_> = cluster.audit_log().iter().map(summarize).filter(|line| line.contains(" /out ")).collect();
    assert_eq!(lines, ["dr.who mkdir /out permission_denied", "dfs publish /out done"]);
}

#[test]
fn a_file_is_closed_under_the_name_that_it_has_by_then() {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    let writer = block_on(cluster.client().create(&"/first".parse().unwrap(), CreateOptions::default())).unwrap();
    cluster.typed("mv /first /second").ok();
    assert_eq!(audited(&cluster, || drop(block_on(writer.close()).unwrap())), ["ada close /second done"]);
}

#[test]
fn a_name_cannot_forge_a_line() {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    let name = "/a\"}\n{\"user\"=\"bob\"}\r\n\\";
    block_on(cluster.client().mkdir(&name.parse().unwrap(), false)).unwrap();
    let lines = cluster.audit_log();
    let line = lines.iter().find(|line| line["path"] == name).unwrap();
    assert_eq!([&line["user"], &line["from"], &line["mode"]], [&json!(USER), &json!("127.0.0.1"), &json!("755")]);
}
