//! Spark's legacy calendar. Spark 2, and later ones when asked to, count the days before 15 October 1582 by the Julian
//! calendar, where everyone else counts them by the Gregorian one.

use chrono::NaiveDate;
use parquet::file::metadata::FileMetaData;

/// 15 October 1582. Like all dates here, it is in days since 1970.
const GREGORIAN_REFORM: i64 = -141_427;
/// Before 1900, Spark's two calendars also disagree on the offset of every zone but UTC.
const YEAR_1900: i64 = -25_567;
pub(super) const JULIAN_DAY_OF_1970: i64 = 2_440_588;
pub(super) const MICROS_PER_DAY: i64 = 86_400_000_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Calendar {
    Gregorian,
    Legacy { written_in_utc: bool },
}

impl Calendar {
    /// The calendar of a file's INT96 columns if `int96` is set, and otherwise of its other dates and times.
    pub(super) fn of(file: &FileMetaData, int96: bool) -> Self {
        let (mark, changed_in) = if int96 { ("legacyINT96", (3, 1)) } else { ("legacyDateTime", (3, 0)) };
        if spark_property(file, mark).is_none() && spark_version(file).is_none_or(|version| version >= changed_in) {
            return Self::Gregorian;
        }
        // If the file records no zone, Spark assumes the reader's, and ours is UTC.
        let zone = spark_property(file, "timeZone").unwrap_or("UTC");
        Self::Legacy { written_in_utc: ["UTC", "GMT", "Z", "+00:00"].contains(&zone.trim_start_matches("Etc/")) }
    }

    pub(super) fn date(self, days: i64) -> Option<i64> {
        if self == Self::Gregorian || days >= GREGORIAN_REFORM {
            return Some(days);
        }
        // Years are counted from March of 4801 BC, so that each fourth ends in its leap day.
        let elapsed = days + JULIAN_DAY_OF_1970 + 32_082;
        let years = (4 * elapsed + 3).div_euclid(1461);
        let day_of_year = elapsed - (1461 * years).div_euclid(4);
        let march = NaiveDate::from_ymd_opt(i32::try_from(years - 4800).ok()?, 3, 1)?;
        Some(i64::from(march.to_epoch_days()) + day_of_year)
    }

    /// Rebases an instant to the Gregorian calendar. `None` if that would need the history of the writer's zone.
    pub(super) fn instant(self, micros: i64) -> Option<i64> {
        let days = micros.div_euclid(MICROS_PER_DAY);
        if self == (Self::Legacy { written_in_utc: false }) && days < YEAR_1900 {
            return None;
        }
        micros.checked_add((self.date(days)? - days) * MICROS_PER_DAY)
    }
}

pub(super) fn spark_version(file: &FileMetaData) -> Option<(u32, u32)> {
    let mut numbers = spark_property(file, "version")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

fn spark_property<'a>(file: &'a FileMetaData, name: &str) -> Option<&'a str> {
    let mark = file.key_value_metadata()?.iter().find(|pair| pair.key.strip_prefix("org.apache.spark.") == Some(name));
    Some(mark?.value.as_deref().unwrap_or_default())
}
