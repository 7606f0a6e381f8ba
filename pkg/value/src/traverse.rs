use crate::{Value, dict::Dict};

impl Value {
    /// Follows a path such as `nginx:servers:0`, as `pillar.get` and `grains.get` do.
    ///
    /// In a list, a part names an entry of the first dict that has it, or else an index.
    pub fn traverse(&self, path: &str, delimiter: &str) -> Option<Value> {
        if delimiter.is_empty() {
            return self.child(path);
        }
        path.split(delimiter).try_fold(self.clone(), |at, part| at.child(part))
    }

    fn child(&self, part: &str) -> Option<Value> {
        if let Self::Dict(dict) = self {
            return entry(dict, part);
        }
        let items = self.as_list()?.items();
        items.iter().find_map(|item| entry(item.as_dict()?, part)).or_else(|| {
            let index: isize = part.parse().ok()?;
            let index = if index < 0 { items.len().checked_add_signed(index)? } else { index.unsigned_abs() };
            items.get(index).cloned()
        })
    }
}

/// A path is text, so `80` and `true` also find the keys that YAML read as a number or a boolean.
fn entry(dict: &Dict, part: &str) -> Option<Value> {
    dict.get(part).or_else(|| {
        let key = match part {
            "true" | "True" => Value::Bool(true),
            "false" | "False" => Value::Bool(false),
            _ if part.starts_with(|c: char| c.is_ascii_digit() || c == '-') => {
                part.parse().map(Value::Int).or_else(|_| part.parse().map(Value::Float)).ok()?
            }
            _ => return None,
        };
        dict.lookup(&key)
    })
}

#[cfg(test)]
mod tests {
    use crate::{Value, dict};

    #[test]
    fn a_path_crosses_lists_and_numeric_keys() {
        let data = Value::from(dict! { "ports" => dict! { 80 => vec![dict! { "name" => "http" }] } });
        assert_eq!(data.traverse("ports:80:name", ":"), Some("http".into()));
        assert_eq!(data.traverse("ports:80:-1:name", ":"), Some("http".into()));
        assert_eq!(data.traverse("ports:81", ":"), None);
    }
}
