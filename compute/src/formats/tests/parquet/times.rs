//! Dates and times, as Spark, pandas and DuckDB store them, and as we do.

use ::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use ::parquet::data_type::{DataType as Physical, FixedLenByteArrayType, Int32Type, Int96, Int96Type};
use ::parquet::file::metadata::KeyValue;
use ::parquet::file::writer::SerializedFileWriter;
use ::parquet::schema::parser::parse_message_type;
use ::parquet::schema::printer::print_schema;
use datafusion::common::ScalarValue;

use super::*;

const SPARK_3: (&str, &str) = ("version", "3.5.1");
/// Julian day numbers. The first is 1 January of the year 1 in the Julian calendar.
const LEGACY_YEAR_1: u32 = 1_721_424;
const YEAR_1: u32 = 1_721_426;
const YEAR_2000: u32 = 2_451_545;
const END_OF_9999: u32 = 5_373_484;

/// A file of one column that is never NULL, with these of Spark's marks.
fn column<T: Physical>(schema: &str, marks: &[(&str, &str)], values: &[T::T]) -> Vec<u8> {
    let marks = marks.iter().map(|(key, value)| KeyValue::new(format!("org.apache.spark.{key}"), (*value).to_owned()));
    let properties = WriterProperties::builder().set_key_value_metadata(Some(marks.collect())).build();
    let schema = parse_message_type(&format!("message m {{ {schema} }}")).unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), schema.into(), properties.into()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.into_inner().unwrap()
}

fn int96(day: u32, nanos: u32) -> Int96 {
    vec![nanos, 0, day].into()
}

fn read_int96(marks: &[(&str, &str)], values: &[Int96]) -> Result<Vec<String>> {
    Directory::of([column::<Int96Type>("required int96 t;", marks, values)]).read(PARQUET)
}

#[test]
fn int96_holds_the_years_1_to_9999_or_nanoseconds() {
    let extremes = [int96(YEAR_1, 0), int96(END_OF_9999, 1000)];
    let (clocks, instants) = (read_int96(&[], &extremes).unwrap(), read_int96(&[SPARK_3], &extremes).unwrap());
    assert_eq!(clocks, ["t timestamp", "0001-01-01T00:00:00", "9999-12-31T00:00:00.000001"]);
    assert_eq!(instants, ["t timestamptz", "0001-01-01T00:00:00Z", "9999-12-31T00:00:00.000001Z"]);
    assert_eq!(read_int96(&[], &[int96(YEAR_2000, 7)]).unwrap(), ["t timestamp(9)", "2000-01-01T00:00:00.000000007"]);
    assert_says(read_int96(&[], &[int96(YEAR_2000, 7), extremes[1]]), &["/t/0", "`t`", "nanoseconds"]);
    let nested = column::<Int96Type>("required group s { required int96 t; }", &[SPARK_3], &extremes[1..]);
    assert_eq!(read(PARQUET, nested).unwrap(), ["{t: 9999-12-31T00:00:00.000001Z}"]);
}

#[test]
fn sparks_legacy_calendar_is_read_as_spark_reads_it() {
    let days = [-719_164, -354_280, -141_428, -141_427, 0];
    let dates = |marks: &[(&str, &str)]| column::<Int32Type>("required int32 d (DATE);", marks, &days);
    for marks in [&[SPARK_3, ("legacyDateTime", "")][..], &[("version", "2.4.8")]] {
        let expected = ["0001-01-01", "1000-01-01", "1582-10-04", "1582-10-15", "1970-01-01"];
        assert_eq!(read(PARQUET, dates(marks)).unwrap(), expected);
        let first_day = col("d").eq(lit(ScalarValue::Date32(Some(-719_162))));
        assert_eq!(
            read_under(PARQUET, &column::<Int32Type>("required int32 d (DATE);", marks, &days[..1]), first_day).len(),
            1
        );
    }
    assert_eq!(read(PARQUET, dates(&[SPARK_3])).unwrap()[0], "0000-12-30");

    let in_zone = |zone, day| read_int96(&[SPARK_3, ("legacyINT96", ""), ("timeZone", zone)], &[int96(day, 0)]);
    assert_eq!(in_zone("UTC", LEGACY_YEAR_1).unwrap()[1], "0001-01-01T00:00:00Z");
    assert_eq!(in_zone("Europe/Oslo", YEAR_2000).unwrap()[1], "2000-01-01T00:00:00Z");
    assert_says(in_zone("Europe/Oslo", LEGACY_YEAR_1), &["/t/0", "`t`", "legacy calendar"]);
}

#[test]
fn an_interval_keeps_its_months() {
    let value = [14u32, 2, 3000].map(u32::to_le_bytes).concat();
    let file = column::<FixedLenByteArrayType>("required fixed_len_byte_array(12) i (INTERVAL);", &[], &[value.into()]);
    assert_eq!(read(PARQUET, file).unwrap(), ["14 mons 2 days 3.000000000 secs"]);
}

fn in_nanoseconds(values: &str) -> Vec<u8> {
    in_groups(&format!("SELECT arrow_cast(column1, 'Timestamp(Nanosecond, None)') AS t FROM (VALUES {values})"))
}

#[test]
fn nanoseconds_are_kept_only_where_a_value_needs_them() {
    let (plain, between) = (in_nanoseconds("(1000), (NULL)"), in_nanoseconds("(0), (7), (1000)"));
    let late = in_groups("SELECT arrow_cast('9999-12-31T00:00:00', 'Timestamp(Millisecond, None)') AS t");
    assert_eq!(
        Directory::of([plain.clone(), late]).read(PARQUET).unwrap(),
        ["t timestamp", "1970-01-01T00:00:00.000001", "NULL", "9999-12-31T00:00:00"]
    );
    let rows = Directory::of([plain.clone(), between.clone()]).read(PARQUET).unwrap();
    assert_eq!([&rows[0], &rows[4]], ["t timestamp(9)", "1970-01-01T00:00:00.000000007"]);

    // Past the sample, statistics still tell, and a value that they hide is refused rather than cut.
    let after_many = |last| Directory::of(std::iter::repeat_n(plain.clone(), 101).chain([last])).read(PARQUET);
    assert_eq!(after_many(in_nanoseconds("(7)")).unwrap()[0], "t timestamp(9)");
    assert_says(after_many(between), &["/t/101, row 2", "`columns`", "timestamp(9)"]);
}

#[test]
fn times_are_written_and_read_as_such_at_any_depth() {
    let rows = query(
        "SELECT {t: arrow_cast(1, 'Timestamp(Second, None)')} AS s, \
         [arrow_cast(1, 'Timestamp(Millisecond, Some(\"+02:00\"))')] AS l",
    );
    let file = write(PARQUET, &rows).unwrap();
    let mut schema = Vec::new();
    print_schema(
        &mut schema,
        ParquetRecordBatchReaderBuilder::try_new(file.clone()).unwrap().parquet_schema().root_schema(),
    );
    let schema = String::from_utf8(schema).unwrap();
    assert!(
        schema.contains("t (TIMESTAMP(MICROS,false))") && schema.contains("element (TIMESTAMP(MICROS,true))"),
        "{schema}"
    );
    for file in [file.to_vec(), stored(&rows, WriterProperties::builder())] {
        assert_eq!(read(PARQUET, file).unwrap(), ["{t: 1970-01-01T00:00:01}|[1970-01-01T00:00:00.001Z]"]);
    }
}
