//! Checks a value against as much of JSON Schema as our documents use, and no more leniently than a client would.

use serde_json::Value;

/// Keywords that only annotate, or that refine what other keywords check.
const UNCHECKED: [&str; 7] = ["description", "default", "format", "title", "minimum", "maximum", "uniqueItems"];

/// Says what is wrong, if anything. Unlike JSON Schema, it refuses a key that an object's schema does not mention.
pub(super) fn check(document: &Value, schema: &Value, value: &Value) -> Result<(), String> {
    let Some(keywords) = schema.as_object() else {
        return if *schema == true { Ok(()) } else { Err(format!("{value} is not described")) };
    };
    let check = |schema: &Value, value: &Value| check(document, schema, value);
    for (keyword, rule) in keywords {
        let options = || rule.as_array().map_or(std::slice::from_ref(rule), Vec::as_slice).iter();
        let fitting = || options().filter(|option| check(option, value).is_ok()).count();
        let holds = match keyword.as_str() {
            "$ref" => check(document.pointer(&rule.as_str().unwrap()[1..]).unwrap(), value).map(|()| true)?,
            "type" => options().any(|kind| is_a(kind.as_str().unwrap(), value)),
            "enum" | "const" => options().any(|option| option == value),
            "anyOf" => fitting() > 0,
            "oneOf" => fitting() == 1,
            "required" => !value.is_object() || options().all(|key| value.get(key.as_str().unwrap()).is_some()),
            "items" => value.as_array().into_iter().flatten().try_for_each(|item| check(rule, item)).map(|()| true)?,
            "properties" | "additionalProperties" => {
                for (key, inner) in value.as_object().into_iter().flatten() {
                    let schema = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
                    check(schema, inner).map_err(|fault| format!("{key}: {fault}"))?;
                }
                true
            }
            other if UNCHECKED.contains(&other) => true,
            other => panic!("this check does not know the keyword {other}"),
        };
        if !holds {
            return Err(format!("{value} breaks {keyword}: {rule}"));
        }
    }
    Ok(())
}

fn is_a(kind: &str, value: &Value) -> bool {
    match value {
        Value::Null => kind == "null",
        Value::Bool(_) => kind == "boolean",
        Value::Number(number) => kind == "number" || (kind == "integer" && !number.is_f64()),
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
    }
}
