//! The faults that a proxy injects, and the rules that choose their messages.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;
use tokio::sync::watch;

use crate::wait::wait_until;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    /// The server gets all but the last five bytes, and then the end of the stream. Its answer gets through.
    CutRequest,
    /// The caller gets the reply's first read less five bytes, and then the end of the stream.
    CutReply,
    /// Both ends are reset, and the server never gets the message.
    Reset,
    /// The server acts on the message. As soon as it answers, both ends are reset.
    LoseReply,
    /// The message arrives this much later, even if its caller has given up.
    Delay(Duration),
    /// The request passes, and arrives again this much later, on a new connection. Only for whole HTTP requests.
    Repeat(Duration),
}

impl Fault {
    /// One of each, with random lengths of up to `longest`.
    pub(crate) fn each(random: &mut Rng, longest: Duration) -> [Self; 6] {
        let [delay, repeat] = [(); 2].map(|()| longest.mul_f64(random.f64().powi(2)));
        [Self::CutRequest, Self::CutReply, Self::Reset, Self::LoseReply, Self::Delay(delay), Self::Repeat(repeat)]
    }
}

/// A fault that is waiting for its message, or a hold. Dropping it withdraws it.
#[must_use]
pub(crate) struct Injection {
    rules: Arc<Rules>,
    struck: Struck,
}

impl Injection {
    /// Whether it has affected any traffic. A repeat has once the server has answered the copy.
    pub(crate) fn has_struck(&self) -> bool {
        self.struck.0.load(Ordering::SeqCst)
    }

    #[track_caller]
    pub(crate) fn wait(&self) {
        wait_until("the fault strikes", || self.has_struck());
    }
}

impl Drop for Injection {
    fn drop(&mut self) {
        self.rules.0.send_modify(|rules| rules.retain(|rule| !Arc::ptr_eq(&rule.struck.0, &self.struck.0)));
    }
}

#[derive(Clone, Default)]
pub(super) struct Struck(Arc<AtomicBool>);

impl Struck {
    pub(super) fn record(&self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

struct Rule {
    text: String,
    /// `None` for a hold.
    fault: Option<Fault>,
    skip: usize,
    struck: Struck,
}

#[derive(Default)]
pub(super) struct Rules(watch::Sender<Vec<Rule>>);

impl Rules {
    pub(super) fn add(self: &Arc<Self>, text: &str, fault: Option<Fault>, skip: usize) -> Injection {
        let struck = Struck::default();
        self.0.send_modify(|rules| rules.push(Rule { text: text.to_owned(), fault, skip, struck: struck.clone() }));
        Injection { rules: self.clone(), struck }
    }

    /// Takes the oldest fault that is due for the message that begins with `head`.
    pub(super) fn take_fault(&self, head: &str, is_whole_request: bool) -> Option<(Fault, Struck)> {
        let mut is_due = |rule: &mut Rule| {
            let applies = rule.fault.is_some_and(|fault| is_whole_request || !matches!(fault, Fault::Repeat(_)));
            applies && head.contains(&rule.text) && rule.skip.checked_sub(1).map(|left| rule.skip = left).is_none()
        };
        let mut taken = None;
        self.0.send_if_modified(|rules| {
            taken = rules.iter_mut().position(&mut is_due).map(|index| rules.remove(index));
            false
        });
        taken.and_then(|rule| Some((rule.fault?, rule.struck)))
    }

    /// Returns once nothing holds back the message that begins with `head`.
    pub(super) async fn until_released(&self, head: &str) {
        let is_free = |rules: &Vec<Rule>| {
            let holds = rules.iter().filter(|rule| rule.fault.is_none() && head.contains(&rule.text));
            holds.inspect(|rule| rule.struck.record()).count() == 0
        };
        self.0.subscribe().wait_for(is_free).await.map(drop).expect("the rules are borrowed");
    }
}
