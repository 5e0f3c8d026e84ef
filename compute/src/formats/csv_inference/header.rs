//! Header detection: distinguishes a header from title lines above it, and from a first row of data.

use super::sample::{CsvSample, Shape};
use crate::formats::MAX_COLUMNS;
use crate::formats::column::position;
use crate::formats::csv::CsvOptions;
use crate::formats::infer::Kind;
use crate::formats::input::InputFormat;
use crate::printing::shown;

/// How many rows a candidate header is compared with.
const ROWS_COMPARED: usize = 100;
/// How many rows are searched for the blank row that ends a title of several cells.
const MAX_TITLE_ROWS: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Header {
    /// The record with this index.
    At(usize),
    Absent,
    /// A header is expected, but the file has only blank lines.
    Blank,
}

/// The evidence on whether a record is a header, from comparing it with the records below.
#[derive(Debug, Default)]
pub(super) struct HeaderEvidence {
    /// Some cell differs in kind from the numbers, dates or booleans below it.
    pub(super) like_names: bool,
    /// Some cell is a number, a date or a boolean, as those below it are.
    pub(super) like_data: bool,
    /// The cells that look like data are also common column names: years, or pandas' `,0,1`.
    pub(super) usual_names: bool,
    /// Some cell's value appears again in its column.
    pub(super) repeats: bool,
}

impl HeaderEvidence {
    pub(super) fn is_only_names(&self) -> bool {
        self.like_names && !self.like_data && !self.repeats
    }
}

impl Header {
    pub(super) fn find(sample: &CsvSample, options: &CsvOptions, format: &InputFormat) -> Self {
        let expected = options.header.or((!format.columns_given).then_some(true));
        let Some(first) = sample.filled(0).next().filter(|_| expected != Some(false)) else {
            return if expected == Some(true) { Self::Blank } else { Self::Absent };
        };
        let record = match options.skip {
            None => sample.below_titles(first, format).unwrap_or(first),
            Some(_) => first,
        };
        let repeats_columns = || {
            let cells = sample.cells(record);
            format.columns.iter().all(|column| position(cells.iter().map(String::as_str), &column.name).is_some())
                && (cells.len() > 1 || sample.evidence(record, format).like_names)
        };
        if expected.is_some() || repeats_columns() { Self::At(record) } else { Self::Absent }
    }

    /// The number of records that are neither the header nor rows. `None` unless the sample is a table of several
    /// columns.
    pub(super) fn unexplained_records(self, sample: &CsvSample, format: &InputFormat) -> Option<usize> {
        let (start, fits) = match self {
            Self::At(record) => (record, sample.shapes[record] == Shape::Fields(sample.width)),
            Self::Absent | Self::Blank => (0, !format.columns_given || format.columns.len() == sample.width),
        };
        let is_unexplained = |&record: &usize| record < start || sample.shapes[record] != Shape::Fields(sample.width);
        (fits && sample.width > 1).then(|| sample.filled(0).filter(is_unexplained).count())
    }
}

impl CsvSample {
    /// The records that are not blank, from `start` on.
    pub(super) fn filled(&self, start: usize) -> impl Iterator<Item = usize> {
        (start..self.shapes.len()).filter(|&record| self.shapes[record] != Shape::Blank)
    }

    /// The header's index, if the records from `first` up to it are certainly titles.
    fn below_titles(&self, first: usize, format: &InputFormat) -> Option<usize> {
        let is_wide = |record: usize| self.shapes[record] == Shape::Fields(self.width);
        let below = self.filled(first).find(|&record| is_wide(record) && !is_title(&self.cells(record)))?;
        let header = self.below_wide_titles(below, format).unwrap_or(below);
        if header == first {
            return None;
        }
        let evidence = self.evidence(header, format);
        let is_set_apart = self.shapes[first..header].contains(&Shape::Blank)
            || self.cells(first).first().is_some_and(|cell| cell.starts_with("sep="));
        (evidence.like_names || (is_set_apart && !evidence.like_data)).then_some(header)
    }

