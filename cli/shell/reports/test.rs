//! `dfs test`.

use dfs_client::{Access, Error, FileStatus};

use crate::shell::{FileCommand, Shell};

#[derive(clap::Args)]
pub(crate) struct Test {
    #[command(flatten)]
    predicate: Predicate,
    /// A file, a directory, or a glob of which every match must pass
    path: String,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Predicate {
    /// It exists
    #[arg(short)]
    exists: bool,
    /// It is a directory
    #[arg(short)]
    directory: bool,
    /// It is a file
    #[arg(short)]
    file: bool,
    /// It holds some bytes
    #[arg(short)]
    some_bytes: bool,
    /// It holds no bytes
    #[arg(short)]
    zero_bytes: bool,
    /// You may read it
    #[arg(short)]
    readable: bool,
    /// You may write it
    #[arg(short)]
    writable: bool,
}

impl FileCommand for Test {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let operands = shell.matches(&self.path).await?;
        let mut passed = !operands.is_empty();
        for operand in operands {
            passed = passed && self.predicate.evaluate(shell, &operand.status).await?;
        }
        shell.exit_code.set(u8::from(!passed));
        Ok(())
    }
}

impl Predicate {
    async fn evaluate(&self, shell: &Shell, entry: &FileStatus) -> dfs_client::Result<bool> {
        if self.readable || self.writable {
            let access = if self.readable { Access::READ } else { Access::WRITE };
            return match shell.client.check_access(&entry.path, access).await {
                Err(Error::PermissionDenied { .. }) => Ok(false),
                checked => checked.map(|()| true),
            };
        }
        Ok(self.exists
            || (self.directory && entry.is_dir())
            || (self.file && !entry.is_dir())
            || (self.some_bytes && entry.length > 0)
            || (self.zero_bytes && entry.length == 0))
    }
}
