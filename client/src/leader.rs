//! Finding the NameNode that leads, among those that the client was given and those that they name.

use std::collections::BTreeSet;
use std::time::Duration;

use dfs_protocol::calls::members::{Introduce, Introduction};
use dfs_protocol::http::Http;
use dfs_protocol::security::Identity;
use dfs_protocol::{Error, NameNodeId, Result};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout_at};
use url::Url;

/// A little more than an election takes.
const SEARCH_TIME: Duration = Duration::from_millis(2500);
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(50);
/// A leader that is paused or cut off refuses nothing, so a call that takes this long asks whether it still leads.
const SUSPICIOUS: Duration = Duration::from_millis(500);
/// Of the addresses that are learnt, the oldest make way beyond this many.
const MAX_LEARNT: usize = 16;

#[derive(Debug)]
pub(crate) struct NameNodes {
    http: Http,
    user: Identity,
    given: Vec<Url>,
    learnt: Mutex<Vec<Url>>,
    leader: Mutex<Leader>,
    /// When the last search ended, and how. Calls that fail together share one.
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
    pub(crate) fn new(given: Vec<Url>, http: Http, user: Identity) -> Result<Self> {
        let invalid = |reason| Error::InvalidArgument { reason };
        if let Some(url) = given.iter().find(|url| !matches!(url.scheme(), "http" | "https")) {
            return Err(invalid(format!("{url} is not a NameNode's address, which looks like http://127.0.0.1:9870")));
        }
        let url = given.first().ok_or_else(|| invalid("a client needs a NameNode's address".to_owned()))?.clone();
        let leader = Mutex::new(Leader { url, id: None });
        Ok(Self { http, user, given, learnt: Mutex::default(), leader, search: tokio::sync::Mutex::default() })
    }

    pub(crate) fn first(&self) -> &Url {
        &self.given[0]
    }

    pub(crate) fn all(&self) -> Vec<Url> {
        self.given.iter().chain(self.learnt.lock().iter()).cloned().collect()
    }

    fn are_several(&self) -> bool {
        self.given.len() > 1 || !self.learnt.lock().is_empty()
    }

    /// Makes an attempt at the last known leader and, if that one no longer leads, another at its successor.
    pub(crate) async fn at_leader<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn(Url) -> F) -> Result<T> {
        match self.at_last_known(&attempt).await {
            Err(Error::NotLeader) => {}
            Err(Error::Unreachable { .. }) if self.are_several() => {}
            outcome => return outcome,
        }
        self.find().await?;
        self.at_last_known(&attempt).await
    }

    async fn at_last_known<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn(Url) -> F) -> Result<T> {
        let asked = self.leader.lock().clone();
        tokio::select! {
            biased;
            outcome = attempt(asked.url.clone()) => outcome,
            () = Box::pin(self.until_replaced(&asked)), if self.are_several() => Err(Error::NotLeader),
        }
    }

    async fn until_replaced(&self, asked: &Leader) {
        loop {
            sleep(SUSPICIOUS).await;
            if self.find().await.is_ok_and(|leader| !leader.is(asked)) {
                return;
            }
        }
    }

    async fn find(&self) -> Result<Leader> {
        let began = Instant::now();
        let mut last = self.search.lock().await;
        if let Some((_, found)) = last.as_ref().filter(|(ended, _)| *ended > began) {
            return found.clone();
        }
        let found = Box::pin(self.ask_around()).await;
        if let Ok(leader) = &found {
            *self.leader.lock() = leader.clone();
        }
        *last = Some((Instant::now(), found.clone()));
        found
    }

    /// Asks each NameNode at its own pace, so that a silent one holds nobody up.
    async fn ask_around(&self) -> Result<Leader> {
        let ask = async |url: Url, pause| {
            sleep(pause).await;
            (self.introduce(&url).await, url)
        };
        let mut asking: FuturesUnordered<_> = self.all().into_iter().map(|url| ask(url, Duration::ZERO)).collect();
        let deadline = Instant::now() + SEARCH_TIME;
        let mut answered = BTreeSet::new();
        let mut cause = "no answer came".to_owned();
        while let Ok(Some((answer, url))) = timeout_at(deadline, asking.next()).await {
            match answer {
                Ok(Introduction { id, leads, members, .. }) => {
                    let news = self.learn(members.into_iter().map(|member| member.url));
                    if leads {
                        return Ok(Leader { url, id: Some(id) });
                    }
                    answered.insert(id);
                    asking.extend(news.into_iter().map(|url| ask(url, Duration::ZERO)));
                    asking.push(ask(url, ASK_AGAIN_AFTER));
                }
                Err(Error::Unreachable { reason, .. }) => cause = reason,
                Err(refusal @ Error::Unauthenticated { .. }) if asking.is_empty() => return Err(refusal),
                Err(error) => cause = error.to_string(),
            }
        }
        Err(self.leaderless(answered.len(), cause))
    }

    fn leaderless(&self, answered: usize, cause: String) -> Error {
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

    /// Gives back the addresses that are new.
    fn learn(&self, urls: impl Iterator<Item = Url>) -> Vec<Url> {
        let mut learnt = self.learnt.lock();
        let news: Vec<Url> = urls.filter(|url| !self.given.contains(url) && !learnt.contains(url)).collect();
        learnt.extend(news.iter().cloned());
        let excess = learnt.len().saturating_sub(MAX_LEARNT);
        learnt.drain(..excess);
        news
    }
}
