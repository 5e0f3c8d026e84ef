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
