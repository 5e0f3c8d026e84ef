//! A file's block locations, in the newer form and in the one that older Hadoop clients ask for.

use std::net::{IpAddr, SocketAddr};

use dfs_hadoop_wire::webhdfs::{Request, Result};
use dfs_types::blocks::{DataNodeInfo, LocatedBlock};
use dfs_types::calls::namespace::Locate;
use dfs_types::files::LocatedFile;
use serde_json::{Value, json};

use crate::service::Service;

/// Hadoop's encoding of a token whose four fields are empty.
const NO_TOKEN: &str = "AAAAAA";

pub(super) async fn block_locations(service: &Service, ip: IpAddr, request: &Request) -> Result<Value> {
    let blocks: Value = locate(service, ip, request).await?.blocks.iter().map(block_location).collect();
    Ok(json!({ "BlockLocations": { "BlockLocation": blocks } }))
}

pub(super) async fn located_blocks(service: &Service, ip: IpAddr, request: &Request) -> Result<Value> {
    let LocatedFile { status, blocks } = locate(service, ip, request).await?;
    let offset = status.length.saturating_sub(1);
    let end = Locate { path: status.path, id: Some(status.id), offset, length: u64::MAX, near: None };
    let last = service.client().locate(request.user(), ip, &end).await?.blocks.pop();
    Ok(json!({ "LocatedBlocks": {
        "fileLength": status.length,
        "isUnderConstruction": status.open,
        "isLastBlockComplete": !status.open,
        "lastLocatedBlock": last.as_ref().map(located_block),
        "locatedBlocks": blocks.iter().map(located_block).collect::<Value>(),
    } }))
}

/// Every block in the range, however many pages that takes.
async fn locate(service: &Service, ip: IpAddr, request: &Request) -> Result<LocatedFile> {
    let offset = request.number("offset")?.unwrap_or(0);
    let length = request.number("length")?.unwrap_or(u64::MAX);
    let end = length.saturating_add(offset);
    let mut call = Locate { path: request.path.clone(), id: None, offset, length, near: None };
    let mut blocks = Vec::new();
    loop {
        let page = service.client().locate(request.user(), ip, &call).await?;
        let reached = page.blocks.last().map_or(end, |last| last.offset + last.block.length);
        blocks.extend(page.blocks);
        if reached >= end.min(page.status.length) {
            return Ok(LocatedFile { status: page.status, blocks });
        }
        call = Locate { id: Some(page.status.id), offset: reached, length: end - reached, ..call };
    }
}

fn block_location(located: &LocatedBlock) -> Value {
    json!({
        "offset": located.offset,
        "length": located.block.length,
        "corrupt": located.corrupt,
        "hosts": each_holder(located, |node| node.host.clone()),
        "names": each_holder(located, data_address),
        "topologyPaths": each_holder(located, |node| format!("{}/{}", node.rack, data_address(node))),
        "storageTypes": each_holder(located, |_| "DISK"),
        "cachedHosts": [],
    })
}

fn located_block(located: &LocatedBlock) -> Value {
    json!({
        "startOffset": located.offset,
        "isCorrupt": located.corrupt,
        "block": {
            "blockPoolId": located.pool,
            "blockId": located.block.id,
            "generationStamp": located.block.stamp,
            "numBytes": located.block.length,
        },
        "blockToken": { "urlString": NO_TOKEN },
        "locations": each_holder(located, datanode),
        "storageTypes": each_holder(located, |_| "DISK"),
        "cachedLocations": [],
    })
}

fn datanode(node: &DataNodeInfo) -> Value {
    json!({
        "ipAddr": node.ip,
        "hostName": node.host,
        "name": data_address(node),
        "storageID": node.id,
        "xferPort": node.data_port,
        "infoPort": node.http_port,
        "infoSecurePort": 0,
        "ipcPort": node.data_port,
        "networkLocation": node.rack,
        "adminState": "NORMAL",
    })
}

fn each_holder<T: Into<Value>>(located: &LocatedBlock, describe: fn(&DataNodeInfo) -> T) -> Value {
    located.locations.iter().map(describe).collect()
}

fn data_address(node: &DataNodeInfo) -> String {
    SocketAddr::new(node.ip, node.data_port).to_string()
}
