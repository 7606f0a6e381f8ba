//! The one place where text is coloured and made harmless.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Color {
    Red,
    LightRed,
    Green,
    LightYellow,
    Blue,
    Magenta,
    Cyan,
}

impl Color {
    /// `text` made harmless, and in this colour if `enabled`.
    pub fn paint(self, text: &str, enabled: bool) -> String {
        let code = match self {
            Self::Red => "31",
            Self::LightRed => "1;31",
            Self::Green => "32",
            Self::LightYellow => "1;33",
            Self::Blue => "34",
            Self::Magenta => "35",
            Self::Cyan => "36",
        };
        if enabled { format!("\x1b[0;{code}m{}\x1b[0;0m", escape(text)) } else { escape(text) }
    }
}

/// Writes out the characters that a terminal would obey, such as `\x1b`. Newlines and tabs stay.
pub fn escape(text: &str) -> String {
    escape_with(text.replace("\r\n", "\n"), |code| {
        if code > 0xff { format!("\\u{code:04x}") } else { format!("\\x{code:02x}") }
    })
}

pub(crate) fn escape_with(text: String, spell: impl Fn(u32) -> String) -> String {
    // Without an early exit, the compiler checks many bytes at once.
    if text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~' | b'\n')) {
        return text;
    }
    let mut out = String::with_capacity(text.len());
    for letter in text.chars() {
        let reorders_text = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders_text || letter.is_control() && !matches!(letter, '\n' | '\t') {
            out.push_str(&spell(letter.into()));
        } else {
            out.push(letter);
        }
    }
    out
}

pub(crate) struct Screen {
    color: bool,
    text: String,
}

impl Screen {
    pub fn new(color: bool) -> Self {
        Self { color, text: String::new() }
    }

    /// Adds to the current line.
    pub fn span(&mut self, color: Color, text: &str) -> &mut Self {
        self.text.push_str(&color.paint(text, self.color));
        self
    }

    pub fn bare(&mut self, text: &str) -> &mut Self {
        self.text.push_str(&escape(text));
        self
    }

    pub fn indent(&mut self, width: usize) -> &mut Self {
        self.text.extend(std::iter::repeat_n(' ', width));
        self
    }

    /// Moves the lines that `write` adds to the right.
    pub fn indented(&mut self, width: usize, write: impl FnOnce(&mut Self)) {
        let mut inner = Self::new(self.color);
        write(&mut inner);
        inner.text.split_inclusive('\n').for_each(|line| self.indent(width).text.push_str(line));
    }

    /// Ends the current line with `text`.
    pub fn plain(&mut self, text: &str) {
        self.bare(text).text.push('\n');
    }

    pub fn line(&mut self, color: Color, text: &str) {
        self.span(color, text).text.push('\n');
    }

    pub fn finish(self) -> String {
        self.text
    }
}
