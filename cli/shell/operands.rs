//! Path arguments: expands globs, resolves destinations, and prints paths in the style in which they were given.

use anyhow::{anyhow, bail, ensure};
use dfs_client::{DfsPath, Error, FileReader, FileStatus, escape_glob, is_draft};

use super::Shell;

/// A file or directory that an argument named or matched.
pub(super) struct Operand {
    pub(super) status: FileStatus,
    pub(super) style: PathStyle,
}

impl Operand {
    pub(super) fn display_path(&self) -> String {
        self.style.show(&self.status.path)
    }
}

/// Whether an argument was absolute or relative. Scripts expect paths in the output to have the same form.
#[derive(Debug, Clone)]
pub(super) enum PathStyle {
    /// Holds the `hdfs://host:port` prefix, which may be empty.
    Absolute(String),
    /// Relative to this home directory.
    Relative(DfsPath),
}

impl PathStyle {
    fn of(argument: &str, home: DfsPath) -> Self {
        match argument.strip_prefix("hdfs://") {
            Some(rest) => Self::Absolute(format!("hdfs://{}", rest.split('/').next().unwrap_or_default())),
            None if argument.starts_with('/') => Self::Absolute(String::new()),
            None => Self::Relative(home),
        }
    }

    pub(super) fn show(&self, path: &DfsPath) -> String {
        match self {
            Self::Absolute(prefix) => format!("{prefix}{path}"),
            Self::Relative(home) if home == path => ".".to_owned(),
            Self::Relative(home) => {
                let shared = home.names().zip(path.names()).take_while(|(ours, theirs)| ours == theirs).count();
                let up = home.names().skip(shared).map(|_| "..");
                up.chain(path.names().skip(shared)).collect::<Vec<_>>().join("/")
            }
        }
    }
}

/// What the last argument of `SRC... DST` means.
pub(super) enum Destination {
    /// An existing directory, in which each source keeps its own name.
    Inside(DfsPath),
    /// The new name of the only source.
    Exactly(DfsPath),
}

impl Destination {
    pub(super) fn of(&self, name: &str) -> dfs_client::Result<DfsPath> {
        match self {
            Self::Inside(directory) => directory.child(name),
            Self::Exactly(path) => Ok(path.clone()),
        }
    }
}

impl Shell {
    /// The path that an argument names literally.
    pub(super) async fn resolve(&self, argument: &str) -> anyhow::Result<DfsPath> {
        self.addresses.check(&self.client, argument).await?;
        Ok(self.client.resolve(argument)?)
    }

    /// Expands each glob in turn. One that matches nothing is reported, and fails the command.
    pub(super) async fn expand(&self, globs: &[String]) -> anyhow::Result<Vec<Operand>> {
        let mut operands = Vec::new();
        for glob in globs {
            let found = match self.matches(glob).await {
                Ok(found) if found.is_empty() => Err(self.no_match_error(glob).await),
                found => found,
            };
            operands.extend(self.ok_or_report(found)?.into_iter().flatten());
        }
        Ok(operands)
    }

    /// Expands a glob that must match exactly one path.
    pub(super) async fn expand_one(&self, glob: &str) -> anyhow::Result<Operand> {
        let mut found = self.matches(glob).await?;
        ensure!(found.len() <= 1, "{glob}: matches more than one path");
        match found.pop() {
            Some(only) => Ok(only),
            None => Err(self.no_match_error(glob).await),
        }
    }

    /// Opens a file at its current length, which for an open file includes all that its writer has flushed.
    pub(super) async fn reader(&self, file: FileStatus) -> dfs_client::Result<FileReader> {
        self.client.reader(self.client.flushed(file).await?)
    }

