//! Calls each route in `routes.txt` with every kind of wrong token, and checks that no route is missing from it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use dfs_types::calls::namespace::{AddBlock, Create, OpenFile};
use dfs_types::{ClientName, DfsPath};
use serde_json::json;
use walkdir::WalkDir;

use crate::cluster::{Cluster, Transport};
use crate::command::dfs;
use crate::http::{self, Response};
use crate::wait::{block_on, wait_until};

const TABLE: &str = include_str!("routes.txt");

#[derive(Debug, Clone, Copy)]
struct Route<'a> {
    server: &'a str,
    method: &'a str,
    target: &'a str,
    who: &'a str,
    body: &'a str,
}

fn routes(table: &str) -> Vec<Route<'_>> {
    let rows = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|mut rest| {
        let [server, method, target, who] = [(); 4].map(|()| {
            let (word, after) = rest.split_once(' ').unwrap_or((rest, ""));
            rest = after.trim_start();
            word
        });
        Route { server, method, target, who, body: rest }
    });
    rows.flat_map(|route| match route.server {
        "jobs" => ["namenode", "scheduler"].map(|server| Route { server, ..route }).to_vec(),
        _ => vec![route],
    })
    .collect()
}

impl Route<'_> {
    fn call(&self, cluster: &Cluster, token: Option<&str>) -> Response {
        let caller = json!({ "user": "bob", "request": { "client": uuid::Uuid::new_v4(), "call": 0 } });
        let is_call = self.target.starts_with("/rpc/");
        let body = if is_call { format!(r#"{{"caller": {caller}, "call": {}}}"#, self.body) } else { self.body.into() };
        let authorization = token.map(|token| format!("Bearer {token}"));
        let mut headers = vec![("content-type", "application/json")];
        headers.extend(authorization.as_deref().map(|value| ("authorization", value)));
        http::request(self.method, &(cluster.processes(self.server)[0].url() + self.target), &headers, body.as_bytes())
    }

    /// Whether this is the route that a router knows as `pattern`.
    fn is_at(&self, pattern: &str) -> bool {
        let (path, (pattern, has_rest)) = (self.target.split('?').next().unwrap(), split_rest(pattern));
        let (names, wanted): (Vec<_>, Vec<_>) = (path.split('/').collect(), pattern.split('/').collect());
        (names.len() == wanted.len() || has_rest && names.len() > wanted.len())
            && names.iter().zip(wanted).all(|(name, wanted)| *name == wanted || wanted.starts_with('{'))
    }
}

fn split_rest(pattern: &str) -> (&str, bool) {
    pattern.split_once("/{*").map_or((pattern, false), |(fixed, _)| (fixed, true))
}

/// Gives Ann what the table says that she has, and fills the table in.
fn table_for_ann(cluster: &Cluster) -> String {
    let token = cluster.token(&["ann"]);
    for line in ["mkdir /ann", "chown ann /ann", "chmod 700 /ann"] {
        cluster.typed(line).ok();
    }
    cluster.typed("put - /ann/f").stdin("private\n").token(&token).ok();
    cluster.write_local("job.yaml", "{input: /ann/f, sql: SELECT line AS private FROM input, output: /ann/out}");
    let job = cluster.typed("job run job.yaml --json").token(&token).json();

    let (ann, path, writer) =
        (cluster.client_with(Some(&token)), "/ann/open".parse::<DfsPath>().unwrap(), ClientName("w".into()));
    let create = json!({ "path": path, "writer": writer, "parents": false, "overwrite": false, "temporary": false });
    let id = block_on(ann.call(&serde_json::from_value::<Create>(create).unwrap())).unwrap().id;
    let file = OpenFile { path, id, writer };
    let at = block_on(ann.call(&AddBlock { file: file.clone(), previous: None, exclude: vec![], near: None })).unwrap();
    [
        ("$JOB", job["id"].as_str().unwrap().to_owned()),
        ("$NAMENODE", cluster.url().to_owned()),
        ("$FILE", json!(file).to_string()),
        ("$BLOCK", json!(at.block).to_string()),
        ("$POOL", json!(at.pool).to_string()),
        ("$NODE", json!(at.locations[0].id).to_string()),
    ]
    .iter()
    .fold(TABLE.to_owned(), |table, (name, value)| table.replace(name, value))
}

fn token_of_another_cluster(cluster: &Cluster) -> String {
    cluster.typed("secret create other").ok();
    let create = dfs(&["token", "create", "bob", "--admin"]).env("DFS_SECRET_FILE", cluster.local("other"));
    create.ok().trim_end().to_owned()
}

#[test]
fn every_route_refuses_every_wrong_token() {
    let cluster = Cluster::start_secured(Transport::Plain, &["--datanodes", "1"], &[]);
    let (table, forged) = (table_for_ann(&cluster), token_of_another_cluster(&cluster));
    let (bob, admin) = (cluster.token(&["bob"]), cluster.token(&["bob", "--admin"]));
    let expired = cluster.token(&["bob", "--admin", "--ttl", "1ms"]);
    wait_until("it has expired", || http::get_with(&expired, &format!("{}/metrics", cluster.url())).status == 401);

    let mut faults = Vec::new();
    for route in routes(&table) {
        let (stranger, denied) = ((401, "token"), (403, "denied"));
        let expectations = match route.who {
            "anyone" => vec![(None, (200, ""))],
            "users" => vec![(Some(&bob), (200, ""))],
            "owner" => vec![(Some(&bob), denied)],
            "planner" => vec![(Some(&bob), (400, "permission denied"))],
            "writer" => vec![(Some(&bob), (409, "not_the_writer"))],
            "reader" => vec![(Some(&bob), (401, "block token"))],
            "servers" => vec![(Some(&bob), denied), (Some(&admin), denied)],
            unknown => panic!("{unknown} in {route:?}"),
        };
        let strangers = [None, Some(&forged), Some(&expired)].map(|token| (token, stranger));
        for (token, (status, word)) in strangers.into_iter().filter(|_| route.who != "anyone").chain(expectations) {
            let answer = route.call(&cluster, token.map(String::as_str));
            let text = String::from_utf8_lossy(&answer.body);
            let tells_of_ann = route.who == "users" && (text.contains("/ann") || text.contains("AS private"));
            if answer.status != status || !text.contains(word) || tells_of_ann {
                faults.push(format!("{route:?}: wanted {status}, got {} {text:.300}", answer.status));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(cluster.cat("/ann/f"), b"private\n");
    assert!(!cluster.log().contains("dfs1."), "a token is in the log");
}

/// Routes are defined in four ways, and each is checked against its own list.
#[test]
fn no_route_is_missing_from_the_table() {
    let (cluster, table) = (Cluster::start_with(&["--datanodes", "1"]), routes(TABLE));
    let mut missing = BTreeSet::new();
    for pattern in routes_in_the_source() {
        missing.extend((!table.iter().any(|route| route.is_at(&pattern))).then_some(pattern));
    }
    for server in ["namenode", "datanode", "scheduler"] {
        let (url, here) = (cluster.processes(server)[0].url(), || table.iter().filter(|route| route.server == server));
        for (method, pattern) in documented_routes(&url) {
            let is_listed = here().any(|route| route.method == method && route.is_at(&pattern));
            missing.extend((!is_listed).then(|| format!("{server} {method} {pattern}")));
        }
        for operation in if server == "scheduler" { Vec::new() } else { webhdfs_operations(&url) } {
            let is_listed =
                here().any(|route| route.target.split(['?', '&']).any(|pair| pair == format!("op={operation}")));
            missing.extend((!is_listed).then(|| format!("{server} {operation}")));
        }
    }
    assert_eq!(missing, BTreeSet::new(), "say in routes.txt who may use these");
}

/// The rows of each `calls!`, and the routes that are added by hand.
fn routes_in_the_source() -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = ["common/types", "common/net", "common/hadoop-wire", "namenode", "datanode", "compute", "gateway"]
        .into_iter()
        .flat_map(|name| WalkDir::new(root.join(name).join("src")));
    let mut found = Vec::new();
    for file in files.flatten().filter(|file| file.file_type().is_file() && file.file_name() != "tests.rs") {
        let text = fs::read_to_string(file.path()).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let calls = code.split("::calls! {").skip(1).flat_map(|after| after.split("\n}").next().unwrap().lines());
        found.extend(calls.filter_map(|row| Some(format!("/rpc/v1/{}", row.split('"').nth(1)?))));
        let by_hand = code.split(".route(").skip(1).filter_map(|after| after.trim_start().strip_prefix('"'));
        found.extend(by_hand.map(|after| after.split('"').next().unwrap().to_owned()));
    }
    assert!(["/rpc/v1/heartbeat", "/healthz"].iter().all(|known| found.contains(&known.to_string())), "{found:?}");
    found
}

fn documented_routes(server: &str) -> Vec<(String, String)> {
    let document = http::get(&format!("{server}/api/v1/openapi.json")).json();
    let paths = document["paths"].as_object().unwrap().iter();
    let methods = |methods: &serde_json::Value| methods.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    paths.flat_map(|(path, at)| methods(at).into_iter().map(|method| (method.to_uppercase(), path.clone()))).collect()
}

/// As the server lists them when it is asked for one that it lacks.
fn webhdfs_operations(server: &str) -> Vec<String> {
    let refusal = http::get(&format!("{server}/webhdfs/v1/?op=none")).json();
    let (_, served) = refusal["RemoteException"]["message"].as_str().unwrap().split_once(" only ").unwrap();
    let words = served.split([' ', ',', ';']).filter(|word| !["", "and", "GET", "PUT", "POST"].contains(word));
    words.map(str::to_owned).collect()
}
