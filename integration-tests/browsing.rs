//! The routes behind the web UI, as any HTTP client sees them. `browser/` tests the pages themselves.

use serde_json::{Value, json};

use crate::cluster::{Cluster, random_bytes};
use crate::http::{self, Response};

fn api_request(cluster: &Cluster, method: &str, route: &str, body: &[u8]) -> Response {
    http::request(method, &format!("{}/api/v1/{route}", cluster.url()), &[], body)
}

/// Gives the report of the job, however it ends.
fn run(cluster: &Cluster, spec: &str, user: &str) -> Value {
    let accepted = api_request(cluster, "POST", &format!("jobs?user.name={user}"), spec.as_bytes()).json();
    let id = accepted["id"].as_str().unwrap_or_else(|| panic!("{accepted}"));
    cluster.get(&format!("/api/v1/jobs/{id}?wait=30s"))
}

#[test]
fn a_file_goes_in_and_out_through_the_namenode_and_is_never_a_page() {
    let (cluster, bytes) = (Cluster::start(), random_bytes(3000));
    let file = "path=/d/a%20%22%E6%95%B0.html";
    assert_eq!(
        api_request(&cluster, "PUT", &format!("files/content?{file}&block_size=1024&replication=2"), &bytes).status,
        201
    );
    assert_eq!(api_request(&cluster, "PUT", &format!("files/content?{file}"), &random_bytes(4 << 20)).status, 409);
    assert_eq!(api_request(&cluster, "PUT", "files/content?path=/d/b&user.name=eve", b"x").status, 403);
    assert_eq!(cluster.tree("/d"), ["/d/a \"数.html"]);

    let download = api_request(&cluster, "GET", &format!("files/content?{file}"), b"");
    assert_eq!(download.body, bytes);
    assert_eq!(download.header("content-type"), "application/octet-stream");
    assert_eq!(download.header("content-disposition"), "attachment; filename*=UTF-8''a%20%22%E6%95%B0%2Ehtml");
    assert_eq!(
        api_request(&cluster, "GET", &format!("files/content?{file}&offset=1000&length=50"), b"").body,
        bytes[1000..1050]
    );
    assert_eq!(api_request(&cluster, "GET", &format!("files/content?{file}&offset=9000"), b"").body, b"");

    let map = cluster.get(&format!("/api/v1/files/blocks?{file}&offset=2"));
    assert_eq!((&map["total"], &map["blocks"][0]["offset"]), (&json!(3), &json!(2048)));
    assert_eq!(map["blocks"][0]["replicas"][0]["state"], "good");

    assert_eq!(api_request(&cluster, "DELETE", "files?path=/d", b"").status, 409);
    let trashed = api_request(&cluster, "DELETE", "files?path=/d&recursive=true", b"").json()["trashed"].take();
    let trashed = trashed.as_str().unwrap();
    assert!(trashed.starts_with(cluster.get("/api/v1/session")["trash"].as_str().unwrap()));
    assert_eq!(cluster.get(&format!("/api/v1/files?path={trashed}"))["entries"][0]["length"], 3000);
}

#[test]
fn bad_requests_and_foreign_pages_are_refused() {
    let cluster = Cluster::start();
    for (route, cause) in [
        ("files?path=/&limit=1001", "at most 1000"),
        ("files?path=/&sort=colour", "`size`"),
        ("files?path=/&sotr=name", "sotr"),
        ("files?path=/a/../b", "not a valid path"),
        ("files/blocks", "`path`"),
        ("preview?path=/a&limit=1001", "at most 1000"),
    ] {
        let response = api_request(&cluster, "GET", route, b"");
        assert_eq!(response.status, 400, "{route}");
        assert!(response.json()["message"].as_str().unwrap().contains(cause), "{route}: {}", response.json());
    }
    let upload = format!("{}/api/v1/files/content?path=/a", cluster.url());
    assert_eq!(http::request("PUT", &upload, &[("origin", "http://localhost:3000")], b"x").status, 403);
    assert!(http::get(cluster.url()).header("content-security-policy").starts_with("default-src 'none';"));
    assert_eq!(http::get(&format!("{}/ui/..%2FCargo.toml", cluster.url())).status, 404);
}

#[test]
fn a_wrong_route_or_method_is_named_in_an_error_like_any_other() {
    let cluster = Cluster::start();
    for (method, route, status) in [("GET", "nothing", 404), ("DELETE", "cluster", 405), ("DELETE", "workers", 405)] {
        let response = api_request(&cluster, method, route, b"");
        assert_eq!(response.status, status);
        assert!(response.json()["message"].as_str().unwrap().contains(&format!("{method} /api/v1/{route}")));
    }
    assert_eq!(api_request(&cluster, "DELETE", "cluster", b"").header("allow"), "GET,HEAD");
}

#[test]
fn an_example_runs_as_it_is_served_and_its_output_can_be_previewed() {
    let cluster = Cluster::start();
    let example = api_request(&cluster, "POST", "examples/map-side-join", b"").json();
    assert_eq!(api_request(&cluster, "POST", "examples/map-side-join", b"").json(), example);
    assert!(cluster.get("/api/v1/examples").as_array().unwrap().contains(&example));
    assert_eq!(api_request(&cluster, "POST", "examples/none", b"").status, 404);

    assert_eq!(run(&cluster, example["spec"].as_str().unwrap(), "dfs")["state"], "succeeded");
    let route = "preview?path=/results/map-side-join/part-m-00000&format=csv&header=false&limit=1";
    let first = include_str!("../examples/map-side-join/expected/part-m-00000").lines().next().unwrap();
    assert_eq!(api_request(&cluster, "GET", route, b"").json()["rows"], json!([first.split(',').collect::<Vec<_>>()]));
}

#[test]
fn a_jobs_spec_and_logs_are_for_its_own_user() {
    let cluster = Cluster::start();
    cluster.put("/in", "a\n", &[]);
    let report = run(&cluster, "input: /in\nmap: {run: 'echo why >&2; cat'}\nreduce: {run: cat}\noutput: out", "bob");
    assert_eq!((&report["stages"][0]["inputs"], &report["stages"][1]["inputs"]), (&json!([]), &json!([0])));
    let get =
        |route: &str| api_request(&cluster, "GET", &format!("jobs/{}/{route}", report["id"].as_str().unwrap()), b"");
    assert_eq!(get("spec?user.name=bob").json()["input"]["path"], json!(["/in"]));
    assert_eq!(get("logs/0/0/0?user.name=bob").json(), json!({"text": "why\n"}));
    assert_eq!(get("logs/1/0/0").json(), json!({"text": ""}));
    assert_eq!((get("spec?user.name=eve").status, get("logs/0/0/0?user.name=eve").status), (403, 403));
}
