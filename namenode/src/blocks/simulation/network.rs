//! Carries calls and answers. While faults are enabled it loses, repeats and delays them, and so reorders them too.

use std::collections::BTreeMap;

use dfs_types::RequestId;
use dfs_types::blocks::Block;
use dfs_types::calls::datanode::{Heartbeat, Register, ReportReplicas, ReportReply, Session};
use dfs_types::calls::repair::{CommitRecovery, CopyFailed, ReportCorrupt};

use super::World;
use crate::blocks::Commands;
use crate::namespace::Change;
use crate::state::State;

/// Longer than a node takes to die.
const MAX_DELAY: u64 = 15;

#[derive(Debug, Clone)]
pub(super) enum Call {
    Register(Register),
    Heartbeat(Heartbeat),
    Report(ReportReplicas),
    Corrupt(ReportCorrupt),
    CopyFailed(CopyFailed),
    Recovered(CommitRecovery),
}

#[derive(Debug, Clone)]
pub(super) enum Reply {
    Registered(Session),
    Commands(Commands),
    Accepted,
    MustRegister,
}

#[derive(Debug, Clone)]
pub(super) enum Message {
    Call(Call),
    Reply(Reply),
}

#[derive(Debug, Clone)]
pub(super) struct Packet {
    pub(super) node: usize,
    pub(super) request: RequestId,
    pub(super) message: Message,
}

#[derive(Default)]
pub(super) struct Network {
    /// By the step at which they arrive, and then as they were sent.
    packets: BTreeMap<(u64, u64), Packet>,
    sent: u64,
}

impl Network {
    pub(super) fn packets(&self) -> impl Iterator<Item = &Packet> {
        self.packets.values()
    }
}

impl World {
    pub(super) fn send(&mut self, packet: Packet) {
        match self.random.u32(..20) {
            0 if self.faults_enabled => {}
            1..=3 if self.faults_enabled => {
                self.post(packet.clone(), MAX_DELAY);
                self.post(packet, 0);
            }
            4 if self.faults_enabled => self.post(packet, MAX_DELAY),
            _ => self.post(packet, 0),
        }
    }

    fn post(&mut self, packet: Packet, longest_delay: u64) {
        self.network.sent += 1;
        self.network.packets.insert((self.step + self.random.u64(..=longest_delay), self.network.sent), packet);
    }

    pub(super) fn deliver(&mut self) {
        while let Some(entry) = self.network.packets.first_entry().filter(|entry| entry.key().0 <= self.step) {
            let Packet { node, request, message } = entry.remove();
            match message {
                Message::Reply(reply) => self.nodes[node].receive(request, reply),
                Message::Call(call) => {
                    let message = Message::Reply(self.serve(call, request));
                    self.send(Packet { node, request, message });
                }
            }
        }
    }

    fn serve(&mut self, call: Call, request: RequestId) -> Reply {
        let (State { namespace, blocks, .. }, now) = (&mut self.namenode.state, self.namenode.now);
        match call {
            Call::Register(Register { info, usage, .. }) => {
                return Reply::Registered(blocks.register(info, usage, namespace, now).unwrap());
            }
            Call::Heartbeat(heartbeat) => {
                return blocks
                    .heartbeat(&heartbeat, request, namespace, now)
                    .map_or(Reply::MustRegister, Reply::Commands);
            }
            Call::Report(report) if blocks.report(&report, request, namespace, now) == ReportReply::Register => {
                return Reply::MustRegister;
            }
            Call::Report(_) => {}
            Call::Corrupt(report) => blocks.report_corrupt(&report, namespace),
            Call::CopyFailed(failure) => blocks.copy_failed(&failure, namespace, now),
            Call::Recovered(CommitRecovery { block, .. }) => {
                let may_commit =
                    blocks.safe_mode(namespace).is_none() && blocks.check_recovered(block, namespace).is_ok();
                if may_commit && self.namenode.edit(Change::CommitRecovery { block }).is_ok() {
                    self.note_recovered(block);
                }
            }
        }
        Reply::Accepted
    }

    fn note_recovered(&mut self, block: Block) {
        if block.length > 0 {
            self.count_event("recovered");
        } else if let Some(file) = self.files.iter().position(|(_, id)| *id == block.id) {
            assert!(self.abandoned.contains(&block.id), "block {} was dropped with its flushed bytes", block.id);
            self.files.swap_remove(file);
            self.count_event("given up by the operator");
        }
    }
}
