//! Reads a command's standard error: `reporter:counter:` lines are counted, and the rest is logged.

use std::collections::VecDeque;

use super::CommandEnv;
use crate::error::{Result, fatal};

/// A longer line is logged in pieces.
const MAX_LINE_BYTES: usize = 16 << 10;
const QUOTED_LINES: usize = 6;
const QUOTED_CHARS: usize = 200;
/// Counters are sent in every report, so their number and size are limited.
const MAX_COUNTERS: usize = 1000;
const MAX_NAME_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct StderrParser {
    pub(super) unread: Vec<u8>,
    /// Quoted in the error if the command fails.
    last_lines: VecDeque<String>,
}

impl StderrParser {
    /// Processes the complete lines, or everything if `at_end`.
    pub(super) fn consume(&mut self, env: &CommandEnv, at_end: bool) -> Result<()> {
        let complete = memchr::memrchr(b'\n', &self.unread).map_or(0, |last| last + 1);
        let all = at_end || self.unread.len() - complete > MAX_LINE_BYTES;
        let rest = if all { Vec::new() } else { self.unread.split_off(complete) };
        let lines = std::mem::replace(&mut self.unread, rest);
        lines.split_inclusive(|&byte| byte == b'\n').try_for_each(|line| self.take(line.trim_ascii_end(), env))
    }

    fn take(&mut self, line: &[u8], env: &CommandEnv) -> Result<()> {
        let text = String::from_utf8_lossy(line);
        match text.strip_prefix("reporter:") {
            Some(report) if let Some((name, amount)) = counter(report) => return count(name, amount, env),
            Some(report) if report.starts_with("status:") => {}
            Some(_) => env.note("the next line is not of the form reporter:counter:GROUP,NAME,AMOUNT"),
            None if text.is_empty() => {}
            None => {
                self.last_lines.push_back(text.trim().chars().take(QUOTED_CHARS).collect());
                self.last_lines.drain(..self.last_lines.len().saturating_sub(QUOTED_LINES));
            }
        }
        env.log.lock().push(line);
        Ok(())
    }

    /// The last lines, as a suffix for a one-line error message.
    pub(super) fn tail_for_message(&mut self) -> String {
        match self.last_lines.make_contiguous() {
            [] => String::new(),
            lines => format!("; its standard error ends: {}", lines.join(" | ")),
        }
    }
}

fn counter(report: &str) -> Option<(String, i64)> {
    let mut parts = report.strip_prefix("counter:")?.trim().splitn(3, ',');
    Some((format!("{}.{}", parts.next()?, parts.next()?), parts.next()?.trim().parse().ok()?))
}

fn count(name: String, amount: i64, env: &CommandEnv) -> Result<()> {
    let counters = &mut env.metrics.lock().counters.user;
    if name.len() > MAX_NAME_BYTES || (counters.len() >= MAX_COUNTERS && !counters.contains_key(&name)) {
        return Err(fatal!("a task has at most {MAX_COUNTERS} counters, named in at most {MAX_NAME_BYTES} bytes"));
    }
    let total = counters.entry(name).or_default();
    *total = total.saturating_add(amount);
    Ok(())
}
