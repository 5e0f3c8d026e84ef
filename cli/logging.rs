//! Logs go to standard error, as text or as JSON lines, filtered by `RUST_LOG`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use tracing_subscriber::EnvFilter;

/// Our crates log at `info` and libraries at `warn`. openraft is off, because it would log several times a second while
/// a NameNode is down.
const SERVER_FILTER: &str = "warn,dfs=info,openraft=off";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    /// The value of `--log-format` that picks this format.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Json => "json",
        }
    }
}

#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Logging {
    /// How logs are written to standard error; RUST_LOG sets the level
    #[arg(long, env = "DFS_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub(crate) log_format: LogFormat,
}

impl Logging {
    /// Sets up logging, and runs a server. With JSON logs, a fatal error is logged as JSON too.
    pub(crate) async fn run_server(self, server: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<ExitCode> {
        install(self.log_format, SERVER_FILTER);
        match server.await {
            Ok(()) => Ok(ExitCode::SUCCESS),
            Err(error) if self.log_format == LogFormat::Json && tracing::enabled!(tracing::Level::ERROR) => {
                tracing::error!("{error:#}");
                Ok(ExitCode::FAILURE)
            }
            Err(error) => Err(error),
        }
    }
}

/// A client logs only if `RUST_LOG` asks it to.
pub(crate) fn init_for_client() {
    install(LogFormat::Text, "off");
}

fn install(format: LogFormat, default_filter: &str) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(default_filter));
    // Reporting a failed write on the same broken stream would panic.
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr).log_internal_errors(false);
    match format {
        LogFormat::Text => logs.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
    }
}
