//! The behaviour that both disks share, and the simulated disk's faults.

use super::*;

fn behaves_like_a_disk(disk: &dyn Disk, root: &Path) {
    let dir = root.join("a/b");
    disk.ensure_dir(&dir).unwrap();
    disk.ensure_dir(&dir).unwrap();
    let file = disk.create(&dir.join("x")).unwrap();
    file.write_all_at(b"hello", 2).unwrap();
    file.start_writeback(0, 7).unwrap();
    file.set_length(6).unwrap();
    assert_eq!(file.read_exact_at(&mut [0; 7], 0).unwrap_err().kind(), ErrorKind::UnexpectedEof);

    disk.rename(&dir.join("x"), &dir.join("y")).unwrap();
    assert_eq!(disk.read(&dir.join("y")).unwrap(), b"\0\0hell");
    assert_eq!(disk.list(&dir).unwrap(), [DirEntry { name: "y".into(), is_dir: false }]);
    disk.remove(&dir.join("y")).unwrap();
    assert_eq!(disk.open(&dir.join("y")).unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(file.length().unwrap(), 6);

    let lock = disk.lock(&dir).unwrap();
    assert_eq!(disk.lock(&dir).unwrap_err().kind(), ErrorKind::WouldBlock);
    drop(lock);
    disk.lock(&dir).unwrap();
    assert!(disk.space(&dir).unwrap().available > 0);
}

#[test]
fn the_real_and_the_simulated_disk_agree() {
    behaves_like_a_disk(&RealDisk, tempfile::tempdir().unwrap().path());
    behaves_like_a_disk(&SimulatedDisk::new(100), Path::new("/"));
}

#[test]
fn a_power_cut_forgets_unsynced_bytes_and_names() {
    let disk = SimulatedDisk::new(100);
    let named = disk.create(Path::new("/named")).unwrap();
    named.write_all_at(b"kept", 0).unwrap();
    named.sync().unwrap();
    named.write_all_at(b"lost", 4).unwrap();
    disk.sync_dir(Path::new("/")).unwrap();
    disk.create(Path::new("/nameless")).unwrap().sync().unwrap();
    disk.remove(Path::new("/named")).unwrap();

    let disk = disk.power_cut();
    assert_eq!(disk.read(Path::new("/named")).unwrap(), b"kept");
    assert!(disk.open(Path::new("/nameless")).is_err());
    assert!(named.sync().is_err());
}

#[test]
fn a_ragged_power_cut_keeps_some_sectors_and_a_killed_process_loses_none() {
    let disk = SimulatedDisk::new(2000);
    let path = Path::new("/f");
    let file = disk.create(path).unwrap();
    disk.sync_dir(Path::new("/")).unwrap();
    file.write_all_at(&[7; 1100], 0).unwrap();
    let disk = disk.kill_process();
    assert_eq!(disk.read(path).unwrap(), [7; 1100]);

    // The root, the file's length, and its three sectors.
    let mut survives = [false, true, true, false, true].into_iter();
    let found = disk.ragged_power_cut(|| survives.next().unwrap()).read(path).unwrap();
    assert_eq!(found, [&[7; 512][..], &[0; 512], &[7; 76]].concat());
}

#[test]
fn an_atomic_write_is_all_or_nothing_wherever_the_power_fails() {
    let path = Path::new("/data/version");
    for changes in 0.. {
        let disk = SimulatedDisk::new(100);
        disk.ensure_dir(Path::new("/data")).unwrap();
        disk.write_atomically(path, b"old").unwrap();
        disk.fail_after(changes);
        let done = disk.write_atomically(path, b"new").is_ok();
        assert_eq!(disk.power_cut().read(path).unwrap(), if done { b"new" } else { b"old" });
        if done {
            break;
        }
    }
}

#[test]
fn a_full_disk_refuses_and_a_failed_atomic_write_gives_its_space_back() {
    let disk = SimulatedDisk::new(10);
    let error = disk.write_atomically(Path::new("/big"), &[0; 11]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::StorageFull);
    disk.write_atomically(Path::new("/fits"), &[0; 10]).unwrap();
}
