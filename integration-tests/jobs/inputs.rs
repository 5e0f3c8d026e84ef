//! A job sees one version of its inputs: the one at its submission.

use std::time::SystemTime;

use dfs_client::CreateOptions;

use super::{SMALL_BLOCKS, sorted};
use crate::cluster::Cluster;
use crate::wait::block_on;

const COPY: &str = "input: /t\nmap: SELECT * FROM input\noutput: /out";

/// One worker, and a table `/t` whose files `a` and `b` each hold a line.
fn with_table() -> Cluster {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    cluster.typed("mkdir /t").ok();
    cluster.put("/t/a", "old a\n", &[]);
    cluster.put("/t/b", "old b\n", &[]);
    cluster
}

impl Cluster {
    /// Submits a job, and makes `changes` before any of its tasks can run.
    fn submit_and_change(&self, spec: &str, changes: &[&str]) -> String {
        let id = self.submit_stalled(spec, &["worker-0"]);
        changes.iter().for_each(|line| drop(self.typed(line).stdin("new row\nnew row\n").ok()));
        id
    }

    /// The worker is restarted too, so that it forgets the tasks of the old scheduler.
    fn restart_compute(&mut self) {
        ["scheduler", "worker-0"].into_iter().for_each(|name| self.kill(name));
        ["scheduler", "worker-0"].into_iter().for_each(|name| self.restart(name));
    }
}

#[test]
fn an_input_that_is_truncated_and_refilled_fails_the_job_by_name() {
    let mut cluster = with_table();
    for restarts in [false, true] {
        let id = cluster.submit_and_change(COPY, &["truncate -w 0 /t/b", "append - /t/b"]);
        if restarts {
            cluster.restart_compute()
        } else {
            cluster.resume_workers()
        }
        cluster.dfs(&["job", "status", "--wait", &id]).fails_with(&["/t/b: was truncated"]);
    }
}

#[test]
fn a_job_goes_on_through_renames_even_into_another_users_trash() {
    let cluster = with_table();
    cluster.typed("mkdir -p /user/bob").ok();
    cluster.typed("chown bob /user/bob").ok();
    cluster.pause("worker-0");
    let spec = "input: {path: /t, with: [_path]}\nmap: SELECT line, _path FROM input\noutput: out";
    let id = cluster.job("submit", spec, &[]).user("bob").ok();
    for line in ["mv /t/a /t/c", "put - /t/a", "rm /t/b", "mv /t /moved"] {
        cluster.typed(line).stdin("new\n").ok();
    }
    cluster.resume("worker-0");
    cluster.wait_for_job(id.trim());
    assert_eq!(cluster.rows("/user/bob/out"), ["old a\t/t/a", "old b\t/t/b"]);
}

#[test]
fn a_restarted_scheduler_keeps_the_inputs_and_the_time_of_the_submission() {
    let mut cluster = with_table();
    cluster.put("/side", "old side\n", &[]);
    let spec = "input: /t\ncache: {side: /side}\noutput: /out\n\
                sql: SELECT line, to_unixtime(now()) * 1000 + date_part('millisecond', now()) % 1000 \
                FROM (SELECT line FROM input UNION ALL SELECT line FROM side)";
    let millis = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis();
    let before = millis();
    let id = cluster.submit_and_change(spec, &["rm /t/a", "append - /t/b", "put - /t/c", "put -f - /side"]);
    let after = millis();
    cluster.restart_compute();
    cluster.wait_for_job(&id);
    let rows = sorted(cluster.rows("/out"));
    let (lines, times): (Vec<_>, Vec<_>) = rows.iter().map(|row| row.split_once('\t').unwrap()).unzip();
    assert_eq!(lines, ["old a", "old b", "old side"]);
    assert!(times.iter().all(|time| (before..after).contains(&time.parse().unwrap())), "{times:?}, {before}..{after}");
}

