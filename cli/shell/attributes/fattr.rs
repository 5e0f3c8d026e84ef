//! `dfs getfattr` and `dfs setfattr`.

use clap::ArgGroup;
use dfs_client::{DfsPath, Xattr, XattrFlag, XattrName};
use dfs_types::xattr::XattrEncoding;
use futures::StreamExt;
use serde::Serialize;
use serde_json::{Map, Value};

use super::Targets;
use crate::shell::walk::change_tree;
use crate::shell::{FileCommand, Shell};
use crate::terminal::{print, print_json};

#[derive(clap::Args)]
#[command(group = ArgGroup::new("which").required(true))]
pub(crate) struct Getfattr {
    /// Print this attribute, such as user.origin
    #[arg(short, long, group = "which")]
    name: Option<XattrName>,
    /// Print every attribute that you may see
    #[arg(short, long, group = "which")]
    dump: bool,
    /// How to print values: text, hex or base64
    #[arg(short, long, default_value = "text")]
    encoding: XattrEncoding,
    /// Print those of everything below each directory too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// Print one JSON array
    #[arg(long)]
    json: bool,
    /// Files, directories or globs
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("which").required(true))]
pub(crate) struct Setfattr {
    /// Set this attribute, such as user.origin
    #[arg(short, long, group = "which")]
    name: Option<XattrName>,
    /// Its value: text, "text", hex after 0x, or base64 after 0s
    #[arg(short, long, conflicts_with = "remove", allow_hyphen_values = true, value_parser = parse_value)]
    value: Option<Box<[u8]>>,
    /// Remove this attribute
    #[arg(short = 'x', long, value_name = "NAME", group = "which")]
    remove: Option<XattrName>,
    #[command(flatten)]
    targets: Targets,
}

#[derive(Serialize)]
struct Row {
    path: DfsPath,
    xattrs: Map<String, Value>,
}

impl FileCommand for Getfattr {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let client = &shell.client;
        let names = self.name.as_slice();
        let mut rows = Vec::new();
        for operand in shell.expand(&self.paths).await? {
            let mut outcomes = change_tree(client, operand.status, self.recursive, |entry| async move {
                Ok((client.xattrs(&entry.path, names).await?, entry.path))
            });
            while let Some(outcome) = outcomes.next().await {
                let Some((xattrs, path)) = shell.ok_or_report(outcome)? else { continue };
                if self.json {
                    let entry = |xattr: &Xattr| (xattr.name.to_string(), self.encoding.encode(&xattr.value).into());
                    rows.push(Row { path, xattrs: xattrs.iter().map(entry).collect() });
                } else {
                    print(format_args!("# file: {}", operand.style.show(&path)))?;
                    xattrs.iter().try_for_each(|xattr| print(self.line(xattr)))?;
                }
            }
        }
        if self.json { print_json(&rows) } else { Ok(()) }
    }
}

impl Getfattr {
    fn line(&self, Xattr { name, value }: &Xattr) -> String {
        if value.is_empty() { name.to_string() } else { format!("{name}={}", self.encoding.encode(value)) }
    }
}

impl FileCommand for Setfattr {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let client = &shell.client;
        let value = self.value.unwrap_or_default();
        let change = async |entry: dfs_client::FileStatus| match (self.name.clone(), self.remove.clone()) {
            (Some(name), _) => {
                client.set_xattr(&entry.path, Xattr { name, value: value.to_vec() }, XattrFlag::CreateOrReplace).await
            }
            (None, Some(name)) => client.remove_xattr(&entry.path, name).await,
            (None, None) => unreachable!("the parser requires one of the two"),
        };
        self.targets.change(shell, change).await
    }
}

fn parse_value(text: &str) -> dfs_client::Result<Box<[u8]>> {
    XattrEncoding::decode(text).map(Into::into)
}
