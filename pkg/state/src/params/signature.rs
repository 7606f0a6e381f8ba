use super::FromArg;

/// What a function takes. It is built only for documentation and for errors.
#[derive(Debug)]
pub struct Signature {
    pub doc: &'static str,
    pub parameters: Vec<Parameter>,
    pub unsupported: Vec<&'static str>,
    pub no_effect: Vec<&'static str>,
    pub lenient: bool,
}

#[derive(Debug)]
pub struct Parameter {
    /// The name, then its aliases.
    pub names: &'static [&'static str],
    pub doc: &'static str,
    pub expected: String,
    pub default: Option<&'static str>,
    pub required: bool,
    /// Its value is kept out of the job cache, events, logs and the history.
    pub is_secret: bool,
}

impl Parameter {
    /// Whether it takes all remaining positional arguments.
    pub fn is_variadic(&self) -> bool {
        self.expected == "any number of values"
    }

    /// Whether it takes all remaining named arguments.
    pub fn is_rest(&self) -> bool {
        self.expected == "any other named arguments"
    }
}

impl Signature {
    pub fn new(doc: &'static str, unsupported: &[&'static str], no_effect: &[&'static str], lenient: bool) -> Self {
        Self { doc, parameters: Vec::new(), unsupported: unsupported.to_vec(), no_effect: no_effect.to_vec(), lenient }
    }

    #[inline(never)]
    pub fn parameter<T: FromArg>(
        mut self,
        names: &'static [&'static str],
        doc: &'static str,
        default: Option<&'static str>,
    ) -> Self {
        let required = default.is_none() && T::absent().is_none();
        let default = default.filter(|shown| !shown.is_empty());
        self.parameters.push(Parameter { names, doc, expected: T::expected(), default, required, is_secret: false });
        self
    }

    pub fn open_ended(mut self, names: &'static [&'static str], doc: &'static str, expected: &str) -> Self {
        self.parameters.push(Parameter {
            names,
            doc,
            expected: expected.to_owned(),
            default: None,
            required: false,
            is_secret: false,
        });
        self
    }

    /// Of the parameter that was added last.
    pub fn secret(mut self) -> Self {
        self.parameters.last_mut().into_iter().for_each(|parameter| parameter.is_secret = true);
        self
    }

    pub fn including(mut self, other: Self) -> Self {
        self.parameters.extend(other.parameters);
        self.unsupported.extend(other.unsupported);
        self.no_effect.extend(other.no_effect);
        self
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.parameters.iter().flat_map(|parameter| parameter.names).copied()
    }
}
