//! The description of one method of one route, as OpenAPI 3.1 lays it out.

use axum::http::StatusCode;
use dfs_types::Failure;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

const JSON: &str = "application/json";

/// The named schemas of one document. A field with a default is optional in what we read, but not in what we write.
pub(super) struct Schemas {
    read: SchemaGenerator,
    written: SchemaGenerator,
}

impl Schemas {
    pub(super) fn new() -> Self {
        let settings = || SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
        Self { read: settings().into_generator(), written: settings().for_serialize().into_generator() }
    }

    pub(super) fn into_definitions(mut self) -> Map<String, Value> {
        let mut definitions = self.written.take_definitions(true);
        // For a type in both requests and responses, keep the request schema: all that we write also satisfies it.
        definitions.extend(self.read.take_definitions(true));
        definitions
    }
}

pub struct Operation<'a> {
    fields: Value,
    parameters: Vec<Value>,
    schemas: &'a mut Schemas,
}

impl<'a> Operation<'a> {
    pub(super) fn new(method: &str, path: &str, summary: &str, schemas: &'a mut Schemas) -> Self {
        let name = path.trim_start_matches("/api/v1").replace('{', "by_").replace('}', "").replace('/', "_");
        let captures = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let parameter = |name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } });
        let fields = json!({ "operationId": format!("{method}{name}"), "summary": summary });
        Self { fields, parameters: captures.map(parameter).collect(), schemas }
    }

    /// The query holds the fields of `T`.
    pub(super) fn query<T: JsonSchema>(&mut self) {
        let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let whole = settings.into_generator().into_root_schema_for::<T>().to_value();
        for (name, mut schema) in whole["properties"].as_object().cloned().unwrap_or_default() {
            let required = whole["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            // A query has no way to say null.
            if let Some([kind, _null]) = schema["type"].as_array().map(Vec::as_slice) {
                schema["type"] = kind.clone();
            }
            let description = schema.as_object_mut().and_then(|schema| schema.remove("description"));
            let mut parameter = json!({ "name": name, "in": "query", "required": required, "schema": schema });
            if let Some(text) = description {
                parameter["description"] = text;
            }
            self.parameters.push(parameter);
        }
    }

    /// The request's body is a `T`, in any of these media types.
    pub fn body<T: JsonSchema>(&mut self, media_types: &[&str]) {
        let schema = self.schemas.read.subschema_for::<T>();
        let content: Value = media_types.iter().map(|&media_type| (media_type, json!({ "schema": schema }))).collect();
        self.fields["requestBody"] = json!({ "required": true, "content": content });
    }

    pub(super) fn raw_body(&mut self, media_type: &str) {
        self.fields["requestBody"] = json!({ "required": true, "content": { media_type: {} } });
    }

    /// An answer with this status is a `T`, in JSON.
    pub fn json_response<T: JsonSchema>(&mut self, status: StatusCode) {
        let content = self.json_content::<T>();
        self.answer(status, content);
    }

    /// `content` maps each media type that the answer can have to what OpenAPI says of it.
    pub fn answer(&mut self, status: StatusCode, content: Value) {
        let answer = json!({ "description": status.canonical_reason(), "content": content });
        self.fields["responses"][status.as_str()] = answer;
    }

    fn json_content<T: JsonSchema>(&mut self) -> Value {
        json!({ JSON: { "schema": self.schemas.written.subschema_for::<T>() } })
    }

    /// Every route gets an error response, since any can refuse a cross-origin request.
    pub(super) fn finish(mut self) -> Value {
        let failure = json!({ "description": "A refusal or a fault", "content": self.json_content::<Failure>() });
        self.fields["responses"]["default"] = failure;
        self.fields["parameters"] = self.parameters.into();
        self.fields
    }
}
