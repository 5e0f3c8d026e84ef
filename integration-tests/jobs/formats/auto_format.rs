//! A source that names no format goes by its extension, unless the job can read it as text.

use crate::cluster::Cluster;

#[test]
fn a_spec_goes_by_the_extension_unless_it_works_on_lines() {
    let cluster = Cluster::start();
    cluster.put("/x.csv", "k;v;day\na;1,5;3/1/2026\nb;2,25;-\nc;n/a;-\n", &[]);
    let keys = "path: /x.csv, null_value: [n/a, '-']";
    assert_eq!(cluster.select(keys, "SELECT sum(v) FROM input").1, ["3.75"]);
    assert_eq!(cluster.select("path: /x.csv", "SELECT max(k) FROM input").1, ["c"]);
    assert_eq!(cluster.select("path: /x.csv", "SELECT min(length(line)), count(*) FROM input").1, ["7,4"]);
    assert_eq!(cluster.select("path: /x.csv, format: auto", "SELECT count(*) FROM input").1, ["3"]);
    cluster
        .job("run", &super::select_spec("path: /x.csv", "SELECT line, lien FROM input"), &[])
        .fails_with(&["`lien`"]);
    cluster.run_job("input: /x.csv\nmap: {run: cat}\noutput: /copy");
    assert_eq!(cluster.cat("/copy/part-*"), cluster.cat("/x.csv"));

    cluster.run_job("sql: SELECT 'a' AS word, 1 AS n\noutput: /words");
    let join = "SELECT line, day FROM input JOIN t ON line LIKE k || '%'";
    cluster
        .run_job(&format!("input: /words\ntables: {{t: /x.csv}}\nsql: {join}\noutput: {{path: /both, format: csv}}"));
    assert_eq!(cluster.rows("/both"), ["a\t1,3/1/2026"]);

    cluster.run_job("input: /x.csv\nsql: SELECT k FROM input\noutput: {path: /p, format: parquet}");
    assert_eq!(cluster.select("path: /p/*.parquet", "SELECT count(*) FROM input").1, ["3"]);

    let settings = ["null_value=n/a", "null_value=-", "date_format=M/d/yyyy", "decimal=,", "quote=none"];
    let mut args = vec!["sql", "--format", "csv", "SELECT max(v) AS v, max(day) AS day FROM '/x.csv'"];
    args.extend(settings.iter().flat_map(|setting| ["--source", setting]));
    assert_eq!(cluster.dfs(&args).ok(), "v,day\n2.25,2026-03-01\n");
}
