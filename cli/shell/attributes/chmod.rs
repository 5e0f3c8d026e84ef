//! `dfs chmod`.

use anyhow::Context;

use super::Targets;
use crate::shell::{FileCommand, Shell};

const STICKY: u16 = 0o1000;
const EVERYONE: u16 = 0o777;
const EXECUTE: u16 = 0o111;

#[derive(clap::Args)]
pub(crate) struct Chmod {
    /// Octal, such as 640 or 1777, or changes, such as u+x,go-w or a=rX or +t
    #[arg(allow_hyphen_values = true, value_parser = Mode::parse)]
    mode: Mode,
    #[command(flatten)]
    targets: Targets,
}

impl FileCommand for Chmod {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let change = async |entry: dfs_client::FileStatus| {
            let mode = self.mode.apply(entry.mode, entry.is_dir());
            if mode == entry.mode { Ok(()) } else { shell.client.set_mode(&entry.path, mode).await }
        };
        self.targets.change(shell, change).await
    }
}

#[derive(Clone)]
struct Mode(Vec<Clause>);

/// One comma-separated part of a mode, such as `go-w`.
#[derive(Clone)]
struct Clause {
    action: Action,
    /// The bits that the clause may change.
    scope: u16,
    bits: u16,
    /// `X`: also covers the execute bits, for a directory or a file that is already executable.
    searchable: bool,
}

#[derive(Clone, Copy)]
enum Action {
    Add,
    Remove,
    Set,
}

impl Mode {
    fn parse(text: &str) -> anyhow::Result<Self> {
        let clauses = Clause::octal(text).map(|clause| vec![clause]);
        let clauses = clauses.or_else(|| text.split(',').map(Clause::symbolic).collect());
        clauses.map(Self).context("write it as three or four octal digits up to 1777, or as changes such as u+x,go-w")
    }

    fn apply(&self, mode: u16, is_dir: bool) -> u16 {
        self.0.iter().fold(mode, |mode, clause| clause.apply(mode, is_dir))
    }
}

impl Clause {
    fn octal(text: &str) -> Option<Self> {
        let is_octal = matches!(text.len(), 3 | 4) && text.bytes().all(|digit| digit.is_ascii_digit());
        let bits = u16::from_str_radix(text, 8).ok().filter(|&bits| is_octal && bits <= STICKY | EVERYONE)?;
        Some(Self { action: Action::Set, scope: STICKY | EVERYONE, bits, searchable: false })
    }

    fn symbolic(text: &str) -> Option<Self> {
        let actions = [('+', Action::Add), ('-', Action::Remove), ('=', Action::Set)];
        let (action, (who, what)) =
            actions.iter().find_map(|&(sign, action)| Some((action, text.split_once(sign)?)))?;
        let who = union(who, &[('u', 0o700), ('g', 0o070), ('o', 0o007), ('a', EVERYONE)])?;
        let bits = union(what, &[('r', 0o444), ('w', 0o222), ('x', EXECUTE), ('X', 0), ('t', STICKY)])?;
        let who = if who == 0 { EVERYONE } else { who };
        let scope = who | (bits & STICKY);
        Some(Self { action, scope, bits, searchable: what.contains('X') })
    }

    fn apply(&self, mode: u16, is_dir: bool) -> u16 {
        let searchable = self.searchable && (is_dir || mode & EXECUTE != 0);
        let bits = (self.bits | if searchable { EXECUTE } else { 0 }) & self.scope;
        match self.action {
            Action::Add => mode | bits,
            Action::Remove => mode & !bits,
            Action::Set => mode & !self.scope | bits,
        }
    }
}

/// The union of the letters' bits, or `None` if a letter is unknown.
fn union(letters: &str, meanings: &[(char, u16)]) -> Option<u16> {
    letters.chars().try_fold(0, |bits, letter| Some(bits | meanings.iter().find(|(known, _)| *known == letter)?.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_change_as_written() {
        for (text, before, for_a_file, for_a_directory) in [
            ("600", 0o1777, 0o600, 0o600),
            ("1777", 0, 0o1777, 0o1777),
            ("u+x,go+r", 0o600, 0o744, 0o744),
            ("a=r", 0o1755, 0o1444, 0o1444),
            ("-w,go=", 0o666, 0o400, 0o400),
            ("g+X", 0o600, 0o600, 0o610),
            ("g+X", 0o700, 0o710, 0o710),
            ("+t", 0o777, 0o1777, 0o1777),
            ("o-t", 0o1777, 0o777, 0o777),
        ] {
            let mode = Mode::parse(text).unwrap();
            assert_eq!((mode.apply(before, false), mode.apply(before, true)), (for_a_file, for_a_directory), "{text}");
        }
        for text in ["", "999", "64", "+644", "2755", "u", "u+s", "q+r", "u+r,", "u+r-w"] {
            assert!(Mode::parse(text).is_err(), "{text}");
        }
    }
}
