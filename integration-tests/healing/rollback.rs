//! A NameNode that is started on an old copy of its directory.

use super::*;

/// The NameNode's files, by name.
type Copy = Vec<(std::path::PathBuf, Vec<u8>)>;

/// Restarts the NameNode, on `other` if that is given. Returns the directory as it was.
fn restart_on(cluster: &mut Cluster, other: Option<&Copy>) -> Copy {
    cluster.kill("namenode-0");
    let entries = cluster.process("namenode-0").dir.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let copy: Copy = entries.filter_map(|file| Some((file.clone(), fs::read(file).ok()?))).collect();
    if let Some(other) = other {
        copy.iter().for_each(|(file, _)| fs::remove_file(file).unwrap());
        other.iter().for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
    }
    cluster.restart("namenode-0");
    copy
}

fn wait_for_unknown_replicas(cluster: &Cluster, count: u64) {
    wait_until("the unknown replicas are counted", || report(cluster)["unknown_replicas"] == count);
}

#[test]
fn an_old_copy_stays_in_safe_mode_and_the_newest_then_has_lost_nothing() {
    let mut cluster = cluster_of(1);
    cluster.put("/before", "before", &[]);
    let old = restart_on(&mut cluster, None);
    cluster.put("/after", "after", &[]);
    let newest = restart_on(&mut cluster, Some(&old));
    for _ in 0..2 {
        wait_for_unknown_replicas(&cluster, 1);
        cluster.typed("put - /other").stdin("other").fails_with(&["safe mode", "old copy"]);
        cluster.typed("admin safemode leave").fails_with(&["newest copy"]);
        assert_eq!(cluster.cat("/before"), b"before");
        restart_on(&mut cluster, None);
    }
    restart_on(&mut cluster, Some(&newest));
    cluster.put("/other", "other", &[]);
    assert_eq!(cluster.cat("/*"), b"afterbeforeother");
}

#[test]
fn what_is_written_before_the_rollback_shows_has_ids_of_its_own() {
    let mut cluster = cluster_of(1);
    let old = restart_on(&mut cluster, None);
    cluster.put("/lost", "lost", &[]);
    cluster.kill("datanode-0");
    restart_on(&mut cluster, Some(&old));
    let other = cluster.add_datanode(&[]);
    cluster.put("/new", "anew", &[]);
    cluster.restart("datanode-0");
    restart_on(&mut cluster, None);
    wait_for_unknown_replicas(&cluster, 1);
    assert_eq!(cluster.cat("/new"), b"anew");

    // The DataNodes have seen a later term than this directory's, and must obey it all the same.
    restart_on(&mut cluster, Some(&old));
    wait_until("both have reported", || report(&cluster)["unknown_replicas"].as_u64() >= Some(2));
    cluster.typed("dfsadmin -safemode forceExit").ok();
    wait_until("they are deleted", || replicas_on(&cluster, "datanode-0") + replicas_on(&cluster, &other) == 0);
    cluster.put("/f", "f", &[]);
}
