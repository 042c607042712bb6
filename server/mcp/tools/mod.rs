//! The tools, with their schemas.

mod advise;
mod annotate;
mod check;
mod diff;
mod fix;
mod kernels;

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use rmcp::model::{self, CallToolResult, JsonObject, ToolAnnotations};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::answer::Answer;
use super::session::Call;

type Run = dyn Fn(JsonObject, &Call) -> Result<CallToolResult> + Send + Sync;

#[derive(Clone)]
pub struct Tool {
    pub listed: model::Tool,
    run: Arc<Run>,
}

pub fn all() -> Vec<Tool> {
    vec![
        Tool::new::<_, advise::Advised>("advise", advise::DESCRIPTION, advise::run),
        Tool::new::<_, diff::Compared>("diff", diff::DESCRIPTION, diff::run),
        Tool::new::<_, check::Checked>("check", check::DESCRIPTION, check::run),
        Tool::new::<_, fix::Fixed>("fix", fix::DESCRIPTION, fix::run),
        Tool::new::<_, kernels::Listed>("kernels", kernels::DESCRIPTION, kernels::run),
        Tool::new::<_, annotate::Annotated>("annotate", annotate::DESCRIPTION, annotate::run),
    ]
}

impl Tool {
    fn new<Input: DeserializeOwned + JsonSchema + 'static, Output: Answer>(
        name: &'static str,
        description: &'static str,
        run: fn(Input, &Call) -> Result<CallToolResult>,
    ) -> Self {
        let listed = model::Tool::new(name, description, schema::<Input>())
            .with_raw_output_schema(schema::<Output>().into())
            .with_annotations(ToolAnnotations::new().read_only(true).open_world(false));
        Self {
            listed,
            run: Arc::new(move |arguments, call| run(parse(arguments)?, call)),
        }
    }

    pub fn answer(&self, arguments: JsonObject, call: &Call) -> Result<CallToolResult> {
        let known = &self.listed.input_schema["properties"];
        if let Some(unknown) = arguments.keys().find(|name| known.get(name).is_none()) {
            let names = known.as_object().into_iter().flat_map(JsonObject::keys);
            let names: Vec<_> = names.map(String::as_str).collect();
            bail!(
                "{} takes no {unknown:?}, only {}",
                self.listed.name,
                names.join(", ")
            );
        }
        (self.run)(arguments, call)
    }
}

/// Every argument is optional, so each can be tried alone, and the error can name it.
fn parse<Input: DeserializeOwned>(arguments: JsonObject) -> Result<Input> {
    for (name, value) in &arguments {
        serde_json::from_value::<Input>(json!({name: value}))
            .map_err(|problem| anyhow!("{name}: {problem}"))?;
    }
    Ok(serde_json::from_value(arguments.into())?)
}

/// Without references, unions with null and formats, which some agents' models refuse. An unknown
/// value is left out, so none is null.
fn schema<T: JsonSchema>() -> JsonObject {
    let simplify = |schema: &mut Schema| {
        schema.remove("format");
        schema.remove("title");
        for key in ["type", "enum"] {
            if let Some(Value::Array(choices)) = schema.get_mut(key) {
                choices.retain(|it| !it.is_null() && it != "null");
            }
        }
        if let Some([only]) = schema
            .get("type")
            .and_then(Value::as_array)
            .map(Vec::as_slice)
        {
            schema.insert("type".into(), only.clone());
        }
    };
    let settings = SchemaSettings::draft2020_12()
        .with(|it| {
            it.inline_subschemas = true;
            it.meta_schema = None;
        })
        .with_transform(RecursiveTransform(simplify));
    let mut root = settings.into_generator().into_root_schema_for::<T>();
    root.remove("description");
    std::mem::take(root.ensure_object())
}
