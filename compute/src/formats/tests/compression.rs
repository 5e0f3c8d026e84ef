//! Files that are compressed as a whole.

use super::*;

const CODECS: [(&str, &str); 6] =
    [("gzip", "gz"), ("bzip2", "bz2"), ("zstd", "zst"), ("deflate", "deflate"), ("snappy", "snappy"), ("lz4", "lz4")];

fn compressed(codec: &str, text: &str) -> Bytes {
    write(&format!("compression: {codec}"), &whole("", text)).unwrap()
}

#[test]
fn every_member_is_read_even_where_a_line_spans_two() {
    for (codec, (_, suffix)) in Codec::ALL.into_iter().zip(CODECS) {
        let members =
            ["\u{feff}id,city\r\n1,Os", "", "lo\r\n2,北京"].map(|text| codec.compress(text.as_bytes()).unwrap());
        let rows = read_named("format: csv, with: _offset", &format!("/f.{suffix}"), &members.concat());
        assert_eq!(rows.unwrap(), ["1|Oslo|12", "2|北京|20"], "{suffix}");
    }
}

#[test]
fn what_is_written_reads_back_whether_empty_or_large() {
    let large: String = (0..40_000).map(|number| format!("line {number}\n")).collect();
    for (codec, suffix) in CODECS {
        for text in ["", &large] {
            let (file, name) = (compressed(codec, text), format!("/f.{suffix}"));
            let rows = batches(&infer_schema("", &name, &file).unwrap(), &name, &file, WHOLE, 5000).unwrap();
            assert!(!file.is_empty() && lines(&rows).into_iter().eq(text.lines()), "{codec}");
        }
    }
}

#[test]
fn a_file_that_is_cut_short_or_not_compressed_is_an_error_even_when_skipping() {
    for (codec, suffix) in CODECS {
        let (file, name) = (compressed(codec, "only one line\n"), format!("/f.{suffix}"));
        let format = infer_schema("bad_records: skip", &name, b"").unwrap();
        for length in 1..file.len() {
            assert_says(batches(&format, &name, &file[..length], WHOLE, 3), &[&name, "cut short"]);
        }
        assert_says(batches(&format, &name, b"plain text, despite the name\n", WHOLE, 3), &[&name, codec]);
    }
}

#[test]
fn a_small_file_that_holds_an_endless_line_is_refused() {
    let file = Codec::Zstd.compress(&vec![b'x'; 1 << 20]).unwrap().repeat(4096);
    assert_says(batches(&infer_schema("", "/f", b"").unwrap(), "/f.zst", &file, WHOLE, WHOLE), &["longer than 64 MiB"]);
}

#[test]
fn a_group_in_hadoops_framing_may_have_several_chunks() {
    // Six plain bytes, as two raw blocks of three literals each.
    let snappy = b"\0\0\0\x06\0\0\0\x05\x03\x08abc\0\0\0\x05\x03\x08de\n\0\0\0\0";
    let lz4 = b"\0\0\0\x06\0\0\0\x04\x30abc\0\0\0\x04\x30de\n\0\0\0\0";
    assert_eq!(read_named("", "/f.snappy", snappy).unwrap(), ["abcde"]);
    assert_eq!(read_named("", "/f.lz4", lz4).unwrap(), ["abcde"]);
}
