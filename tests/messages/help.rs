use insta::assert_snapshot;
use zester_testhost::project;

use crate::Site;

#[test]
fn each_programs_help() {
    let site = Site::new(&[]);
    for source in std::fs::read_dir(project().join("cmd/src/bin")).unwrap() {
        let source = source.unwrap().path();
        let program = source.file_stem().unwrap().to_str().unwrap();
        assert_snapshot!(program, site.run(&format!("{program} --help")));
    }
}

#[test]
fn a_functions_documentation() {
    assert_snapshot!(Site::new(&[]).call("sys.doc test.echo"));
}