#[test]
fn a_restarted_scheduler_keeps_the_format_the_part_records_and_the_shipped_files() {
    let mut cluster = with_table();
    cluster.run_job("sql: SELECT '007' AS code\noutput: {path: /typed, format: csv}");
    cluster.put("/suffix", "old suffix\n", &[]);
    let spec = "input: /typed\nfiles: [/suffix]\nmap: [SELECT code FROM input, {run: cat - suffix}]\noutput: /out";
    let id = cluster.submit_and_change(spec, &["rm -r /typed", "put - /typed", "put -f - /suffix"]);
    cluster.restart_compute();
    cluster.wait_for_job(&id);
    assert_eq!(cluster.rows("/out"), ["007", "old suffix"]);
}

#[test]
fn an_input_that_is_gone_for_good_fails_a_restarted_job_by_name() {
    let mut cluster = with_table();
    let id = cluster.submit_and_change(COPY, &["rm -skipTrash /t/a"]);
    cluster.restart_compute();
    cluster.dfs(&["job", "status", "--wait", &id]).fails_with(&["/t/a: was deleted"]);
}

#[test]
fn a_listing_that_spans_another_commit_is_taken_again() {
    let mut cluster = with_table();
    for line in ["mkdir -p /t/inner /next/inner", "put - /t/inner/c", "put - /next/a", "put - /next/inner/c"] {
        cluster.typed(line).stdin(if line.contains("/next") { "new\n" } else { "old c\n" }).ok();
    }
    let proxy = cluster.proxy_to_namenode("scheduler");
    let held = proxy.hold("\"/t/inner\"");
    let mut run = cluster.job("run", COPY, &[]).spawn();
    held.wait();
    cluster.typed("mv /t /before").ok();
    cluster.typed("mv /next /t").ok();
    drop(held);
    assert_eq!(run.wait().code, Some(0));
    assert_eq!(cluster.rows("/out"), ["new", "new"]);
}

#[test]
fn a_file_that_is_being_written_ends_with_its_last_flushed_line() {
    let cluster = with_table();
    let lines: Vec<_> = (0..100).map(|n| format!("line {n}")).collect();
    let _writer = block_on(async {
        let options = CreateOptions::default().block_size(SMALL_BLOCKS[1].parse().unwrap());
        let mut writer = cluster.client().create(&"/log".parse().unwrap(), options).await.unwrap();
        writer.write((lines.join("\n") + "\nhalf a \0 li").into()).await.unwrap();
        writer.hflush().await.unwrap();
        writer
    });
    cluster.run_job(&COPY.replace("/t", "/log"));
    assert_eq!(cluster.rows("/out"), lines);

    // The start of a compressed file cannot be read by itself.
    let _gzip = block_on(async {
        let mut writer = cluster.client().create(&"/t/c.gz".parse().unwrap(), CreateOptions::default()).await.unwrap();
        writer.write(vec![0x1f, 0x8b, 0x08].into()).await.unwrap();
        writer.hflush().await.unwrap();
        writer
    });
    cluster.run_job(&COPY.replace("/out", "/other"));
    assert_eq!(cluster.rows("/other"), ["old a", "old b"]);
}

#[test]
fn a_restarted_job_with_a_long_listing_does_not_miss_a_partition_that_it_never_reads() {
    let mut cluster = Cluster::start_with(&["--datanodes", "1"]);
    (0..60).for_each(|day| cluster.write_local(&format!("days/day={day}/f"), format!("row {day}\n")));
    cluster.typed("put days /").ok();
    let spec = "input: /days\nmap: SELECT line FROM input WHERE day = 7\noutput: /out";
    let id = cluster.submit_and_change(spec, &["rm -r -skipTrash /days/day=9", "put - /days/day=7/late"]);
    let has_listing = |cluster: &Cluster| cluster.tree("/.dfs/jobs").iter().any(|path| path.ends_with("inputs.json"));
    assert!(has_listing(&cluster));
    cluster.restart_compute();
    cluster.wait_for_job(&id);
    assert_eq!(cluster.rows("/out"), ["row 7"]);
    assert!(!has_listing(&cluster));
}

#[test]
fn a_stray_file_does_not_decide_the_format() {
    let cluster = with_table();
    cluster.put("/t/rows.csv", "n\n1\n", &[]);
    cluster.dfs(&["sql", "SELECT * FROM '/t'"]).fails_with(&["/t/a and /t/rows.csv", "`format`"]);
}
