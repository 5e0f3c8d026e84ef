//! The totals that `fsck` ends with.

use dfs_client::FileStatus;
use serde::Serialize;

use super::health::{BlockReport, FileReport, Health};
use crate::terminal::{StdoutError, print};

#[derive(Default, Serialize)]
pub(super) struct Report {
    pub(super) health: Health,
    directories: u64,
    files: u64,
    open_files: u64,
    bytes: u64,
    blocks: u64,
    under_replicated_blocks: u64,
    missing_blocks: u64,
    bad_replicas: u64,
    pub(super) details: Vec<FileReport>,
}

impl Report {
    pub(super) fn count(&mut self, entry: &FileStatus, blocks: &[BlockReport]) {
        self.directories += u64::from(entry.is_dir());
        self.files += u64::from(!entry.is_dir());
        self.open_files += u64::from(entry.open);
        self.bytes += entry.length;
        for block in blocks {
            self.blocks += 1;
            self.under_replicated_blocks += u64::from(block.health == Health::UnderReplicated);
            self.missing_blocks += u64::from(block.health == Health::Missing);
            self.bad_replicas += block.faults.len() as u64;
            self.health = self.health.max(block.health);
        }
    }

    pub(super) fn print_totals(&self) -> Result<(), StdoutError> {
        let always = [
            ("Directories", self.directories),
            ("Files", self.files),
            ("Files being written", self.open_files),
            ("Bytes", self.bytes),
            ("Blocks", self.blocks),
            ("Under-replicated blocks", self.under_replicated_blocks),
            ("Missing blocks", self.missing_blocks),
        ];
        // Without `--verify` most bad replicas go undetected, so a count of zero would mislead.
        let if_any = (self.bad_replicas > 0).then_some(("Bad replicas", self.bad_replicas));
        for (name, count) in always.into_iter().chain(if_any) {
            print(format_args!("{name:<24} {count}"))?;
        }
        print(match self.health {
            Health::Healthy => "Healthy: every block has all its replicas.",
            Health::UnderReplicated => "Under-replicated: all can be read, but some blocks lack replicas.",
            Health::Missing => "Damaged: some blocks have no good replica.",
        })
    }
}
