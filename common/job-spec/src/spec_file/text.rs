//! A job's spec as text that gives that very job: what its author wrote, or else YAML that is written for it.

use std::ops::Range;

use serde_json::{Value, json};

use super::outline::{Kind, nodes};
use super::parse_specs;
use crate::JobSpec;

/// The YAML document of a file's job number `index`. Blank lines stand for those before it, so that lines keep their
/// numbers.
pub fn document(file: &str, index: usize) -> Option<String> {
    let mut starts = vec![0];
    let mut offset = 0;
    for line in file.split_inclusive('\n') {
        if line.strip_prefix("---").is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace)) {
            starts.push(offset);
        }
        offset += line.len();
    }
    starts.push(file.len());
    let parts = starts.windows(2).map(|bounds| bounds[0]..bounds[1]);
    let mut jobs = parts.filter(|part| nodes(&file[part.clone()]).any(|node| matches!(node.kind, Kind::Map)));
    // The first job keeps the comments above its `---`.
    let part = jobs.nth(index).map(|part| if index == 0 { 0..part.end } else { part })?;
    Some("\n".repeat(file[..part.start].matches('\n').count()) + &file[part])
}

/// Writes the name, parameters and paths of `wanted` into the text of one job, and leaves all else as it is. `None` if
/// the result would not give exactly `wanted`.
pub fn amend(text: &str, wanted: &JobSpec) -> Option<String> {
    let [written] = parse_specs(text).ok()?.try_into().ok()?;
    let mut edits = Edits { text, replacements: Vec::new(), new_lines: String::new() };
    for (name, value) in wanted.params.iter().filter(|(name, value)| written.params.get(*name) != Some(value)) {
        edits.replace(&json!(value), |key, _| key.strip_prefix("params.") == Some(name));
    }
    for (old, new) in shipped_paths(&written).zip(shipped_paths(wanted)).filter(|(old, new)| old != new) {
        edits.replace(&json!(new), |key, value| (key.starts_with("cache") || key.starts_with("files")) && value == old);
    }
    let input = |spec: &JobSpec| spec.input.as_ref().map(|input| one_or_list(&input.path));
    let output = |spec: &JobSpec| spec.output.as_ref().map(|output| json!(output.path));
    edits.set("input", input(&written), input(wanted));
    edits.set("output", output(&written), output(wanted));
    edits.set("name", written.name.as_deref().map(Value::from), wanted.name.as_deref().map(Value::from));
    edits.apply().filter(|amended| gives(amended, wanted))
}

/// YAML for a spec that has no text of its own, without the keys that are not set.
pub fn to_yaml(spec: &JobSpec) -> String {
    let mut value = json!(spec);
    drop_unset(&mut value);
    let yaml = serde_saphyr::to_string(&value).ok().filter(|yaml| gives(yaml, spec));
    yaml.unwrap_or_else(|| format!("{:#}\n", json!(spec)))
}

fn gives(text: &str, spec: &JobSpec) -> bool {
    parse_specs(text).is_ok_and(|specs| specs == std::slice::from_ref(spec))
}

fn drop_unset(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        Value::Object(entries) => entries.retain(|_, inner| {
            drop_unset(inner);
            !inner.is_null() && *inner != json!([]) && *inner != json!({})
        }),
        _ => {}
    }
}

/// The paths that may name local files.
fn shipped_paths(spec: &JobSpec) -> impl Iterator<Item = &String> {
    spec.cache.values().flat_map(|source| &source.path).chain(spec.files.iter().map(|file| &file.path))
}

fn one_or_list(paths: &[String]) -> Value {
    if let [one] = paths { json!(one) } else { json!(paths) }
}

/// Changes to a text. New values are written as JSON, which is valid anywhere in YAML.
struct Edits<'a> {
    text: &'a str,
    replacements: Vec<(Range<usize>, String)>,
    new_lines: String,
}

