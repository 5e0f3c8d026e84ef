//! Sets `DFS_BUILD_DIGEST` to a digest of everything that decides how a job is planned and its rows are partitioned.
//!
//! It depends only on the files' contents and relative paths, so a checkout and a source tarball give the same digest.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// This crate, the job spec, and the versions and features of all dependencies.
const INPUTS: [&str; 5] = ["src", "Cargo.toml", "../common/job-spec", "../Cargo.toml", "../Cargo.lock"];

fn main() {
    // `DefaultHasher::new` has fixed keys. Another Rust release may hash differently, which errs on the safe side.
    let mut hasher = DefaultHasher::new();
    // The hash function that partitions rows differs between platforms.
    env::var("TARGET").expect("cargo sets TARGET").hash(&mut hasher);
    for input in INPUTS {
        println!("cargo::rerun-if-changed={input}");
        if let Err(error) = hash_tree(Path::new(input), &mut hasher) {
            panic!("cannot read {input}, which is one of the INPUTS of compute/build.rs: {error}");
        }
    }
    println!("cargo::rustc-env=DFS_BUILD_DIGEST={:016x}", hasher.finish());
}

/// Hashes a file, or all the files below a directory in the order of their paths.
fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        (path.to_string_lossy(), fs::read(path)?).hash(hasher);
        return Ok(());
    }
    let mut children = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<PathBuf>>>()?;
    children.sort();
    children.iter().filter(|child| !is_stray(child)).try_for_each(|child| hash_tree(child, hasher))
}

/// Whether the file is hidden or an editor's backup, and so no part of the source.
fn is_stray(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(['.', '#']) || name.ends_with('~')
}
