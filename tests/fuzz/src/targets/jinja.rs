//! An SLS file through its renderer pipe. What follows a form feed is the file `other`, for it to import.

use std::sync::Arc;

use zester_render::{Environment, Options, Renderer, STACK_SIZE, Source, sls_variables};
use zester_value::{Dict, Value, dict};

/// It has one file, one function that gives back its arguments, and no host.
struct Sealed {
    other: Arc<[u8]>,
}

impl Environment for Sealed {
    fn read(&self, path: &str, _saltenv: &str) -> Result<Option<Arc<[u8]>>, String> {
        Ok(path.ends_with("other").then(|| self.other.clone()))
    }

    fn has_function(&self, name: &str) -> bool {
        name == "test.arg"
    }

    fn call(&self, _name: &str, args: Vec<Value>, kwargs: Dict) -> Result<Value, String> {
        Ok(dict! { "args" => args, "kwargs" => kwargs }.into())
    }

    fn has_host(&self) -> bool {
        false
    }
}

pub fn run(input: &[u8]) {
    let Ok(input) = str::from_utf8(input) else { return };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE);
        thread.spawn_scoped(scope, || render(input)).unwrap().join().unwrap();
    });
}

fn render(input: &str) {
    let (text, other) = input.split_once('\x0c').unwrap_or((input, ""));
    let variables = sls_variables("app", "app/init.sls");
    variables.insert("pillar", dict! { "a" => dict! { "z" => 1, "k" => vec!["é", ""] } });
    variables.insert("grains", dict! { "os" => "Debian" });
    let renderer = Renderer::new(Options { max_steps: 20_000, ..Options::default() });
    let source = Source { name: "app/init.sls", saltenv: "base", text };
    match renderer.document(source, "jinja|yaml", &variables, &Sealed { other: other.as_bytes().into() }) {
        Ok(document) => {
            for key in document.value.as_dict().into_iter().flat_map(Dict::keys) {
                assert_ne!(document.line_of(&[&key]), Some(0));
            }
        }
        Err(error) => assert!(error.to_string().starts_with(&error.place.file) && !error.message.is_empty()),
    }
}
