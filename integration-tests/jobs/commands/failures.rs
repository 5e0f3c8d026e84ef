//! A command that fails, hangs or is killed says why, and leaves nothing behind.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use super::{spec, step, with_input};
use crate::cluster::{Cluster, Process};
use crate::jobs::counter;
use crate::wait::{wait_for, wait_until};

impl Cluster {
    /// A script that leaves files behind, starts a process that ignores HUP, INT and TERM, and then runs `rest`.
    fn leaky_script(&self, rest: &str) -> String {
        let leak = r#"mkdir d; touch d/f "$TMPDIR/t"; chmod 500 d; (trap '' HUP INT TERM; exec sleep 300) &"#;
        format!("{leak} echo started >&2; echo $$ $! >> '{}'; {rest}", self.local("pids").display())
    }

    /// The processes of that script, once it has started.
    fn leaked_processes(&self) -> Vec<Process> {
        let pids = wait_for("the command has started", || {
            fs::read_to_string(self.local("pids")).ok().filter(|pids| pids.ends_with('\n'))
        });
        let process = |pid: &str| Process { pid: pid.parse().unwrap(), ..self.process("worker-0").clone() };
        pids.split_whitespace().map(process).collect()
    }

    fn wait_for_cleanup(&self) {
        wait_until("the command's processes are gone", || !self.leaked_processes().iter().any(Process::is_running));
        let dirs = ["commands", "scratch"].map(|name| self.process("worker-0").dir.join(name));
        wait_until("its files are gone", || dirs.iter().all(|dir| fs::read_dir(dir).unwrap().count() == 0));
    }

    fn last_job(&self) -> Value {
        self.get("/api/v1/jobs")[0].clone()
    }

    fn logs(&self, flags: &[&str]) -> String {
        self.dfs(&[&["job", "logs", self.last_job()["id"].as_str().unwrap()], flags].concat()).ok()
    }

    /// A script that waits until the test has written the file `go`.
    fn wait_for_go_script(&self) -> String {
        format!("until [ -e '{}' ]; do sleep 0.05; done", self.local("go").display())
    }
}

#[test]
fn a_failure_shows_the_command_its_exit_code_and_its_reason() {
    let cluster = with_input("x\n");
    cluster.write_local("saved.sh", "#!/bin/sh\r\ncat\r\n");
    for (command, keys, words) in [
        (
            "printf half; echo no luck >&2; exit 2",
            "columns: [n int]",
            &["4 times", "`printf half;", "code 2", "ends: no luck"][..],
        ),
        ("./saved.sh", "attempts: 1", &["failed once", "code 127", "saved.sh ends in CRLF"]),
        ("kill -s KILL $$", "attempts: 6", &["6 times", "killed by signal 9"]),
    ] {
        cluster.job("run", &spec(&format!("files: ./saved.sh\nmap: {}", step(command, keys))), &[]).fails_with(words);
        assert!(!cluster.tree("/").contains(&"/out".to_owned()));
    }
}

#[test]
fn only_the_attempt_that_succeeds_gives_rows_and_counts_and_each_has_its_log() {
    let cluster = with_input("x\n");
    let script = r#"n=${mapreduce_task_attempt_id##*_}; echo row $n
        printf 'reporter:counter:Odd rows,seen,5\nreporter:counter:Odd rows,seen,-2\nreporter:counter:x\n' >&2
        printf 'try %s \033[2J' $n >&2; test $n = 2"#;
    let job = spec(&format!("map: {0}\nreduce: {0}", step(script, "")));
    let shown = cluster.job("run", &job, &[]).ok();
    assert_eq!(cluster.rows("/out"), ["row 2"]);
    assert!(shown.contains("Odd rows.seen: 6"), "{shown}");
    assert_eq!(["Odd rows.seen", "failed_attempts"].map(|name| counter(&cluster.last_job(), name)), [6, 4]);

    let logs = cluster.logs(&[]);
    for expected in ["==> stage 1, task 0, attempt 2", "succeeded <==", "\nreporter:counter:x\ntry 2 ?[2J\n", "code 1"]
    {
        assert!(logs.contains(expected), "expected {expected:?} in {logs}");
    }
    let failed = cluster.logs(&["--failed", "--json"]);
    let last: Value = serde_json::from_str(failed.lines().nth(3).unwrap()).unwrap();
    assert!(failed.lines().count() == 4 && last["log"].as_str().unwrap().ends_with("try 1 \x1b[2J\n"), "{failed}");

    let countless = step("awk 'BEGIN { while (n++ < 2000) print \"reporter:counter:a,\" n \",1\" }' >&2", "");
    cluster.job("run", &spec(&format!("map: {countless}")), &[]).fails_with(&["at most 1000 counters"]);
}

