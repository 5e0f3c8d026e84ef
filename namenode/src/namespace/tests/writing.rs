//! The calls of a writer, and what ends a write that it cannot finish.

use super::*;

#[test]
fn a_writer_follows_its_file_and_loses_it_when_it_is_replaced() {
    let mut cluster = Fixture::new();
    let file = cluster.create("/d/draft");
    cluster.edit(rename("/d", to("/e", false), false)).unwrap();
    let block = cluster.add_block(&file, None);
    let complete = |file: &OpenFile, last| Change::Complete { file: file.clone(), last, rename: None };

    let stranger = OpenFile { writer: ClientName("stranger".into()), ..file.clone() };
    assert!(matches!(cluster.edit(complete(&stranger, Some(block))), Err(Error::NotTheWriter { .. })));
    for wrong in [None, Some(Block { stamp: GenStamp(7), ..block }), Some(Block { length: 1025, ..block })] {
        assert!(matches!(cluster.edit(complete(&file, wrong)), Err(Error::InvalidArgument { .. })));
    }
    cluster.edit(Change::Create(NewFile { overwrite: true, ..new_file("/e/draft") })).unwrap();
    assert!(matches!(cluster.edit(complete(&file, Some(block))), Err(Error::NotFound { .. })));
}

#[test]
fn a_writers_calls_can_be_repeated() {
    let mut cluster = Fixture::new();
    let file = cluster.create("/draft");
    let first = Block { length: 700, ..cluster.add_block(&file, None) };
    let abandoned = cluster.add_block(&file, Some(first));
    assert_eq!(cluster.add_block(&file, Some(first)), abandoned);
    assert!(cluster.edit(Change::AbandonBlock { file: file.clone(), block: first }).is_err());
    for _ in 0..2 {
        cluster.edit(Change::AbandonBlock { file: file.clone(), block: abandoned }).unwrap();
    }
    let last = Block { length: 5, ..cluster.add_block(&file, Some(first)) };
    assert!(last.id > abandoned.id && last.stamp > abandoned.stamp);

    cluster.write("/final", &[]);
    let complete = |overwrite| Change::Complete {
        file: file.clone(),
        last: Some(last),
        rename: Some(to("/final", overwrite).into()),
    };
    assert!(matches!(cluster.edit(complete(false)), Err(Error::AlreadyExists { .. })));
    assert!(status(&cluster, "/draft").open);
    assert_eq!(cluster.edit(complete(true)).unwrap(), cluster.edit(complete(true)).unwrap());
    assert_eq!(paths(&cluster), ["/final"]);
    assert_eq!((status(&cluster, "/final").length, status(&cluster, "/final").open), (705, false));
}

#[test]
fn a_range_finds_blocks_of_any_lengths() {
    let mut cluster = Fixture::new();
    cluster.write("/f", &[100, 1024, 7]);
    let offsets = |offset, length| {
        let range = Locate { path: path("/f"), id: None, offset, length, near: None };
        cluster
            .state
            .namespace
            .blocks_in_range(&range, &cluster.user)
            .unwrap()
            .1
            .iter()
            .map(|at| at.offset)
            .collect::<Vec<_>>()
    };
    assert_eq!(offsets(0, u64::MAX), [0, 100, 1124]);
    assert_eq!(offsets(99, 2), [0, 100]);
    assert_eq!(offsets(100, 1024), [100]);
    assert!(offsets(1131, u64::MAX).is_empty());
}

#[test]
fn a_rebuilt_pipeline_needs_a_reserved_stamp_and_every_synced_byte() {
    let mut cluster = Fixture::new();
    let file = cluster.create("/f");
    let old = Block { length: 100, ..cluster.add_block(&file, None) };
    cluster.edit(Change::Fsync(Fsync { file: file.clone(), last: Some(old) })).unwrap();
    let Ok(Outcome::Block(reserved)) = cluster.edit(Change::NewStamp(NewStamp { file: file.clone(), block: old }))
    else {
        panic!("no stamp")
    };
    let (new, nodes) = (reserved.block, vec![datanode(2).id]);
    let update = |new| Change::UpdatePipeline(UpdatePipeline { file: file.clone(), old, new, nodes: nodes.clone() });
    for wrong in [old, Block { length: 99, ..new }, Block { stamp: GenStamp(new.stamp.0 + 1), ..new }] {
        assert!(matches!(cluster.edit(update(wrong)), Err(Error::InvalidArgument { .. })));
    }
    for _ in 0..2 {
        cluster.edit(update(Block { length: 500, ..new })).unwrap();
        assert_eq!(cluster.state.namespace.blocks().pipeline(old.id), Some((new, &nodes[..])));
    }
    assert!(cluster.edit(Change::Complete { file: file.clone(), last: Some(old), rename: None }).is_err());
}

#[test]
fn only_the_latest_recovery_closes_a_file_and_never_below_what_was_synced() {
    let mut cluster = Fixture::new();
    let file = cluster.create("/f");
    let synced = Block { length: 100, ..cluster.add_block(&file, None) };
    cluster.edit(Change::Fsync(Fsync { file: file.clone(), last: Some(synced) })).unwrap();
    let [first, second] =
        [Change::RecoverLease { path: path("/f"), holder: None }, Change::RetryRecovery { block: synced.id }].map(
            |change| {
                cluster.edit(change).unwrap();
                Block {
                    stamp: cluster.state.namespace.blocks().recovery(synced.id).unwrap().stamp,
                    length: 300,
                    ..synced
                }
            },
        );
    let late = Change::Complete { file, last: Some(synced), rename: None };
    assert!(matches!(cluster.edit(late), Err(Error::NotTheWriter { .. })));
    for block in [first, Block { length: 99, ..second }, Block { length: 1025, ..second }] {
        assert!(cluster.edit(Change::CommitRecovery { block }).is_err() && status(&cluster, "/f").open);
    }
    for _ in 0..2 {
        cluster.edit(Change::CommitRecovery { block: second }).unwrap();
        assert_eq!((status(&cluster, "/f").length, status(&cluster, "/f").open), (300, false));
    }
}
