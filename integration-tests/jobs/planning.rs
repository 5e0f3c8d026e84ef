//! Generated SQL runs, and no query keeps the scheduler from its other work.

use crate::cluster::Cluster;

const NUMBERS: &str = "input: {path: /numbers, columns: [n bigint]}";

fn with_numbers(settings: &[(&str, &str)]) -> Cluster {
    let cluster = Cluster::start_with_env(&[], settings);
    cluster.put("/numbers", "1\n2\n3\n", &[]);
    cluster
}

fn joined(count: usize, separator: &str, term: impl Fn(usize) -> String) -> String {
    (1..=count).map(term).collect::<Vec<_>>().join(separator)
}

fn query_spec(query: &str) -> String {
    format!("{NUMBERS}\nsql: {query}\noutput: /never")
}

fn many_joins(count: usize) -> String {
    format!("SELECT count(*) FROM input t0 {}", joined(count, " ", |n| format!("JOIN input t{n} ON t{n}.n = t0.n")))
}

/// A debug build plans many times slower than the limit was set for.
fn assert_answers(queries: &[(String, &str)]) {
    let cluster = with_numbers(&[("DFS_PLANNING_TIME", "5m")]);
    for (query, expected) in queries {
        assert_eq!(cluster.query_rows(NUMBERS, query), [*expected], "{query:.80}");
    }
}

#[test]
fn long_chains_of_conditions_and_ctes_run() {
    let counting = |condition: String| format!("SELECT count(*) FROM input WHERE {condition}");
    let ctes = joined(50, ", ", |n| format!("t{n} AS (SELECT n + 1 AS n FROM t{} WHERE n > 0)", n - 1));
    assert_answers(&[
        (counting(joined(5000, " OR ", |n| format!("n = {}", n + 1))), "2"),
        (counting(joined(300, " AND ", |n| format!("n * n <> {}", n + 1))), "1"),
        (format!("SELECT max({}) FROM input", joined(1000, " + ", |_| "n".into())), "3000"),
        (format!("WITH t0 AS (FROM input), {ctes} SELECT max(n) FROM t50"), "53"),
    ]);
}

#[test]
#[ignore = "slow: it plans and runs over a thousand tasks"]
fn a_thousand_unions_and_two_hundred_joins_run() {
    let unions = joined(1000, " UNION ALL ", |n| format!("SELECT n + {n} AS n FROM input"));
    assert_answers(&[(format!("SELECT count(*), max(n) FROM ({unions})"), "3000\t1003"), (many_joins(200), "3")]);
}

#[test]
fn a_job_past_a_limit_on_its_size_is_refused_by_name() {
    let cluster = with_numbers(&[]);
    let doubling = joined(24, ", ", |n| format!("t{n} AS (FROM t{0} UNION ALL FROM t{0})", n - 1));
    let steps = joined(2000, ", ", |_| "SELECT n FROM input".into());
    for (spec, limit) in [
        (query_spec(&format!("WITH t0 AS (FROM input), {doubling} FROM t24")), "at most 10000 SELECTs"),
        (query_spec(&format!("SELECT {}1{}", "(".repeat(20_000), ")".repeat(20_000))), "at most 1000 deep"),
        (query_spec(&format!("SELECT {}", joined(50_000, " - ", |_| "1".into()))), "a chain of operators"),
        (format!("{NUMBERS}\nmap: [{steps}]\noutput: /never"), "at most 200 steps"),
    ] {
        cluster.job("run", &spec, &[]).fails_with(&[limit]);
    }
    assert_eq!(cluster.query_rows(NUMBERS, "SELECT sum(n) FROM input"), ["6"]);
}

#[test]
fn planning_stops_at_its_limits_of_time_and_memory() {
    let slow = query_spec(&many_joins(2000));
    let greedy = query_spec("SELECT length(repeat('x', 1000000000))");
    let cluster = with_numbers(&[("DFS_PLANNING_TIME", "2s"), ("DFS_PLANNING_MEMORY", "200m")]);
    cluster.job("run", &slow, &[]).fails_with(&["limit of 2s", "--planning-time"]);
    cluster.job("run", &greedy, &[]).fails_with(&["limit of 200 MiB", "--planning-memory"]);
    assert_eq!(cluster.query_rows(NUMBERS, "SELECT sum(n) FROM input"), ["6"]);
}

#[test]
fn other_jobs_run_while_one_is_planned() {
    let cluster = with_numbers(&[("DFS_PLANNING_TIME", "5m")]);
    cluster.write_local("slow.yaml", query_spec(&many_joins(3000)));
    let mut slow = cluster.dfs(&["job", "run", "slow.yaml"]).spawn();
    for _ in 0..3 {
        assert_eq!(cluster.query_rows(NUMBERS, "SELECT sum(n) FROM input"), ["6"]);
    }
    assert!(!slow.has_ended(), "{}", slow.stderr());
}
