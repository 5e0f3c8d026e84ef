//! Counts the faults that have struck, by kind and by link.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use super::faults::Fault;

#[derive(Default)]
pub(super) struct Tally(Mutex<Vec<Fault>>);

impl Tally {
    pub(super) fn add(&self, fault: &Fault) {
        self.0.lock().unwrap().push(*fault);
    }

    pub(super) fn total(&self) -> u64 {
        self.0.lock().unwrap().len() as u64
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let faults = self.0.lock().unwrap();
        writeln!(f, "{} faults struck:", faults.len())?;
        write_counts(f, faults.iter().map(Fault::kind))?;
        writeln!(f, "Those in the network, by link:")?;
        write_counts(f, faults.iter().filter_map(Fault::link).map(|link| link.name.to_owned()))
    }
}

fn write_counts(f: &mut fmt::Formatter<'_>, names: impl Iterator<Item = String>) -> fmt::Result {
    let mut counts = BTreeMap::<_, u64>::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts.iter().try_for_each(|(name, count)| writeln!(f, "{count:6}  {name}"))
}
