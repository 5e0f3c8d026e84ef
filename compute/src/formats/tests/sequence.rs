//! SequenceFiles and MapFiles, against files that are put together here byte by byte.

use futures::TryStreamExt;

use super::*;

const SEQUENCE: &str = "format: sequence";
const SYNC: &[u8] = b"0123456789abcdef";
const CODECS: [(Codec, &str); 6] = [
    (Codec::Deflate, "DefaultCodec"),
    (Codec::Gzip, "GzipCodec"),
    (Codec::Bzip2, "BZip2Codec"),
    (Codec::Zstd, "ZStandardCodec"),
    (Codec::Snappy, "SnappyCodec"),
    (Codec::Lz4, "Lz4Codec"),
];

#[derive(Debug, Clone, Copy)]
enum Form {
    Plain,
    Records(usize),
    Blocks(usize),
}

/// A length below 256, and the bytes.
fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let length = u8::try_from(bytes.as_ref().len()).unwrap();
    [&[0x8F, length][usize::from(length < 128)..], bytes.as_ref()].concat()
}

fn header([key, value]: [&str; 2], form: Form) -> Vec<u8> {
    let class = |name| sized(format!("org.apache.hadoop.io.{name}"));
    let codec = |index: usize| sized(format!("org.apache.hadoop.io.compress.{}", CODECS[index].1));
    let compression = match form {
        Form::Plain => vec![0, 0],
        Form::Records(index) => [vec![1, 0], codec(index)].concat(),
        Form::Blocks(index) => [vec![1, 1], codec(index)].concat(),
    };
    [&b"SEQ\x06"[..], &class(key), &class(value), &compression, b"\0\0\0\x01\x02by\x03ann", SYNC].concat()
}

fn record(key: &[u8], value: &[u8]) -> Vec<u8> {
    [&((key.len() + value.len()) as u32).to_be_bytes(), &(key.len() as u32).to_be_bytes(), key, value].concat()
}

/// A file of `Text` and `IntWritable`, with a marker between runs.
fn file(form: Form, runs: &[Vec<(String, i32)>]) -> Vec<u8> {
    let mut file = header(["Text", "IntWritable"], form);
    for (number, run) in runs.iter().enumerate() {
        if number > 0 || matches!(form, Form::Blocks(_)) {
            file.extend([&[0xFF; 4], SYNC].concat());
        }
        let compress = |index: usize, bytes: &[u8]| CODECS[index].0.compress(bytes).unwrap();
        let (keys, values): (Vec<_>, Vec<_>) = run.iter().map(|(key, n)| (sized(key), n.to_be_bytes())).unzip();
        let pairs = keys.iter().zip(&values);
        match form {
            Form::Plain => file.extend(pairs.flat_map(|(key, value)| record(key, value))),
            Form::Records(index) => file.extend(pairs.flat_map(|(key, value)| record(key, &compress(index, value)))),
            Form::Blocks(index) => {
                let key_lengths = keys.iter().map(|key| key.len() as u8).collect();
                let sections = [key_lengths, keys.concat(), vec![4; run.len()], values.concat()];
                file.push(run.len() as u8);
                file.extend(sections.iter().flat_map(|section| sized(compress(index, section))));
            }
        }
    }
    file
}

fn forms() -> impl Strategy<Value = Form> {
    prop_oneof![Just(Form::Plain), (0..6usize).prop_map(Form::Records), (0..6usize).prop_map(Form::Blocks)]
}

fn runs() -> impl Strategy<Value = Vec<Vec<(String, i32)>>> {
    prop::collection::vec(prop::collection::vec(("[aé中]{0,4}", -2..3), 1..4), 0..5)
}

fn expected(runs: &[Vec<(String, i32)>]) -> Vec<String> {
    runs.iter().flatten().map(|(key, value)| format!("{key}|{value}")).collect()
}

fn rows(file: &[u8], split: u64, step: u64) -> Result<Vec<String>> {
    let format = infer_schema("format: sequence, columns: [key text, value int]", "/f", b"")?;
    batches(&format, "/f", file, split, step).map(|batches| lines(&batches))
}

fn as_text(name: &str, file: &[u8]) -> Result<String> {
    let pieces: Vec<Bytes> = block_on(super::super::as_text::pieces(memory(file, 9), name.parse()?).try_collect())?;
    Ok(String::from_utf8(pieces.concat()).unwrap())
}

