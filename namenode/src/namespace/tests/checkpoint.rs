//! The retry cache, and checkpoints of a namespace that is still changing.

use super::*;
use crate::fixture::image;
use crate::storage::read_backup;

#[test]
fn a_retry_gets_the_cached_result_and_is_refused_once_that_is_evicted() {
    let mut cluster = Fixture::new();
    cluster.write("/f", &[]);
    let retried = cluster.authored(delete("/f", false));
    cluster.submit(retried.clone()).unwrap();
    cluster.write("/f", &[]);
    assert_eq!(cluster.submit(retried.clone()), Ok(Outcome::Done));
    assert_eq!(paths(&cluster), ["/f"]);

    for _ in 0..MAX_REPLIES {
        cluster.edit(Change::FreeDeleted).unwrap();
    }
    cluster.state.namespace = read_backup(&mut image(&cluster.state.namespace).as_slice()).unwrap();
    assert_eq!(cluster.submit(retried), Err(Error::RetryTooOld));
    assert_eq!(paths(&cluster), ["/f"]);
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

    let restored = read_backup(&mut image(&frozen).as_slice()).unwrap();
    assert_eq!(walk(&restored, &DfsPath::root()), expected);
    assert_eq!(restored.blocks().state(block.id), BlockState::UnderConstruction);
    assert!(restored.open_files.get(open.id).unwrap().temporary);
}
