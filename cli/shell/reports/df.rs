//! `dfs df`.

use serde::Serialize;

use super::{SizeFormat, widths};
use crate::shell::{FileCommand, Shell};
use crate::terminal::{print, print_json};

const HEADER: [&str; 5] = ["Filesystem", "Size", "Used", "Available", "Use%"];

#[derive(clap::Args)]
pub(crate) struct Df {
    #[command(flatten)]
    sizes: SizeFormat,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Paths that must exist; each gives a row, and all rows are alike
    #[arg(value_name = "PATH", default_value = "/")]
    paths: Vec<String>,
}

/// Bytes on the live DataNodes.
#[derive(Serialize)]
struct Space {
    filesystem: String,
    capacity: u64,
    used: u64,
    remaining: u64,
}

impl FileCommand for Df {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let operands = shell.expand(&self.paths).await?;
        let cluster = shell.client.cluster().await?;
        let space = Space {
            filesystem: shell.client.namenode().origin().ascii_serialization(),
            capacity: cluster.total(|usage| usage.capacity),
            used: cluster.total(|usage| usage.used),
            remaining: cluster.total(|usage| usage.remaining),
        };
        if self.json {
            return print_json(&space);
        }
        let rows: Vec<_> =
            [HEADER.map(str::to_owned)].into_iter().chain(operands.iter().map(|_| self.row(&space))).collect();
        let [name_width, widths @ ..] = widths(&rows);
        for [name, numbers @ ..] in rows {
            let numbers: String =
                numbers.iter().zip(widths).map(|(number, width)| format!("  {number:>width$}")).collect();
            print(format_args!("{name:name_width$}{numbers}"))?;
        }
        Ok(())
    }
}

impl Df {
    fn row(&self, space: &Space) -> [String; 5] {
        let [capacity, used, remaining] =
            [space.capacity, space.used, space.remaining].map(|bytes| self.sizes.show(bytes));
        let percent = 100.0 * space.used as f64 / space.capacity.max(1) as f64;
        [space.filesystem.clone(), capacity, used, remaining, format!("{}%", percent.round())]
    }
}
