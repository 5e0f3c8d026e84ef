//! Hadoop Streaming's flags. They are written with one dash, and may come in any order.

use std::ffi::OsString;

use clap::{Args, Parser};

use super::Exit;
use crate::job::spec_file::name_and_value;

/// Flags that need Java code or Hadoop's configuration files. They are listed so that the error can name them.
const UNSUPPORTED: [&str; 8] =
    ["-libjars", "-conf", "-fs", "-jt", "-lazyOutput", "-inputreader", "-mapdebug", "-reducedebug"];

#[derive(Args)]
#[command(rename_all = "lowercase", after_help = "Each flag may be written with one dash, as in Hadoop.")]
pub(in crate::job) struct Flags {
    /// Files, directories or globs in the cluster; may be repeated, or joined by commas
    #[arg(long, required = true, num_args = 1.., value_name = "PATH")]
    pub(super) input: Vec<String>,
    /// A directory that does not exist yet
    #[arg(long, value_name = "DIR")]
    pub(super) output: String,
    /// A program and its arguments; no shell reads it, so write a pipeline as sh -c '...'
    #[arg(long, value_name = "COMMAND")]
    pub(super) mapper: Option<String>,
    /// A program that may be run on each map task's sorted output
    #[arg(long, value_name = "COMMAND")]
    pub(super) combiner: Option<String>,
    /// A program, `aggregate`, or NONE
    #[arg(long, value_name = "COMMAND")]
    pub(super) reducer: Option<String>,
    /// The number of reducers; 0 writes the mappers' output as it comes [default: 1]
    #[arg(long = "numReduceTasks", value_name = "N")]
    pub(super) reducers: Option<u32>,
    /// Files for the working directory: local ones or hdfs:// URLs, each with an optional #name
    #[arg(long, visible_aliases = ["file", "cacheFile"], num_args = 1.., value_delimiter = ',', value_name = "FILE")]
    pub(super) files: Vec<String>,
    /// Archives to unpack there
    #[arg(long, visible_alias = "cacheArchive", num_args = 1.., value_delimiter = ',', value_name = "FILE")]
    pub(super) archives: Vec<String>,
    /// Set an environment variable for the programs
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub(super) cmdenv: Vec<(String, String)>,
    /// Set a Hadoop property; the programs also find it in their environment
    #[arg(short = 'D', long = "jobconf", value_name = "KEY=VALUE", value_parser = name_and_value)]
    pub(super) properties: Vec<(String, String)>,
    /// TextInputFormat, KeyValueTextInputFormat, SequenceFileInputFormat or SequenceFileAsTextInputFormat
    #[arg(long, value_name = "CLASS")]
    pub(super) input_format: Option<String>,
    /// TextOutputFormat, SequenceFileOutputFormat or MapFileOutputFormat
    #[arg(long, value_name = "CLASS")]
    pub(super) output_format: Option<String>,
    /// HashPartitioner or KeyFieldBasedPartitioner
    #[arg(long, value_name = "CLASS")]
    pub(super) partitioner: Option<String>,
    /// How programs read and write; only text is supported
    #[arg(long, value_parser = ["text"])]
    io: Option<String>,
    /// Print the job's id, and do not wait for it
    #[arg(long)]
    pub(super) background: bool,
    /// Print the spec that these flags stand for
    #[arg(long)]
    pub(super) verbose: bool,
}

/// Parses any `dfs` command line. For `dfs job streaming`, it accepts Hadoop's single-dash flags, and exits with
/// Hadoop's code on a usage error.
pub(crate) fn parse_command_line<Cli: Parser>(mut words: Vec<OsString>) -> Cli {
    let Some(start) = flags_start(&words) else { return Cli::parse_from(words) };
    let command = Flags::augment_args(clap::Command::default());
    let names = command.get_arguments().flat_map(|flag| flag.get_long_and_visible_aliases().unwrap_or_default());
    let dashed: Vec<String> = names.chain(["help"]).map(|name| format!("-{name}")).collect();
    for word in &mut words[start..] {
        if let Some(flag) = dashed.iter().find(|flag| *word == ***flag) {
            *word = format!("-{flag}").into();
        } else if let Some(flag) = UNSUPPORTED.iter().find(|flag| *word == ***flag) {
            exit_with_usage_error(&format!(
                "dfs: {flag} is not supported; `dfs job streaming -help` lists the flags that are\n"
            ));
        }
    }
    Cli::try_parse_from(words)
        .unwrap_or_else(|error| if error.use_stderr() { exit_with_usage_error(&error) } else { error.exit() })
}

/// The index of the first argument after `dfs job streaming`, if that is the command.
fn flags_start(words: &[OsString]) -> Option<usize> {
    let is_name = |&at: &usize| !words[at].as_encoded_bytes().starts_with(b"-") && words[at - 1] != "--namenode";
    let mut names = (1..words.len()).filter(is_name);
    let (command, action) = (names.next()?, names.next()?);
    (words[command] == "job" && words[action] == "streaming").then_some(action + 1)
}

fn exit_with_usage_error(message: &dyn std::fmt::Display) -> ! {
    message.to_string().lines().for_each(crate::terminal::print_stderr);
    std::process::exit(Exit::UsageOrFailure as i32)
}
