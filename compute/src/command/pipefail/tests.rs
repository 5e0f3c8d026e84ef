//! Runs rewritten scripts in each installed shell that some system uses as `/bin/sh`.

use std::process::{Command, Stdio};

use super::Script;

/// Like Python, exits with an error status instead of by SIGPIPE when its reader closes the pipe.
const LIKE_PYTHON: &str = "sh -c 'trap \"\" PIPE; while echo y; do :; done; exit 1' 2>/dev/null";

fn shells() -> impl Iterator<Item = &'static [&'static str]> {
    let all: [&[&str]; 4] = [&["/bin/sh"], &["dash"], &["bash", "--posix"], &["busybox", "sh"]];
    all.into_iter().filter(|shell| Command::new(shell[0]).args(&shell[1..]).args(["-c", ":"]).status().is_ok())
}

/// What the script prints, or else the part that failed and its status, or else the script's status.
fn outcome(shell: &[&str], run: &str) -> Result<String, String> {
    let dir = tempfile::tempdir().unwrap();
    let script = Script::rewritten(run).unwrap();
    let failures = dir.path().join("failures");
    let mut command = Command::new(shell[0]);
    command.args(&shell[1..]).arg("-c").current_dir(&dir).stdin(Stdio::null());
    match &script {
        Some(script) => command.arg(&script.text).arg("sh").arg(&failures),
        None => command.arg(run),
    };
    let output = command.output().unwrap();
    match script.and_then(|script| script.failure(run, &std::fs::read_to_string(failures).unwrap_or_default())) {
        Some((part, status)) => Err(format!("{part}: {status}")),
        None if output.status.success() => Ok(String::from_utf8(output.stdout).unwrap()),
        None => Err(output.status.code().unwrap().to_string()),
    }
}

#[test]
fn a_part_that_fails_is_named_wherever_its_pipeline_stands() {
    let everywhere = [
        "BAD | sort",
        "echo a | sort | BAD",
        "yes | BAD | sort",
        "BAD | head -n 1",
        "BAD | sort; echo done",
        "echo a | BAD\necho done",
        "BAD | sort && echo done; echo more",
        "false || BAD | sort",
        "set -eu; IFS=x; BAD | sort; echo done",
        "(cd / && BAD | sort) | cat",
        "{ BAD | sort; } >/dev/null 2>&1; true",
        "(BAD | sort; true) || true",
        "f() { BAD | sort; }; f; true",
        "for n in 1 2; do case $n in 1|3) BAD | sort;; *) true;; esac; done",
        "n=$(BAD | wc -l); echo $n",
        "echo \"`BAD | wc -l`\"",
        "cat <<EOF\n$(BAD | wc -l)\nEOF",
        "BAD | sort & wait # skills",
        "echo a | BAD && echo b\nrm -f o",
        "echo a | BAD; true || exit $?",
        "f() { echo a | BAD; }; f; true",
        "BAD | # why\n  grep a",
        "exec 9>lock 8>&1; BAD | sort >&8",
    ];
    let bad = "sh -c 'exit 3'";
    let others = [
        ("grep a missing | sort", "grep a missing: 2"),
        ("(false && grep a) | sort", "(false && grep a): 1"),
        ("(set -e; false; true) | sort", "(set -e; false; true): 1"),
        ("exec false | sort", "exec false: 1"),
        ("sh -c 'kill -s KILL $$' | sort", "sh -c 'kill -s KILL $$': 137"),
        ("BAD | sort || exit 5", "5"),
        ("echo a | grep -q b", "1"),
    ];
    for shell in shells() {
        for run in everywhere {
            assert_eq!(outcome(shell, &run.replace("BAD", bad)), Err(format!("{bad}: 3")), "{shell:?}: {run}");
        }
        for (run, failure) in others {
            assert_eq!(outcome(shell, &run.replace("BAD", bad)), Err(failure.to_owned()), "{shell:?}: {run}");
        }
    }
}

