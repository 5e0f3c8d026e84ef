//! Reads a file of job specs, and turns its mistakes into one line that gives the place and the likely fix.

mod diagnostics;
mod outline;
mod query_position;
mod text;

use dfs_types::{Error, Result};

pub use self::query_position::QueryPosition;
pub use self::text::{amend, document, to_yaml};
use crate::JobSpec;

/// Far above any real spec, and low enough that planning one stays quick.
pub const MAX_SPEC_BYTES: usize = 1 << 20;

/// Parses YAML or JSON. Each YAML document is one job.
pub fn parse_specs(text: &str) -> Result<Vec<JobSpec>> {
    let invalid = |reason| Error::InvalidJob { reason };
    if text.len() > MAX_SPEC_BYTES {
        return Err(invalid(format!("a spec holds at most {MAX_SPEC_BYTES} bytes")));
    }
    let text = text.trim_start_matches('\u{feff}');
    // Strict booleans keep a column called `n` or `y` a name.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    let specs: Vec<JobSpec> = serde_saphyr::from_multiple_with_options(text, options)
        .map_err(|error| invalid(diagnostics::describe(&error, text)))?;
    if specs.is_empty() {
        return Err(invalid("the spec is empty".to_owned()));
    }
    if let Some(reason) = diagnostics::pasted_value(text) {
        return Err(invalid(reason));
    }
    if let Some(comment) = specs.iter().flat_map(JobSpec::queries).find_map(|sql| folded_comment(sql, text)) {
        return Err(invalid(format!(
            "YAML joined the lines of a query, so its comment now swallows the rest: `{comment}`; start the query with `|`"
        )));
    }
    Ok(specs)
}

