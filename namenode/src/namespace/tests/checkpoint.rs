//! The retry cache, and checkpoints of a namespace that is still changing.

use super::*;

#[test]
fn a_retry_gets_the_cached_result_until_it_is_evicted() {
    let mut cluster = Fixture::new();
    cluster.write("/f", &[]);
    let retried = cluster.authored(delete("/f", false));
    cluster.state.apply(retried.clone()).unwrap();
    cluster.write("/f", &[]);
    assert_eq!(cluster.state.apply(retried.clone()), Ok(Outcome::Done));
    assert_eq!(paths(&cluster), ["/f"]);

    for _ in 0..MAX_ENTRIES {
        cluster.edit(Change::FreeDeleted).unwrap();
    }
    assert_eq!(cluster.state.namespace.cached_result(retried.request), None);
}

#[test]
fn a_checkpoint_holds_the_namespace_as_it_was_when_cloned() {
    let mut cluster = Fixture::new();
    for n in 0..600 {
        cluster.write(&format!("/d/{}", "n".repeat(n % 30 + 1) + &n.to_string()), &[3, 4][..n % 3]);
    }
    let open = cluster.create("/draft");
    let block = cluster.add_block(&open, None);
    let (frozen, expected) = (cluster.state.namespace.clone(), walk(&cluster.state.namespace, &DfsPath::root()));
    cluster.edit(delete("/d", true)).unwrap();

    let mut restored = Namespace::default();
    for record in frozen.checkpoint_records() {
        restored.load_record(postcard::from_bytes(&postcard::to_stdvec(&record).unwrap()).unwrap()).unwrap();
    }
    assert_eq!(walk(&restored, &DfsPath::root()), expected);
    assert_eq!(restored.block_state(block.id), BlockState::UnderConstruction);
    assert!(restored.metadata.lease_holders[&open.id].temporary);
}
