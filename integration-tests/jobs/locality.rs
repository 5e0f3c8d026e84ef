//! Splits: tasks run where their blocks lie, and together read every record once.

use serde_json::Value;

use super::{SMALL_BLOCKS, WORD_COUNT, counter, sorted, words};
use crate::cluster::Cluster;
use crate::http;

fn datanodes(cluster: &Cluster) -> Vec<Value> {
    cluster
        .processes("datanode")
        .iter()
        .map(|node| http::get(&format!("{}/api/v1/datanode", node.url())).json())
        .collect()
}

#[test]
fn with_one_replica_on_five_nodes_tasks_are_data_local() {
    let cluster = Cluster::start_with(&["--datanodes", "5"]);
    let (text, counts) = words(9000);
    cluster.put("/in", &text, &["--block-size", "16k", "--replication", "1"]);
    assert!(cluster.processes("datanode").iter().all(|node| !node.replicas().is_empty()));
    let explanation = cluster.job("explain", WORD_COUNT, &["--json"]).json();

    let report = cluster.run_job(WORD_COUNT);
    let (nodes, tasks) = (datanodes(&cluster), counter(&report, "map_tasks"));
    assert_eq!(tasks, text.len().div_ceil(16 << 10) as u64);
    assert!(counter(&report, "data_local_tasks") * 100 >= tasks * 95, "{report}");

    let served: u64 = nodes.iter().map(|node| node["bytes_served"].as_u64().unwrap()).sum();
    let (local, remote) = (counter(&report, "local_bytes_read"), counter(&report, "remote_bytes_read"));
    assert_eq!(served, local + remote);
    assert!(served >= text.len() as u64 && local * 100 >= served * 88, "{report}");

    // Check the locality counter against where the attempts ran and where `explain` put their splits.
    let address =
        |id: &Value| nodes.iter().find(|node| node["id"] == *id).map(|node| format!("127.0.0.1:{}", node["data_port"]));
    let attempts = cluster.get(&format!("/api/v1/jobs/{}/attempts", report["id"].as_str().unwrap()));
    let beside = attempts.as_array().unwrap().iter().filter(|attempt| {
        let split = &explanation["stages"][0]["splits"][attempt["task"].as_u64().unwrap() as usize];
        attempt["stage"] == 0 && split["nodes"][0].as_str() == address(&attempt["datanode"]).as_deref()
    });
    assert_eq!(beside.count() as u64, counter(&report, "data_local_tasks"));

    assert_eq!(sorted(cluster.rows("/out")), counts);
    assert_eq!(counter(&report, "shuffle_records"), 20 * tasks, "each task sends each word once");
}

/// Lines that are empty, short or longer than a block, with every kind of line end, and perhaps none at the last.
fn random_text(random: &mut fastrand::Rng) -> (String, Vec<(usize, String)>) {
    let (mut text, mut lines) = (String::new(), Vec::new());
    for _ in 0..random.usize(..4) * 15 {
        let length = [0, 1, 7, 15, 40, 40, 700][random.usize(..7)];
        let line: String = (0..length).map(|_| ['a', ' ', 'é', '中', '🦀'][random.usize(..5)]).collect();
        // An empty line that ends in LF would join a CR before it.
        let end = if line.is_empty() { "\r\n" } else { ["\n", "\r\n", "\r"][random.usize(..3)] };
        lines.push((text.len(), line.clone()));
        text += &(line + end);
    }
    if !text.is_empty() && random.bool() {
        lines.push((text.len(), "no line end".into()));
        text += "no line end";
    }
    (text, lines)
}

#[test]
fn every_record_is_read_exactly_once_whatever_the_block_and_split_sizes() {
    let cluster = Cluster::start();
    for seed in 0..5 {
        let (mut random, mut expected) = (fastrand::Rng::with_seed(seed), Vec::new());
        cluster.dfs(&["mkdir", &format!("/{seed}")]).ok();
        cluster.put(&format!("/{seed}/empty"), "", &[]);
        for file in 0..3 {
            let ((text, lines), block_size) = (random_text(&mut random), 512 * random.usize(1..=4));
            cluster.put(
                &format!("/{seed}/{file}"),
                text,
                &["--replication", "1", "--block-size", &block_size.to_string()],
            );
            expected.extend(lines.into_iter().map(|(offset, line)| format!("{file}\t{offset}\t{line}")));
        }
        let split_size = if seed == 0 { String::new() } else { format!("split_size: {}", random.usize(300..3000)) };
        let report = cluster.run_job(&format!(
            "input: {{path: /{seed}, with: [_file, _offset], {split_size}}}\n\
             map: SELECT _file, _offset, line FROM input\nreducers: 1\noutput: /out-{seed}"
        ));
        assert_eq!(sorted(cluster.rows(&format!("/out-{seed}"))), sorted(expected.clone()), "seed {seed}");
        assert_eq!(counter(&report, "input_records"), expected.len() as u64, "seed {seed}");
    }
}

#[test]
fn small_files_share_a_task_and_hidden_ones_are_skipped() {
    let cluster = Cluster::start();
    (0..40).for_each(|n| cluster.write_local(&format!("in/{}/{n}.txt", n % 3), "one line"));
    ["in/_SUCCESS", "in/.hidden", "in/_logs/x"].iter().for_each(|name| cluster.write_local(name, "skipped"));
    cluster.dfs(&["put", "in", "/"]).ok();
    let report = cluster.run_job(WORD_COUNT);
    assert_eq!(sorted(cluster.rows("/out")), ["line\t40", "one\t40"]);
    assert_eq!((counter(&report, "map_tasks"), counter(&report, "data_local_tasks")), (1, 1));

    cluster.put("/nothing", "", &SMALL_BLOCKS);
    cluster.run_job("input: /nothing\nsql: SELECT count(*) FROM input\noutput: /none");
    assert_eq!(cluster.rows("/none"), ["0"]);
}
