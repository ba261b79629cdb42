//! The wall clock, which batches expire by and strips are read with.

use libc::{CLOCK_REALTIME, clock_getres, clock_gettime, clockid_t, timespec};

/// Microseconds since 1970.
pub type Micros = u64;
pub const MILLISECOND: Micros = 1000;

#[cfg(target_os = "linux")]
const COARSE: clockid_t = libc::CLOCK_REALTIME_COARSE;
#[cfg(not(target_os = "linux"))]
const COARSE: clockid_t = CLOCK_REALTIME;

#[inline]
pub fn now() -> Micros {
    read(clock_gettime, CLOCK_REALTIME)
}

/// The time of the kernel's last tick. It costs a fraction of `now`.
#[inline]
pub fn coarse() -> Micros {
    read(clock_gettime, COARSE)
}

/// For how long `coarse` can stay the same. A tick may come a little late.
pub fn coarse_lasts() -> Micros {
    read(clock_getres, COARSE) + MILLISECOND
}

#[inline(always)]
fn read(call: unsafe extern "C" fn(clockid_t, *mut timespec) -> libc::c_int, clock: clockid_t) -> Micros {
    let mut time = timespec::default();
    // SAFETY: both calls only write to `time`.
    assert!(unsafe { call(clock, &raw mut time) } == 0, "the kernel has no wall clock");
    time.tv_sec as Micros * 1_000_000 + time.tv_nsec as Micros / 1000
}
