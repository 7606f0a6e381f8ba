//! Any data as an indented tree.

use zester_value::{Dict, MAX_DEPTH, Value};

use crate::screen::{Color, Screen};

pub(crate) fn write(screen: &mut Screen, data: &Value, indent: usize, failed: bool) {
    Tree { screen, failed }.value(data, indent, "");
}

struct Tree<'a> {
    screen: &'a mut Screen,
    /// The job failed, so the structure is red.
    failed: bool,
}

impl Tree<'_> {
    fn structure(&self, usual: Color) -> Color {
        if self.failed { Color::Red } else { usual }
    }

    fn value(&mut self, value: &Value, indent: usize, prefix: &str) {
        let text = value.as_bytes().and_then(|bytes| std::str::from_utf8(bytes).ok());
        match (value, text, value.to_vec()) {
            _ if indent > 4 * MAX_DEPTH => self.text("...", indent, prefix),
            (_, Some(text), _) => self.text(text, indent, prefix),
            (_, _, Some(items)) => items.iter().for_each(|item| self.item(item, indent)),
            (Value::Dict(dict), ..) => self.dict(dict, indent, prefix),
            _ => self.screen.indent(indent).line(Color::LightYellow, &format!("{prefix}{value}")),
        }
    }

    fn text(&mut self, text: &str, indent: usize, prefix: &str) {
        for (number, line) in text.lines().enumerate() {
            let prefix = if number == 0 { prefix } else { &"  "[..prefix.len()] };
            self.screen.indent(indent).line(Color::Green, &format!("{prefix}{line}"));
        }
    }

    fn item(&mut self, item: &Value, indent: usize) {
        if !matches!(item, Value::List(_) | Value::Tuple(_) | Value::Dict(_)) {
            return self.value(item, indent, "- ");
        }
        let color = self.structure(Color::Green);
        self.screen.indent(indent).line(color, "|_");
        self.value(item, indent + 2, "");
    }

    fn dict(&mut self, dict: &Dict, indent: usize, prefix: &str) {
        let color = self.structure(Color::Cyan);
        if indent > 0 {
            self.screen.indent(indent).line(color, "----------");
        }
        let mut entries: Vec<_> = dict.iter().collect();
        if !dict.is_ordered() {
            entries.sort_by_cached_key(|(key, _)| (key.as_i64(), key.to_string()));
        }
        for (key, value) in entries {
            // A newline in a key could pass for the start of another minion's return.
            let key = key.to_string().replace('\n', "\\n");
            self.screen.indent(indent).span(color, &format!("{prefix}{key}")).plain(":");
            self.value(&value, indent + 4, "");
        }
    }
}
