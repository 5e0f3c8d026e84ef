//! Sends read requests for a block. It renews a token that has expired since the block was located, and refuses a
//! replica that has been truncated since then.

use std::io;
use std::time::Duration;

use dfs_hadoop_wire::transfer::messages::{OperationHeader, Response};
use dfs_hadoop_wire::transfer::{Request, malformed};
use dfs_types::blocks::{DataNodeInfo, LocatedBlock};
use dfs_types::files::FileStatus;

use crate::Client;
use crate::datanodes::{Connection, with_timeout};

/// One block of a file that is being read.
pub(crate) struct BlockSource<'a> {
    pub(crate) client: &'a Client,
    pub(crate) file: &'a FileStatus,
    /// Its token is replaced when a DataNode refuses it.
    pub(crate) located: LocatedBlock,
}

impl BlockSource<'_> {
    /// Returns the response if it is a success. `limit` is the timeout of each attempt.
    pub(crate) async fn send(
        &mut self,
        node: &DataNodeInfo,
        limit: Duration,
        request: impl Fn(OperationHeader) -> Request,
    ) -> io::Result<(Connection, Response)> {
        let client = self.client;
        let mut renewed = false;
        loop {
            let request = request(OperationHeader::new(&self.located, client.user()));
            match with_timeout(limit, client.datanodes().send(node, &request)).await? {
                (connection, response) if response.is_success() => {
                    return self.check_version(&response).await.map(|()| (connection, response));
                }
                (_, response) if renewed || !response.is_token_error() => return Err(malformed(response.message())),
                _ => renewed = true,
            }
            let located = client.locate_to_read(self.file, self.located.offset, 1).await;
            let mut located = located.map_err(|error| malformed(format!("cannot renew the block token: {error}")))?;
            self.located.token = located.swap_remove(0).token;
        }
    }

    /// An append and a truncation both give a replica a new generation stamp, and only the NameNode knows which it was.
    async fn check_version(&self, response: &Response) -> io::Result<()> {
        if response.read.is_some() && response.stamp != Some(self.located.block.stamp.0) {
            let located = self.client.locate_to_read(self.file, self.located.offset, 1).await;
            located.map_err(|error| malformed(format!("the replica has changed: {error}")))?;
        }
        Ok(())
    }
}
