//! Queries whose answers are known without DataFusion: they are DuckDB's, PostgreSQL's, or follow from the rows.

use super::harness::{data, run, spec};

/// The rows in their order, or the message.
async fn answer(query: &str) -> String {
    let rows = run(&spec(&format!("sql: |\n  {query}")), &data(1, 4)).await;
    rows.map_or_else(|error| format!("error: {error}"), |parts| parts.concat().join(" / "))
}

/// An expected message need only be part of the real one. All mismatches are reported together.
async fn check(cases: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (query, expected) in cases {
        let found = answer(query).await;
        let is_right = match expected.strip_prefix("error: ") {
            Some(words) => found.starts_with("error: ") && found.contains(words),
            None => found == *expected,
        };
        wrong.extend((!is_right).then(|| format!("{query}\n     gave {found}\n expected {expected}")));
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

const GAPS: &str = "FROM (VALUES (1, 10), (2, NULL), (3, NULL), (4, 40)) t(i, v) ORDER BY i";

#[tokio::test]
async fn a_window_keeps_its_clauses() {
    let over_gaps = |call: &str| format!("SELECT {call} {GAPS}");
    let sliding = "OVER (ORDER BY i ROWS 1 PRECEDING)";
    let floats = "FROM (VALUES (1, 1e17), (2, 'NaN'::double), (3, 1), (4, 2)) t(i, v) ORDER BY i";
    check(&[
        (&over_gaps("last_value(v) IGNORE NULLS OVER (ORDER BY i)"), "10 / 10 / 10 / 40"),
        (&over_gaps("lag(v) IGNORE NULLS OVER (ORDER BY i)"), "NULL / 10 / 10 / 10"),
        (&over_gaps("lead(v IGNORE NULLS) OVER (ORDER BY i)"), "40 / 40 / 40 / NULL"),
        (&over_gaps("lag(i, 3, 0.5) OVER (ORDER BY i)"), "0.5 / 0.5 / 0.5 / 1.0"),
        (&over_gaps("lag(i::tinyint, 3, 300) OVER (ORDER BY i)"), "300 / 300 / 300 / 1"),
        ("SELECT lag(DATE '2025-01-01', 1, TIMESTAMP '2025-01-01 10:00:00') OVER ()", "2025-01-01T10:00:00"),
        (&over_gaps("sum(v) FILTER (WHERE v > 20) OVER ()"), "40 / 40 / 40 / 40"),
        (&over_gaps(&format!("count(*) FILTER (WHERE v IS NULL) {sliding}")), "0 / 1 / 2 / 1"),
        (&over_gaps("array_agg(v) FILTER (WHERE i > 2) OVER (ORDER BY i)"), "NULL / NULL / [NULL] / [NULL, 40]"),
        (&over_gaps(&format!("sum(DISTINCT i / 2) {sliding}")), "0 / 1 / 1 / 3"),
        (&over_gaps(&format!("bool_and(v IS NULL) {sliding}")), "false / false / true / false"),
        (&over_gaps("(row_number() OVER (ORDER BY i) - 2) / 2"), "0 / 0 / 0 / 1"),
        (&format!("SELECT sum(v) {sliding} {floats}"), "1e17 / NaN / NaN / 3.0"),
        ("SELECT rank() OVER (ORDER BY v) FROM (VALUES (-0e0), (0e0)) t(v)", "1 / 1"),
        (&over_gaps("lag(v) FILTER (WHERE i > 1) OVER (ORDER BY i)"), "error: `lag` does not take FILTER"),
    ])
    .await;
}

#[tokio::test]
async fn arithmetic_gives_the_true_value_or_says_overflow() {
    let of = |values: &str, call: &str| format!("SELECT {call} FROM (VALUES {values}) t(n)");
    let (max, nines) = (i64::MAX, "9".repeat(38));
    check(&[
        (&of(&format!("({max}), (1)"), "sum(n)"), "error: overflow: the sum of `n` does not fit bigint"),
        (&of(&format!("({max}), (1)"), "sum(n) OVER ()"), "error: overflow"),
        (&(of(&format!("({max}), (1)"), "sum(n)") + " GROUP BY n > 0"), "error: overflow"),
        (&of(&format!("({max}), (2), (-3)"), "sum(n), sum(DISTINCT n)"), "9223372036854775806|9223372036854775806"),
        (&of(&format!("({max}), (1)"), "sum(n::decimal(38))"), "9223372036854775808"),
        (&of(&format!("({max}), (3), (-{max})"), "avg(n)"), "1.0"),
        (&of(&format!("({nines}), (1)"), "sum(n)"), "error: overflow"),
        (&of("(INTERVAL '2000000 hours'), (INTERVAL '2000000 hours')", "sum(n)"), "error: overflow"),
        (&of("(INTERVAL '1 month'), (INTERVAL '2 days'), (NULL)", "sum(n)"), "1 mons 2 days"),
        (&of(&format!("(5{0}{0}), (5{0}{0})", "0".repeat(37)), "length(sum(n)::text)"), "76"),
        (&of(&format!("({max})"), "n + 1"), "error: overflow: 9223372036854775807 + 1, from `n`, does not fit bigint"),
        (&of(&format!("({nines})"), "n + 1"), "error: overflow"),
        (&of(&format!("(-{max} - 1)"), "-n"), "error: overflow"),
        (&of("(50000::int)", "n * n, -n, n << 20"), "2500000000|-50000|52428800000"),
        (&of("(1)", "n << 64"), "error: overflow"),
        (&of("((-32768)::smallint)", "abs(n)"), "32768"),
        (&of("(18446744073709551615)", "n - 1, n % 10"), "18446744073709551614|5"),
        (
            &of("(18446744073709551615::bigint unsigned)", "n / 2, n % 10, coalesce(n, 0) & 6"),
            "9223372036854775807|5|6",
        ),
        (&of("(2::bigint unsigned)", "(n - 5) / 2, n ^ -1, array_dims([n])[1] / 2"), "-1|-3|0"),
        (&of("(2::int unsigned)", "-n, -(-n), -max(n) OVER ()"), "-2|2|-2"),
        (&of("(18446744073709551615::bigint unsigned)", "-n"), "error: overflow"),
        (&of("(0)", "7 / n"), "error: division by zero: 7 / 0, from `n`"),
        (&of("(300)", "n::tinyint"), "error: overflow: 300 does not fit tinyint"),
        (&of(&format!("({max})"), "floor(n), ceil(n), trunc(n)"), &format!("{max}|{max}|{max}")),
        ("SELECT round(1e308, 2), round(2.345e0, 1)", "1e308|2.3"),
        (&of("(1)", &format!("n{} + 0.5", " + 3 * n - n".repeat(20))), "41.5"),
        (&of(&format!("({max})"), &format!("n{}", " + 1 - 1".repeat(20))), "error: overflow"),
        ("SELECT 7 / 2, -7 / 2, 7 % -2, 1 + NULL", "3|-3|1|NULL"),
    ])
    .await;
}

#[tokio::test]
async fn literals_are_exact_and_doubles_stay_doubles() {
    let doubles = "FROM (VALUES (1e-20), (1e30), ('NaN'::double), (NULL)) t(x)";
    let infinite = "FROM (VALUES ('Infinity'::double), ('-Infinity'::double)) t(x)";
    check(&[
        ("SELECT round(price * 1.1, 2) FROM (VALUES (1.15)) t(price)", "1.27"),
        ("SELECT price + 0.2 = 0.3 FROM (VALUES (0.10)) t(price)", "true"),
        ("SELECT id FROM (VALUES (89014103211118510721), (89014103211118510722)) t(id) WHERE id = 89014103211118510721", "89014103211118510721"),
        ("SELECT avg(n), avg(-n), avg(DISTINCT n) FROM (VALUES (0.00), (1.00), (1.00)) t(n)", "0.666667|-0.666667|0.500000"),
        ("SELECT median(n), median(n::decimal(38, 2)) FROM (VALUES (0.01), (0.02)) t(n)", "0.015000|0.015000"),
        ("SELECT 7 / 2.0, 2.00 / 3, 0.3 / 0.1, 1e3", "3.5|0.6666666666666666|3.0|1000.0"),
        ("SELECT 0.12345678901234567890123 * 1000.12345678901234567890123", "123.472030591098917737980494223688472"),
        (&format!("SELECT x > 0.0, x * 0.5, coalesce(x, 0.5) {doubles}"), "true|5e-21|1e-20 / true|5e29|1e30 / true|NaN|NaN / NULL|NULL|0.5"),
        (&format!("SELECT CASE WHEN x BETWEEN 0.0 AND 0.5 THEN x ELSE 1.5 END {doubles} LIMIT 2"), "1e-20 / 1.5"),
        (&format!("SELECT count(*) FROM (SELECT x {doubles} UNION SELECT 0.0) WHERE x IN (0.0, 1.5)"), "1"),
        (&format!("SELECT count(*) {doubles} WHERE x IN (SELECT 0.0)"), "0"),
        ("SELECT array_has([1e-20], 0.0), [0.5, 1e-20], 0.1::float = 0.1", "false|[0.5, 1e-20]|true"),
        ("SELECT array_append([1.5], 10.25), array_position([1, 2], 2.0), 1e0 = ANY([1.0])", "[1.50, 10.25]|2|true"),
        ("SELECT (SELECT count(*) FROM (VALUES (1e-20)) u(y) WHERE y = z) FROM (SELECT coalesce(1e-20, 0.5) AS z)", "1"),
        ("SELECT p = '1.149', p < '1.151', p IN ('1.150', '2') FROM (VALUES (1.15)) t(p)", "false|true|true"),
        (&format!("SELECT count(DISTINCT y), min(y) FROM (SELECT unnest([x - x, -(x - x), sin(x), 0]) AS y {infinite})"), "2|0.0"),
        (&format!("SELECT sum(x) > 0, sum(sum(x)) OVER () > 0, stddev(x) > 0 {infinite}"), "true|true|true"),
        ("SELECT 0.5 AS x UNION ALL BY NAME SELECT 1e-20 AS x ORDER BY x", "1e-20 / 0.5"),
        ("SELECT m['a'] FROM (SELECT map(['a'], [1.5]) m UNION ALL SELECT map(['a'], [1e-20])) ORDER BY 1", "1e-20 / 1.5"),
        ("SELECT x FROM (VALUES (1e-20), (0e0)) t(x) WHERE (x, 1) IN (SELECT 0.0, 1)", "0.0"),
        ("SELECT array_has([z], 0), array_position([1, z], 0), array_remove([z, 1], 0) FROM (VALUES (-0e0)) t(z)", "true|2|[1.0]"),
        ("SELECT array_has([]::bigint[], n) FROM (VALUES (1), (NULL)) t(n) ORDER BY n", "false / NULL"),
        ("SELECT rank() OVER (ORDER BY [z]) FROM (VALUES (-0e0), (0e0)) t(z)", "1 / 1"),
        ("SELECT sum(id) FROM (SELECT 1 AS id UNION ALL BY NAME SELECT 2 AS ID)", "error: a union has both `ID` and `id`"),
        ("SELECT nullif(z, 0), CASE z WHEN 0 THEN 1 END FROM (VALUES (-0e0)) t(z)", "NULL|1"),
        ("SELECT percentile_cont(0.9) WITHIN GROUP (ORDER BY value), percentile_cont(0.9) WITHIN GROUP (ORDER BY value * 1.0 DESC) FROM range(1, 11)", "9.1|1.90000"),
        ("SELECT quantile_cont(value, 0.25) OVER (ORDER BY value ROWS 1 PRECEDING) FROM range(3) ORDER BY 1", "0.0 / 0.25 / 1.25"),
        ("SELECT sqrt(2.25), power(2, 0.5) > 1.41, log(100.0), stddev(n) FROM (VALUES (1.5), (1.5)) t(n)", "1.5|true|2.0|0.0"),
    ])
    .await;
}

#[tokio::test]
async fn times_reach_from_the_year_1_to_9999_and_keep_their_instants() {
    let (last, oslo) = (
        "FROM (VALUES (TIMESTAMP '9999-12-31 23:59:59.999999', DATE '0001-01-01')) t(t, d)",
        "AT TIME ZONE 'Europe/Oslo'",
    );
    check(&[
        (&format!("SELECT t, t > d, t > '2300-01-01', coalesce(d, t) {last}"), "9999-12-31T23:59:59.999999|true|true|0001-01-01T00:00:00"),
        (&format!("SELECT date_trunc('month', t), date_trunc('year', d), date_bin(INTERVAL '1 day', t) {last}"), "9999-12-01T00:00:00|0001-01-01T00:00:00|9999-12-31T00:00:00"),
        (&format!("SELECT d + 3652058, t::date - d, d + TIME '01:02:03', extract(year FROM t) {last}"), "9999-12-31|3652058|0001-01-01T01:02:03|9999"),
        (&format!("SELECT d + INTERVAL '90 minutes', d + INTERVAL '1 month', d + 2 * INTERVAL '1 day' {last}"), "0001-01-01T01:30:00|0001-02-01|0001-01-03T00:00:00"),
        (&format!("SELECT to_unixtime(t), t - d > INTERVAL '1 day', '2026-01-01'::timestamp(9) < t {last}"), "253402300799|true|true"),
        (&format!("SELECT extract(hour FROM t - d), extract(day FROM t - d), date_trunc('week', t) {last}"), "23|3652058|9999-12-27T00:00:00"),
        ("SELECT INTERVAL '25 hours' > INTERVAL '1 day', INTERVAL '1 month' < INTERVAL '45 days'", "true|true"),
        (&format!("SELECT t::bigint {last}"), "error: use to_unixtime"),
        (&format!("SELECT '2025-07-01T23:30:00Z'::timestamptz {oslo}, to_timestamp(1751412600) {oslo}"), "2025-07-02T01:30:00|2025-07-02T01:30:00"),
        (&format!("SELECT now() {oslo} - now()::timestamp IN (INTERVAL '1 hour', INTERVAL '2 hours')"), "true"),
        (&format!("SELECT TIMESTAMP '2025-07-02 01:30:00' {oslo}, TIMESTAMPTZ '9999-07-01 00:00:00Z' {oslo}"), "2025-07-01T23:30:00Z|9999-07-01T02:00:00"),
        (&format!("SELECT TIMESTAMP '2025-03-30 02:30:00' {oslo}, TIMESTAMP '2025-10-26 02:30:00' {oslo}"), "2025-03-30T01:30:00Z|2025-10-26T01:30:00Z"),
        ("SELECT date_format(DATE '2026-03-04', 'yyyy-MM'), to_char(TIMESTAMP '2026-03-04 15:06:07', 'd MMM ''at'' h:mm a')", "2026-03|4 Mar at 3:06 PM"),
        ("SELECT date_format('2026-03-04 15:06:07', '%H'), to_date('31.12.9999', 'dd.MM.yyyy')", "15|9999-12-31"),
        ("SELECT date_format(DATE '2026-03-04', 'YYYY-MM')", "error: `YYYY` in `YYYY-MM` is no field"),
        (&format!("SELECT generate_series(t, t, INTERVAL '1 day') {last}"), "error: overflow"),
        ("SELECT value, arrow_typeof(value) FROM range(TIMESTAMP '2026-01-01', TIMESTAMP '2026-01-02', INTERVAL '1 day')", "2026-01-01T00:00:00|Timestamp(µs)"),
        ("SELECT TIMESTAMP '2026-01-01 00:00:00.123456789', '2026-01-01 00:00:00.0000001'::timestamptz", "2026-01-01T00:00:00.123456789|2026-01-01T00:00:00.000000100Z"),
        ("SELECT 86401::timestamp, to_timestamp(1.5), to_unixtime('1969-12-31 23:59:59.5')", "1970-01-02T00:00:01|1970-01-01T00:00:01.500Z|-1"),
    ])
    .await;
}

#[tokio::test]
async fn every_clause_is_honoured() {
    let sides = |join: &str| format!("FROM (VALUES (1, 'l'), (2, 'l')) z(k, l) {join}");
    let right = "(VALUES (2, 'r'), (3, 'r')) a(k, r)";
    let twice = "SELECT * FROM (VALUES (1), (1), (1), (2), (NULL), (NULL)) t(n)";
    check(&[
        ("FROM (VALUES (1, 2)) t(a, b)", "1|2"),
        ("SELECT count(*) FROM generate_series(1, 10)", "10"),
        ("SELECT * FROM range(9) ORDER BY ALL DESC OFFSET 1 FETCH FIRST 2 ROWS ONLY", "7 / 6"),
        ("SELECT * FROM (SELECT id FROM input ORDER BY id % 10, id) LIMIT 2", "0 / 10"),
        ("SELECT value, count(*) FROM range(2) GROUP BY value WITH ROLLUP ORDER BY 1", "0|1 / 1|1 / NULL|2"),
        (&format!("{twice} EXCEPT ALL VALUES (1), (NULL) ORDER BY 1"), "1 / 1 / 2 / NULL"),
        (&format!("{twice} INTERSECT ALL VALUES (1), (1), (NULL) ORDER BY 1"), "1 / 1 / NULL"),
        (&format!("SELECT * {} ORDER BY k", sides(&format!("LEFT JOIN {right} USING (k)"))), "1|l|NULL / 2|l|r"),
        (&format!("SELECT * {} ORDER BY k", sides(&format!("NATURAL RIGHT JOIN {right}"))), "2|l|r / 3|NULL|r"),
        (&format!("SELECT k, z.k {} WHERE k <> 2 ORDER BY k", sides(&format!("FULL JOIN {right} USING (K)"))), "1|1 / 3|NULL"),
        (&format!("WITH j AS {} SELECT k, count(*) FROM j x FULL JOIN j y USING (k) FULL JOIN {right} USING (k) GROUP BY k ORDER BY k", "(SELECT 1 AS k)"), "1|1 / 2|1 / 3|1"),
        ("SELECT 2 = ANY([1, NULL]), 1 = ANY([1, NULL]), 2 < ANY([1]), (-1, 2) IN ((-1, 2)), 'ab' RLIKE 'b'", "NULL|true|false|true|true"),
        ("SELECT DISTINCT ON (id) id FROM input WHERE id < 5 ORDER BY id DESC, k", "4 / 3 / 2 / 1 / 0"),
        ("SELECT value FROM range(2) t WHERE EXISTS (SELECT count(*) FROM b WHERE b.k = t.value + 100) ORDER BY 1", "0 / 1"),
        ("SELECT value FROM range(2) t WHERE EXISTS (SELECT 1 FROM b WHERE b.k = t.value + 100 HAVING count(*) = 0) ORDER BY 1", "0 / 1"),
        ("SELECT value FROM range(2) t WHERE value IN (SELECT count(*) FROM b WHERE b.k = t.value + 100)", "0"),
        ("SELECT string_agg(a, ',' ORDER BY a), string_agg(DISTINCT b, '' ORDER BY b DESC) FROM (VALUES ('y', 'p'), (NULL, 'q'), ('', 'q')) t(a, b)", ",y|qp"),
        ("SELECT array_agg(DISTINCT x ORDER BY x) FROM (VALUES (0e0), (-0e0)) t(x)", "[0.0]"),
        ("SELECT s, s, CASE s WHEN 'a' THEN 1 WHEN 'b' THEN 2 WHEN 'c' THEN 3 END FROM input WHERE s = 'a' LIMIT 1", "a|a|1"),
        ("SELECT any_value(s ORDER BY n DESC), sum(n), sum(n::int) FROM (VALUES ('a', 1.5), ('b', 2.5), (NULL, 3.5)) t(s, n)", "b|7.5|6"),
        ("SELECT sum(n) OVER (ORDER BY n), sum(n) OVER (ORDER BY n::int), sum(n::int) OVER (ORDER BY n) FROM (VALUES (1.2), (1.5)) t(n) ORDER BY n", "1.2|2.7|1 / 2.7|2.7|2"),
        ("SELECT unnest([n::int]), unnest([n]) FROM (VALUES (1.5)) t(n)", "1|1.5"),
        ("SELECT CAST(n AS integer) + 1, n + 1 FROM (VALUES (1.5)) t(n) GROUP BY n::int + 1, n + 1", "2|2.5"),
        ("SELECT count(DISTINCT u), count(n) FROM (SELECT unnest([1, 2]) AS n, uuid() || value AS u FROM range(2))", "4|4"),
        ("SELECT (SELECT uuid()) = (SELECT uuid())", "false"),
        ("SELECT * FROM range(3) INTERSECT SELECT * FROM range(2, 5)", "2"),
        ("SELECT substr('abc', n, n) FROM (VALUES (2::tinyint)) t(n)", "bc"),
        ("SELECT rank() OVER w, lag(value * 2) OVER w, sum(value) OVER () FROM range(1) WINDOW w AS (PARTITION BY value % 3 ORDER BY value)", "1|NULL|0"),
        ("SELECT encode('a', 'base64')", "YQ=="),
        ("SELECT count(*) BETWEEN 700 AND 1300 FROM range(100000) TABLESAMPLE (1 PERCENT)", "true"),
        ("SELECT count(DISTINCT id) FROM input TABLESAMPLE (7 ROWS)", "7"),
        ("SELECT ' 7 '::int, s::int FROM (VALUES (' 9 ')) t(s)", "7|9"),
    ])
    .await;
}

#[tokio::test]
async fn a_name_in_another_letter_case_means_the_same() {
    let t = "FROM (VALUES (1, 10), (2, 20)) t(k, v)";
    check(&[
        (&format!("SELECT K, -V AS V {t} ORDER BY V"), "2|-20 / 1|-10"),
        (&format!("SELECT -k AS K {t} ORDER BY k"), "-2 / -1"),
        (&format!("SELECT K, sum(-V) AS V {t} GROUP BY K ORDER BY V"), "2|-20 / 1|-10"),
        (&format!("WITH a AS (SELECT K, V * 2 AS V {t}) SELECT K, V FROM a WHERE V > 20"), "2|40"),
        (&format!("SELECT * EXCLUDE (K) REPLACE (v + 1 AS V) {t} ORDER BY 1"), "11 / 21"),
        (&format!("SELECT * REPLACE (1 AS w) {t}"), "error: unknown column `w`"),
        (&format!("SELECT * EXCLUDE (w) {t} JOIN (SELECT 1 AS k) u USING (k)"), "error: no column `w`"),
        (
            &format!(
                "SELECT j.* {} FULL JOIN (SELECT 3 AS k) u USING (k)) j WHERE v IS NULL",
                t.replace("FROM ", "FROM (")
            ),
            "3|NULL",
        ),
        (
            &format!("SELECT k FROM (SELECT u.k {t} FULL JOIN (SELECT 1 AS k) u USING (k) GROUP BY u.k ORDER BY k)"),
            "1 / NULL",
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_range_and_an_interval_mean_what_they_say() {
    let counting = |keys: &str, range: &str| {
        format!("SELECT count(*) OVER (ORDER BY x RANGE {range} PRECEDING) FROM (VALUES {keys}) t(x) ORDER BY x")
    };
    let (days, lengths) =
        ("(DATE '2025-01-01'), (DATE '2025-01-07'), (DATE '2025-01-20')", "(INTERVAL '25 hours'), (INTERVAL '1 day')");
    check(&[
        (&counting(days, "6"), "1 / 2 / 1"),
        (&counting(days, "INTERVAL '1 hour'"), "error: cast that to timestamp"),
        (&counting("(TIMESTAMP '2025-01-01')", "6"), "error: takes an interval"),
        (&counting("(1.0), (2.0)", "0.95"), "error: cast that to a finer decimal"),
        (&format!("SELECT x > INTERVAL '1 day' FROM (VALUES {lengths}) t(x) ORDER BY x"), "false / true"),
        (&format!("SELECT max(x) FROM (VALUES {lengths}) t(x)"), "error: not supported: max of intervals"),
        ("SELECT '6'::interval, t::interval FROM (VALUES ('90')) v(t)", "6.000000000 secs|1 mins 30.000000000 secs"),
        ("SELECT date_bin('1 day', TIMESTAMP '2025-01-01 10:00:00')", "2025-01-01T00:00:00"),
        ("SELECT 1 WHERE INTERVAL '24 hours' IN (SELECT INTERVAL '1 day')", "1"),
        ("SELECT TIMESTAMP '2025-01-01' + INTERVAL (n) DAY FROM (VALUES (2)) t(n)", "2025-01-03T00:00:00"),
        ("SELECT [1700000000]::timestamp[]", "error: bigint[] cannot be cast to timestamp[]"),
    ])
    .await;
}

#[tokio::test]
async fn or_is_refused_in_the_users_words() {
    check(&[
        ("SELECT * FROM input PIVOT (sum(id) FOR k IN (1, 2))", "error: not supported: PIVOT"),
        ("SELECT * FROM input TABLESAMPLE (10)", "error: 10 PERCENT or 10 ROWS"),
        ("SELECT * FROM input TABLESAMPLE (10 PERCENT) REPEATABLE (1)", "error: a sample with a seed"),
        ("SELECT * FROM input PREWHERE k > 1", "error: PREWHERE"),
        ("SELECT * FROM input PARTITION (p)", "error: PARTITION"),
        ("SELECT * ILIKE 'i%' FROM input", "error: ILIKE"),
        ("SELECT * FROM input ORDER BY k FETCH FIRST 1 ROW WITH TIES", "error: WITH TIES"),
        ("SELECT * FROM range(3) WITH ORDINALITY", "error: WITH ORDINALITY"),
        ("SELECT s COLLATE nocase FROM input", "error: not supported: \"s COLLATE nocase\""),
        ("SELECT abs(k) FILTER (WHERE k > 1) FROM input", "error: `abs` does not take FILTER"),
        ("SELECT k * 1_000 FROM input", "error: `1_000` is not a number"),
        ("SELECT k FROM input ORDER BY $key", "error: a parameter as a key of ORDER BY"),
        ("SELECT k DIV 2 FROM input", "error: not supported: the operator DIV at Line: 1"),
        ("SELECT * FROM input LIMIT 1 BY k", "error: not supported: LIMIT ... BY"),
        ("SELECT k * s FROM input", "error: sql: there is no operator for bigint * text; if a column was read as text"),
        ("SELECT sum(s) FROM input", "error: sql: there is no function sum(text); if a column"),
        ("SELECT sqrt(s, true) FROM input", "error: sql: there is no function sqrt(text, boolean); if"),
        ("SELECT DATE '2026-01-01' = true", "error: sql: there is no operator for date = boolean"),
        ("SELECT s::int FROM input WHERE s = 'a'", "error: \"a\" in `s` cannot be cast to int"),
    ])
    .await;
}

#[tokio::test]
async fn a_volatile_function_is_drawn_once_for_each_row_or_subquery() {
    let (data, count) = (data(1, 6), async |query: &str| {
        let spec = spec(&format!("reducers: 4\n{query}"));
        run(&spec, &data(1, 6)).await.unwrap_or_else(|error| panic!("{query}: {error}")).concat()
    });
    let all: usize = data["input"].iter().map(|split| split.num_rows()).sum();
    let drawn = "(SELECT id, random() AS r FROM input)";
    let halves = "SELECT id FROM t WHERE r < 0.5 UNION ALL SELECT id FROM t WHERE r >= 0.5";
    for query in [
        "sql: SELECT id FROM input ORDER BY random()".to_owned(),
        "sql: SELECT id FROM input ORDER BY k * random(), uuid()".into(),
        "sql: SELECT id FROM input QUALIFY row_number() OVER (PARTITION BY floor(random() * 3) ORDER BY random()) > 0"
            .into(),
        "sql: SELECT id FROM input WHERE NOT random() BETWEEN 0.5 AND 0.49999".into(),
        "sql: SELECT id FROM input WHERE coalesce(nullif(floor(random() * 2), 0), 1) = 1".into(),
        "sql: SELECT id FROM input JOIN (SELECT id AS n FROM input WHERE id < 4) ON floor(random() * 4) = n".into(),
        format!("sql: WITH t AS {drawn} {halves}"),
        format!("map: WITH t AS {drawn} {halves}"),
        format!("sql: WITH d AS {drawn}, t AS (SELECT * FROM d) {halves}"),
        format!("sql: WITH t AS {drawn} SELECT id FROM t WHERE r <= (SELECT max(r) FROM t) AND r IN (SELECT r FROM t)"),
        format!("reduce: ['{drawn}', 'WITH t AS (FROM input) {halves}']"),
        format!("reduce: ['{drawn}', '{}']", halves.replace(" t ", " input ")),
    ] {
        let mut ids: Vec<usize> = count(&query).await.iter().map(|id| id.parse().unwrap()).collect();
        ids.sort();
        assert_eq!(ids, Vec::from_iter(0..all), "{query}");
    }
    for query in [
        "sql: SELECT (SELECT uuid()) FROM input",
        "map: SELECT (SELECT uuid()) FROM input",
        "map: SELECT u FROM input, (SELECT uuid() AS u)",
        "map: SELECT u FROM input LEFT JOIN (SELECT max(uuid()) AS u, true AS t FROM c) ON (id >= 0) = t",
    ] {
        let values = count(query).await;
        assert!(values.len() == all && values.iter().all(|value| *value == values[0]), "{query}: {values:?}");
    }
}

#[tokio::test]
async fn only_what_is_known_to_be_deterministic_counts_as_such() {
    for (column, expected) in [
        ("count(*)", true),
        ("sum(id)", true),
        ("sum(id * 1e0)", false),
        ("first_value(id)", false),
        ("array_agg(id)", false),
        ("max(id) + random()", false),
    ] {
        let stages =
            super::harness::plan(&spec(&format!("sql: SELECT {column} FROM input GROUP BY k")), &data(1, 4)).await;
        assert_eq!(stages.unwrap().last().unwrap().is_deterministic().unwrap(), expected, "{column}");
    }
}

#[tokio::test]
async fn columns_are_named_as_the_query_spells_them() {
    let grouped = "SELECT SUM(i.k), count(*), max(i.id), max(b.id), min(b.k) + 1, 1, 1, i.s FROM input i JOIN b ON i.k = b.k GROUP BY i.s";
    for (query, expected) in [
        (grouped, &["sum(k)", "count(*)", "max(id)", "max(b.id)", "min(k) + 1", "1", "1_2", "s"][..]),
        ("SELECT id, unnest(p) FROM (SELECT id, {x: k, y: s} AS p FROM input) t ORDER BY id", &["id", "x", "y"]),
    ] {
        let stages = super::harness::plan(&spec(&format!("sql: |\n  {query}")), &data(1, 4)).await.unwrap();
        let schema = stages.last().unwrap().plan.schema();
        assert_eq!(schema.fields().iter().map(|field| field.name()).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn a_plan_may_be_deeper_than_a_protobuf_message() {
    let nested = (0..60).fold("value".to_owned(), |inner, _| format!("({inner} + 1)"));
    let steps = (1..30).map(|n| format!("t{n} AS (SELECT max(value) + 1 AS value FROM t{})", n - 1));
    let chained = format!("WITH t0 AS (FROM range(1)), {} FROM t29", steps.collect::<Vec<_>>().join(", "));
    let deep = async move { check(&[(&format!("SELECT {nested} FROM range(1)"), "60"), (&chained, "29")]).await };
    let runtime = tokio::runtime::Handle::current();
    let thread = std::thread::Builder::new().stack_size(256 << 20).spawn(move || runtime.block_on(deep)).unwrap();
    tokio::task::spawn_blocking(|| thread.join().unwrap()).await.unwrap();
}