    /// Finds the header below a title such as `Exported:,today`. A spreadsheet pads that to the table's width, so only
    /// the blank row after it identifies it.
    fn below_wide_titles(&self, first: usize, format: &InputFormat) -> Option<usize> {
        let header = self.after_blank_row(first)?;
        let are_padded = self.filled(first).take_while(|&record| record < header).all(|record| self.is_padded(record));
        (are_padded && self.evidence(header, format).like_names).then_some(header)
    }

    /// The row after the first blank row near `first`, if it has no empty cell and so may be a header.
    fn after_blank_row(&self, first: usize) -> Option<usize> {
        let blank = first + self.shapes[first..].iter().take(MAX_TITLE_ROWS).position(|&it| it == Shape::Blank)?;
        let is_full =
            |&row: &usize| self.shapes[row] == Shape::Fields(self.width) && !self.cells(row).contains(&String::new());
        self.filled(blank).next().filter(is_full)
    }

    fn is_padded(&self, record: usize) -> bool {
        self.cells(record).last().is_some_and(String::is_empty)
    }

    /// Whether the candidate header could be a title, such as `Sales, March` above a blank line.
    fn may_be_title(&self, record: usize, format: &InputFormat) -> bool {
        let follows_title = self.filled(0).next() != Some(record) && self.is_padded(record);
        let is_header = |row| follows_title || self.evidence(row, format).is_only_names();
        is_title(&self.cells(record)) || (self.width > 1 && self.after_blank_row(record).is_some_and(is_header))
    }

    pub(super) fn evidence(&self, record: usize, format: &InputFormat) -> HeaderEvidence {
        let cells = self.cells(record);
        let rows = self.filled(record + 1).take(ROWS_COMPARED).map(|row| self.cells(row));
        let rows: Vec<Vec<String>> = rows.filter(|row| row.len() == cells.len()).collect();
        let kind_of = |cell: &String| if format.null_values.contains(cell) { Kind::Missing } else { Kind::of(cell) };
        let is_year = |cell: &String| cell.parse().is_ok_and(|year: u16| (1900..=2100).contains(&year));
        let mut evidence = HeaderEvidence { usual_names: true, ..HeaderEvidence::default() };
        for (index, cell) in cells.iter().enumerate() {
            let below = || rows.iter().map(|row| &row[index]).filter(|cell| kind_of(cell) != Kind::Missing);
            let own = kind_of(cell);
            let first = below().next().map(kind_of);
            evidence.repeats |= below().any(|other| other == cell);
            if own == Kind::Missing || first == Some(Kind::Word) || !below().all(|cell| Some(kind_of(cell)) == first) {
                continue;
            } else if first.is_some_and(|kind| kind != own) {
                evidence.like_names = true;
            } else if own != Kind::Word {
                evidence.like_data = true;
                let counts_on = cells[0].is_empty() && cell.parse() == Ok(index - 1);
                evidence.usual_names &= counts_on || (is_year(cell) && !(first.is_some() && below().all(is_year)));
            }
        }
        evidence
    }

    /// The column names in a header. An empty name becomes `columnN`.
    pub(super) fn names(
        &self,
        record: usize,
        options: &CsvOptions,
        format: &InputFormat,
    ) -> Result<Vec<String>, String> {
        let names = self.cells(record);
        match &names[..] {
            [] => return Err("the header has a quote that is not closed well; check `quote` and `skip`".to_owned()),
            _ if names.len() > MAX_COLUMNS => return Err(format!("a source has at most {MAX_COLUMNS} columns")),
            _ if format.columns_given => {}
            [only] if options.delimiter.is_none() && only.contains([';', '\t', '|']) => {
                return Err(format!(
                    "the header {} has no comma; set `delimiter`, and `skip` any title lines",
                    shown(only)
                ));
            }
            [title, ..] if options.skip.is_none() && self.may_be_title(record, format) => {
                return Err(format!(
                    "{} looks like a title, not a header; `skip` the lines above the header, or set `skip: 0`",
                    shown(title)
                ));
            }
            _ => {}
        }
        let or_numbered = |(index, name): (usize, String)| if name.is_empty() { numbered(index) } else { name };
        Ok(names.into_iter().enumerate().map(or_numbered).collect())
    }
}

fn is_title(cells: &[String]) -> bool {
    cells.len() > 1 && cells[1..].iter().all(String::is_empty)
}

pub(super) fn numbered(index: usize) -> String {
    format!("column{}", index + 1)
}
