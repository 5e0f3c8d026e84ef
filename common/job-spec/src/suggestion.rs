//! Suggests what a misspelt name was meant to be.

/// The end of a message about an unknown name: the nearest valid one or, if none is near, the choices.
#[doc(hidden)]
pub fn suggestion(wrong: &str, valid: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const MIN_SIMILARITY: f64 = 0.5;
    const MAX_LISTED: usize = 15;
    let valid: Vec<String> = valid.into_iter().map(|name| name.as_ref().to_owned()).collect();
    let similarity = |name: &str| strsim::normalized_damerau_levenshtein(&wrong.to_lowercase(), &name.to_lowercase());
    match valid.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b))) {
        None => String::new(),
        Some(name) if similarity(name) >= MIN_SIMILARITY || valid.len() > MAX_LISTED => {
            format!("; did you mean `{name}`?")
        }
        Some(_) => format!("; the choices are `{}`", valid.join("`, `")),
    }
}
