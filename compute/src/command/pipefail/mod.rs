//! Makes a pipeline fail when any of its parts does, in any POSIX shell.
//!
//! `set -o pipefail` is not enough: Debian's `sh` lacks it, it fails `yes | head` and a `grep` that finds nothing, and
//! it lets `a | b; c` succeed. So the script is rewritten. Each part runs in a wrapper that reports its exit status,
//! and holds its pipes open until it has done so. A part that is reported after its reader must therefore have lost
//! that reader, so its failure is ignored, whether it died of SIGPIPE or, as Python does, exited with an error.
//! `prelude.sh` evaluates the reports.

mod syntax;

use std::ops::Range;

use self::syntax::{AndOr, Command, Nesting, Pipeline, Scanner};
use crate::error::{Result, fatal};

const PRELUDE: &str = include_str!("prelude.sh");
/// Programs that run another program and exit with its status.
const LAUNCHERS: [&str; 6] = ["command", "env", "nice", "nohup", "stdbuf", "timeout"];

/// A rewritten script. Its argument is a file, to which it writes the number and status of each part that fails.
pub(crate) struct Script {
    pub(crate) text: String,
    /// The span of each pipeline part in the original script.
    parts: Vec<Range<usize>>,
}

impl Script {
    /// `None` if the script needs no change.
    pub(crate) fn rewritten(run: &str) -> Result<Option<Self>> {
        let mut scanner = Scanner::new(run.as_bytes());
        let list = match scanner.script() {
            Ok(list) => list,
            // The script has no pipeline, so leave any syntax error to the shell.
            Err(_) if !run.contains('|') => return Ok(None),
            Err(at) => return Err(not_posix(run, at)),
        };
        let mut rewriter =
            Rewriter { run, insertions: Vec::new(), parts: Vec::new(), descriptors: spare_descriptors(run) };
        rewriter.list(&list, Context { status: Status::Checked, handled: false });
        rewriter.command(&scanner.in_here_documents, Context::DROPPED);
        rewriter.finish()
    }

    /// The text and the status of the first part that failed, given what the script wrote to its file.
    pub(super) fn failure<'a>(&self, run: &'a str, written: &str) -> Option<(&'a str, i32)> {
        let (number, status) = written.lines().next()?.split_once(' ')?;
        Some((&run[self.parts.get(number.parse::<usize>().ok()?)?.clone()], status.parse().ok()?))
    }
}

fn not_posix(run: &str, at: usize) -> crate::error::TaskError {
    let line = 1 + run.as_bytes()[..at].iter().filter(|&&byte| byte == b'\n').count();
    let place = match run.get(at..).and_then(|rest| rest.lines().next()) {
        Some(rest) => format!("at {} on its line {line}", crate::printing::shown(rest)),
        None => "at its end, where a quote or a bracket is still open or a command is missing".to_owned(),
    };
    fatal!("`run` is not valid for `sh` {place}; a script for bash goes in `files`")
}

/// The file descriptors that the script does not seem to use, from 3 to 9, which every shell supports.
fn spare_descriptors(run: &str) -> Vec<u8> {
    let is_used = |n: &u8| [format!("{n}>"), format!("{n}<"), format!("&{n}")].iter().any(|text| run.contains(text));
    (3..=9).rev().filter(|n| !is_used(n)).collect()
}

/// How a command's exit status is used.
#[derive(Clone, Copy, PartialEq)]
enum Status {
    Dropped,
    /// A non-zero status fails the attempt.
    Checked,
    /// The status goes to `&&` or to a function's caller, so `grep`'s must be preserved. Any other failure fails the
    /// attempt.
    PassedOn,
    /// The script tests the status, so it must be preserved.
    Tested,
}

#[derive(Clone, Copy)]
struct Context {
    status: Status,
    /// The script handles failure itself, with `||`, `!` or a condition.
    handled: bool,
}

impl Context {
    const DROPPED: Self = Self { status: Status::Dropped, handled: false };
    const PASSED_ON: Self = Self { status: Status::PassedOn, handled: false };
    const TESTED: Self = Self { status: Status::Tested, handled: false };
    const HANDLED: Self = Self { status: Status::Tested, handled: true };
}

struct Rewriter<'a> {
    run: &'a str,
    /// Text to insert, by offset. Insertions at the same offset keep this order.
    insertions: Vec<(usize, String)>,
    parts: Vec<Range<usize>>,
    descriptors: Vec<u8>,
}

