//! Reads a POSIX shell script just far enough to find its pipelines. What the words mean is left to the shell.

use std::ops::Range;

use super::scanner::{Parsed, Scanner};

const CLOSING_WORDS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

/// Pipelines that are joined by `&&` and `||`.
pub(super) struct AndOr {
    pub(super) pipelines: Vec<Pipeline>,
    pub(super) background: bool,
}

pub(super) struct Pipeline {
    pub(super) follows_or: bool,
    pub(super) negated: bool,
    pub(super) parts: Vec<Command>,
}

#[derive(Default)]
pub(super) struct Command {
    pub(super) span: Range<usize>,
    /// The words of a simple command, without its redirections.
    pub(super) words: Vec<Range<usize>>,
    pub(super) inner: Vec<(Nesting, Vec<AndOr>)>,
}

/// The role of a command list that is nested in another command.
#[derive(Clone, Copy)]
pub(super) enum Nesting {
    Condition,
    Body,
    Function,
    Substitution,
}

impl Scanner<'_> {
    /// Parses the whole text.
    pub(super) fn script(&mut self) -> Parsed<Vec<AndOr>> {
        let list = self.list()?;
        if self.rest().is_empty() { Ok(list) } else { self.syntax_error() }
    }

    pub(super) fn list(&mut self) -> Parsed<Vec<AndOr>> {
        let mut list = Vec::new();
        loop {
            self.skip_lines()?;
            let is_closed = [")", ";;", ";&"].iter().any(|closer| self.peek(closer));
            if is_closed || self.rest().is_empty() || CLOSING_WORDS.iter().any(|word| self.peek_word(word)) {
                return Ok(list);
            }
            list.push(self.and_or()?);
        }
    }

    fn and_or(&mut self) -> Parsed<AndOr> {
        let mut pipelines = vec![self.pipeline(false)?];
        while let Some(operator) = ["&&", "||"].into_iter().find(|operator| self.eat(operator)) {
            self.skip_lines()?;
            pipelines.push(self.pipeline(operator == "||")?);
        }
        let background = self.eat("&");
        if !background && !self.peek(";;") && !self.peek(";&") {
            self.eat(";");
        }
        Ok(AndOr { pipelines, background })
    }

    fn pipeline(&mut self, follows_or: bool) -> Parsed<Pipeline> {
        let negated = self.eat_word("!");
        let mut parts = vec![self.command()?];
        while !self.peek("||") && self.eat("|") {
            self.skip_lines()?;
            parts.push(self.command()?);
        }
        Ok(Pipeline { follows_or, negated, parts })
    }

    fn command(&mut self) -> Parsed<Command> {
        self.nested(|scanner| {
            scanner.skip_blanks();
            let start = scanner.at;
            let mut command = Command::default();
            let is_simple = !scanner.compound(&mut command)?;
            while scanner.redirection(&mut command)? || (is_simple && scanner.argument(&mut command)?) {}
            if command.words.len() == 1 && scanner.eat("(") {
                scanner.expect(")")?;
                scanner.function_body(&mut command)?;
            }
            command.span = start..scanner.token_end;
            if command.span.is_empty() { scanner.syntax_error() } else { Ok(command) }
        })
    }

    fn argument(&mut self, command: &mut Command) -> Parsed<bool> {
        let word = self.word(command)?;
        command.words.extend(word.clone());
        Ok(word.is_some())
    }

    /// Parses a compound command, and returns whether there was one.
    fn compound(&mut self, command: &mut Command) -> Parsed<bool> {
        if self.eat("(") {
            command.inner.push((Nesting::Body, self.list()?));
            self.expect(")")?;
        } else if self.eat_word("{") {
            self.list_until("}", Nesting::Body, command)?;
        } else if self.eat_word("if") {
            self.if_clause(command)?;
        } else if self.eat_word("while") || self.eat_word("until") {
            self.list_until("do", Nesting::Condition, command)?;
            self.list_until("done", Nesting::Body, command)?;
        } else if self.eat_word("for") {
            self.for_clause(command)?;
        } else if self.eat_word("case") {
            self.case_clause(command)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn list_until(&mut self, closer: &str, nesting: Nesting, command: &mut Command) -> Parsed<()> {
        command.inner.push((nesting, self.list()?));
        self.expect_word(closer)
    }

    fn if_clause(&mut self, command: &mut Command) -> Parsed<()> {
        loop {
            self.list_until("then", Nesting::Condition, command)?;
            command.inner.push((Nesting::Body, self.list()?));
            if self.eat_word("else") {
                return self.list_until("fi", Nesting::Body, command);
            } else if !self.eat_word("elif") {
                return self.expect_word("fi");
            }
        }
    }

    fn for_clause(&mut self, command: &mut Command) -> Parsed<()> {
        self.word(command)?;
        self.skip_lines()?;
        if self.eat_word("in") {
            while self.word(command)?.is_some() {}
        }
        self.eat(";");
        self.skip_lines()?;
        self.expect_word("do")?;
        self.list_until("done", Nesting::Body, command)
    }

    fn case_clause(&mut self, command: &mut Command) -> Parsed<()> {
        self.word(command)?;
        self.skip_lines()?;
        self.expect_word("in")?;
        loop {
            self.skip_lines()?;
            if self.eat_word("esac") {
                return Ok(());
            }
            self.eat("(");
            while self.word(command)?.is_some() && self.eat("|") {}
            self.expect(")")?;
            command.inner.push((Nesting::Body, self.list()?));
            if !self.eat(";;") && !self.eat(";&") {
                return self.expect_word("esac");
            }
        }
    }

    fn function_body(&mut self, command: &mut Command) -> Parsed<()> {
        self.skip_lines()?;
        let body = self.command()?;
        let pipelines = vec![Pipeline { follows_or: false, negated: false, parts: vec![body] }];
        command.words.clear();
        command.inner.push((Nesting::Function, vec![AndOr { pipelines, background: false }]));
        Ok(())
    }
}
