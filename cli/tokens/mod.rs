//! `dfs secret` and `dfs token`: making the cluster's secret, and issuing, reading and revoking tokens.

mod hadoop_file;

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use dfs_net::security::{Secret, Token};
use dfs_types::DfsPath;
use dfs_types::security::{Claims, Identity};

use self::hadoop_file::HadoopFile;
use crate::connection::Connection;
use crate::security::ClientSecurity;
use crate::terminal::{print, print_json, print_stderr};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make the secret that turns on authentication
    #[command(subcommand)]
    Secret(SecretCommand),
    /// Issue, read and revoke the tokens with which users prove who they are
    #[command(subcommand)]
    Token(TokenCommand),
}

#[derive(clap::Subcommand)]
pub(crate) enum SecretCommand {
    /// Write a random secret to a new file that only you can read
    Create { file: PathBuf },
}

#[derive(clap::Subcommand)]
pub(crate) enum TokenCommand {
    /// Print a new token; no server has to be running
    Create(Create),
    /// Write your token to a file for Hadoop's clients; it takes no secret
    Export(Export),
    /// Print what your token says: its id, user, groups and dates
    Show(Show),
    /// Make the cluster refuse a token, or all that a user has so far
    Revoke(Revoke),
}

impl Command {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Secret(SecretCommand::Create { file }) => write_private(&file, Secret::generate()?.as_bytes())?,
            Self::Token(TokenCommand::Create(create)) => create.run()?,
            Self::Token(TokenCommand::Export(export)) => export.run()?,
            Self::Token(TokenCommand::Show(show)) => show.run()?,
            Self::Token(TokenCommand::Revoke(revoke)) => revoke.run().await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub(crate) struct Create {
    user: String,
    /// The cluster's secret
    #[arg(long, env = "DFS_SECRET_FILE", value_name = "FILE")]
    secret_file: PathBuf,
    /// A group that the user is in; repeat it, or part groups with commas
    #[arg(long, visible_alias = "groups", value_name = "NAME", value_delimiter = ',')]
    group: Vec<String>,
    /// Let the user do anything, and act as anyone
    #[arg(long)]
    admin: bool,
    /// How long the token lasts
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = humantime::parse_duration)]
    ttl: Duration,
    #[command(flatten)]
    hadoop: HadoopFile,
}

impl Create {
    fn run(self) -> anyhow::Result<()> {
        DfsPath::home(&self.user).context("that cannot be a user's name")?;
        let is_name = |name: &String| !name.is_empty() && !name.contains(char::is_control);
        ensure!(self.group.iter().chain([&self.user]).all(is_name), "a name is empty, or has a control character");
        let claims = Claims::new(Identity { name: self.user, groups: self.group, admin: self.admin }, self.ttl)?;
        let token = Token::sign(&claims, &Secret::open(&self.secret_file)?);
        token.reveal().parse::<Token>().context("name fewer groups")?;
        self.hadoop.write(&token)?;
        Ok(print(token.reveal())?)
    }
}

#[derive(clap::Args)]
#[command(mut_arg("hadoop_file", |file| file.required(true)))]
pub(crate) struct Export {
    #[command(flatten)]
    hadoop: HadoopFile,
    #[command(flatten)]
    security: ClientSecurity,
}

impl Export {
    fn run(self) -> anyhow::Result<()> {
        let token = self.security.token()?.context("there is no token to export: set DFS_TOKEN or --token-file")?;
        token.unverified().check_unexpired()?;
        self.hadoop.write(&token)
    }
}

#[derive(clap::Args)]
pub(crate) struct Show {
    /// Print JSON, with times in milliseconds since 1970
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    security: ClientSecurity,
}

impl Show {
    fn run(self) -> anyhow::Result<()> {
        let token = self.security.token()?.context("there is no token to show: set DFS_TOKEN or --token-file")?;
        let claims @ Claims { id, user: Identity { name, groups, admin }, issued, expires, .. } = token.unverified();
        if self.json {
            return print_json(claims);
        }
        let rows = [
            ("id", id.to_string()),
            ("user", name.escape_debug().to_string()),
            ("groups", groups.join(",").escape_debug().to_string()),
            ("admin", admin.to_string()),
            ("issued", date(*issued)?),
            ("expires", date(*expires)?),
        ];
        Ok(rows.iter().try_for_each(|(label, value)| print(format_args!("{label:<8} {value}")))?)
    }
}

fn date(millis: u64) -> anyhow::Result<String> {
    let date = i64::try_from(millis).ok().and_then(chrono::DateTime::from_timestamp_millis);
    Ok(date.context("the token has an impossible date")?.to_rfc3339_opts(chrono::SecondsFormat::Secs, true))
}

#[derive(clap::Args)]
pub(crate) struct Revoke {
    /// The token's id, which `dfs token show` prints
    #[arg(required_unless_present = "user")]
    // A string, because clap would echo a value that it cannot parse, and the user may have passed the token itself.
    id: Option<String>,
    /// Revoke every token that this user was issued until now
    #[arg(long, conflicts_with = "id")]
    user: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Revoke {
    async fn run(self) -> anyhow::Result<()> {
        let client = self.connection.client()?;
        if let Some(id) = self.id {
            let id = id.parse().ok().context("give the token's id, which `dfs token show` prints, not the token")?;
            client.revoke_token(id).await?;
        }
        if let Some(user) = self.user {
            client.revoke_tokens_of(&user).await?;
        }
        print_stderr("Revoked. Jobs that are running carry on until they end or are killed.");
        Ok(())
    }
}

/// Never overwrites a file, because losing a secret invalidates every token.
fn write_private(path: &Path, contents: &[u8]) -> anyhow::Result<()> {
    let written = File::options().write(true).create_new(true).mode(0o600).open(path).and_then(|mut file| {
        file.write_all(contents)?;
        file.sync_all()?;
        File::open(std::path::absolute(path)?.with_file_name("."))?.sync_all()
    });
    written.with_context(|| format!("cannot make {}", path.display()))
}