proptest! {
    #![proptest_config(seeded(200))]
    #[test]
    fn every_record_is_read_exactly_once(
        form in forms(), runs in runs(), split in prop_oneof![1..4u64, 4..300u64], step in 1..99u64,
    ) {
        prop_assert_eq!(rows(&file(form, &runs), split, step).unwrap(), expected(&runs));
    }

    /// Nothing marks the end of a file, so a cut between two records cannot be noticed.
    #[test]
    fn a_cut_gives_an_error_unless_it_falls_between_records(
        form in forms(), runs in runs(), lost in 1..80usize, split in 9..300u64,
    ) {
        let whole = file(form, &runs);
        let cut = &whole[..whole.len() - lost];
        match rows(cut, split, 50) {
            Ok(rows) => {
                let mut room = rows.len();
                let mut keep = |run: &Vec<_>| run.iter().take(room).cloned().inspect(|_| room -= 1).collect::<Vec<_>>();
                let kept: Vec<_> = runs.iter().map(&mut keep).filter(|run| !run.is_empty()).collect();
                let shorter = file(form, &kept);
                prop_assert!(cut == shorter || cut == [&shorter, &[0xFF; 4][..], SYNC].concat());
                prop_assert_eq!(rows, expected(&kept));
            }
            Err(error) => prop_assert!(error.to_string().contains("cut short"), "{error}"),
        }
    }

    /// After a sound header, or none, come bytes that read as huge lengths, markers and noise.
    #[test]
    fn noise_gives_rows_or_an_error_with_its_place(
        form in prop::option::of(forms()), split in 9..300u64,
        pieces in prop::collection::vec(prop_oneof![
            prop::collection::vec(any::<u8>(), 1..12),
            (0..40u32).prop_map(|small| small.to_be_bytes().to_vec()),
            Just(b"\x7F\xFF\xFF\xFF".to_vec()),
            Just(b"\x88\x7F\xFF\xFF\xFF\xFF\xFF\xFF\xFF".to_vec()),
            Just([&[0xFF; 4], SYNC].concat()),
        ], 1..12),
    ) {
        let start = form.map_or(b"SEQ\x06".to_vec(), |form| header(["Text", "IntWritable"], form));
        let outcome = rows(&[start, pieces.concat()].concat(), split, 50);
        prop_assert!(outcome.as_ref().err().is_none_or(|error| error.to_string().starts_with("/f, byte")), "{outcome:?}");
    }

    #[test]
    fn damage_gives_rows_or_an_error_with_its_place(
        form in forms(), runs in runs(), place: prop::sample::Index, split in 9..300u64,
        junk in prop_oneof![prop::collection::vec(any::<u8>(), 1..30), Just(b"\x7F\xFF\xFF\xFF".to_vec())],
    ) {
        let mut file = file(form, &runs);
        let start = place.index(file.len());
        file.splice(start..file.len().min(start + junk.len()), junk);
        for outcome in [rows(&file, split, 50).map(drop), rows(&file, WHOLE, 50).map(drop)] {
            prop_assert!(outcome.as_ref().err().is_none_or(|error| error.to_string().starts_with("/f, byte")), "{outcome:?}");
        }
    }
}

#[test]
fn a_damaged_marker_loses_no_record_silently() {
    let mut file = file(Form::Plain, &[vec![("a".into(), 1)], vec![("b".into(), 2)]]);
    let inside_marker = file.len() - 20;
    file[inside_marker] ^= 1;
    assert_refused(SEQUENCE, file, &["/f, byte", "damaged"]);
}

#[test]
fn a_size_beyond_the_limit_is_refused_before_it_is_fetched() {
    let plain = [header(["Text", "Text"], Form::Plain), b"\x7F\xFF\xFF\xFF\0\0\0\x01".to_vec()].concat();
    assert_refused(SEQUENCE, plain, &["over 64 MiB"]);
    let bomb = Codec::Zstd.compress(&vec![0; 1 << 20]).unwrap().repeat(4096);
    let compressed = [header(["Text", "IntWritable"], Form::Records(3)), record(b"\0", &bomb)].concat();
    assert_says(rows(&compressed, WHOLE, WHOLE), &["more than 64 MiB"]);
}

