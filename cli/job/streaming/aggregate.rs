//! Hadoop's built-in reducer, `aggregate`. It runs as a command like any other: `dfs job aggregate`.
//!
//! Each key has the form `Type:id`, and yields one row: the id, and that type's aggregate of the key's values.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufWriter, Write};

use anyhow::{Context, bail};

/// Separates key from value in both input and output, since either may contain a tab.
pub(super) const SEPARATOR: &str = "\u{1f}";

pub(in crate::job) fn aggregate() -> anyhow::Result<()> {
    let mut output = BufWriter::new(io::stdout().lock());
    reduce(io::stdin().lock(), &mut output)?;
    Ok(output.flush()?)
}

fn reduce(input: impl BufRead, output: &mut impl Write) -> anyhow::Result<()> {
    let mut lines = input.lines().peekable();
    while let Some(line) = lines.next().transpose()? {
        let prefix = &line[..line.find(SEPARATOR).context("a line has no key")? + SEPARATOR.len()];
        let key = prefix.trim_end_matches(SEPARATOR);
        let (kind, id) = key.split_once(':').with_context(|| format!("the key {key:?} is not of the form Type:id"))?;
        let more =
            std::iter::from_fn(|| lines.next_if(|next| next.as_ref().is_ok_and(|next| next.starts_with(prefix)))?.ok());
        let values = [line.clone()].into_iter().chain(more).map(|line| line[prefix.len()..].to_owned());
        writeln!(output, "{id}{SEPARATOR}{}", aggregate_values(kind, values).with_context(|| key.to_owned())?)?;
    }
    Ok(())
}

/// `values` is never empty.
fn aggregate_values(kind: &str, mut values: impl Iterator<Item = String>) -> anyhow::Result<String> {
    let mut fold_longs = |initial, step: fn(i64, i64) -> i64| {
        let total = values.try_fold(initial, |total, value| parse_long(&value).map(|value| step(total, value)))?;
        anyhow::Ok(total.to_string())
    };
    Ok(match kind {
        "LongValueSum" => fold_longs(0, i64::wrapping_add)?,
        "LongValueMax" => fold_longs(i64::MIN, i64::max)?,
        "LongValueMin" => fold_longs(i64::MAX, i64::min)?,
        "DoubleValueSum" => {
            let double = |value: String| value.trim().parse::<f64>().with_context(|| format!("{value:?}"));
            format_java_double(values.map(double).sum::<anyhow::Result<f64>>()?)
        }
        "StringValueMax" => values.max().unwrap_or_default(),
        "StringValueMin" => values.min().unwrap_or_default(),
        "UniqValueCount" => values.collect::<std::collections::HashSet<_>>().len().to_string(),
        "ValueHistogram" => histogram(values)?,
        _ => bail!("there is no such type of aggregate"),
    })
}

fn parse_long(text: &str) -> anyhow::Result<i64> {
    text.parse().with_context(|| format!("{text:?}"))
}

/// Each value may end in a tab and its count. Returns the number of distinct values, and then the minimum, median,
/// maximum, mean and standard deviation of their counts.
fn histogram(values: impl Iterator<Item = String>) -> anyhow::Result<String> {
    let mut counts = BTreeMap::<String, i64>::new();
    for value in values {
        let (value, count) = value.rsplit_once('\t').unwrap_or((&value, "1"));
        let total = counts.entry(value.to_owned()).or_default();
        *total = total.wrapping_add(parse_long(count)?);
    }
    let mut counts: Vec<i64> = counts.into_values().collect();
    assert!(!counts.is_empty(), "a key has at least one value");
    counts.sort_unstable();
    let number = counts.len();
    let mean_of =
        |term: &dyn Fn(f64) -> f64| counts.iter().map(|&count| term(count as f64)).sum::<f64>() / number as f64;
    let mean = mean_of(&|count| count);
    let deviation = mean_of(&|count| (count - mean).powi(2)).sqrt();
    let (min, median, max) = (counts[0], counts[number / 2], counts[number - 1]);
    Ok(format!("{number}\t{min}\t{median}\t{max}\t{}\t{}", format_java_double(mean), format_java_double(deviation)))
}

fn format_java_double(number: f64) -> String {
    match format!("{number:E}").split_once('E') {
        _ if number == 0.0 || (1e-3..1e7).contains(&number.abs()) => format!("{number:?}"),
        Some((digits, exponent)) => format!("{digits}{}E{exponent}", if digits.contains('.') { "" } else { ".0" }),
        None => number.to_string().replace("inf", "Infinity"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reduced(kind: &str, values: &[&str]) -> anyhow::Result<String> {
        let lines: String = values.iter().map(|value| format!("{kind}:a:b{SEPARATOR}{value}\n")).collect();
        let mut output = Vec::new();
        reduce(format!("{lines}LongValueSum:z{SEPARATOR}1\n").as_bytes(), &mut output)?;
        Ok(String::from_utf8(output)?.replace(SEPARATOR, "="))
    }

    #[test]
    fn each_type_gives_its_result() {
        for (kind, values, expected) in [
            ("LongValueSum", &["9007199254740993", "-1", "1"][..], "9007199254740993"),
            ("LongValueMax", &["9", "10"], "10"),
            ("LongValueMin", &["9", "10"], "9"),
            ("DoubleValueSum", &["0.5", "1.5"], "2.0"),
            ("DoubleValueSum", &["5e9", "5e9"], "1.0E10"),
            ("DoubleValueSum", &["0.00025"], "2.5E-4"),
            ("StringValueMax", &["9", "10"], "9"),
            ("StringValueMin", &["9", "10"], "10"),
            ("UniqValueCount", &["x", "y", "x"], "2"),
            ("ValueHistogram", &["x", "y\t2", "y"], "2\t1\t3\t3\t2.0\t1.0"),
        ] {
            assert_eq!(reduced(kind, values).unwrap(), format!("a:b={expected}\nz=1\n"), "{kind}");
        }
        assert!(format!("{:#}", reduced("LongValueSum", &["x"]).unwrap_err()).starts_with("LongValueSum:a:b: \"x\""));
        assert!(reduced("Median", &["1"]).is_err());
    }
}
