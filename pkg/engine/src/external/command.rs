//! The sources that ask a program: `cmd_yaml`, `cmd_json` and `ext_nodes`.

use zester_host::process::{Command, split_words};
use zester_state::prelude::*;

use super::pillar::Asked;
use super::{decoded, mapping, yaml_mapping};

const ID: &str = "%s";
const LONGEST_OUTPUT: usize = 16 << 20;

#[derive(Params)]
pub struct Options {
    /// `%s` stands for the minion's id.
    command: String,
}

pub fn yaml(asked: &Asked, options: &Options) -> Result<Dict> {
    let script = options.with_id(asked.request.id)?;
    yaml_mapping(&output(asked.cx, Command::shell("/bin/sh", &script))?, "its command's output")
}

/// As in Salt, there is no shell.
pub fn json(asked: &Asked, options: &Options) -> Result<Dict> {
    let printed = output(asked.cx, words(&options.with_id(asked.request.id)?)?)?;
    match zester_value::json::load(&printed) {
        Ok(value) => mapping(value).map_err(|problem| Error::new(format_args!("its command's output is {problem}"))),
        Err(error) => fail!("its command's output is not JSON, at line {} and column {}", error.line, error.column),
    }
}

/// Puppet's external node classifier. The id is its last argument.
pub fn ext_nodes(cx: &Scope, command: &Value) -> Result<Dict> {
    let (command, id) = (words(&zester_state::convert::<String>("ext_nodes", command)?)?, &cx.settings.id);
    if id.starts_with('-') {
        fail!("the minion's id would pass for an option of the command");
    }
    let node = yaml_mapping(&output(cx, command.arg(id))?, "its command's output")?;
    let classes = match node.get("classes") {
        Some(Value::Dict(classes)) => classes.keys().collect(),
        Some(Value::None) | None => return Ok(Dict::new()),
        Some(classes) => classes.to_vec().ok_or_else(|| Error::new("its `classes` are not a list or a mapping"))?,
    };
    let environment = node.get("environment").filter(Value::is_true).map_or("base".into(), |name| name.to_string());
    Ok(dict! { environment => classes })
}

impl Options {
    /// No quoting would do: `%s` may stand in quotes of either kind, or in a command for a second shell.
    fn with_id(&self, id: &str) -> Result<String> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "._-@:+".contains(letter);
        if self.command.contains(ID) && (id.starts_with(['-', '+', '@', '.']) || !id.chars().all(is_plain)) {
            fail!(
                "the minion's id cannot go into a command: it may hold letters, digits and . _ - @ : +, and start with \
                 none of . - @ +"
            );
        }
        Ok(self.command.replace(ID, id))
    }
}

fn words(line: &str) -> Result<Command> {
    let words = split_words(line)?;
    let Some((program, arguments)) = words.split_first() else { fail!("its command is empty") };
    Ok(Command::new(program).args(arguments))
}

/// Neither the command nor its complaints are quoted: both may hold secrets.
fn output(cx: &Scope, command: Command) -> Result<String> {
    let command = Command { output_limit: LONGEST_OUTPUT, ..command }.timeout(cx.settings.sources.command_timeout);
    let output = cx.run_command(&command)?;
    if !output.succeeded() {
        fail!("its command {}", output.exit);
    }
    if output.stdout.dropped > 0 {
        fail!("its command printed more than {} MiB", LONGEST_OUTPUT >> 20);
    }
    decoded(&output.stdout.bytes, "its command's output").map(str::to_owned)
}
