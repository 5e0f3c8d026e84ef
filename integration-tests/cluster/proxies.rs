//! Putting fault proxies between a cluster's processes.

use super::{Cluster, Process};
use crate::proxy::{ADVERTISED, Proxy};
use crate::wait::wait_until;

impl Cluster {
    /// Restarts a DataNode, a worker or the scheduler so that everybody reaches its ports through the proxy.
    pub(crate) fn proxy_in_front_of(&mut self, name: &str) -> Proxy {
        let proxy = Proxy::in_front_of(&self.process(name).addresses());
        self.reconfigure(name, |process| process.command.extend(["--advertise".to_owned(), ADVERTISED.to_string()]));
        if self.process(name).role == "datanode" {
            wait_until("it has registered", || self.datanode_report(name)["host"] == ADVERTISED.to_string());
        }
        proxy
    }

    /// Restarts a server so that its calls to the only NameNode pass through the proxy.
    pub(crate) fn proxy_to_namenode(&mut self, name: &str) -> Proxy {
        let proxy = Proxy::to(self.process("namenode-0").addresses()[0]);
        self.reconfigure(name, |process| {
            let flag = process.command.iter().position(|word| word == "--namenode").unwrap();
            process.command[flag + 1] = proxy.url();
        });
        proxy
    }

    fn reconfigure(&mut self, name: &str, change: impl FnOnce(&mut Process)) {
        self.kill(name);
        change(self.manifest.processes.iter_mut().find(|process| process.name == name).unwrap());
        self.restart(name);
    }
}