impl Rewriter<'_> {
    fn list(&mut self, list: &[AndOr], of_last: Context) {
        for (index, and_or) in list.iter().enumerate() {
            let context = match list.get(index + 1) {
                // `kill $!` must reach the program, and not a wrapper around it.
                _ if and_or.background && self.uses_kill() => continue,
                _ if and_or.background => Context::DROPPED,
                Some(next) if self.run[next.pipelines[0].parts[0].span.clone()].contains("$?") => Context::TESTED,
                Some(_) => Context::DROPPED,
                None => of_last,
            };
            let last_or = and_or.pipelines.iter().rposition(|pipeline| pipeline.follows_or).unwrap_or_default();
            for (index, pipeline) in and_or.pipelines.iter().enumerate() {
                let context = if pipeline.negated || index < last_or {
                    Context::HANDLED
                } else if index + 1 == and_or.pipelines.len() || context.status == Status::Tested {
                    context
                } else {
                    Context { status: Status::PassedOn, ..context }
                };
                self.pipeline(pipeline, context);
            }
        }
    }

    fn pipeline(&mut self, Pipeline { parts, .. }: &Pipeline, context: Context) {
        let [first, .., last] = &parts[..] else { return self.command(&parts[0], context) };
        let (report, output) = (self.descriptor(0), self.descriptor(1));
        let numbers = self.parts.len()..self.parts.len() + parts.len();
        self.parts.extend(parts.iter().map(|part| part.span.clone()));
        let is_tested = matches!(
            (context.status, self.grep(last)),
            (Status::Tested, _) | (Status::PassedOn, Some(_)) | (_, Some(Grep::Quiet))
        );
        self.insert(first.span.start, "{ { ");
        for (number, part) in numbers.clone().zip(parts) {
            let status = if is_tested && number + 1 == numbers.end { Status::Tested } else { Status::Checked };
            self.insert(part.span.start, format!("( dfs_watch {number} $? && :; ( "));
            self.command(part, Context { status, ..context });
            self.insert(part.span.end, format!(" ) {report}>&- {output}>&- )"));
        }
        let fatal_below = if context.handled { 0 } else { numbers.end - usize::from(is_tested) };
        let judge = format!("dfs_judge {} {} {fatal_below}", parts.len(), numbers.end - 1);
        self.insert(last.span.end, format!("; }} {report}>&1 >&{output} | {judge}; }} {output}>&1"));
    }

    fn command(&mut self, command: &Command, context: Context) {
        let excused = context.status == Status::Checked && self.grep(command) == Some(Grep::Printing);
        if excused {
            self.insert(command.span.start, "{ ");
        }
        let only_assigns = !command.words.is_empty() && self.words(command).all(is_assignment);
        for (nesting, list) in &command.inner {
            match nesting {
                Nesting::Condition => self.list(list, Context::HANDLED),
                Nesting::Function => self.list(list, Context::PASSED_ON),
                Nesting::Substitution if !only_assigns => self.list(list, Context::DROPPED),
                Nesting::Substitution | Nesting::Body => self.list(list, context),
            }
        }
        if excused {
            self.insert(command.span.end, " || dfs_excuse_no_match $?; }");
        }
    }

    fn grep(&self, command: &Command) -> Option<Grep> {
        let is_setting =
            |word: &str| is_assignment(word) || word.starts_with(|it: char| it == '-' || it.is_ascii_digit());
        let mut words = self.words(command).skip_while(|word| is_setting(word) || LAUNCHERS.contains(word));
        let program = words.next()?.trim_matches(['\'', '"']).rsplit('/').next()?;
        let is_quiet = |word: &str| match word.strip_prefix('-') {
            Some("-quiet" | "-silent") => true,
            Some(letters) => letters.contains('q') && letters.bytes().all(|letter| letter.is_ascii_alphabetic()),
            None => false,
        };
        if !program.ends_with("grep") && program != "rg" {
            return None;
        }
        Some(if words.any(is_quiet) { Grep::Quiet } else { Grep::Printing })
    }

    fn uses_kill(&self) -> bool {
        self.run.contains("$!") && self.run.split(|it: char| !it.is_alphanumeric()).any(|word| word == "kill")
    }

    fn words(&self, command: &Command) -> impl Iterator<Item = &str> {
        command.words.iter().map(|word| &self.run[word.clone()])
    }

    fn descriptor(&self, index: usize) -> u8 {
        self.descriptors.get(index).copied().unwrap_or_default()
    }

    fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.insertions.push((at, text.into()));
    }

    fn finish(mut self) -> Result<Option<Script>> {
        if self.insertions.is_empty() {
            return Ok(None);
        } else if self.descriptors.len() < 2 && !self.parts.is_empty() {
            return Err(fatal!("`run` must leave two of the file descriptors 3 to 9 free for checking its pipelines"));
        }
        // The prelude shares the script's first line, so that line numbers in the shell's messages stay right.
        let code = PRELUDE.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let mut text = code.collect::<Vec<_>>().join(" ").replace("REPORT", &self.descriptor(0).to_string()) + " ";
        self.insertions.sort_by_key(|(at, _)| *at);
        let mut copied = 0;
        for (at, inserted) in &self.insertions {
            text.extend([&self.run[copied..*at], inserted]);
            copied = *at;
        }
        Ok(Some(Script { text: text + &self.run[copied..], parts: self.parts }))
    }
}

#[derive(PartialEq)]
enum Grep {
    Printing,
    /// Run only for its exit status.
    Quiet,
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
}

#[cfg(test)]
mod tests;
