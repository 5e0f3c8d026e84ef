//! Writes to a replica, and the fencing of old writers.

use super::*;

fn assert_on_disk(disk: &SimulatedDisk, data: &[u8]) {
    assert_eq!(disk.read(Path::new(DATA_FILE)).unwrap(), data);
    assert_eq!(disk.read(Path::new(META_FILE)).unwrap(), [&b"\0\x01\0\x02\0\0\x02\0"[..], &sums(data)].concat());
}

#[test]
fn a_chunk_may_be_sent_again_or_continued_but_never_skipped() {
    let (disk, store) = fresh();
    let data = sample(2000);
    let mut writer = store.create(BLOCK, STAMP, 0).unwrap();
    for (start, end) in [(0, 700), (512, 800), (800, 900), (850, 1024), (0, 600), (512, 2000)] {
        write(&mut writer, start, &data[start..end]).unwrap();
    }
    assert_eq!(write(&mut writer, 2048, &[1]).unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(write(&mut writer, 2000, &[1; 49]).unwrap_err().kind(), ErrorKind::InvalidInput);
    writer.finalize().unwrap();
    assert_on_disk(&disk, &data);
}

#[test]
fn a_reader_keeps_the_checksum_that_the_last_chunk_had_when_it_was_opened() {
    let (_, store) = fresh();
    let data = sample(900);
    let mut writer = store.create(BLOCK, STAMP, 0).unwrap();
    write(&mut writer, 0, &data[..600]).unwrap();
    let reader = store.read(BLOCK, STAMP, 0).unwrap();
    write(&mut writer, 512, &data[512..]).unwrap();
    let mut seen = Vec::new();
    reader.append_checksums(0, reader.length() as usize, &mut seen).unwrap();
    assert_eq!(seen, sums(&data[..600]));
}

#[test]
fn stamps_decide_what_is_read_and_what_is_deleted() {
    let (disk, store) = fresh();
    put(&store, BLOCK, &sample(513)).unwrap();
    assert_eq!(put(&store, BLOCK, &[1]).unwrap_err().kind(), ErrorKind::AlreadyExists);
    assert!(store.read(BLOCK, GenStamp(1000), 0).is_ok() && store.read(BLOCK, GenStamp(1002), 0).is_err());
    store.delete(InvalidateCommand { block: BLOCK, stamp: GenStamp(1000) }).unwrap();
    assert_eq!((store.usage().replicas, store.usage().used), (1, 513 + 8 + 8));
    store.delete(InvalidateCommand { block: BLOCK, stamp: STAMP }).unwrap();
    assert_eq!((store.usage().replicas, store.usage().used), (0, 0));
    assert_eq!(disk.list(Path::new("/a/blocks/000")).unwrap(), []);
}

#[test]
fn a_replica_that_is_deleted_under_its_writer_stays_deleted() {
    let (_, store) = fresh();
    let mut writer = store.create(BLOCK, STAMP, 0).unwrap();
    store.delete(InvalidateCommand { block: BLOCK, stamp: STAMP }).unwrap();
    assert!(write(&mut writer, 0, b"late").is_err() && writer.finalize().is_err());
    assert_eq!(store.replica_info(BLOCK), None);
}

#[test]
fn pipeline_recovery_truncates_to_the_acknowledged_length_and_fences_the_old_writer() {
    let (disk, store) = fresh();
    let data = sample(2000);
    let mut old = store.create(BLOCK, GenStamp(1000), 0).unwrap();
    write(&mut old, 0, &data[..1500]).unwrap();
    old.ack_recorder().acknowledge(700);
    let recovering = |lengths| ReopenRequest { stamps: GenStamp(1000)..=STAMP, lengths, must_be_finalized: false };
    for impossible in [recovering(701..=1500), recovering(0..=1499), appending(GenStamp(1000)..=STAMP, 700)] {
        assert_eq!(store.reopen(BLOCK, &impossible).unwrap_err().kind(), ErrorKind::InvalidInput);
    }

    let mut new = store.reopen(BLOCK, &recovering(512..=1500)).unwrap();
    old.ack_recorder().acknowledge(1500);
    assert_eq!((new.length(), store.read(BLOCK, STAMP, 0).unwrap().visible()), (700, 700));
    assert!(write(&mut old, 1500, &[1]).is_err() && old.finalize().is_err());
    write(&mut new, 512, &data[512..]).unwrap();
    new.finalize().unwrap();
    assert_on_disk(&disk, &data);
}

#[test]
fn a_recovery_fences_the_writer_and_every_older_recovery() {
    let (_, store) = fresh();
    let newest = GenStamp(1003);
    let mut writer = store.create(BLOCK, STAMP, 0).unwrap();
    write(&mut writer, 0, &sample(700)).unwrap();
    store.init_recovery(version(STAMP, 0), NEXT_STAMP).unwrap();
    assert!(write(&mut writer, 700, &[1]).is_err());

    assert_eq!(store.init_recovery(version(STAMP, 0), newest).unwrap().unwrap().length, 700);
    assert!(
        store.init_recovery(version(STAMP, 0), NEXT_STAMP).is_err()
            && store.finalize_recovery(version(NEXT_STAMP, 100), false).is_err()
    );
    assert!(copy_in(&store, NEXT_STAMP, b"late").is_err());
    store.finalize_recovery(version(newest, 600), false).unwrap();
    assert_eq!(contents(&store).unwrap(), sample(600));
}

#[test]
fn a_writer_that_arrives_after_its_recovery_cannot_start_a_replica() {
    let (_, store) = fresh();
    assert_eq!(store.init_recovery(version(STAMP, 0), NEXT_STAMP).unwrap(), None);
    assert_eq!(put(&store, BLOCK, b"late").unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn an_interrupted_copy_leaves_nothing_behind() {
    let (disk, store) = fresh();
    let mut copy = store.begin_copy(version(STAMP, 1024)).unwrap();
    copy.write(0, &sample(512), &sums(&sample(512))).unwrap();
    assert_eq!(store.replica_info(BLOCK), None);
    assert!(copy.install(ReplicaState::Finalized).is_err());
    assert_eq!((store.usage().used, disk.list(Path::new("/a/blocks/000")).unwrap()), (0, vec![]));
}
