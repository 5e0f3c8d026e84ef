//! Finding the paths that match a glob, one level of the tree at a time.

mod pattern;

use std::collections::{BTreeMap, BTreeSet};

use dfs_job_spec::Source;
use dfs_types::files::FileStatus;
use dfs_types::{DfsPath, Error, Result};
use futures::TryStreamExt;

use self::pattern::{NamePattern, PathPattern};
use crate::Client;

/// Bounds the memory that one `**` takes.
const MAX_DIRECTORIES: usize = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Hadoop,
    /// See [`Client::glob_data`].
    Data,
}

impl Client {
    /// Everything that matches a glob, each once, sorted by path. Nothing matching is not an error.
    ///
    /// The syntax is Hadoop's: `*`, `?`, `[a-z]`, `[^a-z]`, `{one,other}`, and `\` before a character that is meant
    /// as it stands. Like a path, a glob may be absolute, relative to the user's home, or an `hdfs://` URL.
    ///
    /// A glob such as `r[1].csv` is refused if it is also the name of something, and matches anything else.
    pub async fn glob(&self, glob: &str) -> Result<Vec<FileStatus>> {
        self.unambiguous_matches(glob, Syntax::Hadoop).await
    }

    /// [`Self::glob`], as a job's source means it: `**` stands for any number of directories, and no wildcard matches a
    /// hidden name such as `_SUCCESS`.
    pub async fn glob_data(&self, glob: &str) -> Result<Vec<FileStatus>> {
        self.unambiguous_matches(glob, Syntax::Data).await
    }

    async fn unambiguous_matches(&self, glob: &str, syntax: Syntax) -> Result<Vec<FileStatus>> {
        let found = self.all_matches(glob, syntax).await?;
        if found.is_empty() {
            return Ok(Vec::new());
        }
        for escaped in literal_readings(glob) {
            let named = match self.all_matches(&escaped, syntax).await {
                Err(Error::InvalidPath { .. }) => continue,
                named => named?,
            };
            let other = found.iter().find(|(path, _)| !named.contains_key(path));
            if let (Some((literal, _)), Some((other, _))) = (named.first_key_value(), other) {
                let reason = format!(
                    "{glob} is ambiguous: it names {literal}, and as a glob it matches {other}; \
                     write '{escaped}' for the name, or '{{{glob}}}' for the glob"
                );
                return Err(Error::InvalidArgument { reason });
            }
        }
        Ok(found.into_values().collect())
    }

    async fn all_matches(&self, glob: &str, syntax: Syntax) -> Result<BTreeMap<DfsPath, FileStatus>> {
        let mut found = BTreeMap::new();
        for pattern in pattern::parse(glob)? {
            found.extend(self.matches(&pattern, syntax).await?.into_iter().map(|status| (status.path.clone(), status)));
        }
        Ok(found)
    }

    async fn matches(&self, pattern: &PathPattern, syntax: Syntax) -> Result<Vec<FileStatus>> {
        let mut paths = vec![if pattern.absolute { DfsPath::root() } else { self.resolve(".")? }];
        for (level, name) in pattern.names.iter().enumerate() {
            if let Some(literal) = name.literal() {
                paths = paths.iter().map(|path| path.resolve(&literal)).collect::<Result<_>>()?;
                continue;
            }
            let is_last = level + 1 == pattern.names.len();
            if syntax == Syntax::Data && name.is_two_stars() && !is_last {
                paths = self.with_directories_below(paths, name).await?;
                continue;
            }
            let children = self.matching_children(&paths, name, syntax).await?;
            if is_last {
                return Ok(children);
            }
            paths = children.into_iter().filter(FileStatus::is_dir).map(|child| child.path).collect();
        }
        let mut found = Vec::new();
        for path in &paths {
            found.extend(if_present(self.status(path).await)?);
        }
        Ok(found)
    }

    async fn with_directories_below(&self, roots: Vec<DfsPath>, any: &NamePattern) -> Result<Vec<DfsPath>> {
        let mut all = BTreeSet::new();
        let mut pending = roots;
        while let Some(path) = pending.pop() {
            if all.len() + pending.len() > MAX_DIRECTORIES {
                return Err(Error::InvalidArgument {
                    reason: format!("`**` covers at most {MAX_DIRECTORIES} directories"),
                });
            }
            if all.insert(path.clone()) {
                let children = self.matching_children(&[path], any, Syntax::Data).await?;
                pending.extend(children.into_iter().filter(FileStatus::is_dir).map(|child| child.path));
            }
        }
        Ok(all.into_iter().collect())
    }

    async fn matching_children(
        &self,
        parents: &[DfsPath],
        name: &NamePattern,
        syntax: Syntax,
    ) -> Result<Vec<FileStatus>> {
        let mut children = Vec::new();
        for parent in parents {
            let mut entries = self.list(parent);
            while let Some(entry) = if_present(entries.try_next().await)?.flatten() {
                let is_hidden = syntax == Syntax::Data && Source::skips(entry.path.name());
                // A file lists as itself, but it is not its own child.
                if entry.path != *parent && !is_hidden && name.matches(entry.path.name()) {
                    children.push(entry);
                }
            }
        }
        Ok(children)
    }
}

/// The escaped forms of a glob that the user may have meant literally: with all special characters escaped, or all
/// except those in names with a `*`. A glob that already has an escape is taken as deliberate, and has none.
fn literal_readings(glob: &str) -> Vec<String> {
    let is_special = |name: &str| name.contains(['*', '?', '[', '{']);
    let reading = |stars_too: bool| {
        let is_meant = |name: &str| is_special(name) && (stars_too || !name.contains('*'));
        let names = glob.split('/').map(|name| if is_meant(name) { escape_glob(name) } else { name.to_owned() });
        names.collect::<Vec<_>>().join("/")
    };
    let mut readings = vec![reading(true), reading(false)];
    readings.dedup();
    readings.retain(|reading| reading != glob && !glob.contains('\\'));
    readings
}

fn if_present<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::NotFound { .. } | Error::NotADirectory { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// A glob for one name, in the syntax of [`Client::glob`].
#[derive(Clone)]
pub struct NameGlob(Vec<NamePattern>);

impl NameGlob {
    pub fn new(glob: &str) -> Result<Self> {
        let only_name = |pattern: PathPattern| match <[_; 1]>::try_from(pattern.names) {
            Ok([name]) if !pattern.absolute => Ok(name),
            _ => Err(Error::InvalidPath { path: glob.to_owned(), reason: "a name cannot contain '/'".to_owned() }),
        };
        pattern::parse(glob)?.into_iter().map(only_name).collect::<Result<_>>().map(Self)
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(name))
    }
}

/// A glob that matches `text` and nothing else.
pub fn escape_glob(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if "\\*?[]{},".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
