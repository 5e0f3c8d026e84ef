//! A job's commit replaces only what the job saw, and leaves it as private and as limited as it was.

use rustix::process::Signal;

use crate::cluster::Cluster;

fn spec(days: &str, overwrite: &str) -> String {
    let sql = format!("SELECT '{overwrite}' AS v, day FROM (VALUES {days}) AS t(day)");
    format!("sql: {sql}\noutput: {{path: /t, format: csv, partition_by: [day], overwrite: {overwrite}}}")
}

fn with_table() -> Cluster {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    cluster.run_job(&spec("(1), (2)", "false"));
    cluster
}

impl Cluster {
    /// Submits these jobs, and does `meanwhile` before any of them runs. Gives the error of each that fails.
    fn errors_after(&self, specs: &[String], meanwhile: impl FnOnce()) -> Vec<String> {
        self.process("worker-0").signal(Signal::STOP);
        let ids: Vec<_> = specs.iter().map(|spec| self.job("submit", spec, &[]).ok()).collect();
        meanwhile();
        self.process("worker-0").signal(Signal::CONT);
        let report = |id: &String| self.dfs(&["job", "status", "--wait", "--json", id.trim()]).run().json();
        ids.iter().filter_map(|id| report(id)["error"].as_str().map(str::to_owned)).collect()
    }
}

#[test]
fn an_output_stays_as_private_and_as_limited_as_it_was() {
    let cluster = with_table();
    for line in ["chmod -R go-rwx /t", "chown -R bob:finance /t", "admin quota --names 12 /t", "setfattr -n user.a /t"]
    {
        cluster.typed(line).ok();
    }
    cluster.run_job(&spec("(1), (2), (3)", "true"));
    cluster.run_job(&spec("(3), (4)", "partitions"));
    let entries = cluster.typed("ls -R --json /t").json();
    assert_eq!(entries.as_array().unwrap().len(), 9);
    for path in cluster.tree("/t").iter().map(String::as_str).chain(["/t"]) {
        let ownership = cluster.dfs(&["stat", "%a %u:%g", path]).ok();
        assert!(["600 bob:finance\n", "700 bob:finance\n"].contains(&ownership.as_str()), "{path}: {ownership}");
    }
    assert!(cluster.typed("getfattr -d /t").ok().contains("user.a"));

    let too_many = spec("(1), (2), (3), (4), (5), (6)", "true");
    assert!(cluster.errors_after(&[too_many], || {})[0].contains("quota of 12"));
    assert_eq!(cluster.csv_of("SELECT count(*) AS n FROM '/t'"), ["n", "4"]);
}

#[test]
fn a_late_file_fails_the_jobs_that_would_replace_it_and_no_other() {
    let cluster = with_table();
    let specs =
        [spec("(1), (2)", "true"), spec("(1)", "partitions"), spec("(2)", "partitions"), spec("(3)", "partitions")];
    let errors = cluster.errors_after(&specs, || cluster.put("/t/day=1/late", "late\n", &[]));
    assert_eq!(errors.len(), 2, "{errors:?}");
    assert!(errors[0].contains("changed") && errors[1].contains("/t/day=1/late: changed"), "{errors:?}");
    assert_eq!(cluster.cat("/t/day=*/*"), b"late\nfalse\npartitions\npartitions\n");
}

#[test]
fn of_two_jobs_that_replace_the_same_partition_one_fails() {
    let cluster = with_table();
    for other in ["partitions", "true"] {
        let errors = cluster.errors_after(&[spec("(1)", "partitions"), spec("(1)", other)], || {});
        assert!(matches!(&errors[..], [only] if only.contains("/t") && only.contains("changed")), "{errors:?}");
    }
    let causes = cluster.typed("trash ls --json /t").json();
    assert!(causes[1]["cause"].as_str().unwrap().starts_with("replaced by job "), "{causes}");
}
