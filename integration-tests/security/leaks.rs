//! No token or secret shows where others could read it.

use std::fs;
use std::process::Command;

use walkdir::WalkDir;

use crate::cluster::{Cluster, Transport};
use crate::http;

/// The prefix of every token, including those that servers sign for each other.
const ANY_TOKEN: &str = "dfs1.ey";
const JOB: &str = "
input: words
cache: {wanted: {path: ./wanted, format: csv, columns: 'word text'}}
map: SELECT w.word FROM input i JOIN wanted w ON i.line = w.word
reduce: SELECT word, count(*) FROM input GROUP BY word
output: found
";

/// Uses a token in each way that there is, rightly and wrongly, and gives all that the user was told.
fn use_everything(cluster: &Cluster, token: &str) -> String {
    cluster.write_local("job.yaml", JOB);
    cluster.write_local("command.yaml", "{input: words, map: {run: env}, output: variables}");
    cluster.write_local("wanted", "rope\n");
    cluster.write_local("token", token);
    let (forged, mut told) = (format!("{}AAAAAAAA", &token[..token.len() - 8]), String::new());
    for (line, token, code) in [
        ("put wanted words", token, 0),
        ("cat --token-file token words", "", 0),
        ("job run --json job.yaml", token, 0),
        ("job run --json command.yaml", token, 1),
        ("sql \"SELECT * FROM 'words'\"", token, 0),
        ("token show", token, 0),
        ("put --help", token, 0),
        ("mkdir /denied", token, 1),
        ("ls /", &forged, 1),
        ("ls /", &token[1..], 1),
    ] {
        let outcome = cluster.typed(line).token(token).env("RUST_LOG", "trace").run();
        assert_eq!(outcome.code, Some(code), "{line}: {}", outcome.stderr);
        told += &(outcome.text().to_owned() + &outcome.stderr);
    }
    let webhdfs = |rest: &str, token: &str| format!("{}/webhdfs/v1/user/ann/{rest}&delegation={token}", cluster.url());
    assert_eq!(http::get(http::get(&webhdfs("words?op=OPEN", token)).header("location")).body, b"rope\n");
    let create = http::request("PUT", &webhdfs("new?op=CREATE", token), &[], b"");
    assert_eq!(http::request("PUT", create.header("location"), &[], b"new").status, 201);
    for (rest, token) in [("gone?op=OPEN", token), ("words?op=WRONG", token), ("words?op=OPEN", &forged)] {
        told += &http::get(&webhdfs(rest, token)).json().to_string();
    }
    told
}

fn job_reports(cluster: &Cluster) -> String {
    let jobs = cluster.get("/api/v1/jobs");
    let ids = jobs.as_array().unwrap().iter().map(|job| job["id"].as_str().unwrap());
    let routes = ids.flat_map(|id| ["", "/spec", "/attempts"].map(|rest| format!("/api/v1/jobs/{id}{rest}")));
    routes.map(|route| cluster.get(&route).to_string()).collect()
}

/// The servers' command lines and environments.
fn process_list(cluster: &Cluster) -> String {
    let pids: Vec<_> = cluster.manifest.processes.iter().map(|process| process.pid.to_string()).collect();
    String::from_utf8_lossy(&Command::new("ps").args(["eww", "-p", &pids.join(",")]).output().unwrap().stdout).into()
}

/// The namespace, the audit log, the job history, and the blocks, which include the jobs' own files.
fn stored_files(cluster: &Cluster) -> String {
    let files = WalkDir::new(cluster.dir()).into_iter().flatten().filter_map(|entry| fs::read(entry.path()).ok());
    files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect()
}

#[test]
fn no_token_or_secret_reaches_a_log_a_process_list_a_report_or_a_disk() {
    let env = [("RUST_LOG", "trace,openraft=off,sqlparser=off,datafusion=info,sled=off"), ("DFS_TOKEN", ANY_TOKEN)];
    let cluster = Cluster::start_secured(Transport::Plain, &["--datanodes", "1"], &env);
    let (token, secret) = (cluster.token(&["ann"]), fs::read_to_string(cluster.secret_file()).unwrap());
    assert!(token.starts_with(ANY_TOKEN));
    let told = use_everything(&cluster, &token);
    let metrics = cluster.manifest.processes.iter().map(|process| format!("{}/metrics", process.url()));
    let metrics = metrics.map(|url| String::from_utf8(http::get_with(&token, &url).body).unwrap()).collect();

    for (place, text, landmark) in [
        ("what clients print", told, "permission denied for ann"),
        ("job reports", job_reports(&cluster), "refuses commands"),
        ("the process list", process_list(&cluster), "--secret-file"),
        ("metrics", metrics, "dfs_"),
        ("stored files", stored_files(&cluster), "GROUP BY word"),
        ("the servers' logs", cluster.log(), "a caller was turned away"),
    ] {
        assert!(text.contains(landmark), "{place} should hold {landmark:?}");
        for private in [ANY_TOKEN, token.rsplit('.').next().unwrap(), secret.trim()] {
            assert_eq!(text.lines().find(|line| line.contains(private)), None, "in {place}");
        }
    }
}

/// Without root, commands run only where there is no secret. `command-account` searches their environment where there is.
#[test]
fn a_token_in_a_workers_environment_does_not_reach_its_commands() {
    let mut cluster = Cluster::start_with(&["--datanodes", "1"]);
    cluster.kill("worker-0");
    cluster.restart_with("worker-0", &[], &[("DFS_TOKEN", ANY_TOKEN), ("COLOUR", "red")]);
    cluster.put("/in", "x\n", &[]);
    cluster.typed("job run -").stdin("{input: /in, map: {run: env}, output: /out}").ok();
    let variables = String::from_utf8(cluster.cat("/out/part-*")).unwrap();
    assert!(variables.contains("COLOUR=red") && !variables.contains(ANY_TOKEN));
}
