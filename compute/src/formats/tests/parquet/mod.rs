//! Parquet.

mod drift;
mod times;

use ::parquet::arrow::ArrowWriter;
use ::parquet::basic::Compression;
use ::parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter};
use ::parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use datafusion::prelude::{Expr, col, lit};

use super::*;

const PARQUET: &str = "format: parquet";

/// A file with ten rows in each row group.
fn in_groups(sql: &str) -> Vec<u8> {
    stored(&query(sql), WriterProperties::builder().set_max_row_group_row_count(Some(10)))
}

/// A file as another program would write it, with each type as it is.
fn stored(rows: &RecordBatch, properties: WriterPropertiesBuilder) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties.build())).unwrap();
    writer.write(rows).unwrap();
    writer.into_inner().unwrap()
}

/// The files `/t/0`, `/t/1` and so on.
struct Directory(Vec<(dfs_types::DfsPath, Vec<u8>)>);

impl Directory {
    fn of(files: impl IntoIterator<Item = Vec<u8>>) -> Self {
        Self(files.into_iter().enumerate().map(|(n, file)| (format!("/t/{n}").parse().unwrap(), file)).collect())
    }

    fn format(&self, keys: &str) -> Result<Arc<InputFormat>> {
        block_on(crate::formats::infer_schema(InputFormat::declared(&source(keys), Vec::new())?, self)).map(Arc::new)
    }

    /// A line of the columns' names and types, and then the rows.
    fn read(&self, keys: &str) -> Result<Vec<String>> {
        let format = self.format(keys)?;
        let columns =
            format.columns.iter().map(|it| format!("{} {}", it.name, crate::type_names::type_name(&it.data_type)));
        let mut rows = vec![columns.collect::<Vec<_>>().join("|")];
        for (path, file) in &self.0 {
            rows.extend(lines(&batches(&format, path.as_str(), file, WHOLE, WHOLE)?));
        }
        Ok(rows)
    }
}

#[async_trait]
impl Files for Directory {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn path(&self, index: usize) -> &dfs_types::DfsPath {
        &self.0[index].0
    }

    fn length(&self, index: usize) -> u64 {
        self.0[index].1.len() as u64
    }

    async fn open(&self, index: usize) -> Result<Box<dyn ByteSource>> {
        Ok(memory(&self.0[index].1, WHOLE))
    }
}

/// Takes a file apart into its pages and its footer, and joins them again once `change` has been at them.
fn rewritten(mut file: Vec<u8>, change: impl FnOnce(&mut Vec<u8>, ParquetMetaData) -> ParquetMetaData) -> Vec<u8> {
    let tail = file.split_off(file.len() - 8);
    let footer = file.split_off(file.len() - u32::from_le_bytes(*tail.first_chunk().unwrap()) as usize);
    let footer = change(&mut file, ParquetMetaDataReader::decode_metadata(&footer).unwrap());
    ParquetMetaDataWriter::new(&mut file, &footer).finish().unwrap();
    file
}

fn numbers() -> Vec<u8> {
    in_groups("SELECT value AS n, arrow_cast('s' || value, 'Dictionary(Int32, Utf8)') AS s FROM range(50) ORDER BY n")
}

/// The first column of the rows that are read under a condition, which is more than those that pass it.
fn read_under(keys: &str, file: &[u8], condition: Expr) -> Vec<String> {
    let format = infer_schema(keys, "/f", file).unwrap();
    let scan = Scan::new(format.clone(), vec![0], Filter::new(&format, &condition).unwrap()).unwrap();
    lines(&scanned(&scan, "/f", file, 300, 50).unwrap())
}

#[test]
fn each_row_group_is_read_by_exactly_one_split() {
    assert_eq!(read(PARQUET, numbers()).unwrap(), (0..50).map(|n| format!("{n}|s{n}")).collect::<Vec<_>>());
    let count = Scan::new(infer_schema(PARQUET, "/f", &numbers()).unwrap(), Vec::new(), Filter::default()).unwrap();
    assert_eq!(lines(&scanned(&count, "/f", &numbers(), 100, 50).unwrap()).len(), 50);
}

#[test]
fn every_type_reads_back_under_every_compression() {
    let rows = query(
        "SELECT 1::tinyint a, 1.50::decimal(9,2) b, 'é' c, DATE '2026-01-31' d, to_timestamp_seconds(7) e, NULL f, \
         words('x y') g, {\"a, b\": 1.5} h, map(['k'], [1]) i, 'x'::bytea j, NULL::int k, arrow_cast(now(), 'Timestamp(Microsecond, Some(\"UTC\"))') l",
    );
    for compression in ["none", "snappy", "gzip", "zstd", "lz4"] {
        let file = write(&format!("{PARQUET}, compression: {compression}"), &rows).unwrap();
        assert_eq!(lines(&[whole(PARQUET, file)]), lines(std::slice::from_ref(&rows)), "{compression}");
    }
    assert_says(write(PARQUET, &query("SELECT INTERVAL '1 day' AS span")), &["`span`"]);
}

