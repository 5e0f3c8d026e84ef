//! The memory allocator, and the one setting of it that we change.

#![expect(unsafe_code, reason = "mimalloc's options have only a C interface")]

use libmimalloc_sys::{mi_option_set_default, mi_option_t};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The option for how many milliseconds freed memory is kept for reuse. The bindings have no constant for it.
const PURGE_DELAY: mi_option_t = 15;

/// Returns freed memory to the OS at once, which trades some speed for a smaller resident size.
pub(crate) fn disable_purge_delay() {
    // SAFETY: it stores one word, which other threads only read, and for which either value is valid.
    unsafe { mi_option_set_default(PURGE_DELAY, 0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn purge_delay_is_still_mimallocs_option_15() {
        // SAFETY: it reads one word.
        let delay = || unsafe { libmimalloc_sys::mi_option_get(PURGE_DELAY) };
        assert_eq!(delay(), 1000);
        disable_purge_delay();
        assert_eq!(delay(), 0);
    }
}