#[test]
fn a_silent_command_times_out_and_leaves_nothing() {
    let cluster = with_input("x\n");
    let map = step(&cluster.leaky_script("wait"), "timeout: 2, attempts: 1");
    cluster.job("run", &spec(&format!("map: {map}")), &[]).fails_with(&["for 2s", "`timeout`", "ends: started"]);
    cluster.wait_for_cleanup();
}

#[test]
fn a_command_that_reports_progress_or_waits_for_its_input_does_not_time_out() {
    let cluster = with_input("x\n");
    let rows = "awk 'BEGIN { while (n++ < 50000) print n }'";
    let slow = format!("{rows}; n=0; while [ $((n += 1)) -lt 40 ]; do echo reporter:status:$n >&2; sleep 0.1; done");
    let keys = "timeout: 3s, attempts: 1";
    assert_eq!(cluster.rows_of(&format!("map: [{}, {}]", step(&slow, keys), step("tail -n 1", keys))), ["50000"]);
}

#[test]
fn what_a_command_leaves_running_does_not_hold_up_or_outlive_its_task() {
    let cluster = with_input("x\n");
    assert_eq!(cluster.rows_of(&format!("map: {}", step(&cluster.leaky_script("cat"), ""))), ["x"]);
    cluster.wait_for_cleanup();
}

#[test]
#[cfg(target_os = "linux")]
fn a_process_that_leaves_the_commands_group_is_killed_too() {
    let cluster = with_input("x\n");
    let pids = cluster.local("pids").display().to_string();
    let daemon = format!(r#"setsid sh -c 'echo $$ > "$0"; exec sleep 300' '{pids}' >/dev/null 2>&1 &"#);
    let map = step(&format!("{daemon} until test -s '{pids}'; do sleep 0.05; done; cat"), "");
    assert_eq!(cluster.rows_of(&format!("map: {map}")), ["x"]);
    cluster.wait_for_cleanup();
}

#[test]
fn ctrl_c_kills_the_job_and_its_commands_says_so_and_starts_no_other() {
    let cluster = with_input("x\n");
    let jobs = format!("{}\n---\n{}", spec(&format!("map: {}", step(&cluster.leaky_script("wait"), ""))), spec(""));
    let mut run = cluster.job("run", &jobs, &[]).spawn();
    assert!(cluster.leaked_processes().iter().all(Process::is_running));
    wait_until("the running attempt's log shows", || cluster.logs(&[]).contains("running <==\nstarted"));
    run.signal(Signal::INT);
    let outcome = run.wait();
    assert_eq!(outcome.code, Some(130));
    assert!(outcome.stderr.contains("was killed, and /out was left as it was"), "{}", outcome.stderr);
    assert_eq!(cluster.last_job()["state"], "killed");
    cluster.wait_for_cleanup();
}

#[test]
fn a_worker_that_is_killed_takes_its_commands_and_their_files_with_it() {
    let mut cluster = with_input("x\n");
    cluster.write_local("a.zip", super::files::zip("a", ""));
    cluster
        .job("submit", &spec(&format!("files: ./a.zip\nmap: {}", step(&cluster.leaky_script("wait"), ""))), &[])
        .ok();
    assert!(cluster.leaked_processes().iter().all(Process::is_running));
    cluster.kill("worker-0");
    cluster.wait_for_cleanup();
}

#[test]
fn a_waiting_run_survives_a_scheduler_restart_and_logs_survive_another() {
    let mut cluster = with_input("x\n");
    let map = step(&cluster.leaky_script(&format!("{}; kill -s KILL $!; cat", cluster.wait_for_go_script())), "");
    let mut run = cluster.job("run", &spec(&format!("map: {map}")), &[]).spawn();
    cluster.leaked_processes();
    cluster.kill("scheduler");
    cluster.restart("scheduler");
    cluster.write_local("go", "");
    let outcome = run.wait();
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    assert_eq!(cluster.rows("/out"), ["x"]);
    cluster.wait_for_cleanup();

    cluster.kill("scheduler");
    cluster.restart("scheduler");
    assert!(cluster.logs(&[]).contains("succeeded <==\nstarted\n"));
}

#[test]
fn a_pipeline_fails_if_any_part_does_except_for_no_match_or_a_broken_pipe() {
    let cluster = with_input("x\n");
    cluster.write_local("broken.sh", "echo no luck >&2; exit 3\n");
    let map = |command| format!("files: ./broken.sh\nmap: {}", step(command, "attempts: 1"));
    for command in ["sh broken.sh | sort", "cat | sh broken.sh | sort; echo done"] {
        let words = ["a pipeline in which `sh broken.sh` exited with code 3", "ends: no luck"];
        cluster.job("run", &spec(&map(command)), &[]).fails_with(&words);
    }
    cluster.job("run", &spec(&map("cat | (sort")), &[]).fails_with(&["map: `run` is not valid for `sh` at its end"]);
    assert_eq!(cluster.rows_of(&map("grep y | sort; yes | head -n 1; echo x | grep y")), ["y"]);
}
