//! Makes the linker pack the binary's relocations (RELR), if the C library supports that.
//!
//! There are some 300,000. Unpacked they take 7 MB, which every command reads before `main` and every server keeps mapped.

use std::env;
use std::process::Command;

const MIN_GLIBC_FOR_RELR: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed=cli/build.rs");
    let is_native = env::var("HOST") == env::var("TARGET");
    if is_native && glibc_version() >= Some(MIN_GLIBC_FOR_RELR) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_version() -> Option<(u32, u32)> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    let version = String::from_utf8(output.stdout).ok()?;
    let mut numbers = version.trim().strip_prefix("glibc ")?.split('.').map_while(|number| number.parse().ok());
    numbers.next().zip(numbers.next())
}
