use zester_value::{Dict, dict};

use super::*;

fn run() -> Value {
    let state = |number: i32, result: bool, changes: Dict| {
        dict! {
            "__run_num__" => number, "result" => result, "changes" => changes, "comment" => "one\ntwo",
            "start_time" => "10:00:00.5", "duration" => 1.5,
        }
    };
    let states = dict! {
        "test_|-last_|-last_|-fail" => state(1, false, dict! {}),
        "user_|-first_|-ana_|-present" => state(0, true, dict! { "uid" => 7 }),
    };
    dict! { "web1" => states }.into()
}

#[test]
fn highstate_lists_states_in_run_order_with_a_summary() {
    let wanted = "web1:
----------
          ID: first
    Function: user.present
        Name: ana
      Result: True
     Comment: one
              two
     Started: 10:00:00.5
    Duration: 1.5 ms
     Changes:\x20\x20\x20
              ----------
              uid:
                  7
----------
          ID: last
    Function: test.fail
      Result: False
     Comment: one
              two
     Started: 10:00:00.5
    Duration: 1.5 ms
     Changes:\x20\x20\x20

Summary for web1
------------
Succeeded: 1 (changed=1)
Failed:    1
------------
Total states run:     2
Total run time:   3.000 ms
";
    assert_eq!(render(&run(), Format::Highstate, &Options::default()), wanted);
}

#[test]
fn mixed_output_is_terse_except_for_failures() {
    let options = Options { state_output: "mixed_id".parse().unwrap(), state_profile: false, ..Options::default() };
    let text = render(&run(), Format::Highstate, &options);
    assert!(
        text.starts_with("web1:\n  Name: first - Function: user.present - Result: Changed\n----------\n"),
        "{text}"
    );
}

#[test]
fn each_outputter_has_salts_layout() {
    let data = dict! { "m" => dict! { "z" => "a\nb", "k" => vec![Value::from(1), vec!["x"].into()] } }.into();
    let text = |format| render(&data, format, &Options::default());
    assert_eq!(
        text(Format::Nested),
        "m:\n    ----------\n    k:\n        - 1\n        |_\n          - x\n    z:\n        a\n        b\n"
    );
    assert_eq!(text(Format::Txt), "m: {'z': 'a\\nb', 'k': [1, ['x']]}\n");
    assert!(text(Format::Json).starts_with("{\n    \"m\": {\n        \"z\": \"a\\nb\",\n"));
    assert!(text(Format::Yaml).starts_with("m:\n  k:\n  - 1\n  - - x\n"));
}

#[test]
fn no_outputter_passes_control_codes_on() {
    let nasty = "\x1b]0;title\x07\u{9b}2J\rover\u{202e}";
    let state = dict! { "result" => true, "comment" => nasty, "changes" => dict! { nasty => nasty }, "warnings" => vec![nasty] };
    let data =
        dict! { nasty => dict! { format!("a_|-{nasty}_|-c_|-d") => state }, "b" => vec![nasty], "c" => nasty }.into();
    for format in [Format::Highstate, Format::Nested, Format::Json, Format::Yaml, Format::Txt, Format::Raw] {
        let text = render(&data, format, &Options::default());
        assert!(text.contains("title") && !text.contains(['\x1b', '\x07', '\u{9b}', '\r', '\u{202e}']), "{text:?}");
    }
    assert_eq!(json::load(&render(&data, Format::Json, &Options::default())).unwrap(), data);
}
