//! Dependencies point one way: between crates, and between the top-level modules of each server.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each crate, and those of ours that it may depend on.
const CRATES: [(&str, &[&str]); 6] = [
    ("protocol", &[]),
    ("disk", &[]),
    ("client", &["protocol"]),
    ("namenode", &["protocol", "disk", "client"]),
    ("datanode", &["protocol", "disk", "client"]),
    ("compute", &["protocol", "disk", "client"]),
];

/// A module may import only those before it.
const MODULES: [(&str, &str); 3] = [
    (
        "namenode",
        "clock id_map leases namespace config storage blocks state raft backup synthetic audit service hadoop \
         leader_proxy ui api webhdfs hadoop_rpc",
    ),
    ("datanode", "store error recovery metrics scrubber deletions transfer webhdfs api commands namenode"),
    (
        "compute",
        "ids stack workspace floats spec_text rows type_names error views printing shuffle operators sql formats \
         splits messages command plan planner worker scheduler",
    ),
];

/// Modules that only tests compile, and which may import anything.
const TEST_MODULES: [&str; 5] = ["tests", "fixture", "simulation", "power_cuts", "recordings"];

#[test]
fn a_crate_depends_only_on_those_below_it() {
    for (name, allowed) in CRATES {
        let manifest = fs::read_to_string(Path::new(ROOT).join(name).join("Cargo.toml")).unwrap();
        let outside_tests = manifest.lines().take_while(|line| *line != "[dev-dependencies]");
        for dependency in outside_tests.filter_map(|line| line.strip_prefix("dfs-")).map(first_word) {
            assert!(allowed.contains(&dependency), "{name} must not depend on {dependency}");
        }
    }
}

#[test]
fn a_module_imports_only_those_before_it() {
    for (name, order) in MODULES {
        let order: Vec<_> = order.split(' ').collect();
        let position = |module: &str| order.iter().position(|listed| *listed == module);
        for (file, source) in sources(&Path::new(ROOT).join(name).join("src")) {
            let own = position(first_word(&file)).unwrap_or_else(|| panic!("add {name}'s {file} to MODULES"));
            for import in imports(&source) {
                assert!(position(import).is_none_or(|other| other <= own), "{name}'s {file} must not import {import}");
            }
        }
    }
}

/// The path and text of each file below `src`, without the crate's root and without tests.
fn sources(src: &Path) -> impl Iterator<Item = (String, String)> {
    let files = WalkDir::new(src).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    files.filter_map(move |entry| {
        let file = entry.path().strip_prefix(src).unwrap().to_str()?.strip_suffix(".rs")?;
        if file == "lib" || file.split('/').any(|name| TEST_MODULES.iter().any(|test| name.ends_with(test))) {
            return None;
        }
        let source = fs::read_to_string(entry.path()).unwrap();
        Some((file.to_owned(), source.split("#[cfg(test)]\nmod tests {").next()?.to_owned()))
    })
}

/// The names that follow `crate::` outside comments, alone or in braces.
fn imports(source: &str) -> BTreeSet<&str> {
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let paths = code.flat_map(|line| line.split("crate::").skip(1));
    let names = paths.flat_map(|path| match path.strip_prefix('{') {
        Some(group) => group.split(", ").collect(),
        None => vec![path],
    });
    names.map(first_word).collect()
}

fn first_word(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}
