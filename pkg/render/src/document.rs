use zester_value::Value;
use zester_value::yaml::Marked;

use crate::output::Output;

/// What a renderer pipe made of a source.
pub struct Document {
    pub value: Value,
    keys: Option<Keys>,
}

struct Keys {
    /// With its own copy of the top level, from which a caller may remove entries.
    marked: Marked,
    /// What Jinja wrote, or `None` if the YAML was the source itself.
    rendered: Option<Output>,
}

impl Document {
    pub(crate) fn unmarked(value: Value) -> Self {
        Self { value, keys: None }
    }

    pub(crate) fn marked(Marked { value, lines }: Marked, rendered: Option<Output>) -> Self {
        let copy = value.as_dict().map_or_else(|| value.clone(), |dict| dict.shallow_copy().into());
        Self { value, keys: Some(Keys { marked: Marked { value: copy, lines }, rendered }) }
    }

    /// The source's line for a path of keys and list indexes, or for as much of the path as exists.
    ///
    /// For text that came from an `include` or a macro, it is the line of the tag or the call.
    pub fn line_of(&self, path: &[&Value]) -> Option<u32> {
        let keys = self.keys.as_ref()?;
        let line = keys.marked.line_of(path)?;
        let Some(rendered) = &keys.rendered else { return Some(line) };
        Some(rendered.origin(line)?.outermost_line())
    }
}

impl std::fmt::Debug for Document {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.value.fmt(out)
    }
}