#[test]
fn each_class_has_its_type_and_its_text() {
    for (class, bytes, data_type, text) in [
        ("Text", &b"\x02\xC3\xA9"[..], "Utf8View", "é"),
        ("BytesWritable", b"\0\0\0\x02\x0A\xFF", "Binary", "0a ff"),
        ("VIntWritable", b"\x87\x70", "Int32", "-113"),
        ("LongWritable", b"\0\0\0\x01\0\0\0\0", "Int64", "4294967296"),
        ("VLongWritable", b"\x8D\x0F\x42\x40", "Int64", "1000000"),
        ("FloatWritable", b"\x3F\xC0\0\0", "Float32", "1.5"),
        ("DoubleWritable", b"\xC0\0\0\0\0\0\0\0", "Float64", "-2.0"),
        ("BooleanWritable", b"\x01", "Boolean", "true"),
        ("NullWritable", b"", "Null", "(null)"),
    ] {
        let file = [header(["Text", class], Form::Plain), record(b"\x01k", bytes)].concat();
        assert_eq!(types(&infer_schema(SEQUENCE, "/f", &file).unwrap()), ["Utf8View", data_type]);
        let again = write(SEQUENCE, &whole(SEQUENCE, &file)).unwrap();
        assert_eq!(
            [as_text("/f", &file).unwrap(), as_text("/f", &again).unwrap()],
            [0; 2].map(|_| format!("k\t{text}\n"))
        );
    }
}

#[test]
fn what_cannot_be_read_as_text_names_the_way_out() {
    let custom = [header(["Text", "ArrayWritable"], Form::Plain), record(b"\x01k", b"\x01\x02")].concat();
    assert_refused(SEQUENCE, &custom, &["ArrayWritable", "`encoding: binary`"]);
    assert_eq!(read("format: sequence, encoding: binary", &custom).unwrap(), ["6b|0102"]);
    let latin = [header(["Text", "Text"], Form::Plain), record(b"\x01\xE9", b"\0")].concat();
    assert_refused(SEQUENCE, latin, &["/f, byte", "`encoding: binary`"]);
    assert_refused(SEQUENCE, "key\tvalue\n", &["/f, byte 0", "`format`"]);
    assert_says(write(SEQUENCE, &query("SELECT 'a', NULL::int")), &["IntWritable cannot hold NULL"]);
}

#[test]
fn a_plain_file_has_hadoops_bytes() {
    let written = write(SEQUENCE, &query("SELECT 'a', 1::int")).unwrap();
    let start = b"SEQ\x06\x19org.apache.hadoop.io.Text\x20org.apache.hadoop.io.IntWritable\0\0\0\0\0\0";
    assert_eq!(written[..start.len()], start[..]);
    assert_eq!(hex::encode(&written[start.len() + SYNC.len()..]), "0000000600000002016100000001");
}

fn many_rows() -> RecordBatch {
    query("SELECT value, repeat('x', 1000) FROM range(2500) ORDER BY value")
}

#[test]
fn what_is_written_can_be_split() {
    for compression in ["none", "zstd", "snappy"] {
        let file = write(&format!("{SEQUENCE}, compression: {compression}"), &many_rows()).unwrap();
        let parts =
            batches(&infer_schema(SEQUENCE, "/f", &file).unwrap(), "/f", &file, file.len() as u64 / 9, 9000).unwrap();
        assert!(parts.len() >= 3 && lines(&parts) == lines(&[many_rows()]), "{compression}");
    }
}

#[test]
fn a_map_files_index_points_at_its_keys() {
    for (compression, entries) in [("none", 20), ("lz4", 3)] {
        let mut encoder = encoder(&format!("format: mapfile, compression: {compression}"), &many_rows()).unwrap();
        let header = encoder.take().unwrap();
        encoder.encode(&many_rows()).unwrap();
        let data = [header.clone(), encoder.finish().unwrap()].concat();
        let index = read(SEQUENCE, encoder.index().unwrap().unwrap()).unwrap();
        assert_eq!(index.len(), entries);
        for (key, offset) in index.iter().map(|entry| entry.split_once('|').unwrap()) {
            let from_there = [&header, &data[offset.parse().unwrap()..]].concat();
            assert_eq!(lines(&[whole(SEQUENCE, from_there).project(&[0]).unwrap().slice(0, 1)]), [key]);
        }
    }
    let falling = query("VALUES ('b', 1), ('a', 2)");
    assert_says(write("format: mapfile", &falling), &["\"a\" follows \"b\"", "`shuffle.by`"]);
}

#[test]
fn other_files_are_decompressed_or_shown_as_they_are() {
    assert_eq!(as_text("/f.bz2", &Codec::Bzip2.compress(b"a\r\nb").unwrap()).unwrap(), "a\r\nb");
    assert_eq!(as_text("/f", &Codec::Gzip.compress(b"zipped").unwrap()).unwrap(), "zipped");
    assert_eq!([as_text("/f", b"SEQUEL").unwrap(), as_text("/f.gz", b"").unwrap()], ["SEQUEL", ""]);
}
