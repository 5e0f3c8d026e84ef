//! Extended attributes, and the messages of Hadoop's `xattr.proto`.

use dfs_types::Result;
use dfs_types::calls::attributes::{GetXattrs, RemoveXattr, SetXattr};
use dfs_types::xattr::{Xattr, XattrFlag, XattrName, XattrNamespace};
use prost::Message;

use super::replies::Many;
use super::{CallContext, invalid};

const CREATE: u32 = 1;
const REPLACE: u32 = 2;

#[derive(Message)]
pub(super) struct Attribute {
    #[prost(uint32, required, tag = "1")]
    namespace: u32,
    #[prost(string, required, tag = "2")]
    key: String,
    #[prost(bytes = "vec", optional, tag = "3")]
    value: Option<Vec<u8>>,
}

#[derive(Message)]
pub(super) struct SetRequest {
    #[prost(string, required, tag = "1")]
    path: String,
    #[prost(message, required, tag = "2")]
    attribute: Attribute,
    #[prost(uint32, required, tag = "3")]
    flags: u32,
}

#[derive(Message)]
pub(super) struct GetRequest {
    #[prost(string, required, tag = "1")]
    path: String,
    /// None asks for all.
    #[prost(message, repeated, tag = "2")]
    attributes: Vec<Attribute>,
}

impl Attribute {
    fn name(&self) -> Result<XattrName> {
        match XattrNamespace::ALL.get(self.namespace as usize) {
            Some(&namespace) if !self.key.is_empty() => Ok(XattrName { namespace, key: self.key.clone() }),
            _ => Err(invalid("an extended attribute needs a known namespace and a name")),
        }
    }
}

impl From<Xattr> for Attribute {
    fn from(Xattr { name, value }: Xattr) -> Self {
        Self { namespace: name.namespace as u32, key: name.key, value: (!value.is_empty()).then_some(value) }
    }
}

impl CallContext<'_> {
    pub(super) async fn set_xattr(&self, SetRequest { path, attribute, flags }: SetRequest) -> Result<()> {
        let xattr = Xattr { name: attribute.name()?, value: attribute.value.unwrap_or_default() };
        let flag = XattrFlag::allowing(flags & CREATE != 0, flags & REPLACE != 0)?;
        self.service.client().set_xattr(self.caller(), SetXattr { path: self.path(&path).await?, xattr, flag }).await
    }

    pub(super) async fn remove_xattr(&self, SetRequest { path, attribute, .. }: SetRequest) -> Result<()> {
        let call = RemoveXattr { path: self.path(&path).await?, name: attribute.name()? };
        self.service.client().remove_xattr(self.caller(), call).await
    }

    pub(super) async fn xattrs(&self, GetRequest { path, attributes }: GetRequest) -> Result<Many<Attribute>> {
        let names = attributes.iter().map(Attribute::name).collect::<Result<_>>()?;
        let found =
            self.service.client().xattrs(self.user(), &GetXattrs { path: self.path(&path).await?, names }).await?;
        Ok(Many { values: found.into_iter().map(Attribute::from).collect() })
    }

    pub(super) async fn xattr_names(&self, path: String) -> Result<Many<Attribute>> {
        let mut all = self.xattrs(GetRequest { path, attributes: Vec::new() }).await?;
        all.values.iter_mut().for_each(|attribute| attribute.value = None);
        Ok(all)
    }
}
