//! Parses numbers with either decimal mark, with grouped thousands, or with an exponent.

use std::borrow::Cow;

use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};

use crate::formats::notation::DecimalMark;

/// Any number with this many digits round-trips through a double.
const DOUBLE_DIGITS: usize = 15;
const MAX_DIGITS: usize = DECIMAL128_MAX_PRECISION as usize;

/// The parts of a number's text.
pub(in crate::formats) struct Numeral<'a> {
    text: &'a str,
    sign: &'a str,
    /// The digits before the decimal mark, without thousands separators.
    whole: Cow<'a, str>,
    fraction: &'a str,
    /// The exponent, including its `e`.
    exponent: &'a str,
    mark: DecimalMark,
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

impl<'a> Numeral<'a> {
    pub(in crate::formats) fn parse(text: &'a str, mark: DecimalMark) -> Option<Self> {
        let (sign, unsigned) = text.split_at(usize::from(text.starts_with(['-', '+'])));
        let (first, mut rest) = split_digits(unsigned);
        let mut whole = Cow::Borrowed(first);
        if let Some(between) = rest.chars().next().filter(|&between| mark.groups_thousands(between)) {
            if !(1..=3).contains(&first.len()) || first.starts_with('0') {
                return None;
            }
            while let Some((group, after)) = rest.strip_prefix(between).map(split_digits) {
                if group.len() != 3 {
                    return None;
                }
                whole.to_mut().push_str(group);
                rest = after;
            }
        }
        let (fraction, exponent) = match rest.as_bytes().first() {
            Some(&byte) if byte == mark.byte() => {
                Some(split_digits(&rest[1..])).filter(|(digits, _)| !digits.is_empty())?
            }
            _ => ("", rest),
        };
        let is_power = |power: &str| power.parse::<i16>().is_ok();
        let ends_well = exponent.is_empty() || exponent.strip_prefix(['e', 'E']).is_some_and(is_power);
        (ends_well && whole.len() + fraction.len() > 0).then_some(Self { text, sign, whole, fraction, exponent, mark })
    }

    /// Whether it starts with `+` or a leading zero, like a telephone number or a postcode. A numeric type would lose
    /// that.
    pub(in crate::formats) fn is_code(&self) -> bool {
        self.sign == "+" || (self.whole.len() > 1 && self.whole.starts_with('0'))
    }

    pub(in crate::formats) fn is_grouped(&self) -> bool {
        matches!(self.whole, Cow::Owned(_))
    }

    /// The number in SQL's notation.
    pub(in crate::formats) fn plain(&self) -> Cow<'a, str> {
        let Self { sign, whole, fraction, exponent, .. } = self;
        match fraction.is_empty() {
            _ if self.mark == DecimalMark::Point && !self.is_grouped() => self.text.into(),
            true => format!("{sign}{whole}{exponent}").into(),
            false => format!("{sign}{whole}.{fraction}{exponent}").into(),
        }
    }

    /// The unscaled value of a decimal with `scale` places. `None` if that would round it.
    pub(in crate::formats) fn decimal(&self, scale: usize) -> Option<i128> {
        let fraction = self.fraction.trim_end_matches('0');
        if !self.exponent.is_empty()
            || fraction.len() > scale
            || self.whole.trim_start_matches('0').len() + scale > MAX_DIGITS
        {
            return None;
        }
        let digits = self.whole.bytes().chain(fraction.bytes());
        let units = digits.fold(0, |units, digit| units * 10 + i128::from(digit - b'0'));
        Some(units * 10i128.pow((scale - fraction.len()) as u32) * if self.sign == "-" { -1 } else { 1 })
    }

    pub(in crate::formats) fn integer(&self) -> Option<i64> {
        self.decimal(0)?.try_into().ok()
    }

    fn is_short(&self) -> bool {
        self.exponent.is_empty() && self.whole.len() + self.fraction.len() <= DOUBLE_DIGITS
    }

    /// The nearest double, if it prints as the same digits.
    pub(in crate::formats) fn double(&self) -> Option<f64> {
        let value: f64 = self.plain().parse().ok()?;
        if self.is_short() || (value.is_normal() && self.whole.len() + self.fraction.len() <= DOUBLE_DIGITS) {
            return Some(value);
        }
        let digits = significant_digits(&self.plain());
        let gives_back = |printed: String| significant_digits(&printed) == digits;
        let places = digits.len().saturating_sub(1).min(MAX_DIGITS);
        (gives_back(format!("{value:e}")) || gives_back(format!("{value:.places$e}"))).then_some(value)
    }
}

