//! Finding, linking and unlinking inodes. Callers check permissions and quotas.

use dfs_types::{ClusterId, DfsPath, Error, InodeId, Result};

use super::children::{Children, Position};
use super::content_summary::ContentSummary;
use super::inode::{Body, File, Inode};
use super::{Author, DIRECTORY_MODE, Namespace, ROOT, SUPERGROUP};

/// The parent of the root, and of an inode that has left the tree.
const NO_PARENT: InodeId = InodeId(0);

impl Namespace {
    pub(super) fn format(&mut self, cluster: ClusterId, author: Author) {
        if self.metadata.cluster.is_none() {
            self.metadata.cluster = Some(cluster);
            self.allocate(NO_PARENT, DIRECTORY_MODE, Body::directory(), author);
        }
    }

    pub(super) fn inode(&self, id: InodeId) -> &Inode {
        self.inodes.get(id.0).expect("the tree refers only to inodes that exist")
    }

    pub(super) fn inode_mut(&mut self, id: InodeId) -> &mut Inode {
        self.inodes.get_mut(id.0).expect("the tree refers only to inodes that exist")
    }

    pub(super) fn file(&self, id: InodeId) -> &File {
        self.inode(id).file().expect("the inode was found to be a file")
    }

    pub(super) fn file_mut(&mut self, id: InodeId) -> &mut File {
        match &mut self.inode_mut(id).body {
            Body::File(file) => file,
            Body::Directory(_) => unreachable!("inode {id} was found to be a file"),
        }
    }

    fn children_mut(&mut self, id: InodeId) -> &mut Children {
        match &mut self.inode_mut(id).body {
            Body::Directory(directory) => &mut directory.children,
            Body::File(_) => unreachable!("inode {id} was found to be a directory"),
        }
    }

    pub(super) fn is_dir(&self, id: InodeId) -> bool {
        self.inode(id).children().is_some()
    }

    pub(super) fn has_children(&self, id: InodeId) -> bool {
        self.entries(id).next().is_some()
    }

    /// A file has none.
    pub(super) fn entries(&self, id: InodeId) -> impl Iterator<Item = InodeId> {
        self.inode(id).children().into_iter().flat_map(|children| children.iter_from(Position::default()))
    }

    /// An inode, if it exists, and each directory above it.
    pub(super) fn self_and_ancestors(&self, mut id: InodeId) -> impl Iterator<Item = InodeId> {
        std::iter::from_fn(move || {
            let current = id;
            id = self.inodes.get(current.0)?.parent;
            Some(current)
        })
    }

    /// Whether an inode is neither freed nor waiting to be.
    pub(super) fn is_in_tree(&self, id: InodeId) -> bool {
        self.self_and_ancestors(id).last() == Some(ROOT)
    }

    /// Where `name` is or would go in `dir`, and the inode with that name. A file has no entries.
    pub(super) fn search(&self, dir: InodeId, name: &str) -> (Position, Option<InodeId>) {
        let compare = |child| self.inode(child).name.as_bytes().cmp(name.as_bytes());
        self.inode(dir).children().map(|children| children.search(compare)).unwrap_or_default()
    }

    /// Resolves `path` without checking permissions.
    pub(super) fn find(&self, path: &DfsPath) -> Option<InodeId> {
        path.names().try_fold(ROOT, |dir, name| self.search(dir, name).1)
    }

    /// An inode's current path. If it was deleted, the error names `known_as`.
    pub(crate) fn path_of(&self, mut id: InodeId, known_as: &DfsPath) -> Result<DfsPath> {
        let mut names = Vec::new();
        while id != ROOT {
            let inode = self.inodes.get(id.0).ok_or_else(|| Error::NotFound { path: known_as.clone() })?;
            names.push(inode.name.as_str());
            id = inode.parent;
        }
        names.reverse();
        format!("/{}", names.join("/")).parse()
    }

    /// Makes an entry in `dir`, under a name that is free. It belongs to its author and to the directory's group.
    pub(super) fn add(&mut self, dir: InodeId, name: &str, mode: u16, body: Body, author: Author) -> InodeId {
        let id = self.allocate(dir, mode, body, author);
        self.link(id, dir, name, author);
        id
    }

    fn allocate(&mut self, parent: InodeId, mode: u16, body: Body, Author { user, at }: Author) -> InodeId {
        let id = self.metadata.next_inode;
        self.metadata.next_inode.0 += 1;
        self.metadata.directories += u64::from(matches!(body, Body::Directory(_)));
        let owner = self.metadata.principals.intern(&user.name);
        let group =
            self.inodes.get(parent.0).map_or_else(|| self.metadata.principals.intern(SUPERGROUP), |dir| dir.group);
        let modified = at.into();
        let accessed = if matches!(body, Body::File(_)) { modified } else { 0.into() };
        self.inodes.insert(id.0, Inode { parent, name: "".into(), owner, group, mode, modified, accessed, body });
        id
    }

    pub(super) fn link(&mut self, id: InodeId, dir: InodeId, name: &str, author: Author) {
        let (position, taken) = self.search(dir, name);
        assert_eq!(taken, None, "{name:?} was found to be free");
        let inode = self.inode_mut(id);
        inode.parent = dir;
        inode.name = name.into();
        self.children_mut(dir).insert(position, id);
        self.add_to_ancestors(id, self.content_summary(id));
        self.inode_mut(dir).modified = author.at.into();
    }

    pub(super) fn unlink(&mut self, id: InodeId, author: Author) {
        let inode = self.inode(id);
        let dir = inode.parent;
        let (position, found) = self.search(dir, inode.name.as_str());
        assert_eq!(found, Some(id), "an inode is listed in its parent");
        self.children_mut(dir).remove(position);
        self.add_to_ancestors(id, ContentSummary::default() - self.content_summary(id));
        self.inode_mut(dir).modified = author.at.into();
        self.inode_mut(id).parent = NO_PARENT;
    }

    /// Unlinks a subtree at once. Its inodes and blocks are freed later, in batches.
    pub(super) fn delete_subtree(&mut self, id: InodeId, author: Author) {
        self.unlink(id, author);
        self.metadata.pending_deletes.push(id);
    }
}
