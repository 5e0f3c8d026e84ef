//! Long and deep queries.

use super::*;
use crate::stack::with_query_stack;

fn chain(terms: usize, operator: &str, term: impl Fn(usize) -> String) -> String {
    (0..terms).map(term).collect::<Vec<_>>().join(operator)
}

/// The query as its tree prints, or why it was refused.
fn parsed(sql: &str) -> Result<String> {
    with_query_stack(|| query(sql).map(|statement| statement.to_string())).unwrap()
}

#[test]
fn chains_past_the_limit_on_depth_are_balanced_and_keep_their_order() {
    let ors = chain(12_000, " OR ", |n| format!("a = {n} AND b"));
    let ands = chain(12_000, " AND ", |n| format!("c{n}"));
    let unions = chain(12_000, " UNION ALL ", |n| format!("SELECT {n}"));
    for sql in [format!("SELECT {ors} FROM t WHERE {ands}"), format!("SELECT 1 UNION {unions} EXCEPT SELECT 2")] {
        assert!(parsed(&sql).unwrap() == sql);
    }
}

#[test]
fn what_cannot_be_balanced_is_refused_at_a_limit() {
    let nested = |depth| format!("SELECT {}1{}", "(".repeat(depth), ")".repeat(depth));
    let sum = |terms| format!("SELECT {}", chain(terms, "+", |_| "a".into()));
    assert!(parsed(&nested(900)).is_ok() && parsed(&sum(9000)).is_ok());
    for (sql, words) in [
        (nested(100_000), "nest at most 1000 deep"),
        (format!("{}SELECT 1{}", "SELECT * FROM (".repeat(600), ")".repeat(600)), "nest at most 1000 deep"),
        (sum(500_000), "at most 10000 long"),
        (chain(11_000, " EXCEPT ", |_| "SELECT 1".into()), "at most 10000 long"),
    ] {
        let refusal = parsed(&sql).unwrap_err().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn a_cte_or_step_counts_each_time_that_it_is_read() {
    let size = |sql: &str| expanded_size(&query(sql).unwrap(), "input", 100);
    assert_eq!(size("SELECT * FROM t, u WHERE a IN (SELECT a FROM t)"), 5);
    assert_eq!(size("SELECT * FROM input a, INPUT b"), 201);
    assert_eq!(size("WITH input AS (SELECT * FROM input), unread AS (SELECT 1) SELECT * FROM input, input"), 203);
    assert_eq!(size("SELECT * FROM (WITH t AS (SELECT * FROM input) SELECT 1 FROM t), t"), 104);
    let doubling = chain(80, ", ", |n| format!("c{} AS (SELECT * FROM c{n} UNION ALL SELECT * FROM c{n})", n + 1));
    assert_eq!(size(&format!("WITH {doubling} SELECT 1")), u64::MAX);
}
