-- Where dfs differs from DuckDB on purpose. Each entry names who agrees with dfs, and teaches DuckDB that answer.
-- The queries that dfs may refuse are in grammar/errors.txt.

-- Times are in UTC, whatever the machine's zone.
SET TimeZone = 'UTC';

-- An integer divided by an integer is an integer, as in PostgreSQL.
SET integer_division = true;

-- NULL sorts above every value, so first under DESC, as in PostgreSQL.
SET default_null_order = 'nulls_last_on_asc_first_on_desc';

-- A cast to an integer cuts the fraction off, as in Spark. The standard allows either that or rounding.
CREATE MACRO whole_part(number) AS trunc(number);

-- Only digits are cast to an integer, as in PostgreSQL. DuckDB also takes `3e8` and `1.5`.
CREATE MACRO digits_as_int(string) AS CASE WHEN regexp_full_match(string, '\s*[+-]?\d+\s*') THEN TRY_CAST(string AS int) END;

-- `lag` and `lead` give a type that holds their default too, as in PostgreSQL. DuckDB rounds the default.
CREATE MACRO wide_as(item, other) AS CASE WHEN true THEN item ELSE other END;

-- `^` is exclusive or, as in Spark. DuckDB raises to a power.
CREATE MACRO caret(x, y) AS xor(x, y);

-- A negative position lies before the text, as in the standard and PostgreSQL. DuckDB counts from the end.
CREATE MACRO text_from(string, start) AS substr(string, CASE WHEN start < 1 THEN 1 ELSE start END);

-- Looking for NULL in a list gives NULL even if the list is empty, as in Spark.
CREATE MACRO list_includes(items, item) AS CASE WHEN item IS NOT NULL THEN list_contains(items, item) END;

-- Joining lists passes over NULL, and gives it only if both are NULL, as in PostgreSQL.
CREATE MACRO list_joined(x, y) AS CASE WHEN x IS NOT NULL OR y IS NOT NULL THEN list_concat(x, y) END;

-- When lists are compared, a NULL inside one is below every value, as in Spark.
CREATE MACRO nulls_lowest(items) AS list_transform(items, lambda x: coalesce(x::DOUBLE, '-Infinity'));

-- SIMILAR TO has LIKE's wildcards, as in the standard and PostgreSQL. DuckDB takes a plain regular expression.
CREATE MACRO is_similar(string, pattern) AS
    regexp_full_match(string, replace(replace(pattern, '%', '.*'), '_', '.'), 's');