#[test]
fn an_instant_is_read_in_utc_whatever_zone_its_writer_was_in() {
    let file = in_groups("SELECT TIMESTAMP '2026-01-31 00:30:00' AT TIME ZONE 'Europe/Oslo' AS t");
    assert_eq!(read(PARQUET, file).unwrap(), ["2026-01-30T23:30:00Z"]);
}

#[test]
fn row_groups_that_cannot_match_are_not_read() {
    let expected = |rows: std::ops::Range<i32>| rows.map(|n| n.to_string()).collect::<Vec<_>>();
    assert_eq!(read_under(PARQUET, &numbers(), col("n").eq(lit(23i64))), expected(20..30));
    assert_eq!(read_under(PARQUET, &numbers(), col("n").is_null()), expected(0..0));
    let text = lit(datafusion::common::ScalarValue::Utf8View(Some("s5".into())));
    assert_eq!(read_under(PARQUET, &numbers(), col("s").gt(text.clone())), expected(0..10));
    // As text, 9 is greater than 10, which the statistics of numbers do not say.
    assert_eq!(read_under("format: parquet, columns: [n text]", &numbers(), col("n").gt(text)), expected(0..50));
    let with_nan = in_groups("SELECT * FROM (VALUES (1.0::double), ('NaN'::double)) AS t(x)");
    assert_eq!(read_under(PARQUET, &with_nan, col("x").gt(lit(5.0))), ["1.0", "NaN"]);
}

#[test]
fn rows_are_counted_by_their_groups_and_not_by_the_file() {
    let mut file = in_groups("SELECT value AS n FROM range(3)");
    // In the footer, the count of 3 comes just before the list of one row group.
    let count = file.windows(4).rposition(|bytes| bytes == [0x16, 6, 0x19, 0x1C]).unwrap();
    file[count + 1] = 0;
    rewritten(file.clone(), |_, footer| {
        assert_eq!(FileMetaData::num_rows(footer.file_metadata()), 0);
        footer
    });
    assert_eq!(read(PARQUET, file).unwrap(), ["0", "1", "2"]);
}

#[test]
fn a_page_that_fails_its_checksum_is_an_error() {
    let file = stored(&query("SELECT 7 AS n"), WriterProperties::builder().set_dictionary_enabled(false));
    let file = rewritten(file, |pages, footer| {
        // A checksum of 0 goes between the page's sizes and the rest of its header.
        assert_eq!(pages.splice(10..11, [0x15, 0, 0x1C]).collect::<Vec<_>>(), [0x2C]);
        let (group, chunk) = (footer.row_group(0).clone(), footer.row_group(0).column(0));
        let chunk = chunk.clone().into_builder().set_total_compressed_size(chunk.compressed_size() + 2);
        let group = group.into_builder().set_column_metadata(vec![chunk.build().unwrap()]);
        footer.into_builder().set_row_groups(vec![group.build().unwrap()]).build()
    });
    assert_refused(PARQUET, file, &["/f", "checksum"]);
}

#[test]
fn brotli_is_read() {
    let brotli = WriterProperties::builder().set_compression(Compression::BROTLI(Default::default()));
    assert_eq!(read(PARQUET, stored(&query("SELECT 'x' AS s"), brotli)).unwrap(), ["x"]);
}

#[test]
fn what_is_not_parquet_says_so() {
    assert_refused(PARQUET, "id,name\n1,a\n", &["/f", "not Parquet"]);
    assert_refused(PARQUET, &numbers()[..1000], &["/f", "cut short"]);
    assert_refused(PARQUET, b"PAR1\xFF\xFF\xFF\xFFPAR1", &["/f", "footer"]);
    assert_refused("", numbers(), &["/f", "`format`"]);
}

#[test]
fn damage_anywhere_gives_rows_or_an_error_that_names_the_file() {
    let (clean, mut random) = (numbers(), fastrand::Rng::with_seed(1));
    let (format, mut refused) = (infer_schema(PARQUET, "/f", &clean).unwrap(), 0);
    for _ in 0..400 {
        let mut file = clean.clone();
        file[random.usize(..clean.len())] = random.u8(..);
        if let Err(error) = batches(&format, "/f", &file, WHOLE, WHOLE) {
            assert!(error.to_string().starts_with("/f"), "{error}");
            refused += 1;
        }
    }
    assert!(refused > 40);
}
