//! `dfs admin namenodes verify`: whether the NameNodes hold the same namespace.

use anyhow::{Context, ensure};
use dfs_client::{Client, NamespaceHash};
use futures::future::try_join_all;
use serde_json::json;

use crate::table::print_table;
use crate::terminal::{print, print_json};

pub(super) async fn verify(client: &Client, as_json: bool) -> anyhow::Result<()> {
    let hashes = client.namenodes().await?.into_iter().map(async |node| {
        let address = node.member.url.origin().ascii_serialization();
        let hash = client.namespace_hash(&node.member.url).await.with_context(|| format!("cannot verify {address}"))?;
        anyhow::Ok((address, hash))
    });
    let hashes = try_join_all(hashes).await?;
    if as_json {
        let rows = hashes.iter().map(|(url, it)| json!({"url": url, "applied": it.applied, "sha256": it.sha256}));
        print_json(&rows.collect::<Vec<_>>())?;
    } else {
        let rows = hashes.iter().map(|(url, it)| [url.clone(), it.applied.to_string(), it.sha256.clone()]);
        print_table(["NAMENODE", "APPLIED", "SHA-256"], 1..=1, rows)?;
    }
    compare(&hashes)?;
    if !as_json {
        print("Every NameNode holds the same namespace.")?;
    }
    Ok(())
}

fn compare(hashes: &[(String, NamespaceHash)]) -> anyhow::Result<()> {
    let pairs = || hashes.iter().flat_map(|one| hashes.iter().map(move |other| (one, other)));
    for ((one, ours), (other, theirs)) in pairs() {
        ensure!(
            ours.applied != theirs.applied || ours.sha256 == theirs.sha256,
            "{one} and {other} hold different namespaces after entry {}",
            ours.applied
        );
    }
    ensure!(
        pairs().all(|((_, ours), (_, theirs))| ours.applied == theirs.applied),
        "the NameNodes have applied different entries so far; run it again while nothing changes, as in safe mode"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_equal_hashes_at_one_entry_pass() {
        let compare = |applied, sha256: &str| {
            let hash = |applied, sha256: &str| NamespaceHash { applied, sha256: sha256.to_owned() };
            compare(&[("a".to_owned(), hash(7, "00")), ("b".to_owned(), hash(applied, sha256))])
        };
        compare(7, "00").unwrap();
        assert_eq!(compare(7, "01").unwrap_err().to_string(), "a and b hold different namespaces after entry 7");
        assert!(compare(8, "01").unwrap_err().to_string().contains("run it again"));
    }
}
