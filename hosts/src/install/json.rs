//! JSON settings, with the comments and trailing commas that some hosts allow.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::document::Document;

pub(super) struct JsonDocument {
    root: CstRootNode,
    top: CstObject,
}

impl JsonDocument {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let options = ParseOptions {
            allow_comments: true,
            allow_trailing_commas: true,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        let root = CstRootNode::parse(text, &options).map_err(|error| error.to_string())?;
        let top = root.object_value_or_create().ok_or("it does not hold a JSON object")?;
        Ok(Self { root, top })
    }

    fn node(&self, path: &[String]) -> Option<CstNode> {
        path.iter().try_fold(self.root.value()?, |node, key| match node.as_array() {
            Some(list) => list.elements().into_iter().nth(key.parse().ok()?),
            None => node.as_object()?.get(key)?.value(),
        })
    }

    /// The object that holds the path's last key, made if need be.
    fn holder<'a>(&self, path: &'a [String]) -> Result<(CstObject, &'a str), String> {
        let (last, above) = path.split_last().ok_or("a setting has no name")?;
        let holder = above.iter().try_fold(self.top.clone(), |object, key| {
            once(&object, key)?;
            object.object_value_or_create(key).ok_or(format!("`{key}` is not an object"))
        })?;
        once(&holder, last)?;
        Ok((holder, last))
    }
}

/// Of two keys with one name the host reads the last, and the editor would change the first.
fn once(object: &CstObject, key: &str) -> Result<(), String> {
    let same = object.properties().into_iter().filter(|member| member.decoded_name().as_deref() == Some(key));
    if same.count() > 1 { Err(format!("`{key}` appears twice")) } else { Ok(()) }
}

impl Document for JsonDocument {
    fn get(&self, path: &[String]) -> Option<Value> {
        self.node(path)?.to_serde_value()
    }

    fn set(&mut self, path: &[String], value: &Value) -> Result<(), String> {
        if let Some(object) = self.node(path).and_then(|node| node.as_object()) {
            object.replace_with(input(value));
            return Ok(());
        }
        let (holder, key) = self.holder(path)?;
        match holder.get(key) {
            Some(member) => member.set_value(input(value)),
            None => _ = holder.append(key, input(value)),
        }
        Ok(())
    }

    fn push(&mut self, path: &[String], value: &Value) -> Result<(), String> {
        let (holder, key) = self.holder(path)?;
        let list = holder.array_value_or_create(key).ok_or(format!("`{key}` is not a list"))?;
        if list.elements().is_empty() {
            list.ensure_multiline();
        }
        list.append(input(value));
        Ok(())
    }

    fn remove(&mut self, path: &[String]) {
        let Some(node) = self.node(path) else { return };
        match node.parent().and_then(|parent| parent.as_object_prop()) {
            Some(member) => member.remove(),
            None => node.remove(),
        }
    }

    fn text(&self) -> String {
        self.root.to_string()
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
