//! Reads a POSIX shell script just far enough to find its pipelines. What the words mean is left to the shell.

use std::ops::Range;

const MAX_DEPTH: usize = 100;
const ENDS_A_WORD: &[u8] = b" \t\n|&;<>()";
const REDIRECTIONS: [&str; 10] = ["<<<", "<<-", "<<", ">>", "<&", ">&", "<>", ">|", "<", ">"];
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

/// The error is the offset of the syntax error.
pub(super) type Parsed<T> = Result<T, usize>;

pub(super) struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
    /// Where the last word or operator ended, before any blanks and comments.
    token_end: usize,
    depth: usize,
    /// The here-documents whose bodies begin after the current line.
    here_documents: Vec<HereDocument>,
    /// Holds the substitutions in here-documents, which come after the end of their command.
    pub(super) in_here_documents: Command,
}

struct HereDocument {
    delimiter: Vec<u8>,
    strips_tabs: bool,
    is_quoted: bool,
}

/// The tokens: operators, words with their quotes and substitutions, comments and here-documents.
impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0, token_end: 0, depth: 0, here_documents: Vec::new(), in_here_documents: Command::default() }
    }

    fn within(&self, span: Range<usize>) -> Self {
        Self { at: span.start, depth: self.depth, ..Self::new(&self.text[..span.end]) }
    }

    fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    fn syntax_error<T>(&self) -> Parsed<T> {
        Err(self.at.min(self.text.len()))
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.depth += 1;
        let parsed = if self.depth > MAX_DEPTH { self.syntax_error() } else { parse(self) };
        self.depth -= 1;
        parsed
    }

    fn skip_blanks(&mut self) {
        loop {
            self.at += match self.rest() {
                [b' ' | b'\t', ..] => 1,
                [b'\\', b'\n', ..] => 2,
                [b'#', ..] => self.line().len(),
                _ => return,
            };
        }
    }

    fn skip_lines(&mut self) -> Parsed<()> {
        while self.peek("\n") {
            self.at += 1;
            std::mem::take(&mut self.here_documents).iter().try_for_each(|document| self.here_document(document))?;
        }
        Ok(())
    }

    fn line(&self) -> &'a [u8] {
        self.rest().split(|&byte| byte == b'\n').next().unwrap_or_default()
    }

    fn here_document(&mut self, document: &HereDocument) -> Parsed<()> {
        let mut body = self.at..self.text.len();
        while !self.rest().is_empty() {
            let start = self.at;
            let line = self.line();
            self.at = self.text.len().min(start + line.len() + 1);
            let tabs = line.iter().take_while(|&&byte| document.strips_tabs && byte == b'\t').count();
            if line[tabs..] == document.delimiter {
                body.end = start;
                break;
            }
        }
        let mut body = self.within(body);
        while !document.is_quoted && !body.rest().is_empty() {
            body.piece(true, &mut self.in_here_documents)?;
        }
        Ok(())
    }

    fn peek(&mut self, operator: &str) -> bool {
        self.skip_blanks();
        self.rest().starts_with(operator.as_bytes())
    }

    fn peek_word(&mut self, word: &str) -> bool {
        self.peek(word) && self.rest().get(word.len()).is_none_or(|next| ENDS_A_WORD.contains(next))
    }

    fn eat(&mut self, operator: &str) -> bool {
        let seen = self.peek(operator);
        if seen {
            self.at += operator.len();
            self.token_end = self.at;
        }
        seen
    }

    fn eat_word(&mut self, word: &str) -> bool {
        self.peek_word(word) && self.eat(word)
    }

    fn expect(&mut self, operator: &str) -> Parsed<()> {
        if self.eat(operator) { Ok(()) } else { self.syntax_error() }
    }

    fn expect_word(&mut self, word: &str) -> Parsed<()> {
        if self.eat_word(word) { Ok(()) } else { self.syntax_error() }
    }

    /// Consumes a redirection, and returns whether there was one.
    fn redirection(&mut self, command: &mut Command) -> Parsed<bool> {
        self.skip_blanks();
        if let [b'0'..=b'9', b'<' | b'>', ..] = self.rest() {
            self.at += 1;
        }
        let Some(operator) = REDIRECTIONS.into_iter().find(|operator| self.eat(operator)) else { return Ok(false) };
        let Some(target) = self.word(command)? else { return self.syntax_error() };
        if matches!(operator, "<<" | "<<-") {
            let delimiter: Vec<u8> =
                self.text[target.clone()].iter().copied().filter(|c| !b"'\"\\".contains(c)).collect();
            let strips_tabs = operator == "<<-";
            let is_quoted = delimiter.len() < target.len();
            self.here_documents.push(HereDocument { delimiter, strips_tabs, is_quoted });
        }
        Ok(true)
    }

    /// The next word, if one comes. Its substitutions are added to `command`.
    fn word(&mut self, command: &mut Command) -> Parsed<Option<Range<usize>>> {
        self.skip_blanks();
        let start = self.at;
        while self.rest().first().is_some_and(|next| !ENDS_A_WORD.contains(next)) {
            self.piece(false, command)?;
        }
        if self.at == start {
            return Ok(None);
        }
        self.token_end = self.at;
        Ok(Some(start..self.at))
    }

    /// Consumes one character of a word, or one whole quotation or substitution.
    fn piece(&mut self, quoted: bool, command: &mut Command) -> Parsed<()> {
        match self.rest() {
            [] => return self.syntax_error(),
            [b'\\', _, ..] => self.at += 2,
            [b'\'', rest @ ..] if !quoted => self.at += memchr::memchr(b'\'', rest).ok_or(self.at)? + 2,
            [b'"', ..] if !quoted => self.pieces_until(1, b'"', true, command)?,
            [b'$', b'{', ..] => self.pieces_until(2, b'}', quoted, command)?,
            [b'$', b'(', b'(', ..] => self.pieces_until(2, b')', true, command)?,
            [b'$', b'(', ..] => {
                self.at += 2;
                // The outer line's here-documents begin only after that line, not inside the substitution.
                let waiting = std::mem::take(&mut self.here_documents);
                command.inner.push((Nesting::Substitution, self.list()?));
                self.here_documents = waiting;
                self.expect(")")?;
            }
            [b'`', ..] => self.backquotes(command)?,
            _ => self.at += 1,
        }
        Ok(())
    }

    fn pieces_until(&mut self, opener_bytes: usize, closer: u8, quoted: bool, command: &mut Command) -> Parsed<()> {
        self.at += opener_bytes;
        self.nested(|scanner| {
            loop {
                match scanner.rest().first() {
                    Some(&next) if next == closer => break,
                    Some(b'(') if closer == b')' => scanner.pieces_until(1, closer, quoted, command)?,
                    Some(b'"') => scanner.piece(false, command)?,
                    _ => scanner.piece(quoted, command)?,
                }
            }
            scanner.at += 1;
            Ok(())
        })
    }

    fn backquotes(&mut self, command: &mut Command) -> Parsed<()> {
        let start = self.at + 1;
        self.at = start;
        // The shell removes some backslashes before it parses the contents, which then differ from this text.
        let mut is_verbatim = true;
        loop {
            self.at += match self.rest() {
                [] => return Err(start - 1),
                [b'`', ..] => break,
                [b'\\', b'$' | b'`' | b'\\' | b'"', ..] => {
                    is_verbatim = false;
                    2
                }
                _ => 1,
            };
        }
        if is_verbatim {
            command.inner.push((Nesting::Substitution, self.within(start..self.at).script()?));
        }
        self.at += 1;
        Ok(())
    }
}

/// The grammar. It and the tokens call each other, since a word may hold a command substitution.
impl Scanner<'_> {
    /// Parses the whole text.
    pub(super) fn script(&mut self) -> Parsed<Vec<AndOr>> {
        let list = self.list()?;
        if self.rest().is_empty() { Ok(list) } else { self.syntax_error() }
    }

    fn list(&mut self) -> Parsed<Vec<AndOr>> {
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
