use std::collections::BTreeSet;

use datafusion::prelude::SessionContext;

use crate::error::rewording::describe;
use crate::formats::tests::lines;
use crate::sql::{SESSION, session};

/// The value of an expression, or the message with which it fails.
async fn value(expression: &str) -> String {
    let context = SessionContext::new_with_state(session().build());
    match async { context.sql(&format!("SELECT {expression}")).await?.collect().await }.await {
        Ok(batches) => lines(&batches).join(","),
        Err(error) => describe(error.find_root()),
    }
}

#[tokio::test]
async fn each_function_gives_its_value() {
    let json = r#"'{"a": {"b c": [1.50, "x\u00e9", null, {"d": true}]}, "n": 12345678901234567890123}'"#;
    for (expression, expected) in [
        (r"regexp_extract('GET /a 200', '(\w+) (\S+)')", "GET"),
        (r"regexp_extract('GET /é 200', '(\w+) (\S+)', 2)", "/é"),
        (r"regexp_extract('GET /a 200', '\d+', 0)", "200"),
        (r"regexp_extract('GET', '(\d+)')", ""),
        ("regexp_extract('b', '(a)?b')", ""),
        ("regexp_extract(NULL, '(a)')", "NULL"),
        ("regexp_extract('ab', p) FROM (VALUES ('(a)'), ('(b)'), (NULL)) t(p)", "a,b,NULL"),
        ("try_to_timestamp('2026-01-31 10:00:00+02:00')", "2026-01-31T08:00:00"),
        ("writable_text(x)::text FROM (VALUES (1e10::double), (NULL), (0.5)) t(x)", "1.0E10,NULL,0.5"),
        ("writable_text(decode('c3a9', 'hex'))::text", "c3 a9"),
        ("writable_text(NULL)::text", "(null)"),
        ("try_to_timestamp('2026-02-30')", "NULL"),
        ("md5('abc')", "900150983cd24fb0d6963f7d28e17f72"),
        ("try_to_timestamp('31/Jan/2026:10:00:07 -0130', '%d/%b/%Y:%H:%M:%S %z')", "2026-01-31T11:30:07Z"),
        ("try_to_timestamp('31.01.2026', '%d.%m.%Y')", "2026-01-31T00:00:00"),
        ("try_to_timestamp('2026-01-31 15', '%Y-%m-%d %H')", "2026-01-31T15:00:00"),
        ("try_to_timestamp('86401', '%s')", "1970-01-02T00:00:01Z"),
        ("try_to_timestamp('31.01.9999', 'dd.MM.yyyy')", "9999-01-31T00:00:00"),
        ("try_to_timestamp('-', '%d.%m.%Y')", "NULL"),
        (&format!(r#"json_extract({json}, '$.a["b c"][0]')"#), "1.50"),
        (&format!("json_extract({json}, '$.a.b c[1]')"), "xé"),
        (&format!("json_extract({json}, '$.a.b c[2]')"), "NULL"),
        (&format!("json_extract({json}, '$.a.b c[3]')"), r#"{"d": true}"#),
        (&format!("json_extract({json}, '$.a.b c[4]')"), "NULL"),
        (&format!("get_json_object({json}, '$.n')"), "12345678901234567890123"),
        ("json_extract('{\"a\": ', '$.a')", "NULL"),
    ] {
        assert_eq!(value(expression).await, expected, "{expression}");
    }
}

#[tokio::test]
async fn a_bad_pattern_format_or_path_is_an_error_and_not_a_null() {
    for (expression, expected) in [
        ("regexp_extract('a', '(')", "unclosed group"),
        ("regexp_extract('a', 'a')", "`a` has no group 1"),
        ("regexp_extract('a', '(a)', -1)", "no group -1"),
        ("try_to_timestamp('2026-01-31', 'YYYY-MM-dd')", "`YYYY` in `YYYY-MM-dd` is no field"),
        ("try_to_timestamp('2026', '%Q')", "`%Q` is not a format"),
        ("json_extract('{}', 'a')", "`a` is not a path"),
        ("json_extract('{}', '$.a[*]')", "`$.a[*]` is not a path"),
    ] {
        let message = value(expression).await;
        assert!(message.contains(expected), "{expression}: {message}");
    }
}

/// A function that a later DataFusion brings is not accepted unjudged.
#[test]
fn the_differential_suite_names_every_function() {
    let grammar = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../integration-tests/differential/grammar"));
    let rules: String = grammar.unwrap().map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let words: BTreeSet<_> =
        rules.split(|it: char| !it.is_alphanumeric() && it != '_').map(str::to_lowercase).collect();
    let scalar = SESSION.scalar_functions().values().map(|it| (it.name(), it.aliases()));
    let aggregate = SESSION.aggregate_functions().values().map(|it| (it.name(), it.aliases()));
    let window = SESSION.window_functions().values().map(|it| (it.name(), it.aliases()));
    let unnamed: BTreeSet<_> = (scalar.chain(aggregate).chain(window))
        .filter(|(name, aliases)| !words.contains(*name) && !aliases.iter().any(|alias| words.contains(alias)))
        .map(|(name, _)| name)
        .collect();
    assert_eq!(unnamed, BTreeSet::new());
}
