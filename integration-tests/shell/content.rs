//! `text`, `head`, `tail`, `checksum`, `truncate` and `concat`.

use std::io::Read;

use super::cluster;

#[test]
fn text_decompresses_and_prints_sequence_files() {
    let cluster = cluster();
    let store = |path, encoder: &mut dyn Read| {
        let mut bytes = Vec::new();
        encoder.read_to_end(&mut bytes).unwrap();
        cluster.put(path, &bytes, &[]);
        cluster.put(&format!("cut-{path}"), &bytes[..bytes.len() - 5], &[]);
    };
    store("a.gz", &mut flate2::read::GzEncoder::new(&b"gzip\n"[..], Default::default()));
    store("b.bz2", &mut bzip2::read::BzEncoder::new(&b"bzip2\n"[..], Default::default()));
    store("c.zst", &mut zstd::stream::read::Encoder::new(&b"zstd\n"[..], 0).unwrap());
    cluster.assert_silent(&["-put a.txt", "-cp a.gz unnamed", "-touchz z"]);
    let job = "{input: a.txt, map: 'SELECT line, 7 AS n FROM input', output: {path: out, format: sequence}}";
    cluster.typed("job run -").stdin(job).ok();
    cluster.assert_prints(&[
        ("-text a.gz b.bz2 c.zst unnamed z a.txt", "gzip\nbzip2\nzstd\ngzip\nhello\n"),
        ("-text out/part-*", "hello\t7\n"),
    ]);
    cluster.assert_fails(&[("-text out", "is a directory"), ("-text nope", "no such")]);
    for cut in ["cut-a.gz", "cut-b.bz2", "cut-c.zst"] {
        cluster.dfs(&["-text", cut]).fails_with(&[cut]);
    }
}

#[test]
fn head_and_tail_give_a_kilobyte() {
    let cluster = cluster();
    let lines: String = (0..600).map(|number| format!("{number:04}\n")).collect();
    cluster.put("big", &lines, &["--block-size", "512"]);
    cluster.assert_silent(&["-put a.txt tree ."]);
    cluster.assert_prints(&[
        ("-head big", &lines[..1024]),
        ("-tail big", &lines[lines.len() - 1024..]),
        ("-head a.*", "hello\n"),
        ("-tail a.txt", "hello\n"),
        ("head -c 5 big", "0000\n"),
        ("tail -c 5 big", "0599\n"),
    ]);
    cluster.assert_fails(&[("-head tree", "is a directory"), ("-tail nope", "no such"), ("-head *", "more than one")]);
}

#[test]
fn checksums_are_those_of_hadoop_and_of_sha256sum() {
    let cluster = cluster();
    cluster.assert_silent(&["-put a.txt", "-touchz z"]);
    cluster.put("m", (0..2_621_447).map(|index| (index % 251) as u8).collect::<Vec<_>>(), &["--block-size", "1m"]);
    let small = "a.txt\tMD5-of-0MD5-of-512CRC32C\t0000020000000000000000002b559725e23eb93541b0675b41e25ab3";
    let sha256 = "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03";
    cluster.assert_prints(&[
        ("-checksum z", "z\tMD5-of-0MD5-of-0CRC32\t00000000000000000000000070bc8f4b72a86921468bf8e8441dce51\n"),
        ("-checksum a.txt", &format!("{small}\n")),
        ("-checksum -v a.txt", &format!("{small}\tBlockSize=134217728\n")),
        ("-checksum m", "m\tMD5-of-2048MD5-of-512CRC32C\t000002000000000000000800aec80aff84944e71c10fbd3f3f1c3efa\n"),
        ("checksum --sha256 a.txt", &format!("a.txt\tSHA-256\t{sha256}\n")),
    ]);
    assert_eq!(cluster.typed("checksum --sha256 --json a.txt").json()[0]["checksum"], sha256);
    cluster.assert_fails(&[("-checksum .", "is a directory"), ("-checksum nope", "no such")]);
}

#[test]
fn truncate_shortens_and_never_lengthens() {
    let cluster = cluster();
    cluster.put("log", "hello\none\ntwo", &[]);
    cluster.assert_silent(&["-put a.txt tree ."]);
    cluster.assert_prints(&[
        ("-truncate -w 8 log", "Waiting for log ...\nTruncated log to length: 8\n"),
        ("-truncate 8 log", "Truncated log to length: 8\n"),
    ]);
    assert_eq!(cluster.typed("-truncate 7 log a.txt").run().code, Some(2));
    cluster.assert_fails(&[("-truncate 0 tree", "is a directory"), ("-truncate 0 nope", "no such")]);
    cluster.assert_prints(&[
        ("-cat log a.txt", "hello\nonhello\n"),
        ("-truncate 0 log", "Truncated log to length: 0\n"),
        ("-cat log", ""),
        (
            "-truncate 1 a.txt",
            "Truncating a.txt to length: 1. Wait for block recovery to complete before further updating this file.\n",
        ),
    ]);
}

#[test]
fn concat_joins_all_its_sources_or_none() {
    let cluster = cluster();
    cluster.assert_silent(&["-put a.txt b.txt tree/x tree/sub/y ."]);
    cluster.assert_fails(&[("-concat a.txt x nope", "nope: no such"), ("-concat a.txt a.txt", "a.txt")]);
    cluster.assert_prints(&[
        ("-concat a.txt [xy] b.txt", ""),
        ("-cat *", "hello\nx\nyy\none\ntwo"),
        ("-ls -C", "a.txt\n"),
    ]);
}

#[test]
fn a_composite_crc_is_that_of_the_content_wherever_its_blocks_end() {
    let cluster = cluster();
    // The check value that catalogues of CRCs give for CRC32C.
    cluster.put("check", "123456789", &[]);
    cluster.put("pieces", "1234", &[]);
    cluster.put("rest", "56789", &[]);
    cluster.assert_silent(&["-concat pieces rest", "-touchz z"]);
    cluster.assert_prints(&[
        ("-D dfs.checksum.combine.mode=COMPOSITE_CRC -checksum check", "check\tCOMPOSITE-CRC32C\te3069283\n"),
        ("checksum --composite-crc pieces z", "pieces\tCOMPOSITE-CRC32C\te3069283\nz\tCOMPOSITE-CRC32C\t00000000\n"),
    ]);
    assert!(cluster.typed("-D dfs.checksum.combine.mode=MD5MD5CRC -checksum check").ok().contains("MD5-of-"));
}
