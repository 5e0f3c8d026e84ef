//! Translates Hadoop Streaming's flags into an equivalent job spec.

use anyhow::{Context, anyhow};
use dfs_client::jobs::{Compression, Format, JobSpec, Output, Param, Separators, SideFile, Source, Streaming};

use super::Flags;
use super::settings::Settings;
use super::steps::{SEQUENCE_AS_TEXT, add_map, add_reduce};

/// The default block size. Hadoop makes no split smaller than a block, however low `minsize` is.
const MIN_SPLIT_BYTES: u64 = 128 << 20;

pub(super) fn translate(flags: &Flags) -> anyhow::Result<JobSpec> {
    let implied = [
        ("mapreduce.input.fileinputformat.inputdir".to_owned(), flags.input.join(",")),
        ("mapreduce.output.fileoutputformat.outputdir".to_owned(), flags.output.clone()),
    ];
    let settings = Settings::new(flags.properties.iter().cloned().chain(implied))?;
    let mut spec = JobSpec::default();
    spec.name = settings.text("mapreduce.job.name").or(Some("streaming".to_owned()));
    spec.params = settings.env_vars().chain(flags.cmdenv.clone()).map(|(name, to)| (name, Param::Text(to))).collect();
    spec.files = files(flags)?;
    spec.input = Some(input(flags, &settings)?);
    spec.output = Some(output(flags, &settings)?);
    spec.streaming = Some(streaming(flags, &settings)?);
    spec.reducers = match flags.reducer.as_deref() {
        Some("NONE") => Some(0),
        _ => flags.reducers.or(settings.parsed("mapreduce.job.reduces")?).or(Some(1)),
    };
    let speculative = [settings.parsed("mapreduce.map.speculative")?, settings.parsed("mapreduce.reduce.speculative")?];
    spec.speculate = Some(!speculative.contains(&Some(false)));
    add_map(&mut spec, flags, &settings)?;
    if spec.reducers != Some(0) {
        add_reduce(&mut spec, flags, &settings)?;
    }
    Ok(spec)
}

fn input(flags: &Flags, settings: &Settings) -> anyhow::Result<Source> {
    const FORMATS: [(&str, Format); 4] = [
        ("TextInputFormat", Format::Text),
        ("KeyValueTextInputFormat", Format::KeyValue),
        ("SequenceFileInputFormat", Format::Sequence),
        (SEQUENCE_AS_TEXT, Format::Sequence),
    ];
    let mut source = Source::default();
    source.path = flags.input.iter().flat_map(|list| split_at_commas(list)).map(cluster_path).collect();
    source.format = Some(lookup_class("-inputformat", flags.input_format.as_deref(), &FORMATS)?);
    source.encoding = Some("binary".to_owned());
    if source.format == Some(Format::KeyValue) {
        source.delimiter = settings.text("mapreduce.input.keyvaluelinerecordreader.key.value.separator");
    }
    source.split_size =
        settings.parsed("mapreduce.input.fileinputformat.split.minsize")?.filter(|&size| size > MIN_SPLIT_BYTES);
    Ok(source)
}

/// Ignores commas inside a glob's braces.
fn split_at_commas(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let paths = list.split(move |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth <= 0
    });
    paths.filter(|path| !path.is_empty())
}

/// Strips a leading `./`, which means the user's home in Hadoop but a local file in a spec.
fn cluster_path(path: &str) -> String {
    path.trim_start_matches("./").to_owned()
}

fn output(flags: &Flags, settings: &Settings) -> anyhow::Result<Output> {
    const FORMATS: [(&str, Format); 3] = [
        ("TextOutputFormat", Format::Text),
        ("SequenceFileOutputFormat", Format::Sequence),
        ("MapFileOutputFormat", Format::MapFile),
    ];
    const CODECS: [(&str, Compression); 7] = [
        ("DefaultCodec", Compression::Deflate),
        ("DeflateCodec", Compression::Deflate),
        ("GzipCodec", Compression::Gzip),
        ("BZip2Codec", Compression::Bzip2),
        ("ZStandardCodec", Compression::Zstd),
        ("SnappyCodec", Compression::Snappy),
        ("Lz4Codec", Compression::Lz4),
    ];
    let mut output = Output::default();
    output.path = cluster_path(&flags.output);
    output.format = lookup_class("-outputformat", flags.output_format.as_deref(), &FORMATS)?;
    if settings.parsed("mapreduce.output.fileoutputformat.compress")? == Some(true) {
        let key = "mapreduce.output.fileoutputformat.compress.codec";
        output.compression = Some(lookup_class(key, settings.text(key).as_deref(), &CODECS)?);
    }
    Ok(output)
}

