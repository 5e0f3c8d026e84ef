//! The operations of HDFS's WebHDFS that `dfs` cannot back, so that each is refused by its feature's name.

pub(super) fn feature_of(op: &str) -> Option<&'static str> {
    Some(match op {
        "SETACL" | "MODIFYACLENTRIES" | "REMOVEACLENTRIES" | "REMOVEACL" | "REMOVEDEFAULTACL" => "ACLs",
        "CREATESYMLINK" | "GETLINKTARGET" => "symbolic links",
        "RENEWDELEGATIONTOKEN" | "CANCELDELEGATIONTOKEN" => "renewing or cancelling a token over WebHDFS",
        // Each of these families has its feature in the name of every member, such as `GETSNAPSHOTDIFF`.
        _ if op.contains("SNAPSHOT") => "snapshots",
        _ if op.contains("STORAGEPOLICY") || op.contains("STORAGETYPE") => "storage policies",
        _ if op.contains("ECPOLIC") || op.contains("ECCODEC") => "erasure coding",
        _ => return None,
    })
}