#[test]
fn no_match_a_reader_that_leaves_and_a_failure_that_is_handled_are_no_faults() {
    let cases = [
        ("yes | head -n 1", "y\n"),
        ("PYTHON | cat | head -n 1", "y\n"),
        ("(true | PYTHON) | head -n 1", "y\n"),
        ("f() { yes | cat; }; f | head -n 1", "y\n"),
        ("if PYTHON | grep -q y; then echo found; fi", "found\n"),
        ("grep a", ""),
        ("timeout 60 grep a | sort", ""),
        ("echo a | grep b", ""),
        ("echo a | LC_ALL=C grep b | sort; echo done", "done\n"),
        ("set -e; echo a | grep -c b; echo done", "0\ndone\n"),
        ("(cd / && echo a | grep b) | sort", ""),
        ("echo a | while read -r line; do echo $line | grep b; done | sort", ""),
        ("false | sort || echo instead", "instead\n"),
        ("{ false || true; } | sort", ""),
        ("n=$(false | sort) || n=0; echo $n", "0\n"),
        ("n=0; until [ $n = 2 ] | cat; do n=$((n + 1)); done; echo $n", "2\n"),
    ];
    for (shell, (run, printed)) in shells().flat_map(|shell| cases.map(|case| (shell, case))) {
        assert_eq!(outcome(shell, &run.replace("PYTHON", LIKE_PYTHON)).as_deref(), Ok(printed), "{shell:?}: {run}");
    }
}

#[test]
fn a_sound_script_prints_what_the_shell_alone_makes_of_it() {
    let scripts = [
        r#"echo 'a | b' "c | d" e\|f é# | tr a-z A-Z # g | h"#,
        "echo $# \"$*\" | cat",
        "false; echo $? | cat",
        "echo a | grep b; echo $?",
        "echo a | grep b && echo found; echo done",
        "! echo a | grep b && echo absent",
        "has() { echo a | grep \"$1\" >/dev/null; }; has a && echo a; has b || echo no b",
        "cat <<EOF | cat\na | b ' $(echo c | cat)\nEOF\ncat <<-'END' | cat\n\t$(a |\n\tEND\necho 1 | cat",
        "echo \"$(echo \"a ) b\" | (cat))\" $((1 | (2 + 4))) ${unset:-\"x|y\"} \"${unset:-it's}\" | cat",
        "echo `echo a | cat` `echo \\`echo b | cat\\``|cat",
        "case a in (b|a) echo 1 | cat\nesac | cat",
        "for word in do done\ndo echo $word | cat; done 2>&1 | sort",
        "if false; then :; elif true | true; then echo 2; else echo 3; fi >|f; cat <f | cat",
        "echo a \\\n | cat |\n\n cat;echo b|cat&wait",
        "{ echo a >&3; } 3>&1 | cat",
        "{ while sleep 0.1; do [ -e stop ] && exit; done >/dev/null & echo a; } | cat; : >stop; sleep 0.3",
    ];
    for (shell, run) in shells().flat_map(|shell| scripts.map(|run| (shell, run))) {
        let dir = tempfile::tempdir().unwrap();
        let plain = Command::new(shell[0]).args(&shell[1..]).args(["-c", run]).current_dir(&dir).output().unwrap();
        assert!(plain.status.success() && Script::rewritten(run).unwrap().is_some(), "{shell:?}: {run}");
        assert_eq!(outcome(shell, run), Ok(String::from_utf8(plain.stdout).unwrap()), "{shell:?}: {run}");
    }
}

#[test]
fn a_script_whose_pipelines_cannot_be_found_is_refused() {
    for (run, words) in [
        ("true\na | | b", "at \"| b\" on its line 2"),
        ("a | 'b", "at \"'b\" on its line 1"),
        ("a |", "at its end"),
        (&format!("{}a | b", "(".repeat(50_000)), "on its line 1"),
        ("a 3>x 4>x 5>x 6>x 7>x 8>x | b", "two of the file descriptors"),
    ] {
        let refusal = Script::rewritten(run).err().unwrap().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
    assert!(Script::rewritten("exec grep 'a|b'").unwrap().is_none());
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_text_makes_the_rewriting_panic(run in r#"([ \n|&;<>(){}$`'"\\#é]|a|grep|<<|case|in|if|then|fi){0,24}"#) {
        Script::rewritten(&run).ok();
    }
}
