//! A linearizability checker for calls on one directory: it looks for an order of the calls that respects real time and
//! explains their results. This is Wing and Gong's search, with memoization of visited positions.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::{Duration, Instant};

/// The names in the directory, each with a mark that tells it from an earlier entry of that name.
pub(super) type Entries = BTreeMap<u8, u16>;

/// A call and its answer.
#[derive(Debug, Clone)]
pub(super) enum Step {
    /// Leaves an entry that is there already as it is.
    Make {
        name: u8,
        mark: u16,
    },
    Delete {
        name: u8,
        done: bool,
    },
    Rename {
        from: u8,
        to: u8,
        done: bool,
    },
    List(Entries),
}

#[derive(Debug, Clone)]
pub(super) struct Event {
    pub(super) began: Instant,
    pub(super) ended: Instant,
    pub(super) step: Step,
}

impl Step {
    /// The entries after this step, or `None` if its result is impossible with these entries.
    fn after(&self, mut entries: Entries) -> Option<Entries> {
        let agrees = match *self {
            Self::Make { name, mark } => {
                entries.entry(name).or_insert(mark);
                true
            }
            Self::Delete { name, done } => entries.remove(&name).is_some() == done,
            Self::Rename { from, to, done } => {
                let moved = if entries.contains_key(&to) { None } else { entries.remove(&from) };
                entries.extend(moved.map(|mark| (to, mark)));
                moved.is_some() == done
            }
            Self::List(ref seen) => *seen == entries,
        };
        agrees.then_some(entries)
    }
}

/// A state of the search. Every event before `next` is linearized, and so are those in `beyond`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Position {
    next: usize,
    beyond: BTreeSet<usize>,
    entries: Entries,
}

impl Position {
    fn with(&self, index: usize, entries: Entries) -> Self {
        let mut next = self.next;
        let mut beyond = self.beyond.clone();
        beyond.insert(index);
        while beyond.remove(&next) {
            next += 1;
        }
        Self { next, beyond, entries }
    }

    fn moves(&self, events: &[Event]) -> Vec<Self> {
        let mut moves = Vec::new();
        let mut first_end = events[self.next].ended;
        for (index, event) in events.iter().enumerate().skip(self.next) {
            if event.began > first_end {
                break;
            }
            if !self.beyond.contains(&index) {
                first_end = first_end.min(event.ended);
                match event.step.after(self.entries.clone()) {
                    // A listing changes nothing, so linearizing one as soon as it fits loses no solution.
                    Some(entries) if matches!(event.step, Step::List(_)) => return vec![self.with(index, entries)],
                    after => moves.extend(after.map(|entries| self.with(index, entries))),
                }
            }
        }
        moves
    }
}

/// Fails with the events around the furthest point that any order reaches. The directory starts empty.
pub(super) fn check(mut events: Vec<Event>) -> Result<(), Vec<Event>> {
    events.sort_by_key(|event| event.began);
    let mut open = vec![Position::default()];
    let mut seen = HashSet::new();
    let mut furthest = 0;
    while let Some(position) = open.pop() {
        if position.next == events.len() {
            return Ok(());
        }
        furthest = furthest.max(position.next);
        open.extend(position.moves(&events).into_iter().filter(|position| seen.insert(position.clone())));
    }
    Err(events.into_iter().skip(furthest.saturating_sub(5)).take(15).collect())
}

#[test]
fn the_checker_rejects_a_stale_read_a_lost_write_and_a_duplicated_write() {
    let start = Instant::now();
    let accepts = |steps: &[(u64, u64, Step)]| {
        let at = |second| start + Duration::from_secs(second);
        check(steps.iter().cloned().map(|(from, to, step)| Event { began: at(from), ended: at(to), step }).collect())
            .is_ok()
    };
    let make = (0, 2, Step::Make { name: 1, mark: 7 });
    let list = |all: &[(u8, u16)]| Step::List(all.iter().copied().collect());
    assert!(accepts(&[make.clone(), (1, 4, list(&[]))]));
    assert!(accepts(&[make.clone(), (1, 4, list(&[(1, 7)]))]));
    assert!(!accepts(&[make.clone(), (3, 4, list(&[]))]));
    assert!(!accepts(&[(0, 9, make.2.clone()), (1, 2, list(&[(1, 7)])), (3, 4, list(&[]))]));
    assert!(!accepts(&[make.clone(), (3, 4, Step::Delete { name: 1, done: false })]));
    let rename = (3, 4, Step::Rename { from: 1, to: 2, done: true });
    assert!(accepts(&[make.clone(), rename.clone(), (5, 6, list(&[(2, 7)]))]));
    assert!(!accepts(&[make, rename, (5, 6, list(&[(1, 7), (2, 7)]))]));
}
