//! Which of a NameNode's answers end a DataNode.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use dfs_types::Error as CallError;
use dfs_types::calls::Call;
use dfs_types::calls::datanode::{DataNodeCommands, Heartbeat, Register, ReportReplicas};

use super::eventually;
use super::scripted::ScriptedNameNode;
use crate::Error;

fn bad_replies() -> [Response; 3] {
    let unknown_route = CallError::InvalidArgument { reason: "this server does not answer POST".into() };
    [
        (StatusCode::NOT_FOUND, unknown_route).into_response(),
        "{\"cut".into_response(),
        StatusCode::FORBIDDEN.into_response(),
    ]
}

#[tokio::test]
async fn no_bad_reply_to_any_call_ends_a_datanode() {
    let namenode = ScriptedNameNode::start().await;
    let mut datanode = namenode.add_node().await;
    {
        let mut script = namenode.script.lock();
        script.reports.clear();
        script.bad_replies.push_back((Heartbeat::ROUTE, CallError::Forbidden { reason: "no".into() }.into_response()));
        for route in [Heartbeat::ROUTE, Register::ROUTE, ReportReplicas::ROUTE] {
            script.bad_replies.extend(bad_replies().map(|reply| (route, reply)));
        }
    }
    namenode.send_commands(&datanode, DataNodeCommands::Register);
    eventually("it has registered and reported again", async || {
        assert!(datanode.task.try_join_next().is_none(), "the DataNode ended");
        !namenode.script.lock().reports.is_empty()
    })
    .await;
    assert!(namenode.script.lock().bad_replies.is_empty());
}

#[tokio::test]
async fn a_refusal_to_register_ends_a_datanode() {
    for refusal in
        [CallError::Forbidden { reason: "not ours".into() }, CallError::VersionMismatch { reason: "old".into() }]
    {
        let namenode = ScriptedNameNode::start().await;
        let mut datanode = namenode.add_node().await;
        namenode.script.lock().bad_replies.push_back((Register::ROUTE, refusal.clone().into_response()));
        namenode.send_commands(&datanode, DataNodeCommands::Register);
        let stopped = datanode.task.join_next().await.unwrap().unwrap();
        assert!(matches!(&stopped, Err(Error::Cluster(error)) if *error == refusal), "{stopped:?}");
    }
}
