use crate::{Files, assert_says, links, main_file, names, step};

const SERVICE: &str = "#!stateconf yaml . jinja
.params:
  stateconf.set:
    - port: 80
# --- end of state config ---
.open-{{ params.port }}: test.nop
.start-it:
  test.nop:
    - require:
      - test: .open-{{ params.port }}
";

#[test]
fn local_ids_get_the_files_name_and_a_goal_requires_them_all() {
    let plan = main_file(SERVICE).plan();
    assert_eq!(names(&plan), "main::params open-80 start-it main::goal");
    assert_eq!(links(&plan, "main::goal"), "require:main::params require:open-80 require:start-it");
    let last = step(&plan, "start-it");
    assert_eq!([last.id.to_string(), last.origin.as_ref().unwrap().to_string()], ["main::start-it", "main.sls:7"]);
}

#[test]
fn an_including_file_sets_parameters_through_extend() {
    let main = "#!stateconf -G\ninclude: [app.web]\nextend: {'app.web::params': {stateconf.set: [port: 443]}}";
    let plan = Files::new(&[("main.sls", main), ("app/web.sls", SERVICE)]).plan();
    assert_eq!(names(&plan), "app.web::params open-443 start-it app.web::goal");
}

#[test]
fn a_start_state_comes_before_the_first() {
    assert_eq!(names(&main_file("#!stateconf -Gs\n.a: test.nop").plan()), "main::start a");
}

#[test]
fn options_and_renderers_that_we_lack_are_named() {
    assert_says(&main_file("#!stateconf -o yaml . jinja\n").error(), &["main.sls:1", "-o is not supported"]);
    assert_says(&main_file("#!stateconf yaml . mako\n").error(), &["main.sls:1", "'mako' is not supported"]);
}
