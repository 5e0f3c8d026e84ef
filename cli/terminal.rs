//! Terminal output: results on standard output, errors on standard error. Control characters are replaced on both,
//! because names come from other users.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};
use std::process::ExitCode;

use dfs_client::Error;
use serde::Serialize;

use crate::signals::Interrupted;

/// A failed write to standard output, which ends the command.
#[derive(Debug, thiserror::Error)]
#[error("cannot write to standard output: {0}")]
pub(crate) struct StdoutError(pub(crate) io::Error);

impl StdoutError {
    /// Whether the reader closed the pipe, as `head` does. That is not a failure.
    pub(crate) fn is_broken_pipe(&self) -> bool {
        self.0.kind() == io::ErrorKind::BrokenPipe
    }

    pub(crate) fn ignore_broken_pipe(self) -> Result<(), Self> {
        if self.is_broken_pipe() { Ok(()) } else { Err(self) }
    }
}

/// Shows each control character as `?`, which as a glob still matches it.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, "?")
}

/// Prints one line of results.
pub(crate) fn print(line: impl Display) -> Result<(), StdoutError> {
    writeln!(io::stdout(), "{}", printable(&line.to_string())).map_err(StdoutError)
}

/// Prints and flushes `text` unescaped. The caller must make any name in it [`printable`], unless exact bytes are
/// wanted.
pub(crate) fn print_raw(text: impl Display) -> Result<(), StdoutError> {
    write!(io::stdout(), "{text}").and_then(|()| io::stdout().flush()).map_err(StdoutError)
}

/// Prints a line that is for people rather than scripts, on standard error.
pub(crate) fn print_stderr(line: impl Display) {
    // A failed write to standard error cannot be reported anywhere.
    io::stderr().write_all(format!("{}\n", printable(&line.to_string())).as_bytes()).ok();
}

/// Prints a report as one line of JSON, which keeps names exact.
pub(crate) fn print_json(report: &impl Serialize) -> anyhow::Result<()> {
    let mut line = String::new();
    for character in serde_json::to_string(report)?.chars() {
        // JSON itself escapes only the control characters below a space.
        if character.is_control() {
            write!(line, "\\u{:04x}", u32::from(character))?;
        } else {
            line.push(character);
        }
    }
    Ok(print(line)?)
}

/// Prints an error and its causes as one line.
pub(crate) fn print_error(error: &anyhow::Error) {
    let advice = match error.downcast_ref() {
        Some(Error::Unreachable { .. }) => "; start a cluster with `dfs up`, or name one with --namenode",
        _ => "",
    };
    print_stderr(format_args!("dfs: {error:#}{advice}"));
}

/// Prints the error that ended a command, unless it is a signal or a broken pipe, and returns the exit code.
pub(crate) fn exit_code(error: &anyhow::Error) -> ExitCode {
    if let Some(interrupted) = error.downcast_ref::<Interrupted>() {
        interrupted.exit_code()
    } else if error.downcast_ref().is_some_and(StdoutError::is_broken_pipe) {
        ExitCode::SUCCESS
    } else {
        print_error(error);
        ExitCode::FAILURE
    }
}
