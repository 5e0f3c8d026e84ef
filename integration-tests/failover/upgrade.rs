//! A group at work is upgraded one member at a time. `--max-feature-level 1` makes a NameNode act as the older build.

use super::load::Load;
use crate::cluster::Cluster;
use crate::wait::wait_until;

const OLD_BUILD: [(&str, &str); 1] = [("DFS_MAX_FEATURE_LEVEL", "1")];
const NEW_BUILD: [(&str, &str); 1] = [("DFS_MAX_FEATURE_LEVEL", "2")];

fn replace(cluster: &mut Cluster, name: &str, build: &[(&str, &str)], load: &Load) {
    if cluster.leader() == name {
        cluster.typed("admin namenodes hand-over").ok();
    }
    cluster.kill(name);
    load.wait_for_round();
    cluster.restart_with(name, &[], build);
    load.wait_for_round();
}

#[test]
fn a_group_at_work_moves_to_the_next_feature_level_without_failing_a_call() {
    let mut cluster = Cluster::start_with_env(&["--namenodes", "3", "--datanodes", "1"], &OLD_BUILD);
    let level = |cluster: &Cluster| cluster.typed("admin upgrade status --json").json()["level"].clone();
    let load = Load::of_files(&cluster, 1);
    replace(&mut cluster, "namenode-0", &NEW_BUILD, &load);
    replace(&mut cluster, "namenode-1", &NEW_BUILD, &load);
    cluster.typed("admin upgrade finalize").fails_with(&["the NameNode", "supports levels 1 to 1; upgrade it first"]);

    // A member goes back, after the new build has led.
    cluster.typed(&format!("admin namenodes hand-over {}", cluster.process("namenode-0").url())).ok();
    load.wait_for_round();
    replace(&mut cluster, "namenode-0", &OLD_BUILD, &load);
    for name in ["namenode-0", "namenode-2"] {
        replace(&mut cluster, name, &NEW_BUILD, &load);
    }
    assert_eq!(level(&cluster), 1);
    cluster.typed("admin upgrade finalize").user("bob").fails_with(&["only a superuser"]);
    assert!(cluster.typed("admin upgrade finalize").ok().contains("at feature level 2"));
    load.wait_for_round();
    let rounds = load.stop();

    assert_eq!(cluster.typed("ls -C /file-*").ok().lines().count(), rounds);
    cluster.wait_for_equal_hashes();
    cluster.typed("admin namenodes verify").user("bob").fails_with(&["only a superuser"]);
}

impl Cluster {
    #[track_caller]
    pub(crate) fn wait_for_equal_hashes(&self) {
        wait_until("all three NameNodes hold the same namespace", || {
            let output = self.typed("admin namenodes verify --json").run();
            assert!(!output.stderr.contains("different namespaces"), "{}", output.stderr);
            output.code == Some(0) && output.text().matches("sha256").count() == 3
        });
    }
}
