//! Real `dfs` processes, driven from outside as a user would drive them.

mod certificates;
mod cluster;
mod command;
mod http;
mod mounts;
mod proxy;
mod wait;

mod browsing;
mod chaos;
mod durability;
mod failover;
mod full_disk;
mod healing;
mod installation;
mod jobs;
mod layering;
mod monitoring;
mod namespace;
mod replication;
mod security;
mod servers;
mod shell;
mod slow_peers;
mod stored;
mod up;
mod webhdfs;
mod writes;
