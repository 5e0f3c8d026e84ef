//! The token file of Hadoop's clients, which use a token only if it is labelled with the address that they call.

use std::collections::BTreeSet;
use std::net::ToSocketAddrs;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, ensure};
use dfs_hadoop_wire::delegation_token::HadoopToken;
use dfs_net::security::Token;
use url::Url;

use super::write_private;

#[derive(Clone, Copy)]
struct Scheme {
    name: &'static str,
    token_kind: &'static str,
    default_port: u16,
}

const SCHEMES: [Scheme; 3] = [
    Scheme { name: "hdfs", token_kind: "HDFS_DELEGATION_TOKEN", default_port: 8020 },
    Scheme { name: "webhdfs", token_kind: "WEBHDFS delegation", default_port: 9870 },
    Scheme { name: "swebhdfs", token_kind: "SWEBHDFS delegation", default_port: 9870 },
];

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("cluster").multiple(true).requires("hadoop_file"))]
pub(super) struct HadoopFile {
    /// Write the token to this new file, for HADOOP_TOKEN_FILE_LOCATION
    #[arg(long, value_name = "FILE", requires = "cluster")]
    hadoop_file: Option<PathBuf>,
    /// The NameNode as Hadoop's clients name it: a host with the usual ports, or a URL such as hdfs://head:9000
    #[arg(long, value_name = "HOST|URL", group = "cluster", value_delimiter = ',')]
    address: Vec<Address>,
    /// The name that Hadoop's clients have for a group of NameNodes, in dfs.nameservices
    #[arg(long, value_name = "NAME", group = "cluster", value_delimiter = ',')]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    nameservice: Vec<String>,
}

impl HadoopFile {
    /// Does nothing unless a file was asked for.
    pub(super) fn write(&self, token: &Token) -> anyhow::Result<()> {
        let Some(path) = &self.hadoop_file else { return Ok(()) };
        write_private(path, &HadoopToken::of(token)?.to_file(&Vec::from_iter(self.labels()?)))
    }

    /// Pairs of a token's kind and its service.
    fn labels(&self) -> anyhow::Result<BTreeSet<(&'static str, String)>> {
        let mut labels = BTreeSet::new();
        for name in &self.nameservice {
            labels.extend(SCHEMES.map(|scheme| (scheme.token_kind, format!("ha-{}:{name}", scheme.name))));
        }
        for address in &self.address {
            for host in address.host_forms()? {
                let label =
                    |it: &Scheme| (it.token_kind, format!("{host}:{}", address.port.unwrap_or(it.default_port)));
                labels.extend(address.schemes.iter().map(label));
            }
        }
        Ok(labels)
    }
}

#[derive(Clone)]
struct Address {
    schemes: Vec<Scheme>,
    host: String,
    port: Option<u16>,
}

impl Address {
    /// The host's IP addresses and its name. By default Java looks a token up by IP address, and `hdfs-native` by the
    /// name as written.
    fn host_forms(&self) -> anyhow::Result<Vec<String>> {
        let host = &self.host;
        let found = format!("{host}:0").to_socket_addrs().with_context(|| format!("cannot look up {host}"))?;
        Ok(found.map(|address| address.ip().to_string()).chain([host.clone()]).collect())
    }
}

impl FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (named, rest) = match text.split_once("://") {
            Some((scheme, rest)) => (Some(scheme), rest),
            None => (None, text),
        };
        let schemes = Vec::from_iter(SCHEMES.into_iter().filter(|scheme| named.is_none_or(|name| name == scheme.name)));
        ensure!(!schemes.is_empty(), "the scheme must be hdfs, webhdfs or swebhdfs");
        let url: Url = format!("hdfs://{rest}").parse()?;
        Ok(Self { schemes, host: url.host_str().context("it names no host")?.to_owned(), port: url.port() })
    }
}