/// Finds a `--` comment that YAML's line folding has joined with the following line.
fn folded_comment<'a>(sql: &'a str, file: &str) -> Option<&'a str> {
    let collapse_whitespace = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut quote = None;
    for line in sql.lines() {
        for (at, c) in line.char_indices() {
            match (quote, c) {
                (None, '\'' | '"') => quote = Some(c),
                (Some(open), _) if open == c => quote = None,
                (None, '-') if line[at..].starts_with("--") => {
                    let comment = &line[at..];
                    if !file.contains(comment) && collapse_whitespace(file).contains(&collapse_whitespace(comment)) {
                        return Some(comment);
                    }
                    break;
                }
                _ => {}
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Param;

    fn error_of(text: &str) -> String {
        parse_specs(text).unwrap_err().to_string()
    }

    #[test]
    fn short_and_long_forms_mean_the_same_and_survive_json() {
        let short = "input: /a\ncache: {p: [/b]}\nmap: SELECT 1\nshuffle: {by: 'n, y'}\noutput: /o";
        let long =
            "input: {path: [/a]}\ncache: {p: {path: /b}}\nmap: [SELECT 1]\nshuffle: {by: [n, y]}\noutput: {path: /o}";
        let specs = parse_specs(short).unwrap();
        assert_eq!(specs, parse_specs(long).unwrap());
        assert_eq!(specs, parse_specs(&serde_json::to_string(&specs[0]).unwrap()).unwrap());
        assert_eq!(specs, parse_specs(&format!("\u{feff}{}", short.replace('\n', "\r\n"))).unwrap());
    }

    #[test]
    fn a_comma_inside_a_type_does_not_cut_the_column() {
        for columns in ["[id int, price decimal(9,2)]", "'id int, price decimal(9,2)'"] {
            let spec = parse_specs(&format!("input: {{columns: {columns}, split_size: 64k}}")).unwrap().remove(0);
            let input = spec.input.unwrap();
            assert_eq!(input.columns, ["id int", "price decimal(9,2)"]);
            assert_eq!(input.split_size, Some(65536));
        }
    }

    #[test]
    fn a_misspelt_key_or_value_is_named_with_its_line() {
        assert_eq!(error_of("input: /a\nreducer: 3"), "line 2: unknown key `reducer`; did you mean `reducers`?");
        assert_eq!(
            error_of("input:\n  path: /a\n  fromat: csv"),
            "line 3: unknown key `fromat`; did you mean `format`?"
        );
        assert_eq!(error_of("input: {format: cvs}"), "line 1: unknown value `cvs`; did you mean `csv`?");
    }

    #[test]
    fn a_value_of_the_wrong_kind_is_named_with_its_key() {
        let cases = [
            ("input: /a\nreducers: \"one\"", "line 2: `reducers` takes a whole number from 0 up, not the text \"one\""),
            ("reducers: -1", "line 1: `reducers` takes a whole number from 0 up, not `-1`"),
            ("reducers: [1]", "line 1: `reducers` takes a single value, not a list"),
            ("input:\n  path: /a\n  header: ja", "line 3: `input.header` takes `true` or `false`, not `ja`"),
            ("map:\n- run: cat\n  attempts: 0", "line 3: `map.attempts` takes a whole number from 1 up, not `0`"),
            ("map: {run: cat, timeout: soon}", "line 1: `map.timeout`: "),
            ("input: /a\nmap: 5", "line 2: `map` takes text, or a list, not `5`"),
            ("map:\n- attempts: 0\n  run: cat", "line 2: `map.attempts` takes a whole number from 1 up, not `0`"),
            ("map: 5", "line 1: `map` takes text, or a list, not `5`"),
            ("sql:\n  a: b", "line 2: `sql` takes a single value, not keys and values"),
            ("shuffle: word", "line 1: `shuffle` takes keys and values, not `word`"),
            ("tables: [/a]", "line 1: `tables` takes keys and values, not a list"),
            ("params:\n  day: [1]\nname: x", "line 2: `params.day`: a parameter's default must be"),
            ("output: {path: /a, format: [csv]}", "line 1: `output.format` takes one word, not a list"),
            ("SELECT 1", "line 1: a spec is made of lines such as `input: /path`, not `SELECT 1`"),
            ("input: /a\ninput: /b", "line 2: the key `input` is set twice"),
            ("input: {path:/a}", "line 1: write `path:/a` as `path: /a`"),
        ];
        assert_errors_start_with(&cases);
    }

    #[test]
    fn what_an_editor_or_a_paste_leaves_is_named() {
        let cases = [
            ("input: /a\nreducers:\u{a0}3", "line 2: there is a no-break space (U+00A0) after `reducers:`"),
            ("input:\u{a0}/a\nreducers: 3", "line 1: there is a no-break space (U+00A0) after `input:`"),
            ("input\u{a0}: /a", "line 1: there is a no-break space (U+00A0) after `input`"),
            ("input:\n\u{a0}\u{a0}path: /a", "line 2: there is a no-break space (U+00A0) at the start of the line"),
            ("output: /out\u{200b}", "line 1: `output` has an invisible character (U+200B)"),
            ("params: {day: “mon”}", "line 1: `params.day` has curly quotes in “mon”"),
            ("input:\n\tpath: /a", "line 2: it is indented with a tab"),
            ("input: /a\nreducers 3\noutput: /o", "line 2: a key needs a colon and a space after it: `reducers 3`"),
            ("map: SELECT 'a: b'", "line 1: a key is indented too far"),
        ];
        assert_errors_start_with(&cases);
        assert!(parse_specs("name: '\u{a0}“a”'\nsql: SELECT 'a\u{a0}“b”'").is_ok());
    }

    #[track_caller]
    fn assert_errors_start_with(cases: &[(&str, &str)]) {
        let wrong = cases
            .iter()
            .map(|(text, start)| (error_of(text), start))
            .filter(|(message, start)| !message.starts_with(**start));
        assert_eq!(wrong.collect::<Vec<_>>(), []);
    }

    #[test]
    fn a_comment_is_refused_only_where_yaml_folded_it() {
        assert!(error_of("map: SELECT a -- the key\n  FROM input").contains("`-- the key FROM input`"));
        assert!(parse_specs("map: |\n  SELECT a -- the key\n  FROM input").is_ok());
        assert!(parse_specs("map: SELECT '--' AS a\n  FROM input -- all of it").is_ok());
    }

    #[test]
    fn parameters_keep_the_type_of_their_default() {
        let mut spec = parse_specs("params: {day: '2026-01-31', least: 3}").unwrap().remove(0);
        spec.set_param("least", "7").unwrap();
        assert_eq!(spec.param("least"), Ok(&Param::Integer(7)));
        assert!(spec.set_param("least", "many").is_err());
        assert!(spec.set_param("dya", "x").unwrap_err().to_string().contains("did you mean `day`"));
        assert_eq!(spec.expand("/logs/${day}/${least}", |value| value).unwrap(), "/logs/2026-01-31/7");
    }
}