impl Edits<'_> {
    /// Replaces the first scalar whose key and value pass `test`, and that is not replaced yet.
    fn replace(&mut self, new: &Value, test: impl Fn(&str, &str) -> bool) {
        let found = nodes(self.text).filter(|node| node.scalar().is_some_and(|value| test(&node.key, value)));
        let is_untouched = |bytes: &Range<usize>| self.replacements.iter().all(|(other, _)| other != bytes);
        if let Some(bytes) = found.filter_map(|node| node.bytes).find(is_untouched) {
            self.replacements.push((bytes, new.to_string()));
        }
    }

    /// Sets a top-level key, or the `path` below it.
    fn set(&mut self, key: &str, old: Option<Value>, new: Option<Value>) {
        match (old, new) {
            (None, Some(new)) => self.new_lines += &format!("{key}: {new}\n"),
            (Some(old), Some(new)) if old != new => {
                self.replace(&new, |found, _| found.strip_suffix(".path").unwrap_or(found) == key);
            }
            _ => {}
        }
    }

    fn apply(mut self) -> Option<String> {
        self.replacements.sort_by_key(|(bytes, _)| bytes.start);
        let mut amended = String::new();
        let mut copied = 0;
        for (bytes, new) in &self.replacements {
            amended += self.text.get(copied..bytes.start)?;
            amended += new;
            copied = bytes.end;
        }
        amended += self.text.get(copied..)?;
        if !self.new_lines.is_empty() && !amended.ends_with('\n') {
            amended.push('\n');
        }
        Some(amended + &self.new_lines)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPEC: &str = "# Why.\nparams: {d: 2.0, id: 9007199254740993, day: 'mon'} # Defaults.\ninput:\n  path: /a\n\
                        files: [./x.py]\nsql: |\n  SELECT $d\n  FROM input\n";

    fn spec(text: &str) -> JobSpec {
        parse_specs(text).unwrap().remove(0)
    }

    #[test]
    fn only_the_changed_values_are_rewritten() {
        let mut wanted = spec(SPEC);
        assert_eq!(amend(SPEC, &wanted).unwrap(), SPEC);
        wanted.set_param("d", "3").unwrap();
        wanted.set_param("day", "a, b").unwrap();
        wanted.input.as_mut().unwrap().path = vec!["/b".into(), "/c".into()];
        wanted.files[0].path = "/up/x.py#".into();
        wanted.output.get_or_insert_default().path = "/out".into();
        let changes = [("2.0", "3.0"), ("'mon'", r#""a, b""#), ("/a", r#"["/b","/c"]"#), ("./x.py", "\"/up/x.py#\"")];
        let expected = changes.iter().fold(SPEC.to_owned(), |text, (old, new)| text.replace(old, new));
        assert_eq!(amend(SPEC, &wanted).unwrap(), expected + "output: \"/out\"\n");
    }

    #[test]
    fn a_text_that_would_give_another_job_is_not_used() {
        let wanted = JobSpec { reducers: Some(3), ..spec(SPEC) };
        assert_eq!(amend(SPEC, &wanted), None);
    }

    #[test]
    fn a_document_keeps_its_line_numbers() {
        let file = "# One.\n---\ninput: /a\n---\n# Nothing.\n--- # Two.\ninput: /b\n";
        assert_eq!(document(file, 0).unwrap(), "# One.\n---\ninput: /a\n");
        assert_eq!(document(file, 1).unwrap(), "\n\n\n\n\n--- # Two.\ninput: /b\n");
        assert_eq!(document(file, 2), None);
    }

    #[test]
    fn written_yaml_keeps_numbers_exact_and_leaves_out_what_is_unset() {
        let yaml = to_yaml(&spec(SPEC));
        assert!(yaml.contains("d: 2.0\n") && yaml.contains("id: 9007199254740993\n"), "{yaml}");
        assert!(!yaml.contains("null"), "{yaml}");
    }
}
