//! The log and the checkpoint store values by position, among them types of the protocol crate. These checksums keep
//! any of them from drifting. Never change one: a new variant gets a new list.

use dfs_types::calls::attributes::{Quota, RemoveXattr, SetMode, SetOwner, SetQuota, SetReplication, SetTimes};
use dfs_types::calls::writing::{Closure, Concat};
use dfs_types::files::Version;
use dfs_types::xattr::XattrNamespace;

use super::*;

const BLOCK: Block = Block { id: BlockId(1), stamp: GenStamp(2), length: 3 };

fn checksum(value: &impl Serialize) -> u32 {
    crc32c::crc32c(&postcard::to_stdvec(value).unwrap())
}

#[track_caller]
fn assert_variants_in_order(values: &[impl Serialize]) {
    let tags: Vec<_> = values.iter().map(|value| postcard::to_stdvec(value).unwrap()[0]).collect();
    assert_eq!(tags, (0..values.len() as u8).collect::<Vec<_>>());
}

fn every_change() -> Vec<Change> {
    let (a, b, writer, node) = (|| path("/a"), || path("/b"), || new_file("/").writer, datanode(1).id);
    let (file, epoch) = (|| OpenFile { path: a(), id: InodeId(4), writer: writer() }, SchedulerEpoch(5));
    let replaces = Some(Version { id: InodeId(6), modified: 7 });
    vec![
        Change::Format { cluster: ClusterId(node.0) },
        mkdir("/a", true),
        Change::Create(new_file("/a")),
        Change::AddBlock { file: file(), previous: Some(BLOCK), pipeline: vec![node] },
        Change::AbandonBlock { file: file(), block: BLOCK },
        Change::Complete { file: file(), last: Some(BLOCK), rename: Some(to("/b", true)) },
        rename("/a", to("/b", false), true),
        delete("/a", true),
        Change::FreeDeleted,
        Change::RegisterScheduler { url: "http://127.0.0.1:8088".parse().unwrap() },
        Change::Publish { call: Publish { staging: a(), target: b(), replaces, epoch }, trash: true },
        Change::PublishPartitions {
            call: PublishPartitions { staging: a(), target: b(), depth: 2, epoch },
            trash: true,
        },
        Change::Append { path: a(), writer: writer(), last: Some((BLOCK, vec![node])) },
        Change::Truncate { path: a(), length: 8, writer: writer(), cut: Some((BLOCK, vec![node])) },
        Change::Concat(Concat { target: a(), sources: vec![b()] }),
        Change::NewStamp(NewStamp { file: file(), block: BLOCK }),
        Change::UpdatePipeline(UpdatePipeline {
            file: file(),
            old: BLOCK,
            new: Block { length: 9, ..BLOCK },
            nodes: vec![node],
        }),
        Change::Fsync(Fsync { file: file(), last: Some(BLOCK) }),
        Change::RecoverLease { path: a(), holder: Some(writer()) },
        Change::ExpireLease { file: InodeId(4), writer: writer() },
        Change::RetryRecovery { block: BLOCK.id },
        Change::CommitRecovery { block: BLOCK },
        Change::SetReplication(SetReplication { path: a(), replication: 10 }),
        Change::SetTimes(SetTimes { path: a(), modified: Some(11), accessed: Some(12) }),
        Change::SetOwner(SetOwner { path: a(), owner: Some("ann".into()), group: Some("staff".into()) }),
        Change::SetMode(SetMode { path: a(), mode: 13 }),
        Change::SetQuota(SetQuota { path: a(), names: Some(Quota::Unlimited), space: Some(Quota::AtMost(14)) }),
        Change::Trash { path: a(), recursive: true },
        Change::Expunge { keep: Some(15) },
        Change::SweepTrash { trash: InodeId(4), keep: 16 },
        Change::SetDuty { node, duty: Duty::Maintenance { until: 17 } },
        Change::SetSafeMode { on: true },
    ]
}

#[test]
fn edits_keep_their_encoding() {
    let (mut cluster, changes) = (Fixture::new(), every_change());
    assert_variants_in_order(&changes);
    assert_variants_in_order(&[Duty::InService, Duty::Decommission]);
    let edits: Vec<_> = changes.into_iter().map(|change| cluster.authored(change)).collect();
    assert_eq!(checksum(&edits), 1_967_682_164);
}

#[test]
fn results_keep_their_encoding() {
    let (root, at) = (status(&Fixture::new(), "/"), FileBlock { block: BLOCK, offset: 4, pipeline: Some(Vec::new()) });
    let outcomes = [
        Outcome::Done,
        Outcome::File(root.clone()),
        Outcome::Block(at.clone()),
        Outcome::Epoch(SchedulerEpoch(5)),
        Outcome::Reopened(root, Some(at)),
        Outcome::CloseStatus(Closure::Recovering),
        Outcome::Trashed(Some(path("/a"))),
    ];
    assert_variants_in_order(&outcomes);
    // A variant that is put anywhere but at the end moves this one.
    let last_error = Error::SpaceQuotaExceeded { path: path("/a/b"), directory: path("/a"), quota: 6 };
    assert_eq!(checksum(&(outcomes, last_error)), 523_019_887);
}

#[test]
fn a_checkpoint_keeps_its_encoding() {
    let mut cluster = Fixture::new();
    cluster.write("/d/f", &[3, 4]);
    cluster.write("/d/g", &[5]);
    let file = cluster.create("/draft");
    cluster.add_block(&file, None);
    cluster.edit(delete("/d", false)).unwrap_err();
    for change in [
        Change::RecoverLease { path: file.path, holder: None },
        Change::SetQuota(SetQuota { path: path("/d"), names: Some(Quota::AtMost(6)), space: None }),
        Change::SetDuty { node: datanode(1).id, duty: Duty::Decommission },
        Change::SetSafeMode { on: true },
    ] {
        cluster.edit(change).unwrap();
    }
    assert_eq!(checksum(&cluster.state.namespace.checkpoint_records().collect::<Vec<_>>()), 3_805_051_726);
}

#[test]
fn extended_attributes_keep_their_encoding() {
    let (mut cluster, set) = (Fixture::new(), set_xattr("/", "trusted.k", XattrFlag::CreateOrReplace));
    let remove = Change::RemoveXattr(RemoveXattr { path: path("/"), name: "user.k".parse().unwrap() });
    assert_variants_in_order(&XattrNamespace::ALL);
    assert_variants_in_order(&[XattrFlag::Create, XattrFlag::Replace]);
    assert_eq!(postcard::to_stdvec(&(&set, remove)).unwrap(), b"\x20\x01/\x01\x01k\x01\x07\x02\x21\x01/\x00\x01k");
    assert_eq!(postcard::to_stdvec(&Error::TooManyXattrs { path: path("/") }).unwrap(), b"\x1e\x01/");
    cluster.edit(set).unwrap();
    let record = cluster.state.namespace.checkpoint_records().last().unwrap();
    assert_eq!(postcard::to_stdvec(&record).unwrap(), b"\x04\x81\x80\x01\x01\x01\x01k\x01\x07");
}

#[test]
fn an_inheriting_create_keeps_its_encoding() {
    let [plain, inheriting] = [Change::Create, Change::CreateInheriting].map(|change| change(new_file("/a")));
    let [plain, inheriting] = [plain, inheriting].map(|change| postcard::to_stdvec(&change).unwrap());
    assert_eq!(inheriting, [&[0x22], &plain[1..]].concat());
}
