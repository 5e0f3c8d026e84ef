//! Uploads the local files that a spec names, for as long as its submission takes.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use dfs_job_spec::{JobSpec, MOST_SIDE_FILES, Source, UPLOAD_DIR_PREFIX};
use dfs_types::{DfsPath, Error, Result};
use tokio::io::AsyncReadExt;
use walkdir::WalkDir;

use crate::{Client, CreateOptions, escape_glob};

pub(crate) struct Uploads<'a> {
    client: &'a Client,
    spec_dir: &'a Path,
    dir: DfsPath,
    count: usize,
}

impl<'a> Uploads<'a> {
    pub(crate) fn new(client: &'a Client, spec_dir: &'a Path) -> Result<Self> {
        let dir = client.resolve(&format!("{UPLOAD_DIR_PREFIX}{}", uuid::Uuid::new_v4().simple()))?;
        Ok(Self { client, spec_dir, dir, count: 0 })
    }

    /// The same spec, naming the uploaded copies.
    pub(crate) async fn replace_local_paths(&mut self, spec: &JobSpec) -> Result<JobSpec> {
        let mut uploaded = spec.clone();
        let cached = uploaded.cache.values_mut().flat_map(|source| &mut source.path);
        for path in cached.filter(|path| Source::is_local(path)) {
            *path = escape_glob(self.add("cache", &spec.expand(path, |value| value)?).await?.as_str());
        }
        for file in uploaded.files.iter_mut().filter(|file| Source::is_local(&file.path)) {
            let (path, name) = file.path_and_name();
            let copy = self.add("files", &spec.expand(path, |value| value)?).await?;
            file.path = format!("{copy}#{}", name.unwrap_or_default());
        }
        Ok(uploaded)
    }

    pub(crate) async fn remove(self) {
        if self.count > 0
            && let Err(error) = self.client.delete(&self.dir, true).await
            && !matches!(error, Error::NotFound { .. })
        {
            tracing::warn!(%error, "cannot remove {}", self.dir);
        }
    }

    /// Uploads a file, or a directory with all that it holds. `key` is where the spec names it.
    async fn add(&mut self, key: &str, path: &str) -> Result<DfsPath> {
        let root = self.spec_dir.join(path.strip_prefix("./").unwrap_or(path));
        let files = files_below(&root).map_err(|reason| invalid_job(key, &root, reason))?;
        // The base name stays, since `_file` and the working directory show it.
        let name = root.file_name().map_or("file".into(), |name| name.to_string_lossy());
        let copy = self.dir.child(&self.count.to_string())?.child(&name)?;
        if self.count == 0 {
            self.client.mkdir_private(&self.dir).await?;
        }
        self.count += 1;
        for local in files {
            let mut names = local.strip_prefix(&root).expect("the walk began there").iter();
            let target = names.try_fold(copy.clone(), |dir, name| dir.child(&name.to_string_lossy()))?;
            self.upload(key, &local, &target).await?;
        }
        Ok(copy)
    }

    async fn upload(&self, key: &str, local: &Path, target: &DfsPath) -> Result<()> {
        const BUFFER_BYTES: usize = 1 << 20;
        let unreadable = |error| invalid_job(key, local, error);
        let mut file = tokio::fs::File::open(local).await.map_err(unreadable)?;
        let mut writer = self.client.create(target, CreateOptions::default()).await?;
        loop {
            let mut buffer = Vec::with_capacity(BUFFER_BYTES);
            if file.read_buf(&mut buffer).await.map_err(unreadable)? == 0 {
                return writer.close().await.map(drop);
            }
            writer.write(buffer.into()).await?;
        }
    }
}

fn files_below(root: &Path) -> Result<Vec<PathBuf>, String> {
    root.metadata().map_err(|error| error.to_string())?;
    let entries = WalkDir::new(root).follow_links(true).into_iter();
    let files = entries.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()));
    let files: Result<Vec<_>, _> = files.take(MOST_SIDE_FILES + 1).collect();
    match files.map_err(|error| error.to_string())? {
        files if files.is_empty() => Err("the directory holds no file".to_owned()),
        files if files.len() > MOST_SIDE_FILES => Err(format!("it holds more than {MOST_SIDE_FILES} files")),
        files => Ok(files.into_iter().map(walkdir::DirEntry::into_path).collect()),
    }
}

fn invalid_job(key: &str, local: &Path, reason: impl Display) -> Error {
    Error::InvalidJob { reason: format!("{key}: {}: {reason}", local.display()) }
}
