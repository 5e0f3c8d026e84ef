//! The documented limits: a value at the limit works, and one past it is refused with a message that names the limit.

use super::cluster;
use crate::command::USER;
use crate::http;

#[test]
fn a_path_may_reach_each_limit_and_not_pass_it() {
    let cluster = cluster(&[]);
    let (name, deep, long) = (format!("/{}", "n".repeat(255)), "/d".repeat(1000), format!("/{:099}", 1).repeat(80));
    for (path, more, words) in [(&name, "n", "255 bytes"), (&deep, "/d", "1000"), (&long, "0", "8000")] {
        cluster.assert_allowed(USER, &[&format!("mkdir -p {path}")]);
        cluster.as_user(USER, &format!("mkdir -p {path}{more}")).fails_with(&[words]);
    }
    cluster.as_user(USER, &format!("rm -r {deep}")).fails_with(&["cannot go to the trash (its path is too long)"]);
    cluster.assert_allowed(USER, &["rm -r --skip-trash /*"]);
    assert_eq!(cluster.tree("/"), [""; 0]);
}

#[test]
fn no_rename_takes_a_descendant_past_a_path_limit() {
    let cluster = cluster(&[]);
    let (deep, long) = ("/d".repeat(999), format!("/{:099}", 1).repeat(79) + &format!("/{:095}", 1));
    cluster.assert_allowed(USER, &[&format!("mkdir -p /a{deep} /b{long} /into"), "mv /a /renamed", "mv /b /bbb"]);
    for refused in ["mv /renamed /into", "mv /bbb /bbbb"] {
        cluster.as_user(USER, refused).fails_with(&["a path in it would pass 8000 characters or 1000 levels"]);
    }
    cluster.as_user(USER, "rm -r /bbb").fails_with(&["cannot go to the trash (a path in it is too long)"]);
    cluster.assert_allowed(USER, &[&format!("ls /renamed{deep}/.. /bbb{long}/..")]);
}

#[test]
fn a_request_that_is_too_large_or_makes_no_sense_is_refused() {
    let cluster = cluster(&[]);
    let (url, json) = (format!("{}/rpc/v1/mkdir", cluster.url()), [("content-type", "application/json")]);
    for (body, words) in [(vec![b' '; (16 << 20) + 1], "at most 16 MiB"), (b"{}".to_vec(), "missing field")] {
        let response = http::request("POST", &url, &json, &body);
        assert!(response.status == 400 && response.json()["message"].as_str().unwrap().contains(words));
    }
    cluster.assert_allowed(USER, &["mkdir /still-serving"]);
}
