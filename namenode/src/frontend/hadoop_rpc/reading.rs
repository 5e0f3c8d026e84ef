//! The methods that return file status, listings and block locations.

use dfs_types::calls::namespace::{List, Listing, Locate};
use dfs_types::calls::repair::ReportCorrupt;
use dfs_types::files::FileStatus;
use dfs_types::{DfsPath, Error, Result};

use super::replies::{self, Flag, LocatedBlocks, Number, One, Status};
use super::{CallContext, invalid, requests};
use crate::service::FileLocations;

impl CallContext<'_> {
    pub(super) async fn file_info(&self, path: String) -> Result<One<Status>> {
        empty_if_not_found(self.status(&path).await.map(Status::from))
    }

    pub(super) async fn located_file_info(&self, path: String) -> Result<One<Status>> {
        let located = async {
            let path = self.path(&path).await?;
            match self.file_locations(path.clone(), 0, u64::MAX).await {
                Err(Error::IsADirectory { .. }) => {
                    self.service.client().status(self.user(), &path).await.map(Status::from)
                }
                found => found.map(|(status, map)| Status { locations: Some(map.into()), ..status.into() }),
            }
        };
        empty_if_not_found(located.await)
    }

    pub(super) async fn listing(&self, request: requests::Listing) -> Result<One<replies::Listing>> {
        empty_if_not_found(self.page(request).await)
    }

    pub(super) async fn block_locations(&self, range: requests::Range) -> Result<One<LocatedBlocks>> {
        let (_, map) = self.file_locations(self.path(&range.path).await?, range.offset, range.length).await?;
        Ok(LocatedBlocks::from(map).into())
    }

    pub(super) async fn block_size(&self, path: String) -> Result<Number> {
        Ok(Number { value: self.file(&path).await?.block_size })
    }

    pub(super) async fn is_closed(&self, path: String) -> Result<Flag> {
        Ok((!self.file(&path).await?.open).into())
    }

    pub(super) async fn report_bad_blocks(&self, request: requests::BadBlocks) -> Result<()> {
        for requests::BadBlock { block, nodes } in request.blocks {
            for node in nodes.iter().filter_map(|node| node.id.parse()) {
                self.service
                    .datanode()
                    .report_corrupt(self.caller(), self.http, ReportCorrupt { block: block.block(), node })
                    .await?;
            }
        }
        Ok(())
    }

    pub(super) async fn status(&self, path: &str) -> Result<FileStatus> {
        self.service.client().status(self.user(), &self.path(path).await?).await
    }

    async fn file(&self, path: &str) -> Result<FileStatus> {
        let status = self.status(path).await?;
        if status.is_dir() { Err(Error::IsADirectory { path: status.path }) } else { Ok(status) }
    }

    pub(super) async fn file_locations(
        &self,
        path: DfsPath,
        offset: u64,
        length: u64,
    ) -> Result<(FileStatus, FileLocations)> {
        let range = Locate { path, id: None, offset, length, near: None };
        self.service.client().file_locations(self.user(), self.peer.ip, &range).await
    }

    async fn page(&self, request: requests::Listing) -> Result<replies::Listing> {
        let after = String::from_utf8(request.after).map_err(|_| invalid("a name must be UTF-8"))?;
        let call = List { path: self.path(&request.path).await?, after: Some(after) };
        let (Listing { entries, remaining }, maps) = if request.with_locations {
            self.service.client().list_with_blocks(self.user(), self.peer.ip, &call).await?
        } else {
            (self.service.client().list(self.user(), &call).await?, Vec::new())
        };
        let mut maps = maps.into_iter();
        let entry = |status: FileStatus| Status {
            name: if status.path == call.path { Vec::new() } else { status.path.name().into() },
            locations: maps.next().filter(|_| !status.is_dir()).map(LocatedBlocks::from),
            ..status.into()
        };
        let remaining = remaining.min(i32::MAX as u64) as u32;
        Ok(replies::Listing { entries: entries.into_iter().map(entry).collect(), remaining })
    }
}

/// These methods report a missing path with an empty response.
fn empty_if_not_found<M: prost::Message + Default>(found: Result<M>) -> Result<One<M>> {
    match found {
        Err(Error::NotFound { .. }) => Ok(One { value: None }),
        found => found.map(One::from),
    }
}
