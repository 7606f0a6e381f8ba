//! From a reply to what `http.query` returns.

use std::path::PathBuf;

use zester_host::files::{Attributes, Content};
use zester_host::http::Reply;
use zester_state::prelude::*;
use zester_value::{MAX_DEPTH, json, yaml};

choices!(
    enum Format {
        Auto = "auto",
        Json = "json",
        Yaml = "yaml",
        Xml = "xml",
        Plain = "plain",
    }
);

/// What an answer holds besides its body.
#[derive(Clone, Copy)]
pub struct Extras {
    pub decode: bool,
    pub status: bool,
}

/// What to make of the answer.
#[derive(Params)]
pub struct Reading {
    /// What the body is. `auto` goes by its `Content-Type`.
    #[param(name = "decode_type", default = "auto")]
    format: Format,
    /// Also give the `headers`.
    #[param(default)]
    headers: bool,
    /// Also give the body under `text`.
    #[param(default)]
    text: bool,
    /// Give the body as text. Otherwise it is bytes.
    #[param(default = true)]
    decode_body: bool,
    /// Take a status from 300 on as an `error`.
    #[param(default = true)]
    raise_error: bool,
    /// A file to write the body to.
    #[param(alias = "decode_out")]
    text_out: Option<PathBuf>,
    /// A file to write the headers to.
    headers_out: Option<PathBuf>,
}

/// Salt's: children by their tags, and a list where a tag repeats.
fn element(node: roxmltree::Node, depth: usize) -> Result<Dict> {
    if depth > MAX_DEPTH {
        fail!("it is nested too deeply");
    }
    let (found, is_leaf) = (Dict::new(), |node: roxmltree::Node| node.first_element_child().is_none());
    if is_leaf(node) {
        found.insert(node.tag_name().name(), node.text());
    }
    for child in node.children().filter(roxmltree::Node::is_element) {
        let name = child.tag_name().name();
        let value: Value = if is_leaf(child) { child.text().into() } else { element(child, depth + 1)?.into() };
        match found.get(name) {
            None => _ = found.insert(name, value),
            Some(Value::List(earlier)) => earlier.push(value),
            Some(earlier) => _ = found.insert(name, vec![earlier, value]),
        }
    }
    Ok(found)
}

/// As in `Content-Type`.
fn capitalised(name: &str) -> String {
    let word =
        |word: &str| word.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest).unwrap_or_default();
    name.split('-').map(word).collect::<Vec<_>>().join("-")
}

impl Reading {
    /// `None` for plain text.
    fn data(&self, reply: &Reply, text: &str) -> Result<Option<Value>> {
        let stated = reply.headers.iter().find(|(name, _)| name == "content-type").map_or("json", |(_, value)| value);
        let named = [Format::Xml, Format::Json, Format::Yaml].into_iter().find(|it| stated.contains(&it.to_string()));
        Ok(match if self.format == Format::Auto { named.unwrap_or(Format::Auto) } else { self.format } {
            Format::Json => Some(json::load(text)?),
            Format::Yaml => Some(yaml::load(text)?),
            Format::Xml => {
                let document = roxmltree::Document::parse(text)?;
                let items = document.root_element().children().filter(roxmltree::Node::is_element);
                Some(items.map(|item| element(item, 0)).collect::<Result<_>>()?)
            }
            // Many servers call their JSON text.
            Format::Auto => json::load(text).ok(),
            Format::Plain => None,
        })
    }

    pub fn answer(&self, cx: &Scope, reply: std::result::Result<Reply, String>, extras: Extras) -> Result<Dict> {
        let reply = match reply {
            Ok(reply) => reply,
            Err(cause) if extras.status => return Ok(dict! { "status" => 0, "error" => cause }),
            Err(cause) => return Ok(dict! { "error" => cause }),
        };
        let text = String::from_utf8_lossy(&reply.body);
        let body = if self.decode_body { Value::from(&*text) } else { Value::bytes(&*reply.body) };
        if self.raise_error && reply.status >= 300 {
            let error = format!("HTTP {}: {}", reply.status, reply.reason);
            return Ok(dict! { "status" => reply.status, "error" => error, "body" => body });
        }
        let headers = Dict::new();
        for (name, value) in reply.headers.iter().map(|(name, value)| (capitalised(name), value)) {
            headers.insert(
                &name,
                headers.get(&name).map_or_else(|| value.clone(), |earlier| format!("{earlier},{value}")),
            );
        }
        let lines: String = headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
        for (path, bytes) in [(&self.text_out, &*reply.body), (&self.headers_out, lines.as_bytes())] {
            if let Some(path) = path {
                cx.writer()?.write(path, Content::Bytes(bytes), Attributes::default())?;
            }
        }
        let data = if extras.decode { self.data(&reply, text.trim_start_matches('\u{feff}')) } else { Ok(None) };
        let data = data.map_err(|error| error.context("Cannot decode the answer"))?;
        let parts = [
            ("body", Some(body.clone())),
            ("status", extras.status.then(|| reply.status.into())),
            ("headers", self.headers.then(|| headers.into())),
            ("text", (self.text || (extras.decode && data.is_none())).then_some(body)),
            ("dict", data),
        ];
        Ok(parts.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
    }
}
