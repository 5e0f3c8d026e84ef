//! A spec's text: kept as it was written, and named by line in errors.

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::http;

const SPEC: &str = "# Halves and ids.
name: exact
params: {d: 2.0, id: 9007199254740993} # Not 2, and not ...992.
sql: |
  SELECT $d, $id
output: /out
";

impl Cluster {
    fn text_of(&self, report: &Value) -> Value {
        self.get(&format!("/api/v1/jobs/{}/text?user.name=ada", report["id"].as_str().unwrap()))
    }
}

#[test]
fn a_spec_is_kept_as_it_was_written_with_the_parameters_that_were_given() {
    let mut cluster = Cluster::start_with(&["--datanodes", "1"]);
    let posted = http::request("POST", &format!("{}/api/v1/jobs?user.name=ada", cluster.url()), &[], SPEC.as_bytes());
    let typed = cluster.job("run", SPEC, &["--json", "-p", "d=3", "--output", "/other"]).json();
    cluster.kill("scheduler");
    cluster.restart("scheduler");
    assert_eq!(cluster.text_of(&posted.json()), json!({"text": SPEC, "local_files": []}));
    assert_eq!(cluster.text_of(&typed)["text"], SPEC.replace("2.0", "3.0").replace("/out", "\"/other\""));
    let route = format!("{}/api/v1/jobs/{}/text?user.name=eve", cluster.url(), typed["id"].as_str().unwrap());
    assert_eq!(http::get(&route).status, 403);
}

#[test]
fn a_job_without_a_text_gets_yaml_and_local_files_are_named_as_gone() {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    cluster.dfs(&["sql", "SELECT 1"]).ok();
    let generated = cluster.text_of(&cluster.get("/api/v1/jobs")[0]);
    assert!(generated["text"].as_str().unwrap().contains("\nsql: SELECT 1\n"), "{generated}");

    cluster.write_local("words.txt", "a\n");
    let shipped = cluster.run_job("# Mine.\ncache: {words: ./words.txt}\nsql: SELECT * FROM words\noutput: /out");
    let text = cluster.text_of(&shipped);
    assert!(text["text"].as_str().unwrap().starts_with("# Mine.\n"), "{text}");
    assert_eq!(text["local_files"], json!(["words.txt"]));
}

#[test]
fn an_error_in_a_query_names_its_line_of_the_spec() {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    cluster.put("/in", "a\n", &[]);
    let spec = "input: /in
output: /out
sql: |
  WITH sized AS (
    SELECT length(line) AS size, line FROM input
  ), second AS (
    SELECT size + 1 AS more,
      abs(size) AS plain
    FROM sized
    WHERE size > 0
  )
  SELECT more FROM second
  ORDER BY plain";
    for (right, wrong, error) in [
        ("abs(size)", "abz(size)", "line 8: sql: unknown function `abz`; did you mean `abs`?"),
        ("abs(size)", "abs(more)", "line 8: sql: unknown column `more`"),
        ("size > 0", "sizes > 0", "line 10: sql: unknown column `sizes`"),
        ("size > 0", "sized.more > 0", "line 10: sql: unknown column `sized.more`"),
        ("size > 0", "size > > 0", "line 10: sql: Expected"),
        ("SELECT more", "SELECT size", "line 12: sql: unknown column `size`"),
        ("BY plain", "BY line", "line 13: sql: unknown column `line`"),
    ] {
        cluster.job("explain", &spec.replace(right, wrong), &[]).fails_with(&[&format!("job.yaml: {error}")]);
    }
}
