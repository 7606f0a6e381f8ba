//! Programs that are given as text.

use zester_state::prelude::*;

use super::finished::Finished;
use super::functions::finish;
use super::options::Options;
use super::script::Prepared;

#[derive(Params)]
struct Code {
    /// The interpreter, such as `python3`.
    lang: String,
    /// The program.
    code: String,
    /// The working directory.
    cwd: Option<String>,
    /// The program's arguments. Text is one argument.
    #[param(default)]
    args: Vec<String>,
    #[param(flatten)]
    options: Options,
}

impl Code {
    fn run(self, cx: &Scope) -> Result<Finished> {
        let options = Options { cwd: self.cwd.or(self.options.cwd), ..self.options };
        let prepared = Prepared::new(cx, self.code.as_bytes(), "", &options, [vec![self.lang], self.args])?;
        finish(cx, &prepared.line, &options)
    }
}

/// Has an interpreter run some code, and returns its standard output.
#[function("cmd.exec_code", lenient)]
fn exec_code(cx: &Scope, #[param(flatten)] code: Code) -> Result<String> {
    Ok(code.run(cx)?.stdout)
}

/// Has an interpreter run some code, and returns its `pid`, `retcode`, `stdout` and `stderr`.
#[function("cmd.exec_code_all", lenient)]
fn exec_code_all(cx: &Scope, #[param(flatten)] code: Code) -> Result<Dict> {
    Ok(code.run(cx)?.to_dict())
}
