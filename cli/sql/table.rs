//! Prints the first rows of a result as an aligned table.

use bytes::Bytes;
use comfy_table::presets::ASCII_MARKDOWN;
use comfy_table::{CellAlignment, Table};
use futures::{Stream, TryStreamExt};

use crate::terminal::{print as print_line, printable};

const MAX_ROWS: usize = 1000;
/// Longer values are truncated, because every row is padded to the widest.
const MAX_VALUE_BYTES: usize = 200;

/// `csv` is a job's CSV output, with a header.
pub(super) async fn print(mut csv: impl Stream<Item = dfs_client::Result<Bytes>> + Unpin) -> anyhow::Result<()> {
    let mut reader = CsvReader::default();
    // One row past the header and the limit shows that there are more.
    while reader.rows.len() < MAX_ROWS + 2
        && let Some(chunk) = csv.try_next().await?
    {
        chunk.into_iter().for_each(|byte| reader.push(byte));
    }
    let Some((header, rows)) = reader.rows.split_first() else { return Ok(()) };
    let shown = &rows[..rows.len().min(MAX_ROWS)];
    lay_out(header, shown).lines().try_for_each(print_line)?;
    if rows.len() > MAX_ROWS {
        print_line(format_args!("These are the first {MAX_ROWS} rows. `--format csv` prints all, in full."))?;
    }
    Ok(())
}

fn lay_out(header: &[String], rows: &[Vec<String>]) -> Table {
    let mut table = Table::new();
    table.load_style(ASCII_MARKDOWN).set_header(header).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        if rows.iter().all(|row| row[index] == "NULL" || row[index].parse::<f64>().is_ok()) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table
}

/// Parses CSV as jobs write it. A general parser would not tell NULL (an empty field) from an empty string (quoted).
#[derive(Default)]
struct CsvReader {
    rows: Vec<Vec<String>>,
    row: Vec<String>,
    field: Vec<u8>,
    quoted: bool,
}

impl CsvReader {
    fn push(&mut self, byte: u8) {
        self.quoted ^= byte == b'"';
        if self.quoted || !matches!(byte, b',' | b'\n') {
            if self.field.len() <= MAX_VALUE_BYTES {
                self.field.push(byte);
            }
            return;
        }
        self.row.push(format_cell(&std::mem::take(&mut self.field)));
        if byte == b'\n' {
            self.rows.push(std::mem::take(&mut self.row));
        }
    }
}

fn format_cell(field: &[u8]) -> String {
    let text = String::from_utf8_lossy(field);
    let value = match text.strip_prefix('"') {
        _ if field.is_empty() => "NULL".to_owned(),
        Some(quoted) => quoted.strip_suffix('"').unwrap_or(quoted).replace("\"\"", "\""),
        None => text.into_owned(),
    };
    match field.len() > MAX_VALUE_BYTES {
        true => printable(value.trim_end_matches(char::REPLACEMENT_CHARACTER)) + "…",
        false => printable(&value),
    }
}
