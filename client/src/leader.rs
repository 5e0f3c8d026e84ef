//! Leader discovery, among the configured NameNodes and the members that they list.

use std::collections::BTreeSet;
use std::time::Duration;

use dfs_net::http::Http;
use dfs_types::calls::members::{Introduce, Introduction};
use dfs_types::security::Identity;
use dfs_types::{Error, NameNodeId, Result};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout_at};
use url::Url;

/// A little more than an election takes.
const SEARCH_TIMEOUT: Duration = Duration::from_millis(2500);
const PROBE_INTERVAL: Duration = Duration::from_millis(50);
/// A paused or partitioned leader returns no error, so a call that takes this long checks who the leader is.
const LEADER_CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// Beyond this many discovered addresses, the oldest are dropped.
const MAX_DISCOVERED: usize = 16;

#[derive(Debug)]
pub(crate) struct NameNodes {
    http: Http,
    user: Identity,
    configured: Vec<Url>,
    discovered: Mutex<Vec<Url>>,
    leader: Mutex<Leader>,
    /// The end time and result of the last search. Calls that fail together share one search.
    search: tokio::sync::Mutex<Option<(Instant, Result<Leader>)>>,
}

#[derive(Debug, Clone)]
struct Leader {
    url: Url,
    /// Unknown while the address is only a guess.
    id: Option<NameNodeId>,
}

impl Leader {
    /// One NameNode may be known under two names.
    fn is(&self, other: &Self) -> bool {
        self.url == other.url || self.id == other.id
    }
}

impl NameNodes {
    pub(crate) fn new(configured: Vec<Url>, http: Http, user: Identity) -> Result<Self> {
        let invalid = |reason| Error::InvalidArgument { reason };
        if let Some(url) = configured.iter().find(|url| !matches!(url.scheme(), "http" | "https")) {
            return Err(invalid(format!("{url} is not a NameNode's address, which looks like http://127.0.0.1:9870")));
        }
        let url = configured.first().ok_or_else(|| invalid("a client needs a NameNode's address".to_owned()))?.clone();
        let leader = Mutex::new(Leader { url, id: None });
        Ok(Self { http, user, configured, discovered: Mutex::default(), leader, search: tokio::sync::Mutex::default() })
    }

    pub(crate) fn first(&self) -> &Url {
        &self.configured[0]
    }

    pub(crate) fn all(&self) -> Vec<Url> {
        self.configured.iter().chain(self.discovered.lock().iter()).cloned().collect()
    }

    fn has_several(&self) -> bool {
        self.configured.len() > 1 || !self.discovered.lock().is_empty()
    }

    /// Makes an attempt at the last known leader and, if that one no longer leads, another at its successor.
    pub(crate) async fn at_leader<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn(Url) -> F) -> Result<T> {
        match self.at_last_known(&attempt).await {
            Err(Error::NotLeader) => {}
            Err(Error::Unreachable { .. }) if self.has_several() => {}
            outcome => return outcome,
        }
        self.find().await?;
        self.at_last_known(&attempt).await
    }

    async fn at_last_known<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn(Url) -> F) -> Result<T> {
        let current = self.leader.lock().clone();
        tokio::select! {
            biased;
            outcome = attempt(current.url.clone()) => outcome,
            () = Box::pin(self.until_replaced(&current)), if self.has_several() => Err(Error::NotLeader),
        }
    }

    async fn until_replaced(&self, current: &Leader) {
        loop {
            sleep(LEADER_CHECK_INTERVAL).await;
            if self.find().await.is_ok_and(|leader| !leader.is(current)) {
                return;
            }
        }
    }

    async fn find(&self) -> Result<Leader> {
        let start = Instant::now();
        let mut last = self.search.lock().await;
        if let Some((_, found)) = last.as_ref().filter(|(ended, _)| *ended > start) {
            return found.clone();
        }
        let found = Box::pin(self.probe_all()).await;
        if let Ok(leader) = &found {
            *self.leader.lock() = leader.clone();
        }
        *last = Some((Instant::now(), found.clone()));
        found
    }

    /// Polls each NameNode independently, so that an unresponsive one does not delay the search.
    async fn probe_all(&self) -> Result<Leader> {
        let probe = async |url: Url, delay| {
            sleep(delay).await;
            (self.introduce(&url).await, url)
        };
        let mut probes: FuturesUnordered<_> = self.all().into_iter().map(|url| probe(url, Duration::ZERO)).collect();
        let deadline = Instant::now() + SEARCH_TIMEOUT;
        let mut answered = BTreeSet::new();
        let mut cause = "no answer came".to_owned();
        while let Ok(Some((answer, url))) = timeout_at(deadline, probes.next()).await {
            match answer {
                Ok(Introduction { id, leads, members, .. }) => {
                    let new_urls = self.discover(members.into_iter().map(|member| member.url));
                    if leads {
                        return Ok(Leader { url, id: Some(id) });
                    }
                    answered.insert(id);
                    probes.extend(new_urls.into_iter().map(|url| probe(url, Duration::ZERO)));
                    probes.push(probe(url, PROBE_INTERVAL));
                }
                Err(Error::Unreachable { reason, .. }) => cause = reason,
                Err(error @ (Error::Unauthenticated { .. } | Error::Forbidden { .. })) if probes.is_empty() => {
                    return Err(error);
                }
                Err(error) => cause = error.to_string(),
            }
        }
        Err(self.no_leader_error(answered.len(), cause))
    }

    fn no_leader_error(&self, answered: usize, cause: String) -> Error {
        let address = self.all().iter().map(|url| url.origin().ascii_serialization()).collect::<Vec<_>>().join(",");
        if answered == 0 {
            return Error::Unreachable { address, reason: cause };
        }
        let reason = format!("no NameNode leads, which takes a majority of them; {answered} answered at {address}");
        Error::TryAgain { reason }
    }

    pub(crate) async fn introduce(&self, url: &Url) -> Result<Introduction> {
        self.http.call(url, &self.http.caller(&self.user), &Introduce {}).await
    }

    /// Records `urls`, and returns those that were new.
    fn discover(&self, urls: impl Iterator<Item = Url>) -> Vec<Url> {
        let mut discovered = self.discovered.lock();
        let new_urls: Vec<Url> =
            urls.filter(|url| !self.configured.contains(url) && !discovered.contains(url)).collect();
        discovered.extend(new_urls.iter().cloned());
        let excess = discovered.len().saturating_sub(MAX_DISCOVERED);
        discovered.drain(..excess);
        new_urls
    }
}
