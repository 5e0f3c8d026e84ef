//! Killing, pausing, restarting and adding a cluster's processes.

use std::io::{BufRead, BufReader};

use rustix::process::Signal;
use serde_json::Value;

use super::{Cluster, Process};
use crate::command::dfs;
use crate::http;
use crate::wait::wait_until;

impl Cluster {
    /// Sends SIGKILL, and waits until the process is gone.
    pub(crate) fn kill(&mut self, name: &str) {
        let pid = self.process(name).pid;
        self.process(name).signal(Signal::KILL);
        match self.unsupervised.iter_mut().rfind(|(_, running)| running.pid() == pid) {
            Some((_, running)) => drop(running.wait()),
            None => {
                wait_until("the death is reported", || self.up.stderr().contains(&format!("{name} (pid {pid}) ended")))
            }
        }
        self.reserved_ports.insert(name.to_owned(), self.process(name).reserve_ports());
    }

    /// Sends SIGSTOP. The process's ports stay open, but nothing answers.
    pub(crate) fn pause(&self, name: &str) {
        self.process(name).signal(Signal::STOP);
    }

    pub(crate) fn resume(&self, name: &str) {
        self.process(name).signal(Signal::CONT);
    }

    /// Runs a killed process's command from `cluster.json`, and waits until it answers.
    pub(crate) fn restart(&mut self, name: &str) {
        self.restart_with(name, &[], &[]);
    }

    /// Restarts it with more flags and variables, this once.
    pub(crate) fn restart_with(&mut self, name: &str, flags: &[&str], env: &[(&str, &str)]) {
        let process = self.manifest.processes.iter_mut().find(|process| process.name == name).unwrap();
        let words: Vec<_> = process.command[1..].iter().map(String::as_str).chain(flags.iter().copied()).collect();
        let start = || dfs(&words).envs(&self.env).envs(env).spawn();
        let mut running = start();
        wait_until("the process answers", || {
            if running.has_ended() {
                // Another test may have taken a port in the moment before it was reserved, and will give it back.
                let log = running.stderr();
                assert!(log.contains("Address already in use"), "{name} did not start again: {log}");
                running = start();
            }
            http::try_request("GET", &process.url(), &[], b"").is_ok()
        });
        process.pid = running.pid();
        self.unsupervised.push((name.to_owned(), running));
    }

    /// Starts one more DataNode, with no worker, waits until it is live, and gives its name. It keeps `flags`, such as
    /// `--rack` or further `--dir`s, across restarts.
    pub(crate) fn add_datanode(&mut self, flags: &[&str]) -> String {
        let name = format!("datanode-{}", self.processes("datanode").len());
        let dir = self.dir().join(&name);
        let words = [&["datanode", "--dir", dir.to_str().unwrap(), "--namenode", self.url()], flags].concat();
        let free_ports = ["--supervised", "--listen", "127.0.0.1:0", "--data-listen", "127.0.0.1:0"];
        let (mut running, stdin, stdout) = dfs(&[&words[..], &free_ports].concat()).envs(&self.env).spawn_piped();
        running.hold_open(stdin);
        let line = BufReader::new(stdout).lines().next().unwrap_or_else(|| panic!("{}", running.stderr())).unwrap();
        let report: Value = serde_json::from_str(&line).unwrap();
        let bound = report["Ok"]["addresses"].as_object().expect(&line);
        let ports = bound.iter().flat_map(|(flag, address)| [flag.as_str(), address.as_str().unwrap()]);
        let command = ["dfs"].into_iter().chain(words).chain(ports).map(str::to_owned).collect();
        let pid = running.pid();
        self.manifest.processes.push(Process { role: "datanode".to_owned(), name: name.clone(), pid, dir, command });
        self.unsupervised.push((name.clone(), running));
        wait_until("the new DataNode is live", || self.datanode_report(&name)["live"] == true);
        name
    }

    /// A DataNode's entry in the cluster report, or null if it has none.
    pub(crate) fn datanode_report(&self, name: &str) -> Value {
        let url = self.process(name).url();
        let is_it = |node: &&Value| url.ends_with(&format!(":{}", node["http_port"]));
        self.get("/api/v1/cluster")["datanodes"].as_array().unwrap().iter().find(is_it).cloned().unwrap_or_default()
    }

    /// Sends SIGKILL to every process at once, and waits until all are gone.
    pub(crate) fn kill_all(&mut self) {
        // Pause the parent first, so that it neither reaps a child, which would free its pid, nor cleans up.
        self.up.signal(Signal::STOP);
        let running: Vec<_> = self.manifest.processes.iter().filter(|process| process.is_running()).collect();
        running.iter().for_each(|process| process.signal(Signal::KILL));
        self.up.signal(Signal::KILL);
        self.up.wait();
        self.unsupervised.iter_mut().for_each(|(_, running)| drop(running.wait()));
        wait_until("every process is gone", || !running.iter().any(|process| process.is_running()));
    }
}
