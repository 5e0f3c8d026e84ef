//! Types that are never constructed. They describe, in the JSON Schema, what `short_forms` accepts.

#![expect(dead_code)]

use schemars::JsonSchema;

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub(crate) enum Either<A, B> {
    First(A),
    Second(B),
}

pub(crate) type OneOrMany<T> = Either<T, Vec<T>>;
pub(crate) type Texts = OneOrMany<String>;
