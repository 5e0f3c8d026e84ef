//! The front ends: our own JSON calls, Hadoop's RPC and WebHDFS. Each only translates to calls of `service`.

mod hadoop;
pub(crate) mod hadoop_rpc;
pub(crate) mod http;
pub(crate) mod leader_proxy;
pub(crate) mod webhdfs;
