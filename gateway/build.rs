//! Makes cargo build again when a file that the crate embeds is changed, added or removed.

fn main() {
    println!("cargo::rerun-if-changed=../web");
    println!("cargo::rerun-if-changed=../examples");
}
