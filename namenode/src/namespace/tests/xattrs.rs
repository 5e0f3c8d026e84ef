//! What the model leaves out: who may read extended attributes, and how many there may be.

use dfs_types::calls::attributes::{GetXattrs, SetMode};
use dfs_types::xattr::MAX_XATTRS;

use super::*;
use crate::fixture::user;

fn names(cluster: &Fixture, user: &User, asked: &[&str]) -> Result<Vec<String>, Error> {
    let call = GetXattrs { path: path("/f"), names: asked.iter().map(|name| name.parse().unwrap()).collect() };
    Ok(cluster.state.namespace.get_xattrs(&call, user)?.iter().map(|xattr| xattr.name.to_string()).collect())
}

#[test]
fn readers_of_a_file_see_its_user_attributes_and_only_superusers_its_trusted_ones() {
    let (mut cluster, bob, root) = (Fixture::new(), user("bob"), superuser("root"));
    cluster.write("/f", &[]);
    for name in ["user.b", "trusted.t", "user.a"] {
        cluster.edit(set_xattr("/f", name, XattrFlag::Create)).unwrap();
    }
    assert_eq!(names(&cluster, &root, &[]).unwrap(), ["user.a", "user.b", "trusted.t"]);
    assert_eq!(names(&cluster, &bob, &[]).unwrap(), ["user.a", "user.b"]);
    assert_eq!(names(&cluster, &bob, &["user.b", "user.b"]).unwrap(), ["user.b"]);
    assert!(matches!(names(&cluster, &bob, &["user.a", "user.c"]), Err(Error::NoSuchXattr { .. })));
    assert!(matches!(names(&cluster, &bob, &["trusted.t"]), Err(Error::PermissionDenied { .. })));
    assert!(matches!(names(&cluster, &root, &["raw.r"]), Err(Error::PermissionDenied { .. })));

    cluster.edit(Change::SetMode(SetMode { path: path("/f"), mode: 0o622 })).unwrap();
    assert!(matches!(names(&cluster, &bob, &[]), Err(Error::PermissionDenied { .. })));
}

#[test]
fn a_file_at_the_limit_can_have_attributes_replaced_but_not_added() {
    let mut cluster = Fixture::new();
    cluster.write("/f", &[]);
    for n in 0..MAX_XATTRS {
        cluster.edit(set_xattr("/f", &format!("user.{n}"), XattrFlag::Create)).unwrap();
    }
    let one_more = cluster.edit(set_xattr("/f", "trusted.more", XattrFlag::CreateOrReplace));
    assert_eq!(one_more, Err(Error::TooManyXattrs { path: path("/f") }));
    cluster.edit(set_xattr("/f", "user.0", XattrFlag::CreateOrReplace)).unwrap();
}