/// The significant digits, which are the same for `250`, `250.0` and `2.5e2`, and differ after rounding.
fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.trim_matches(['-', '0', '.']).replace('.', "")
}

/// Parses NaN and the infinities, as Python, Java and C print them.
pub(in crate::formats) fn non_finite(text: &str) -> Option<f64> {
    match text {
        "NaN" | "nan" | "-nan" => Some(f64::NAN),
        "inf" | "Inf" | "Infinity" => Some(f64::INFINITY),
        "-inf" | "-Inf" | "-Infinity" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

/// Whether the text looks like a number, as `007`, `$1,200` and `(3.5%)` do.
pub(super) fn looks_like_number(text: &str) -> bool {
    let bare = text.trim_matches(|it: char| it.is_whitespace() || "$€£¥₹%()+-−".contains(it));
    [DecimalMark::Point, DecimalMark::Comma].into_iter().any(|mark| Numeral::parse(bare, mark).is_some())
}

/// Statistics of a column's values, when they are parsed with one decimal mark.
#[derive(Debug, Clone, Default)]
pub(super) struct Numbers {
    /// The fewest and the most decimal places.
    scales: Option<(usize, usize)>,
    whole_digits: usize,
    pub(super) grouped: bool,
    has_codes: bool,
    exceeds_bigint: bool,
    exceeds_double: bool,
    /// Whether some value has a trailing zero, like `2.50`, which a double would print as `2.5`.
    trailing_zero: bool,
    /// Whether some value is like `1e3`, which could also be hexadecimal.
    bare_exponent: bool,
    /// Whether some value can only be a double: `1e-05`, `1.0E7` or `NaN`.
    floating: bool,
    /// Whether some integer is written like `7`, and whether some is written like `7.0`.
    wholes: (bool, bool),
}

impl Numbers {
    /// Returns `None` if the value is not a number.
    pub(super) fn add(mut self, text: &str, mark: DecimalMark) -> Option<Self> {
        if non_finite(text).is_some() {
            return Some(Self { floating: true, ..self });
        }
        let numeral = Numeral::parse(text, mark)?;
        let Numeral { whole, fraction, exponent, .. } = &numeral;
        let (fewest, most) = self.scales.unwrap_or((usize::MAX, 0));
        self.scales = Some((fewest.min(fraction.len()), most.max(fraction.len())));
        self.whole_digits = self.whole_digits.max(whole.trim_start_matches('0').len());
        self.grouped |= numeral.is_grouped();
        self.has_codes |= numeral.is_code();
        self.exceeds_bigint = self.exceeds_bigint || numeral.integer().is_none();
        self.exceeds_double = self.exceeds_double || !(numeral.is_short() || numeral.double().is_some());
        if exponent.is_empty() {
            self.trailing_zero |= fraction.len() > 1 && fraction.ends_with('0');
            self.wholes = (self.wholes.0 || fraction.is_empty(), self.wholes.1 || *fraction == "0");
        } else if fraction.is_empty() && !exponent.contains(['+', '-']) {
            self.bare_exponent = true;
        } else {
            self.floating = true;
        }
        Some(self)
    }

    pub(super) fn has_fractions(&self) -> bool {
        self.scales.is_some_and(|(_, most)| most > 0)
    }

    pub(super) fn has_integers_without_point(&self) -> bool {
        self.wholes == (true, false)
    }

    /// The type that changes none of the values. A column with both `2.50` and `7` has none unless
    /// `zeros_mean_nothing`, since `1.10` and `1.1` may be different version numbers.
    pub(super) fn data_type(&self, zeros_mean_nothing: bool) -> Option<DataType> {
        let (fewest, most) = self.scales?;
        let double = (!self.exceeds_double).then_some(DataType::Float64);
        let fits = fewest == most && self.whole_digits + most <= MAX_DIGITS;
        let decimal = fits.then_some(DataType::Decimal128(DECIMAL128_MAX_PRECISION, most as i8));
        match most {
            _ if self.has_codes => None,
            _ if self.floating => double,
            _ if self.bare_exponent => double.filter(|_| most > 0 || zeros_mean_nothing),
            0 if self.exceeds_bigint => decimal,
            0 => Some(DataType::Int64),
            _ if self.trailing_zero => decimal.or(double.filter(|_| zeros_mean_nothing)),
            _ => double.or(decimal),
        }
    }
}
