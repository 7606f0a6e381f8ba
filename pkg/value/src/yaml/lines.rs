//! The line of each key and list item in a document.

use crate::Value;

/// A tree with the shape of a value. An entry of a mapping has the line of its key. An alias has no children.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    pub(super) root: Mark,
    /// All other nodes. The children of each stand together, in the order of the entries or items.
    marks: Vec<Mark>,
}

/// A node's line, and where its children are.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mark {
    pub line: u32,
    first: u32,
    count: u32,
}

impl Mark {
    pub fn at(line: u32) -> Self {
        Self { line, ..Self::default() }
    }

    pub fn moved_to(self, line: u32) -> Self {
        Self { line, ..self }
    }
}

impl Lines {
    /// The mark of a list or a mapping. The limit on a document's size keeps the positions within 32 bits.
    pub(super) fn parent(&mut self, line: u32, children: &[Mark]) -> Mark {
        let first = self.marks.len() as u32;
        self.marks.extend_from_slice(children);
        Mark { line, first, count: children.len() as u32 }
    }

    /// The line of a path of keys and list indexes in `value`, or else of as much of the path as exists.
    pub fn line_of(&self, value: &Value, path: &[&Value]) -> Option<u32> {
        self.line_from(self.root, value, path)
    }

    fn line_from(&self, mark: Mark, value: &Value, path: &[&Value]) -> Option<u32> {
        let below = || {
            let (step, rest) = path.split_first()?;
            let (index, child) = match value {
                Value::Dict(dict) => dict.table().find(*step).map(|(index, child)| (index, child.clone()))?,
                _ => {
                    let index = usize::try_from(step.as_i64()?).ok()?;
                    (index, value.as_list()?.get(index)?)
                }
            };
            let children = self.marks.get(mark.first as usize..)?.get(..mark.count as usize)?;
            self.line_from(*children.get(index)?, &child, rest)
        };
        below().or((mark.line > 0).then_some(mark.line))
    }
}
