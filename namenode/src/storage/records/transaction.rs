//! The record of a transaction.

use std::{fmt, io};

use bytes::Bytes;
use prost::Message;

use super::mutation::MutationRecord;
use super::reply::Reply;
use super::unreadable;
use crate::namespace::Transaction;

#[derive(Clone, PartialEq, Message)]
struct TransactionRecord {
    #[prost(uint64, tag = "1")]
    at: u64,
    #[prost(message, repeated, tag = "2")]
    mutations: Vec<MutationRecord>,
    #[prost(uint64, tag = "3")]
    replies_to_evict: u64,
    #[prost(message, optional, tag = "4")]
    reply: Option<Reply>,
    #[prost(uint64, tag = "5")]
    clients_to_forget: u64,
}

/// A transaction as Raft holds it. The leader encodes it once, so every member stores and applies the same bytes.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct EncodedTransaction(pub(crate) Bytes);

impl EncodedTransaction {
    pub(crate) fn new(Transaction { at, mutations, replies_to_evict, clients_to_forget, reply }: Transaction) -> Self {
        let mutations = mutations.into_iter().map(Into::into).collect();
        let reply = reply.map(|(request, outcome)| Reply::new(request, outcome));
        let (replies_to_evict, clients_to_forget) = (replies_to_evict as u64, clients_to_forget as u64);
        Self(TransactionRecord { at, mutations, replies_to_evict, clients_to_forget, reply }.encode_to_vec().into())
    }

    pub(crate) fn decode(&self) -> io::Result<Transaction> {
        let TransactionRecord { at, mutations, replies_to_evict, clients_to_forget, reply } =
            Message::decode(&*self.0).map_err(unreadable)?;
        let mutations = mutations.into_iter().map(TryInto::try_into).collect::<io::Result<_>>()?;
        Ok(Transaction {
            at,
            mutations,
            replies_to_evict: replies_to_evict as usize,
            clients_to_forget: clients_to_forget as usize,
            reply: reply.map(Reply::into_parts).transpose()?,
        })
    }
}

impl fmt::Display for EncodedTransaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a transaction of {} bytes", self.0.len())
    }
}