    pub(super) async fn matches(&self, glob: &str) -> anyhow::Result<Vec<Operand>> {
        self.addresses.check(&self.client, glob).await?;
        let style = PathStyle::of(glob, self.home()?);
        let mut found = self.client.glob(glob).await?;
        // A draft is no file yet, so `*` passes over it.
        found.retain(|status| !is_draft(status) || glob.ends_with(".draft"));
        Ok(found.into_iter().map(|status| Operand { status, style: style.clone() }).collect())
    }

    /// Resolves the destination for this many sources. Its parent must exist, as in Hadoop, except for the user's home,
    /// which the NameNode creates on the first write.
    pub(super) async fn destination(&self, argument: &str, sources: usize) -> anyhow::Result<Destination> {
        let path = self.resolve(argument).await?;
        let status = self.status_if_present(&path).await?;
        if status.as_ref().map_or(path == self.home()?, FileStatus::is_dir) {
            return Ok(Destination::Inside(path));
        }
        if status.is_none()
            && let Some(directory) = self.glob_directory(argument).await?
        {
            return Ok(Destination::Inside(directory));
        }
        let must_be_directory = sources > 1 || argument.ends_with('/');
        let directory = match path.parent() {
            Some(parent) if !must_be_directory => parent,
            _ => path.clone(),
        };
        self.require_directory(&directory).await?;
        Ok(Destination::Exactly(path))
    }

    pub(super) async fn status_if_present(&self, path: &DfsPath) -> dfs_client::Result<Option<FileStatus>> {
        match self.client.status(path).await {
            Err(Error::NotFound { .. }) => Ok(None),
            status => status.map(Some),
        }
    }

    /// A destination glob may match a directory, but never a file to overwrite: `report[1].csv` is probably a literal
    /// name.
    async fn glob_directory(&self, glob: &str) -> anyhow::Result<Option<DfsPath>> {
        let found = match self.client.glob(glob).await {
            Err(Error::InvalidPath { .. } | Error::InvalidArgument { .. }) => Vec::new(),
            found => found?,
        };
        let mut directories = found.into_iter().filter(FileStatus::is_dir);
        let first = directories.next();
        ensure!(directories.next().is_none(), "{glob}: matches more than one directory");
        Ok(first.map(|status| status.path))
    }

    async fn require_directory(&self, path: &DfsPath) -> anyhow::Result<()> {
        match self.status_if_present(path).await? {
            Some(status) if status.is_dir() => Ok(()),
            Some(_) => Err(Error::NotADirectory { path: path.clone() }.into()),
            None if *path == self.home()? => Ok(()),
            None => bail!("{path}: no such directory; make it with `dfs mkdir -p`"),
        }
    }

    /// Suggests escaping if the literal path exists: as a glob, `r[1].csv` does not match itself.
    async fn no_match_error(&self, glob: &str) -> anyhow::Error {
        let escaped = escape_glob(glob);
        match escaped != glob && self.client.glob(&escaped).await.is_ok_and(|found| !found.is_empty()) {
            true => anyhow!("{glob}: as a glob, this matches nothing; for the path of that name, write '{escaped}'"),
            false => self.not_found_error(glob),
        }
    }

    /// Names the absolute path, because a new user may not know that relative paths start at their home.
    pub(super) fn not_found_error(&self, glob: &str) -> anyhow::Error {
        match self.client.resolve(glob) {
            Ok(path) if self.home().is_ok_and(|home| home == path) => {
                anyhow!("{path}: no such file or directory; your home is made when you first write there")
            }
            Ok(path) => Error::NotFound { path }.into(),
            Err(_) => anyhow!("{glob}: no such file or directory"),
        }
    }

    fn home(&self) -> dfs_client::Result<DfsPath> {
        DfsPath::home(self.client.user())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_shown_as_it_was_typed() {
        let home = DfsPath::home("ada").unwrap();
        for argument in [".", "..", "a/b", "../bob/x", "../../etc", "/", "/user/ada/a", "hdfs://host:8020/a"] {
            assert_eq!(PathStyle::of(argument, home.clone()).show(&home.resolve(argument).unwrap()), argument);
        }
    }
}
