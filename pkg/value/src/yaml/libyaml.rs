//! A safe face on libyaml's parser and emitter.

use std::ffi::{CStr, CString, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use std::{slice, str};

use libyaml_rs as sys;

use super::event::Events;
use super::{DumpOptions, Error, Event, Properties, Style};

/// Memory that libyaml may point into, so it never moves and no `Box` claims it as unique.
struct Pinned<T>(*mut T);

impl<T> Pinned<T> {
    fn zeroed() -> Self {
        Self(Box::into_raw(Box::new(MaybeUninit::<T>::zeroed())).cast())
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `Box::into_raw` for this same type.
        drop(unsafe { Box::from_raw(self.0.cast::<MaybeUninit<T>>()) });
    }
}

/// # Safety
/// `pointer` is null, or a C string that lives for `'a`.
unsafe fn c_text<'a>(pointer: *const u8) -> Option<&'a str> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer.cast()) }.to_str().unwrap_or("\u{fffd}"))
}

fn line_at(mark: sys::yaml_mark_t) -> u32 {
    u32::try_from(mark.line + 1).unwrap_or(u32::MAX)
}

/// Reads YAML text as events, and gives scalars no type.
pub struct Reader<'text> {
    parser: Pinned<sys::yaml_parser_t>,
    event: Pinned<sys::yaml_event_t>,
    text: &'text str,
}

impl<'text> Reader<'text> {
    pub fn new(text: &'text str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let parser = Pinned::zeroed();
        // SAFETY: initialising cannot fail (the port aborts when out of memory), and `text` outlives the parser.
        unsafe {
            let _ = sys::yaml_parser_initialize(parser.0);
            sys::yaml_parser_set_encoding(parser.0, sys::YAML_UTF8_ENCODING);
            sys::yaml_parser_set_input_string(parser.0, text.as_ptr(), text.len() as u64);
        }
        Self { parser, event: Pinned::zeroed(), text }
    }

    /// The next event and its line. After the end of the text, or an error, it is always `StreamEnd`.
    pub fn next_event(&mut self) -> Result<(Event<'_>, u32), Error> {
        loop {
            // SAFETY: the event is zeroed or was filled by the parser, and `&mut self` shows that nothing borrows it.
            let event = unsafe {
                sys::yaml_event_delete(self.event.0);
                if !sys::yaml_parser_parse(self.parser.0, self.event.0).ok {
                    return Err(self.error());
                }
                &*self.event.0
            };
            if event.type_ != sys::YAML_STREAM_START_EVENT {
                // SAFETY: the parser has just filled the event.
                return Ok((unsafe { convert(event) }, line_at(event.start_mark)));
            }
        }
    }

    fn error(&self) -> Error {
        // SAFETY: the parser is initialised, and its messages are static C strings.
        let (parser, problem, context) = unsafe {
            let parser = &**self.parser.0;
            (parser, c_text(parser.problem.cast()).unwrap_or("invalid YAML"), c_text(parser.context.cast()))
        };
        if parser.error == sys::YAML_READER_ERROR {
            return Error::new(crate::text::line_at(self.text.as_bytes(), parser.problem_offset as usize), problem);
        }
        let (line, started) = (line_at(parser.problem_mark), line_at(parser.context_mark));
        let text_of = |line: u32| self.text.lines().nth(line as usize - 1).unwrap_or_default();
        let found = text_of(line).chars().nth(parser.problem_mark.column as usize);
        let pasted = [line].into_iter().chain(context.map(|_| started)).find(|line| text_of(*line).contains('\u{a0}'));
        match context {
            _ if found == Some('\t') => Error::new(line, "Illegal tab character: indent with spaces"),
            _ if let Some(at) = pasted => Error::new(
                line,
                format!("{problem}, and line {at} has a no-break space where a plain one may be meant"),
            ),
            _ if problem.ends_with("cannot start any token") => {
                Error::new(line, format!("{problem}: quote a value that starts with @, % or a backtick"))
            }
            Some(context) if started != line => {
                Error::new(line, format!("{problem} {context} that starts on line {started}"))
            }
            Some(context) => Error::new(line, format!("{problem} {context}")),
            None => Error::new(line, problem),
        }
    }
}

