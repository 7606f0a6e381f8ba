use zester_value::{Dict, Value};

use crate::limits::DEFAULT_MAX_STEPS;

/// The settings that change how templates render.
#[derive(Clone, Debug)]
pub struct Options {
    /// `jinja_env`: for every template but an SLS.
    pub jinja_env: Syntax,
    /// `jinja_sls_env`: for a template whose `sls` variable is set.
    pub jinja_sls_env: Syntax,
    /// An undefined name prints as nothing instead of being an error.
    pub allow_undefined: bool,
    /// The work that one render may do. A step is about one evaluated expression.
    pub max_steps: u64,
}

/// The options of a Jinja environment.
#[derive(Clone, Debug, PartialEq)]
pub struct Syntax {
    pub(crate) trim_blocks: bool,
    pub(crate) lstrip_blocks: bool,
    pub(crate) keep_trailing_newline: bool,
    pub(crate) newline_sequence: String,
    pub(crate) block: [String; 2],
    pub(crate) variable: [String; 2],
    pub(crate) comment: [String; 2],
    pub(crate) line_statement_prefix: Option<String>,
    pub(crate) line_comment_prefix: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            jinja_env: Syntax::default(),
            jinja_sls_env: Syntax::default(),
            allow_undefined: false,
            max_steps: DEFAULT_MAX_STEPS,
        }
    }
}

impl Default for Syntax {
    fn default() -> Self {
        Self {
            trim_blocks: false,
            lstrip_blocks: false,
            keep_trailing_newline: false,
            newline_sequence: "\n".into(),
            block: ["{%", "%}"].map(Into::into),
            variable: ["{{", "}}"].map(Into::into),
            comment: ["{#", "#}"].map(Into::into),
            line_statement_prefix: None,
            line_comment_prefix: None,
        }
    }
}

impl Options {
    /// Reads `jinja_env`, `jinja_sls_env`, `jinja_trim_blocks`, `jinja_lstrip_blocks` and `allow_undefined`.
    pub fn from_settings(opts: &Dict) -> Result<Self, String> {
        let is_set = |name| opts.get(name).is_some_and(|value| value.is_true());
        let syntax = |name| {
            let mut syntax = Syntax::default();
            if let Some(Value::Dict(settings)) = opts.get(name) {
                syntax.apply(&settings).map_err(|problem| format!("{name}: {problem}"))?;
            }
            syntax.trim_blocks |= is_set("jinja_trim_blocks");
            syntax.lstrip_blocks |= is_set("jinja_lstrip_blocks");
            Ok::<_, String>(syntax)
        };
        Ok(Self {
            jinja_env: syntax("jinja_env")?,
            jinja_sls_env: syntax("jinja_sls_env")?,
            allow_undefined: is_set("allow_undefined"),
            max_steps: DEFAULT_MAX_STEPS,
        })
    }
}

impl Syntax {
    pub(crate) fn apply(&mut self, settings: &Dict) -> Result<(), String> {
        settings.iter().try_for_each(|(name, value)| self.set(&name.to_string().to_lowercase(), &value))
    }

    fn set(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let text = || match value.as_str() {
            Some(text) if !text.is_empty() => Ok(text.to_owned()),
            _ => Err(format!("{name} must be a string that is not empty")),
        };
        let prefix = || value.is_true().then(text).transpose();
        match name {
            "trim_blocks" => self.trim_blocks = value.is_true(),
            "lstrip_blocks" => self.lstrip_blocks = value.is_true(),
            "keep_trailing_newline" => self.keep_trailing_newline = value.is_true(),
            "newline_sequence" => match value.as_str() {
                Some(newline @ ("\n" | "\r\n" | "\r")) => self.newline_sequence = newline.into(),
                _ => return Err(r#"newline_sequence must be "\n", "\r\n" or "\r""#.into()),
            },
            "block_start_string" => self.block[0] = text()?,
            "block_end_string" => self.block[1] = text()?,
            "variable_start_string" => self.variable[0] = text()?,
            "variable_end_string" => self.variable[1] = text()?,
            "comment_start_string" => self.comment[0] = text()?,
            "comment_end_string" => self.comment[1] = text()?,
            "line_statement_prefix" => self.line_statement_prefix = prefix()?,
            "line_comment_prefix" => self.line_comment_prefix = prefix()?,
            _ => tracing::warn!("'{name}' is not an option of the Jinja environment and has no effect"),
        }
        Ok(())
    }
}
