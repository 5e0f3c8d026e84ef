//! Collects evidence about a source's columns from the sampled lines of its files.

use datafusion::arrow::compute::can_cast_types;
use datafusion::arrow::datatypes::{DataType, Field};
use dfs_job_spec::BadRecords;
use dfs_types::DfsPath;

use super::WrittenFormat;
use super::column::{Column, Origin};
use super::csv::{CsvFile, CsvOptions, Dialect, Fields};
use super::csv_inference::{CsvSample, HeaderMatcher};
use super::head::Head;
use super::infer::{Context, Inference};
use super::input::{FileLayout, InputFormat};
use super::json::{Keys, Value, quote_non_finite};
use super::lines::key_and_value;
use super::notation::{DecimalMark, Notation};
use super::options::Layout;
use crate::error::{Result, fatal};

pub(super) struct Sample {
    format: InputFormat,
    /// One entry for each column.
    evidence: Vec<Evidence>,
    /// How many columns there were when they were last checked.
    checked_columns: usize,
    names: HeaderMatcher,
    keys: Keys,
    delimiters: Vec<u8>,
    /// Whether the samples so far covered their whole files.
    is_complete: bool,
    has_line_breaks: bool,
}

struct Evidence {
    inference: Inference,
    /// The column's field in the files' part records. `Some(None)` if they differ, or some file has no record.
    recorded: Option<Option<Field>>,
}

impl Sample {
    /// Whether a text or keyvalue source has any column that sampling could give a type or a notation.
    pub(super) fn is_needed(format: &InputFormat) -> bool {
        format.columns.iter().any(|column| needs_inference(column) || format.is_untyped_key_or_value(column))
    }

    pub(super) fn new(format: InputFormat, has_all_files: bool) -> Self {
        Self {
            checked_columns: format.columns.len(),
            format,
            evidence: Vec::new(),
            names: HeaderMatcher::default(),
            keys: Keys::default(),
            delimiters: Vec::new(),
            is_complete: has_all_files,
            has_line_breaks: false,
        }
    }

    /// Adds one file's samples. The first of `pieces` is the start of the file.
    pub(super) fn add(
        &mut self,
        path: &DfsPath,
        pieces: &[Head],
        written: Option<&WrittenFormat>,
    ) -> Result<FileLayout> {
        let head = &pieces[0];
        let was_complete = std::mem::take(&mut self.is_complete);
        let mut csv = None;
        match self.format.layout.clone() {
            Layout::Csv(options) => csv = Some(self.add_csv(path, head, &options, written)?),
            Layout::Json => self.add_json(path, pieces, written)?,
            Layout::KeyValue(separator) => self.add_lines(path, head, Some(separator)),
            _ => self.add_lines(path, head, None),
        }
        self.is_complete = was_complete && head.is_whole;
        Ok(FileLayout { encoding: head.charset.label().to_owned(), csv })
    }

    pub(super) fn finalize_columns(&mut self) -> Result<()> {
        let has_grown = self.checked_columns < self.format.columns.len();
        self.checked_columns = self.format.columns.len();
        if has_grown { self.format.finalize_columns() } else { Ok(()) }
    }

    fn evidence(&mut self, column: usize) -> &mut Evidence {
        let json = matches!(self.format.layout, Layout::Json);
        let unseen = || Evidence { inference: Inference::new(&self.format.locale, json), recorded: None };
        self.evidence.resize_with(self.evidence.len().max(column + 1), unseen);
        &mut self.evidence[column]
    }

    /// Notes that a file has the column. `field` is the column's entry in that file's part record.
    fn note_record(&mut self, column: usize, field: Option<&Field>) {
        let recorded = self.evidence(column).recorded.get_or_insert_with(|| field.cloned());
        recorded.take_if(|known| field.is_none_or(|field| field.data_type() != known.data_type()));
    }

    fn add_value(&mut self, column: usize, value: &[u8], path: &DfsPath, offset: u64) {
        if let Ok(value) = str::from_utf8(value) {
            self.evidence(column).inference.add(value, format_args!("{path}, byte {offset}"));
        }
    }

    fn add_lines(&mut self, path: &DfsPath, head: &Head, separator: Option<u8>) {
        let text = head.lines.decode(head.charset, &mut Vec::new());
        for (line, offset) in text.spans.iter().zip(head.lines.offsets()) {
            let spans = separator.map_or([line.clone(), 0..0], |separator| key_and_value(&text.bytes, line, separator));
            for (column, span) in (0..self.format.columns.len()).zip(spans) {
                if self.format.null_values.iter().all(|null| null.as_bytes() != &text.bytes[span.clone()]) {
                    self.add_value(column, &text.bytes[span], path, offset);
                }
            }
        }
    }