impl Events for Reader<'_> {
    fn next(&mut self) -> Result<(Event<'_>, u32), Error> {
        self.next_event()
    }
}

/// # Safety
/// The parser filled `event`, so its type names the live field of its union.
unsafe fn convert(event: &sys::yaml_event_t) -> Event<'_> {
    // SAFETY: the caller's promise. The strings live as long as the event.
    unsafe {
        let properties = |anchor: *mut u8, tag: *mut u8| Properties { anchor: c_text(anchor), tag: c_text(tag) };
        match event.type_ {
            sys::YAML_DOCUMENT_START_EVENT => Event::DocumentStart,
            sys::YAML_DOCUMENT_END_EVENT => Event::DocumentEnd,
            sys::YAML_ALIAS_EVENT => Event::Alias(c_text(event.data.alias.anchor).unwrap_or_default()),
            sys::YAML_SCALAR_EVENT => {
                let scalar = event.data.scalar;
                let style = match scalar.style {
                    sys::YAML_SINGLE_QUOTED_SCALAR_STYLE => Style::SingleQuoted,
                    sys::YAML_DOUBLE_QUOTED_SCALAR_STYLE => Style::DoubleQuoted,
                    sys::YAML_LITERAL_SCALAR_STYLE => Style::Literal,
                    sys::YAML_FOLDED_SCALAR_STYLE => Style::Folded,
                    _ => Style::Plain,
                };
                let text = str::from_utf8(slice::from_raw_parts(scalar.value, scalar.length as usize));
                let properties = properties(scalar.anchor, scalar.tag);
                Event::Scalar { text: text.unwrap_or("\u{fffd}"), style, properties }
            }
            sys::YAML_SEQUENCE_START_EVENT => {
                let start = event.data.sequence_start;
                let flow = start.style == sys::YAML_FLOW_SEQUENCE_STYLE;
                Event::SequenceStart { flow, properties: properties(start.anchor, start.tag) }
            }
            sys::YAML_MAPPING_START_EVENT => {
                let start = event.data.mapping_start;
                let flow = start.style == sys::YAML_FLOW_MAPPING_STYLE;
                Event::MappingStart { flow, properties: properties(start.anchor, start.tag) }
            }
            sys::YAML_SEQUENCE_END_EVENT => Event::SequenceEnd,
            sys::YAML_MAPPING_END_EVENT => Event::MappingEnd,
            _ => Event::StreamEnd,
        }
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        // SAFETY: both are initialised, and not used again.
        unsafe {
            sys::yaml_event_delete(self.event.0);
            sys::yaml_parser_delete(self.parser.0);
        }
    }
}

/// Writes events as YAML text. A tag is written whenever an event has one.
pub(super) struct Writer<'out> {
    emitter: Pinned<sys::yaml_emitter_t>,
    explicit: [bool; 2],
    out: PhantomData<&'out mut Vec<u8>>,
}

unsafe fn append(out: *mut c_void, buffer: *mut u8, size: u64) -> i32 {
    // SAFETY: `out` is the vector that the writer borrows, and libyaml passes `size` bytes of its own buffer.
    unsafe { (*out.cast::<Vec<u8>>()).extend_from_slice(slice::from_raw_parts(buffer, size as usize)) };
    1
}

impl<'out> Writer<'out> {
    pub fn new(out: &'out mut Vec<u8>, options: &DumpOptions) -> Self {
        let emitter = Pinned::zeroed();
        let mut start = MaybeUninit::uninit();
        // SAFETY: these calls cannot fail on a new emitter, and `out` stays borrowed for as long as it lives.
        unsafe {
            let _ = sys::yaml_emitter_initialize(emitter.0);
            sys::yaml_emitter_set_output(emitter.0, append, std::ptr::from_mut(out).cast());
            sys::yaml_emitter_set_unicode(emitter.0, options.allow_unicode);
            sys::yaml_emitter_set_indent(emitter.0, options.indent);
            sys::yaml_emitter_set_width(emitter.0, options.width);
            let _ = sys::yaml_stream_start_event_initialize(start.as_mut_ptr(), sys::YAML_UTF8_ENCODING);
            let _ = sys::yaml_emitter_emit(emitter.0, start.as_mut_ptr());
        }
        Self { emitter, explicit: [options.explicit_start, options.explicit_end], out: PhantomData }
    }

