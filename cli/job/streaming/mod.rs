//! `dfs job streaming`: Hadoop Streaming's command line, turned into a spec.

mod aggregate;
mod flags;
mod settings;
mod spec;
mod steps;

use std::path::Path;
use std::process::ExitCode;

use anyhow::anyhow;
use dfs_client::jobs::{JobSpec, Source};
use dfs_client::{Client, Error};

pub(super) use self::aggregate::aggregate;
pub(super) use self::flags::Flags;
pub(crate) use self::flags::parse_command_line;
use super::{Job, submit};
use crate::signals::{Interrupted, StopSignals};
use crate::terminal::{print_error, print_stderr};

/// The directory against which the spec's local paths are resolved.
const ROOT: &str = "/";

/// Hadoop's exit codes, which scripts test for.
#[derive(Clone, Copy)]
enum Exit {
    UsageOrFailure = 1,
    FileNotFound = 2,
    InvalidJob = 3,
    OutputExists = 4,
    InputOutput = 5,
    Interrupted = 6,
}

struct Failure(Exit, anyhow::Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(if matches!(error, Error::InvalidJob { .. }) { Exit::InvalidJob } else { Exit::InputOutput }, error.into())
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self(if error.is::<Interrupted>() { Exit::Interrupted } else { Exit::UsageOrFailure }, error)
    }
}

impl Job {
    pub(super) async fn streaming(&self, client: &Client, flags: &Flags) -> ExitCode {
        let Err(Failure(exit, error)) = self.run_streaming(client, flags).await else { return ExitCode::SUCCESS };
        if !error.is::<Interrupted>() {
            print_error(&error);
        }
        ExitCode::from(exit as u8)
    }

    async fn run_streaming(&self, client: &Client, flags: &Flags) -> Result<(), Failure> {
        let spec = spec::translate(flags)?;
        if flags.verbose {
            print_stderr(serde_json::to_string(&spec).map_err(anyhow::Error::from)?);
        }
        check_paths(client, &spec).await?;
        let mut signals = StopSignals::catch()?;
        let submitted = submit(client, &spec, None, Path::new(ROOT), &mut signals).await;
        let report = submitted.map_err(|error| error.downcast::<Error>().map_or_else(Failure::from, Failure::from))?;
        if flags.background {
            return Ok(self.print_submitted(&report)?);
        }
        Ok(self.run_to_completion(client, &report.id, &mut signals).await?)
    }
}

/// The scheduler checks these paths too, but its errors do not say which of Hadoop's exit codes applies.
async fn check_paths(client: &Client, spec: &JobSpec) -> Result<(), Failure> {
    for (path, _) in spec.files.iter().map(|file| file.path_and_name()) {
        let local = Source::is_local(path).then(|| Path::new(ROOT).join(&path["./".len()..]));
        match local {
            Some(local) if !local.exists() => return Err(missing(Exit::FileNotFound, local.display())),
            None if !exists(client, path).await? => return Err(missing(Exit::FileNotFound, path)),
            _ => {}
        }
    }
    if let Some(output) = &spec.output
        && exists(client, &output.path).await?
    {
        return Err(Failure(Exit::OutputExists, anyhow!("{}: the output already exists; remove it", output.path)));
    }
    for glob in spec.input.iter().flat_map(|input| &input.path) {
        if client.glob(glob).await?.is_empty() {
            return Err(missing(Exit::InputOutput, glob));
        }
    }
    Ok(())
}

async fn exists(client: &Client, path: &str) -> dfs_client::Result<bool> {
    match client.status(&client.resolve(path)?).await {
        Err(Error::NotFound { .. }) => Ok(false),
        found => found.map(|_| true),
    }
}

fn missing(exit: Exit, path: impl std::fmt::Display) -> Failure {
    Failure(exit, anyhow!("{path}: no such file or directory"))
}
