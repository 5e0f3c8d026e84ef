//! Shell completions and man pages, made from the same definitions as `--help`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap_complete::Shell;

use crate::terminal::print_raw;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print the script with which a shell completes dfs commands
    Completions {
        /// The shell that is to read it
        shell: Shell,
    },
    /// Write a man page for each command into a directory
    Man {
        /// Such as ~/.local/share/man/man1; it is made if it is missing
        dir: PathBuf,
    },
}

impl Command {
    pub(crate) fn run(self, mut dfs: clap::Command) -> anyhow::Result<ExitCode> {
        match self {
            Self::Completions { shell } => {
                // Buffer the script, because the generator panics on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut dfs, "dfs", &mut script);
                print_raw(String::from_utf8(script)?)?;
            }
            Self::Man { dir } => fs::create_dir_all(&dir)
                .and_then(|()| clap_mangen::generate_to(dfs, &dir))
                .with_context(|| format!("cannot write man pages to {}", dir.display()))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
