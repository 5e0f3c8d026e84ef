//! The commands that create, rename and delete paths.

mod expunge;
mod mkdir;
mod mv;
mod rm;
mod rmdir;

pub(super) use self::expunge::Expunge;
pub(super) use self::mkdir::Mkdir;
pub(super) use self::mv::Mv;
pub(super) use self::rm::Rm;
pub(super) use self::rmdir::Rmdir;
