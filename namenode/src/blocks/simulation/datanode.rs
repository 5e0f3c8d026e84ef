//! A model of a DataNode's disk and of its calls to the NameNode. It guarantees only what the protocol does.

use std::collections::{BTreeMap, BTreeSet};

use dfs_types::blocks::{Block, DataNodeInfo};
use dfs_types::calls::datanode::{
    Heartbeat, InvalidateCommand, RecoverCommand, Register, Replica, ReplicaState, ReplicateCommand, ReportReplicas,
    Session,
};
use dfs_types::cluster::Usage;
use dfs_types::{BlockId, DataNodeId, RequestId};
use uuid::Uuid;

use super::World;
use super::network::{Call, Message, Packet, Reply};

const CAPACITY: u64 = 1 << 30;
/// Small, so that full reports take several pages.
const PAGE: usize = 8;
/// How many steps a node waits for an answer before it repeats its call.
const TIMEOUT: u64 = 2;

#[derive(Debug, Clone, Copy)]
pub(super) struct Stored {
    pub(super) block: Block,
    pub(super) state: ReplicaState,
    pub(super) damaged: bool,
}

pub(super) struct DataNode {
    pub(super) info: DataNodeInfo,
    pub(super) is_up: bool,
    pub(super) disk: BTreeMap<BlockId, Stored>,
    /// Replicas that were lost without a command, and that the NameNode may still count.
    pub(super) lost: BTreeSet<BlockId>,
    pub(super) memory: Memory,
    calls: u64,
}

/// What a node forgets when it crashes or registers again.
#[derive(Default)]
pub(super) struct Memory {
    pub(super) session: Option<Session>,
    /// Its registration or heartbeat, and its report.
    control: Option<PendingCall>,
    report: Option<PendingCall>,
    has_reported: bool,
    pub(super) changed: BTreeSet<BlockId>,
    pub(super) deletions: Vec<InvalidateCommand>,
    /// Deletions that are done, and those of them that are in the report under way.
    pub(super) deleted: BTreeSet<BlockId>,
    being_reported: usize,
    pub(super) copies: Vec<ReplicateCommand>,
    pub(super) recoveries: Vec<RecoverCommand>,
}

struct PendingCall {
    request: RequestId,
    call: Call,
    repeat_at: u64,
}

/// A node's place in [`World::nodes`].
pub(super) fn number(id: DataNodeId) -> usize {
    id.0.as_u128() as usize
}

impl DataNode {
    pub(super) fn new(number: usize, rack: usize) -> Self {
        let info = DataNodeInfo {
            id: DataNodeId(Uuid::from_u128(number as u128)),
            host: format!("node-{number}"),
            ip: [10, 0, (number / 256) as u8, number as u8].into(),
            data_port: 9866,
            http_port: 9864,
            rack: format!("/rack-{rack}"),
        };
        Self { info, is_up: true, disk: BTreeMap::new(), lost: BTreeSet::new(), memory: Memory::default(), calls: 0 }
    }

    pub(super) fn crash(&mut self) {
        (self.is_up, self.memory) = (false, Memory::default());
        for replica in self.disk.values_mut().filter(|replica| replica.state == ReplicaState::BeingWritten) {
            replica.state = ReplicaState::AwaitingRecovery;
        }
    }

    pub(super) fn new_request(&mut self) -> RequestId {
        self.calls += 1;
        RequestId { client: self.info.id.0, call: self.calls }
    }

    pub(super) fn awaits_commands(&self, request: RequestId) -> bool {
        self.memory.control.as_ref().is_some_and(|pending| pending.request == request)
    }

    pub(super) fn receive(&mut self, request: RequestId, reply: Reply) {
        let memory = &mut self.memory;
        let is_it = |pending: &mut PendingCall| pending.request == request;
        let Some(pending) = memory.control.take_if(is_it).or_else(|| memory.report.take_if(is_it)) else { return };
        match (pending.call, reply) {
            (_, Reply::MustRegister) => *memory = Memory::default(),
            (_, Reply::Registered(session)) => {
                (memory.session, memory.changed) = (Some(session), self.disk.keys().copied().collect());
                self.lost.clear();
            }
            (_, Reply::Commands(commands)) => {
                memory.deletions.extend(commands.delete);
                memory.copies.extend(commands.copy);
                memory.recoveries.extend(commands.recover);
            }
            (Call::Report(report), Reply::Accepted) => {
                (memory.has_reported, memory.being_reported) = (memory.has_reported || !report.more_pages, 0);
                self.lost.retain(|block| memory.changed.contains(block));
            }
            (call, reply) => panic!("{call:?} got {reply:?}"),
        }
    }

    fn control_call(&self) -> Call {
        let used = self.disk.values().map(|replica| replica.block.length).sum();
        let usage = Usage {
            capacity: CAPACITY,
            used,
            remaining: CAPACITY - used,
            replicas: self.disk.len() as u64,
            deletions: (self.memory.deletions.len() + self.memory.deleted.len() + self.memory.being_reported) as u64,
            ..Usage::default()
        };
        match self.memory.session {
            Some(session) => Call::Heartbeat(Heartbeat { session, usage }),
            None => {
                Call::Register(Register { info: self.info.clone(), cluster: None, usage, version: Default::default() })
            }
        }
    }

    fn report_call(&mut self) -> Option<Call> {
        let memory = &mut self.memory;
        let session = memory.session.filter(|_| !memory.has_reported || !memory.changed.is_empty())?;
        let (mut held, mut deleted) = (Vec::new(), Vec::new());
        let page = if memory.has_reported { usize::MAX } else { PAGE };
        for block in std::iter::from_fn(|| memory.changed.pop_first()).take(page) {
            memory.being_reported += usize::from(memory.deleted.remove(&block));
            match self.disk.get(&block) {
                Some(&Stored { block, state, .. }) => held.push(Replica { block, state }),
                None => deleted.push(block),
            }
        }
        Some(Call::Report(ReportReplicas { session, held, deleted, more_pages: !memory.changed.is_empty() }))
    }

    fn ask(&mut self, call: Call) -> PendingCall {
        PendingCall { request: self.new_request(), call, repeat_at: 0 }
    }
}

impl World {
    /// Sends a node's next heartbeat and report, or repeats those that got no answer.
    pub(super) fn send_calls(&mut self, number: usize) {
        let node = &mut self.nodes[number];
        if node.memory.control.is_none() {
            node.memory.control = Some(node.ask(node.control_call()));
        }
        if node.memory.report.is_none() {
            node.memory.report = node.report_call().map(|call| node.ask(call));
        }
        let mut packets = Vec::new();
        for pending in node.memory.report.iter_mut().chain(&mut node.memory.control) {
            if pending.repeat_at <= self.step {
                pending.repeat_at = self.step + TIMEOUT;
                packets.push(Packet {
                    node: number,
                    request: pending.request,
                    message: Message::Call(pending.call.clone()),
                });
            }
        }
        packets.into_iter().for_each(|packet| self.send(packet));
    }

    /// Sends a call that is not repeated if it is lost.
    pub(super) fn send_once(&mut self, node: usize, call: Call) {
        let request = self.nodes[node].new_request();
        self.send(Packet { node, request, message: Message::Call(call) });
    }

    pub(super) fn store(&mut self, node: usize, block: Block, state: ReplicaState) {
        self.nodes[node].disk.insert(block.id, Stored { block, state, damaged: false });
        self.nodes[node].memory.changed.insert(block.id);
        self.ever_stored_on.entry(block.id).or_default().insert(node);
    }
}