    pub fn write(&mut self, event: Event) -> Result<(), Error> {
        let mut raw = MaybeUninit::uninit();
        // SAFETY: the emitter is initialised, and takes over the event only once that has been filled.
        let written = unsafe {
            self.fill(raw.as_mut_ptr(), event) == Some(true)
                && sys::yaml_emitter_emit(self.emitter.0, raw.as_mut_ptr()).ok
        };
        if written { Ok(()) } else { Err(Error::new(0, "the data cannot be written as YAML")) }
    }

    /// # Safety
    /// `raw` points to room for an event.
    unsafe fn fill(&self, raw: *mut sys::yaml_event_t, event: Event) -> Option<bool> {
        let properties = match event {
            Event::Alias(name) => Properties { anchor: Some(name), tag: None },
            Event::Scalar { properties, .. }
            | Event::SequenceStart { properties, .. }
            | Event::MappingStart { properties, .. } => properties,
            _ => Properties::default(),
        };
        let names = [properties.anchor, properties.tag].map(|name| name.and_then(|name| CString::new(name).ok()));
        let [anchor, tag] =
            names.each_ref().map(|name| name.as_ref().map_or(null(), |name| name.as_ptr().cast::<u8>()));
        let implicit = properties.tag.is_none();
        // SAFETY: the caller's promise. libyaml copies the strings, which live until this function returns.
        let filled = unsafe {
            match event {
                Event::DocumentStart => sys::yaml_document_start_event_initialize(
                    raw,
                    null_mut(),
                    null_mut(),
                    null_mut(),
                    !self.explicit[0],
                ),
                Event::DocumentEnd => sys::yaml_document_end_event_initialize(raw, !self.explicit[1]),
                Event::Alias(_) if anchor.is_null() => return None,
                Event::Alias(_) => sys::yaml_alias_event_initialize(raw, anchor),
                Event::Scalar { text, style, .. } => {
                    let (length, style) = (text.len().try_into().ok()?, scalar_style(style));
                    sys::yaml_scalar_event_initialize(
                        raw,
                        anchor,
                        tag,
                        text.as_ptr(),
                        length,
                        implicit,
                        implicit,
                        style,
                    )
                }
                Event::SequenceStart { flow, .. } => {
                    let style = if flow { sys::YAML_FLOW_SEQUENCE_STYLE } else { sys::YAML_BLOCK_SEQUENCE_STYLE };
                    sys::yaml_sequence_start_event_initialize(raw, anchor, tag, implicit, style)
                }
                Event::MappingStart { flow, .. } => {
                    let style = if flow { sys::YAML_FLOW_MAPPING_STYLE } else { sys::YAML_BLOCK_MAPPING_STYLE };
                    sys::yaml_mapping_start_event_initialize(raw, anchor, tag, implicit, style)
                }
                Event::SequenceEnd => sys::yaml_sequence_end_event_initialize(raw),
                Event::MappingEnd => sys::yaml_mapping_end_event_initialize(raw),
                Event::StreamEnd => sys::yaml_stream_end_event_initialize(raw),
            }
        };
        Some(filled.ok)
    }
}

fn scalar_style(style: Style) -> sys::yaml_scalar_style_t {
    match style {
        Style::Plain => sys::YAML_PLAIN_SCALAR_STYLE,
        Style::SingleQuoted => sys::YAML_SINGLE_QUOTED_SCALAR_STYLE,
        Style::DoubleQuoted => sys::YAML_DOUBLE_QUOTED_SCALAR_STYLE,
        Style::Literal => sys::YAML_LITERAL_SCALAR_STYLE,
        Style::Folded => sys::YAML_FOLDED_SCALAR_STYLE,
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        // SAFETY: the emitter is initialised, and not used again.
        unsafe { sys::yaml_emitter_delete(self.emitter.0) };
    }
}
