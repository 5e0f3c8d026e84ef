//! A NameNode whose disk fills up, and one that starts from a backup.

use std::path::Path;

use std::time::Duration;

use dfs_disk::SimulatedDisk;
use dfs_types::Error;

use super::tests::{ann, begin, join, mkdir, start, term};
use super::*;
use crate::backup::restore_on;
use crate::clock::now_millis;
use crate::fixture::{image, path};
use crate::namespace::ManualSafeMode;
use crate::storage::read_backup;

async fn until(mut condition: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), poll).await.unwrap();
}

async fn children(service: &Service) -> u64 {
    service.client().status(&"ann".into(), &path("/")).await.unwrap().children
}

#[tokio::test]
async fn a_full_disk_refuses_changes_serves_reads_and_loses_nothing() {
    for capacity in (2000..20_000).step_by(2500) {
        let disk = SimulatedDisk::new(capacity);
        let (service, mut made) = (start(&disk).await.unwrap(), 0);
        let refusal = loop {
            match mkdir(&service, &format!("/{made}")).await {
                Ok(()) => made += 1,
                Err(refusal) => break refusal,
            }
        };
        assert!(matches!(&refusal, Error::ReadOnly { reason } if reason.contains("holds /nn is full")), "{refusal}");
        assert!(children(&service).await >= made);

        disk.set_capacity(1 << 20);
        until(async || mkdir(&service, &format!("/{made}")).await.is_ok()).await;
        assert_eq!(children(&start(&disk.power_cut()).await.unwrap()).await, made + 1);
    }
}

#[tokio::test]
async fn an_edit_that_half_fits_is_finished_later_or_leaves_no_trace() {
    let long = format!("/{}", "n".repeat(200)).repeat(30);
    for crash in [false, true] {
        let disk = SimulatedDisk::new(4000);
        let mut service = start(&disk).await.unwrap();
        assert!(mkdir(&service, &long).await.unwrap_err().to_string().contains("may still be made"));
        assert!(matches!(mkdir(&service, "/short").await, Err(Error::ReadOnly { .. })));
        assert_eq!(children(&service).await, 0);
        if crash {
            service = start(&disk.ragged_power_cut(|| true)).await.unwrap();
        }
        disk.set_capacity(1 << 20);
        until(async || mkdir(&service, "/short").await.is_ok()).await;
        assert_eq!(service.client().status(&"ann".into(), &path(&long)).await.is_ok(), !crash);
    }
}

#[tokio::test]
async fn a_restored_namespace_is_in_safe_mode_and_reuses_no_id_or_term() {
    let old = start(&SimulatedDisk::new(1 << 20)).await.unwrap();
    mkdir(&old, "/kept").await.unwrap();
    assert!(matches!(old.admin().clone_namespace(&"bob".into()).await, Err(Error::Forbidden { .. })));
    let backup = image(&old.admin().clone_namespace(&"ann".into()).await.unwrap());
    let old_term = term(&old, join(&old)).await;
    let (forgotten_file, forgotten_block) = begin(&old, "/forgotten").await;

    let disk = SimulatedDisk::new(1 << 20);
    let restore =
        || restore_on(Arc::new(disk.clone()), Path::new("/nn"), read_backup(&mut &backup[..]).unwrap(), now_millis());
    restore().unwrap();
    assert!(restore().unwrap_err().to_string().contains("is not empty"));
    let new = start(&disk.power_cut()).await.unwrap();
    assert_eq!((new.leadership.cluster(), children(&new).await), (old.leadership.cluster(), 1));
    assert_eq!(new.state.read().namespace.settings().manual_safe_mode(), Some(ManualSafeMode::Restored));
    assert!(term(&new, join(&new)).await > old_term);

    new.edits.propose(ann(), Change::SetSafeMode { on: false }).await.unwrap();
    new.leadership.set_rejoin_deadline(Instant::now());
    let (file, block) = begin(&new, "/new").await;
    assert!(file.id > forgotten_file.id && block.id > forgotten_block.id && block.stamp > forgotten_block.stamp);
}
