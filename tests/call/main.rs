//! `zester-call` itself, and the execution functions that templates lean on.

mod command_line;
mod functions;
mod given;
