//! TOML settings.

use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::document::Document;

pub(super) struct TomlDocument {
    document: DocumentMut,
    /// The editor writes bare line feeds, whatever it read.
    windows_lines: bool,
}

impl TomlDocument {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let document =
            text.parse().map_err(|error: toml_edit::TomlError| error.to_string().trim().to_owned())?;
        Ok(Self { document, windows_lines: text.contains("\r\n") })
    }
}

impl Document for TomlDocument {
    fn get(&self, path: &[String]) -> Option<Value> {
        path.iter().try_fold(self.document.as_item(), |item, key| item.get(key)).map(to_json)
    }

    fn set(&mut self, path: &[String], value: &Value) -> Result<(), String> {
        let (last, above) = path.split_last().ok_or("a setting has no name")?;
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        let mut inline = false;
        for key in above {
            let made = from_json(&Value::Object(Default::default()), inline);
            let item = table.entry(key).or_insert(made);
            inline = item.is_inline_table();
            table = item.as_table_like_mut().ok_or(format!("`{key}` is not a table"))?;
        }
        let mut new = from_json(value, inline);
        let place = table.entry(last).or_insert(Item::None);
        if let (Some(old), Some(new)) = (place.as_value(), new.as_value_mut()) {
            *new.decor_mut() = old.decor().clone();
        }
        *place = new;
        Ok(())
    }

    fn push(&mut self, path: &[String], value: &Value) -> Result<(), String> {
        let mut items = self.get(path).and_then(|list| list.as_array().cloned()).unwrap_or_default();
        items.push(value.clone());
        self.set(path, &Value::Array(items))
    }

    fn remove(&mut self, path: &[String]) {
        let Some((last, above)) = path.split_last() else { return };
        let top: &mut dyn TableLike = self.document.as_table_mut();
        if let Some(table) = above.iter().try_fold(top, |table, key| table.get_mut(key)?.as_table_like_mut())
        {
            table.remove(last);
        }
    }

    fn text(&self) -> String {
        let text = self.document.to_string();
        if self.windows_lines { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
    }
}

fn to_json(item: &Item) -> Value {
    if let Some(table) = item.as_table_like() {
        return table.iter().map(|(key, item)| (key, to_json(item))).collect();
    }
    match item.clone().into_value() {
        Ok(toml_edit::Value::Array(items)) => {
            items.into_iter().map(|item| to_json(&Item::Value(item))).collect()
        }
        Ok(toml_edit::Value::Boolean(flag)) => flag.into_value().into(),
        Ok(toml_edit::Value::Integer(number)) => number.into_value().into(),
        Ok(toml_edit::Value::Float(number)) => number.into_value().into(),
        Ok(toml_edit::Value::String(text)) => text.into_value().into(),
        _ => Value::Null,
    }
}

/// A value as TOML on one line, as a `--config` flag takes it.
pub(crate) fn inline_toml(value: &Value) -> String {
    from_json(value, true).to_string()
}

fn from_json(value: &Value, inline: bool) -> Item {
    match value {
        Value::Null => Item::None,
        Value::Bool(flag) => toml_edit::value(*flag),
        Value::String(text) => toml_edit::value(text),
        Value::Number(number) => number
            .as_i64()
            .map_or_else(|| toml_edit::value(number.as_f64().unwrap_or_default()), toml_edit::value),
        Value::Array(items) => {
            let values = items.iter().filter_map(|item| from_json(item, true).into_value().ok());
            toml_edit::value(values.collect::<toml_edit::Array>())
        }
        Value::Object(members) => {
            let mut table = Table::new();
            table.set_implicit(true);
            for (key, value) in members {
                // The many small tables inside a table read better on one line each.
                let flat = value.as_object().is_some_and(|inner| !inner.values().any(Value::is_object));
                table.insert(key, from_json(value, inline || flat));
            }
            if inline { toml_edit::value(table.into_inline_table()) } else { Item::Table(table) }
        }
    }
}
