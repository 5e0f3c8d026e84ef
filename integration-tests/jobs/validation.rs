//! A job that cannot work is refused in one clear line, and changes nothing.

use super::WORD_COUNT;
use crate::cluster::Cluster;
use crate::http::closed_url;

#[test]
fn a_faulty_job_is_refused_in_one_line_and_changes_nothing() {
    let cluster = Cluster::start();
    cluster.put("/in", "some words\n", &[]);
    cluster.dfs(&["mkdir", "/taken"]).ok();
    let before = cluster.dfs(&["ls", "-R", "/"]).ok();
    for (right, wrong, words) in [
        (
            "/out",
            "/taken",
            &["job.yaml: output: /taken already exists", "write `output: {path: \"/taken\", overwrite: true}`"][..],
        ),
        ("/out", "/in/below", &["output: /in: is not a directory"]),
        ("/out", "{path: /, overwrite: true}", &["output: / cannot be"]),
        ("/out", "./out", &["output", "`dfs get`"]),
        ("output: /out", "", &["output: a path is needed"]),
        ("/in", "/missing", &["job.yaml: input: /missing: no such file"]),
        ("/in", "[/in, '/x*']", &["input: /x*: no such file"]),
        ("/in", "./books", &["input", "`dfs put`"]),
        ("/in", "/logs/${day}", &["`day` is not declared"]),
        ("/in", "{path: /in, format: csv, columns: [line txet]}", &["input: columns", "`txet`", "`text`"]),
        ("reducers", "reducres", &["job.yaml: line 5: unknown key `reducres`; did you mean `reducers`?"]),
        ("SELECT word,", "SELECT wrod,", &["job.yaml: line 4: reduce: unknown column `wrod`; did you mean `word`?"]),
        ("reducers: 3", "reducers: 99999999", &["reducers", "at most"]),
        ("reducers: 3", "cache: {t: ./missing.csv}", &["missing.csv", "No such file"]),
        ("reducers: 3", "reducers: [", &["job.yaml", "line"]),
    ] {
        cluster.job("run", &WORD_COUNT.replace(right, wrong), &[]).fails_with(words);
    }
    cluster.job("run", WORD_COUNT, &["-p", "day=1"]).fails_with(&["`day` is not declared"]);
    cluster.job("submit", &[WORD_COUNT; 2].join("---"), &[]).fails_with(&["`dfs job run`"]);
    cluster.dfs(&["job", "run", "nothing.yaml"]).fails_with(&["nothing.yaml", "No such file"]);
    cluster.dfs(&["job", "status", "job-1"]).fails_with(&["no job", "job-1"]);

    let nobody = closed_url();
    cluster.job("run", WORD_COUNT, &["--namenode", &nobody]).fails_with(&["cannot reach", &nobody]);

    assert_eq!(cluster.dfs(&["ls", "-R", "/"]).ok(), before);
    assert_eq!(cluster.dfs(&["job", "list", "--json"]).ok(), "");
}

#[test]
fn a_later_job_in_a_file_is_checked_at_its_turn_and_stops_the_rest() {
    let cluster = Cluster::start();
    cluster.put("/in", "some words\n", &[]);
    let jobs =
        [WORD_COUNT, "\ninput: /out\nmap: SELECT x FROM input\noutput: /second\n", "\ninput: /in\noutput: /third"];
    cluster.job("run", &jobs.join("---"), &[]).fails_with(&["job.yaml, job 2: line 9: map: unknown column `x`"]);
    assert_eq!(cluster.dfs(&["ls", "-C", "/"]).ok(), "/.dfs\n/in\n/out\n");
}
