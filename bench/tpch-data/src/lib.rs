//! TPC-H as files: a CSV file and a list of columns for each table, and the 22 queries, ready to run.
//!
//! The data and the queries' templates come from the `tpchgen` crate. The tests and the benchmark share them.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use tpchgen::csv::{CustomerCsv, LineItemCsv, NationCsv, OrderCsv, PartCsv, PartSuppCsv, RegionCsv, SupplierCsv};
use tpchgen::distribution::Distributions;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator, PartSuppGenerator,
    RegionGenerator, SupplierGenerator,
};
use tpchgen::text::TextPool;

/// Comments are cut from a pool of text. The standard's is this large at any scale, but takes long to make.
const TEXT_POOL_BYTES: f64 = (300 << 20) as f64;

/// Each query's parameters in the standard's validation run.
const PARAMETERS: [&str; 22] = [
    "90",
    "15,BRASS,EUROPE",
    "BUILDING,1995-03-15",
    "1993-07-01",
    "ASIA,1994-01-01",
    "1994-01-01,0.06,24",
    "FRANCE,GERMANY",
    "BRAZIL,AMERICA,ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY,0.0001",
    "MAIL,SHIP,1994-01-01",
    "special,requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9",
    "Brand#23,MED BOX",
    "300",
    "Brand#12,Brand#23,Brand#34,1,10,20",
    "forest,1994-01-01,CANADA",
    "SAUDI ARABIA",
    "13,31,23,29,30,18,17",
];
/// The queries that ask for only their first rows, and how many.
const LIMITS: [(i32, usize); 5] = [(2, 100), (3, 10), (10, 20), (18, 100), (21, 100)];

/// Writes `TABLE.csv`, `TABLE.columns` and `q01.sql` to `q22.sql`.
pub fn write(scale: f64, dir: &Path) -> io::Result<()> {
    let distributions = Distributions::static_default();
    let text = TextPool::new((TEXT_POOL_BYTES * scale.clamp(0.005, 1.0)) as i32, distributions);
    macro_rules! table {
        ($name:literal, $csv:ident, $generator:expr) => {
            write_table(&dir.join($name), $csv::header(), $generator.iter().map($csv::new))?
        };
    }
    table!("region", RegionCsv, RegionGenerator::new_with_distributions_and_text_pool(distributions, &text));
    table!("nation", NationCsv, NationGenerator::new_with_distributions_and_text_pool(distributions, &text));
    table!("part", PartCsv, PartGenerator::new_with_distributions_and_text_pool(scale, 1, 1, distributions, &text));
    table!(
        "supplier",
        SupplierCsv,
        SupplierGenerator::new_with_distributions_and_text_pool(scale, 1, 1, distributions, &text)
    );
    table!("partsupp", PartSuppCsv, PartSuppGenerator::new_with_text_pool(scale, 1, 1, &text));
    table!(
        "customer",
        CustomerCsv,
        CustomerGenerator::new_with_distributions_and_text_pool(scale, 1, 1, distributions, &text)
    );
    table!("orders", OrderCsv, OrderGenerator::new_with_distributions_and_text_pool(scale, 1, 1, distributions, &text));
    table!(
        "lineitem",
        LineItemCsv,
        LineItemGenerator::new_with_distributions_and_text_pool(scale, 1, 1, distributions, &text)
    );
    (1..).zip(PARAMETERS).try_for_each(|(n, values)| fs::write(dir.join(format!("q{n:02}.sql")), query(n, values)))
}

fn write_table(path: &Path, header: &str, mut rows: impl Iterator<Item = impl Display>) -> io::Result<()> {
    let columns: Vec<_> = header.split(',').map(|name| format!("{name} {}", column_type(name))).collect();
    fs::write(path.with_extension("columns"), columns.join(", "))?;
    let mut file = BufWriter::new(File::create(path.with_extension("csv"))?);
    rows.try_for_each(|row| writeln!(file, "{row}"))?;
    file.flush()
}

fn column_type(name: &str) -> &'static str {
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    match () {
        () if ends_in(&["key"]) => "bigint",
        () if ends_in(&["size", "availqty", "shippriority", "linenumber"]) => "int",
        () if ends_in(&["price", "acctbal", "cost", "quantity", "discount", "tax"]) => "decimal(15,2)",
        () if ends_in(&["date"]) => "date",
        () => "text",
    }
}

fn query(number: i32, values: &str) -> String {
    let template = tpchgen::q_and_a::queries::query(number).expect("there are 22");
    // Query 15 makes a view and drops it, and query 1 gives its interval a precision. Neither engine needs that.
    let mut sql = match template.split(';').collect::<Vec<_>>()[..] {
        [view, select, _drop, _] => {
            let (name, rows) = view.trim().trim_start_matches("create view").split_once(" as\n").expect("it is a view");
            format!("with {name} as ({rows}) {select}").replace(":s", "")
        }
        _ => template.replace(';', "").replace("day (3)", "day"),
    };
    // Replace the highest number first, so that `:1` does not match inside `:10`.
    for (index, value) in values.split(',').collect::<Vec<_>>().into_iter().enumerate().rev() {
        sql = sql.replace(&format!(":{}", index + 1), value);
    }
    match LIMITS.iter().find(|(limited, _)| *limited == number) {
        Some((_, rows)) => format!("{sql} limit {rows}"),
        None => sql,
    }
}
