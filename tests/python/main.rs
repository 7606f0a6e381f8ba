//! A tree's own Python, run for real.
#![allow(clippy::unwrap_used)]

mod failures;
mod fleet;
mod functions;
mod libraries;
mod objects;
mod sources;
mod states;

use std::path::PathBuf;

use zester_testhost::{TestHost, salt_programs};

/// A host with these files below `/srv/salt`.
fn host_with(files: &[(&str, &str)]) -> TestHost {
    let host = TestHost::new();
    write_tree(&host, files);
    host.configure("python_salt: shim");
    host
}

fn write_tree(host: &TestHost, files: &[(&str, &str)]) {
    for (path, text) in files {
        host.write(&format!("/srv/salt/{path}"), text);
    }
}

/// Something that `tests/tools/prepare.sh` installs.
fn tool(name: &str) -> PathBuf {
    salt_programs().ancestors().nth(2).unwrap().join(name)
}

/// States that are made of built-in ones, and states that are not.
const NOTES: (&str, &str) = (
    "_states/note.py",
    r#"
def _done(name, changes):
    return {"name": name, "result": True, "changes": changes, "comment": ["one", "two"]}

def kept(name, text="kept"):
    __states__["file.directory"]("/srv/notes")
    return dict(__states__["file.managed"]("/srv/notes/" + name, contents=text), name=name)

def careless(name):
    try:
        __salt__["file.write"]("/srv/" + name, "careless")
    except:
        pass
    return _done(name, {"wrote": name})

def direct(name):
    with open("/srv/" + name, "w") as file:
        file.write("direct")
    __salt__["file.write"]("/srv/journalled", "too")
    return _done(name, {"wrote": name})

def commanding(name):
    __salt__["cmd.run"]("touch /srv/" + name)
    __salt__["file.write"]("/srv/journalled", "too")
    return _done(name, {"ran": name})

def quiet(name, **kwargs):
    return dict(_done(name, {}), comment=repr((sorted(kwargs), __opts__["test"], __env__, __low__["__id__"])))

def mod_watch(name, sfun=None, **kwargs):
    return _done(name, {"reacted": sfun})
"#,
);
