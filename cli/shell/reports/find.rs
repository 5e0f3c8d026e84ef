//! `dfs find`.

use clap::ArgAction;
use dfs_client::{FileStatus, NameGlob};
use futures::StreamExt;

use crate::shell::walk::walk;
use crate::shell::{FileCommand, Shell};
use crate::terminal::{print, print_json, print_raw};

#[derive(clap::Args)]
pub(crate) struct Find {
    /// Keep names that match this glob
    #[arg(long, value_name = "GLOB", allow_hyphen_values = true, value_parser = NameGlob::new)]
    name: Vec<NameGlob>,
    /// Keep names that match this glob, in any case
    #[arg(long, value_name = "GLOB", allow_hyphen_values = true)]
    #[arg(value_parser = |glob: &str| NameGlob::new(&glob.to_lowercase()))]
    iname: Vec<NameGlob>,
    /// Keep only files, or only directories
    #[arg(long = "type", value_name = "KIND")]
    kind: Option<Kind>,
    /// Require the tests on both sides, which is always done
    #[arg(short = 'a', long = "and", action = ArgAction::Count, hide = true)]
    _and: u8,
    /// End each path with a newline, which is the default
    #[arg(long = "print", group = "output")]
    _print: bool,
    /// End each path with a zero byte, and leave its control characters as they are
    #[arg(long, group = "output")]
    print0: bool,
    /// Print one JSON array of entries
    #[arg(long, group = "output")]
    json: bool,
    /// Where to look
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    #[value(name = "f")]
    File,
    #[value(name = "d")]
    Directory,
}

impl FileCommand for Find {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let mut json_rows = Vec::new();
        for operand in shell.expand(&self.paths).await? {
            let mut entries = walk(&shell.client, operand.status);
            while let Some(entry) = entries.next().await {
                match shell.ok_or_report(entry)?.filter(|entry| self.keeps(entry)) {
                    Some(entry) if self.json => json_rows.push(entry),
                    Some(entry) if self.print0 => print_raw(operand.style.show(&entry.path) + "\0")?,
                    Some(entry) => print(operand.style.show(&entry.path))?,
                    None => {}
                }
            }
        }
        if self.json { print_json(&json_rows) } else { Ok(()) }
    }
}

impl Find {
    fn keeps(&self, entry: &FileStatus) -> bool {
        let name = entry.path.name();
        self.name.iter().all(|glob| glob.matches(name))
            && self.iname.iter().all(|glob| glob.matches(&name.to_lowercase()))
            && self.kind.is_none_or(|kind| entry.is_dir() == (kind == Kind::Directory))
    }
}