    fn add_csv(
        &mut self,
        path: &DfsPath,
        head: &Head,
        options: &CsvOptions,
        written: Option<&WrittenFormat>,
    ) -> Result<CsvFile> {
        let sample = match written {
            Some(written) => {
                let dialect = options.dialect(written.delimiter);
                CsvSample::parse(head, Dialect { quote: dialect.quote.filter(|_| written.quoted), ..dialect })
            }
            None => CsvSample::detect(head, options, &self.format).map_err(|reason| fatal!("{path}: {reason}"))?,
        };
        let (file, first_row) = self.names.add_file((&sample, path), options, written, &mut self.format)?;
        self.has_line_breaks |= sample.has_line_breaks();
        if !self.delimiters.contains(&file.dialect.delimiter) {
            self.delimiters.push(file.dialect.delimiter);
        }
        let mut rows = sample.rows(first_row);
        let offsets = sample.records.offsets();
        let fields = loop {
            // Sample only the rows before a malformed one. The task that reads it reports the error.
            match Fields::parse(&rows, &file, &self.format.null_values, &mut Vec::new()) {
                Ok(fields) => break fields,
                Err((row, _)) => rows.spans.truncate(row),
            }
        };
        for (field, &column) in file.columns.iter().enumerate() {
            let Some(column) = column else { continue };
            self.note_record(column, written.and_then(|written| Some(&**written.schema.fields().get(field)?)));
            if !needs_inference(&self.format.columns[column]) {
                continue;
            }
            for (span, &offset) in fields.column(field).zip(offsets.iter().skip(first_row)) {
                if let Some(span) = span {
                    self.add_value(column, &fields.bytes[span], path, offset);
                }
            }
        }
        Ok(file)
    }

    fn add_json(&mut self, path: &DfsPath, pieces: &[Head], written: Option<&WrittenFormat>) -> Result<()> {
        for field in written.iter().flat_map(|written| written.schema.fields()) {
            if let Some(column) = self.keys.column(field.name(), &mut self.format) {
                self.note_record(column, Some(field));
            }
        }
        for head in pieces {
            let mut bad = Vec::new();
            let offsets = head.lines.offsets();
            let text = quote_non_finite(head.lines.decode(head.charset, &mut bad));
            for (row, column, value) in self.keys.values(&text, &mut self.format, &mut bad) {
                if written.is_none() {
                    self.note_record(column, None);
                }
                let place = format_args!("{path}, byte {}", offsets[row]);
                match value {
                    Value::Bare(value) => self.evidence(column).inference.add(value, place),
                    Value::String(value) => self.evidence(column).inference.add_string(&value, place),
                }
            }
            if let Some((row, reason)) = bad.iter().min_by_key(|(row, _)| row)
                && self.format.bad_records == BadRecords::Fail
            {
                return Err(fatal!("{path}, byte {}: {reason}", offsets[*row]));
            }
        }
        self.keys.end_file(path, &self.format)
    }

    pub(super) fn finish(mut self) -> Result<InputFormat> {
        self.names.finish(&self.format)?;
        self.keys.finish(&self.format)?;
        let context = self.context();
        let json = matches!(self.format.layout, Layout::Json);
        for index in 0..self.format.columns.len() {
            let mut column = self.format.columns[index].clone();
            let is_untyped = column.origin == Origin::Text;
            let is_untyped_key_or_value = self.format.is_untyped_key_or_value(&column);
            match self.evidence(index) {
                _ if column.data_type == DataType::BinaryView => {}
                Evidence { recorded: Some(Some(field)), inference } if is_untyped => {
                    column = as_recorded(column.name, field);
                    // Recorded text may still hold numbers: it can be a command's output, or a column that had no type.
                    column.untyped = inference.as_text(context).filter(|_| field.data_type().is_string());
                }
                Evidence { inference, .. } if is_untyped_key_or_value => column.untyped = inference.as_text(context),
                Evidence { inference, .. } => {
                    inference.complete(&mut column, context)?;
                    if is_untyped && json {
                        column.origin = Origin::Json;
                    }
                }
            }
            self.format.columns[index] = column;
        }
        if let Layout::Csv(options) = &mut self.format.layout {
            options.line_breaks = self.has_line_breaks || !self.is_complete || self.delimiters.is_empty();
        }
        Ok(self.format)
    }

    fn context(&self) -> Context {
        let proves = |mark| self.evidence.iter().any(|column| column.inference.decimal_mark() == Some(mark));
        // Spreadsheets use semicolons as delimiters where the comma is the decimal mark.
        let suggests_comma = self.delimiters.contains(&b';') && !proves(DecimalMark::Point);
        Context {
            comma_may_be_decimal: self.delimiters.iter().any(|&delimiter| delimiter != b','),
            point_may_group: proves(DecimalMark::Comma) || suggests_comma,
            is_complete: self.is_complete,
        }
    }
}

/// Whether sampled values decide the column's type or, if that is declared, its notation.
fn needs_inference(Column { origin, data_type, .. }: &Column) -> bool {
    match origin {
        Origin::Text => *data_type == DataType::Utf8View,
        _ => data_type.is_temporal() || (data_type.is_numeric() && !data_type.is_integer()),
    }
}

/// A column that a job wrote. It gets its recorded type if its text can be parsed as that, and otherwise is text.
fn as_recorded(name: String, field: &Field) -> Column {
    let column = Column { name, ..Column::of_field(field, Origin::Spec) };
    match field.data_type() {
        DataType::Binary => Column { notation: Notation::Hexadecimal, ..column },
        other if other.is_null() || other.is_nested() => column,
        other if other.is_string() || !can_cast_types(&DataType::Utf8View, other) => {
            Column { data_type: DataType::Utf8View, ..column }
        }
        _ => column,
    }
}
