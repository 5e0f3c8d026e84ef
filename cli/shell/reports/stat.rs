//! `dfs stat`.

use anyhow::ensure;
use chrono::DateTime;
use dfs_client::FileStatus;

use super::permissions;
use crate::shell::{FileCommand, Shell};
use crate::terminal::{print_json, print_raw, printable};

const DEFAULT_FORMAT: &str = "%y";
const FIELDS: &str = "In FORMAT: %n name, %F kind, %b bytes, %o block size, %r replication, %u owner, %g group, \
    %a and %A permissions, %y and %x last change and last access in UTC, %Y and %X the same in milliseconds.";

#[derive(clap::Args)]
#[command(override_usage = "dfs stat [OPTIONS] [FORMAT] <PATH>...", after_help = FIELDS)]
pub(crate) struct Stat {
    /// Print one JSON array, with every field
    #[arg(long)]
    json: bool,
    /// A format, which is known by its `%` and is `%y` by default; then files, directories or globs
    #[arg(required = true, value_name = "PATH")]
    arguments: Vec<String>,
}

impl FileCommand for Stat {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let (format, globs) = match &self.arguments[..] {
            [format, globs @ ..] if format.contains('%') && !globs.is_empty() => (Some(format.as_str()), globs),
            globs => (None, globs),
        };
        ensure!(!self.json || format.is_none(), "--json prints every field, and takes no format");
        let entries: Vec<_> = shell.expand(globs).await?.into_iter().map(|operand| operand.status).collect();
        if self.json {
            return print_json(&entries);
        }
        // Print raw: the format comes from the user, and may contain a tab.
        Ok(entries
            .iter()
            .try_for_each(|entry| print_raw(expand_format(format.unwrap_or(DEFAULT_FORMAT), entry) + "\n"))?)
    }
}

fn expand_format(format: &str, entry: &FileStatus) -> String {
    let mut line = String::new();
    let mut characters = format.chars();
    while let Some(character) = characters.next() {
        match character {
            '%' => line.extend(characters.next().map(|letter| printable(&field(letter, entry)))),
            _ => line.push(character),
        }
    }
    line
}

/// As in Hadoop, an unknown letter is printed as it is.
fn field(letter: char, entry: &FileStatus) -> String {
    let utc = |millis: u64| DateTime::from_timestamp_millis(millis.cast_signed()).unwrap_or_default().format("%F %T");
    match letter {
        'n' => entry.path.name().to_owned(),
        'F' => if entry.is_dir() { "directory" } else { "regular file" }.to_owned(),
        'b' => entry.length.to_string(),
        'o' => entry.block_size.to_string(),
        'r' => entry.replication.to_string(),
        'u' => entry.owner.clone(),
        'g' => entry.group.clone(),
        'a' => format!("{:o}", entry.mode),
        'A' => permissions(entry.mode),
        'y' => utc(entry.modified).to_string(),
        'x' => utc(entry.accessed).to_string(),
        'Y' => entry.modified.to_string(),
        'X' => entry.accessed.to_string(),
        _ => letter.to_string(),
    }
}
