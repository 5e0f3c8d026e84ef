//! The operations on extended attributes.

use dfs_hadoop_wire::webhdfs::{RemoteException, Request, Result};
use dfs_types::Error;
use dfs_types::calls::attributes::{GetXattrs, RemoveXattr, SetXattr};
use dfs_types::xattr::{Xattr, XattrEncoding, XattrFlag, XattrName};
use serde_json::{Value, json};

use crate::service::{Service, fresh_caller};

const NAME: &str = "xattr.name";

pub(super) async fn get(service: &Service, request: &Request) -> Result<Value> {
    let encoding: XattrEncoding = request.parsed("encoding", str::parse)?.unwrap_or_default();
    let names = request.all(NAME).iter().map(|text| name(text)).collect::<Result<_>>()?;
    let xattrs = service.client().xattrs(request.user(), &GetXattrs { path: request.path.clone(), names }).await?;
    let describe = |Xattr { name, value }: &Xattr| {
        let value = (!value.is_empty()).then(|| encoding.encode(value));
        json!({ "name": name.to_string(), "value": value })
    };
    Ok(json!({ "XAttrs": xattrs.iter().map(describe).collect::<Value>() }))
}

/// Clients expect the array inside a string.
pub(super) async fn list(service: &Service, request: &Request) -> Result<Value> {
    let xattrs =
        service.client().xattrs(request.user(), &GetXattrs { path: request.path.clone(), names: Vec::new() }).await?;
    let names: Value = xattrs.iter().map(|xattr| xattr.name.to_string()).collect();
    Ok(json!({ "XAttrNames": names.to_string() }))
}

pub(super) async fn set(service: &Service, request: &Request) -> Result<()> {
    let value = XattrEncoding::decode(request.text("xattr.value").unwrap_or_default());
    let value = value.map_err(|error| RemoteException::bad_parameter("xattr.value", error))?;
    let flags = request.set("flag", &["CREATE", "REPLACE"])?;
    let call = SetXattr {
        path: request.path.clone(),
        xattr: Xattr { name: name(request.required(NAME)?)?, value },
        flag: XattrFlag::allowing(flags.contains(&"CREATE"), flags.contains(&"REPLACE"))?,
    };
    service.client().set_xattr(fresh_caller(request.user()), call).await.map_err(refused_change)
}

pub(super) async fn remove(service: &Service, request: &Request) -> Result<()> {
    let call = RemoveXattr { path: request.path.clone(), name: name(request.required(NAME)?)? };
    service.client().remove_xattr(fresh_caller(request.user()), call).await.map_err(refused_change)
}

/// HDFS has a class for a missing attribute only when it is read.
fn refused_change(error: Error) -> RemoteException {
    if matches!(error, Error::NoSuchXattr { .. }) { RemoteException::io(error) } else { error.into() }
}

fn name(text: &str) -> Result<XattrName> {
    text.parse().map_err(|error| RemoteException::bad_parameter(NAME, error))
}