fn streaming(flags: &Flags, settings: &Settings) -> anyhow::Result<Streaming> {
    const PARTITIONERS: [(&str, bool); 2] = [("HashPartitioner", false), ("KeyFieldBasedPartitioner", true)];
    const COMPARATORS: [(&str, bool); 2] = [("Text$Comparator", false), ("KeyFieldBasedComparator", true)];
    let mut streaming = Streaming::default();
    streaming.map = separators("map", settings)?;
    streaming.reduce = separators("reduce", settings)?;
    streaming.key_separator = separator("mapreduce.map.output.key.field.separator", settings);
    streaming.output_separator = separator("mapreduce.output.textoutputformat.separator", settings);
    streaming.ignore_exit_code = settings.parsed("stream.non.zero.exit.is.failure")? == Some(false);
    let partitioner = flags.partitioner.clone().or(settings.text("mapred.partitioner.class"));
    if lookup_class("-partitioner", partitioner.as_deref(), &PARTITIONERS)? {
        let leading = settings.parsed::<u32>("num.key.fields.for.partition")?.map(|fields| format!("-k1,{fields}"));
        let options = leading.or(settings.text("mapreduce.partition.keypartitioner.options"));
        streaming.partition = Some(options.unwrap_or_default());
    }
    let key = "mapreduce.job.output.key.comparator.class";
    if lookup_class(key, settings.text(key).as_deref(), &COMPARATORS)? {
        streaming.sort = settings.text("mapreduce.partition.keycomparator.options");
    }
    Ok(streaming)
}

fn separators(phase: &str, settings: &Settings) -> anyhow::Result<Separators> {
    let mut separators = Separators::default();
    separators.input = separator(&format!("stream.{phase}.input.field.separator"), settings);
    separators.output = separator(&format!("stream.{phase}.output.field.separator"), settings);
    let key_fields = settings.parsed(&format!("stream.num.{phase}.output.key.fields"))?;
    separators.key_fields = key_fields.unwrap_or(separators.key_fields);
    Ok(separators)
}

fn separator(key: &str, settings: &Settings) -> String {
    settings.text(key).unwrap_or_else(|| "\t".to_owned())
}

/// Looks up a Hadoop class by its simple or qualified name. The first entry of `known` is the default.
fn lookup_class<T: Copy>(what: &str, name: Option<&str>, known: &[(&str, T)]) -> anyhow::Result<T> {
    let name = name.map_or(known[0].0, str::trim);
    let short = name.strip_prefix("org.apache.hadoop.").and_then(|rest| rest.rsplit('.').next()).unwrap_or(name);
    let found = known.iter().find(|(class, _)| *class == short).map(|(_, meaning)| *meaning);
    found.ok_or_else(|| {
        anyhow!(
            "{what}: {name} is not supported; the choices are {}",
            known.iter().map(|(class, _)| *class).collect::<Vec<_>>().join(", ")
        )
    })
}

fn files(flags: &Flags) -> anyhow::Result<Vec<SideFile>> {
    let named = flags.files.iter().map(|file| (file, false)).chain(flags.archives.iter().map(|file| (file, true)));
    let mut files = Vec::new();
    for (argument, unpack) in named {
        let mut file = SideFile::default();
        file.unpack = Some(unpack);
        file.path = match argument.strip_prefix("file://").unwrap_or(argument) {
            url if url.starts_with("hdfs://") => url.to_owned(),
            local => format!(".{}", std::path::absolute(local).with_context(|| format!("{local:?}"))?.display()),
        };
        if !files.contains(&file) {
            files.push(file);
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_inputs_is_not_split_inside_a_glob() {
        assert_eq!(split_at_commas("/a,/{b,{c,d}}/e,f").collect::<Vec<_>>(), ["/a", "/{b,{c,d}}/e", "f"]);
    }
}
