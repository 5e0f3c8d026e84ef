//! The commit of a job, and the trash that takes what it replaces.

use super::*;

const HOUR: u64 = 3_600_000;

#[test]
fn publishing_is_fenced_by_the_epoch_and_by_the_targets_version() {
    let mut cluster = Fixture::new();
    let register = Change::RegisterScheduler { url: "http://127.0.0.1:8088".parse().unwrap() };
    let [old, new] = [(); 2].map(|()| match cluster.edit(register.clone()) {
        Ok(Outcome::Epoch(epoch)) => epoch,
        other => panic!("{other:?}"),
    });
    let publish = |replaces, epoch| Change::Publish {
        call: Publish { staging: path("/tmp"), target: path("/a/out"), replaces, epoch },
        trash: false,
    };
    cluster.write("/tmp/first", &[1]);
    assert_eq!(cluster.edit(publish(None, old)), Err(Error::SchedulerReplaced));
    cluster.edit(publish(None, new)).unwrap();

    cluster.write("/tmp/second", &[1]);
    let seen = status(&cluster, "/a/out").version();
    cluster.write("/a/out/precious", &[1]);
    for stale in [None, Some(seen)] {
        assert_eq!(cluster.edit(publish(stale, new)), Err(Error::TargetChanged { path: path("/a/out") }));
    }
    cluster.edit(publish(Some(status(&cluster, "/a/out").version()), new)).unwrap();
    assert_eq!(paths(&cluster), ["/a", "/a/out", "/a/out/second"]);
}

fn files(cluster: &Fixture) -> Vec<String> {
    paths(cluster).into_iter().filter(|text| !status(cluster, text).is_dir()).collect()
}

#[test]
fn publishing_partitions_replaces_those_that_were_written_or_else_nothing() {
    let mut cluster = Fixture::new();
    for file in ["y=1/m=1/old", "y=1/m=2/kept", "y=2/m=1/old", "_SUCCESS"] {
        cluster.write(&format!("/out/{file}"), &[1]);
    }
    for file in ["y=1/m=1/new", "y=2/m=1/new", "y=3/m=1/new", "_SUCCESS"] {
        cluster.write(&format!("/tmp/{file}"), &[2]);
    }
    cluster.write("/out/y=3", &[]);
    let call = PublishPartitions { staging: path("/tmp"), target: path("/out"), depth: 2, epoch: SchedulerEpoch(0) };
    let (publish, before) = (Change::PublishPartitions { call, trash: true }, paths(&cluster));
    assert_eq!(cluster.edit(publish.clone()), Err(Error::NotADirectory { path: path("/out/y=3") }));
    assert_eq!(paths(&cluster), before);

    cluster.edit(delete("/out/y=3", false)).unwrap();
    cluster.edit(publish).unwrap();
    let published =
        ["_SUCCESS", "y=1/m=1/new", "y=1/m=2/kept", "y=2/m=1/new", "y=3/m=1/new"].map(|file| format!("/out/{file}"));
    let trashed = ["y=1/m=1/old", "y=2/m=1/old"].map(|file| format!("/user/ann/.Trash/Current/out/{file}"));
    assert_eq!(files(&cluster), [&published[..], &trashed].concat());
    assert_eq!(status(&cluster, "/out/_SUCCESS").length, 2);
}

#[test]
fn the_trash_keeps_each_file_for_its_time_and_not_much_longer() {
    let (mut cluster, keep, beginning) = (Fixture::new(), 24 * HOUR, 1_700_000_000_000);
    for hour in 0..60 {
        // The fixture's clock is its count of edits.
        cluster.edits = beginning + hour * HOUR;
        cluster.write(&format!("/{hour}"), &[1]);
        cluster.edit(Change::Trash { path: path(&format!("/{hour}")), recursive: false }).unwrap();
        for trash in trashes_to_sweep(cluster.state.namespace.tree(), keep, cluster.edits) {
            cluster.edit(Change::SweepTrash { trash, keep }).unwrap();
        }
        let mut kept: Vec<u64> = files(&cluster).iter().map(|text| path(text).name().parse().unwrap()).collect();
        kept.sort();
        assert_eq!(kept, (kept[0]..=hour).collect::<Vec<_>>());
        assert!((hour.saturating_sub(32)..=hour.saturating_sub(24)).contains(&kept[0]), "{kept:?} at hour {hour}");
    }
}
