//! The limit on open files, of which each connection takes one.

use nix::{
    fcntl::{FcntlArg, fcntl},
    sys::resource::{Resource, getrlimit, setrlimit},
    unistd::close,
};

/// Far more than a replica's connections, and within what every system accepts.
const WANTED: u64 = if cfg!(target_os = "macos") { 10_240 } else { 1 << 17 };
/// Set aside for the stores, Kafka and calls to other services.
const RESERVED: u64 = 4_096;
const MAX_CONNECTIONS: u64 = 50_000;

/// Raises this process's limit as far as it is allowed to. The usual 1,024 is too few for a crowd.
pub(crate) fn raise_limit() -> nix::Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(WANTED)), hard)
}

/// Grows the kernel's table of this process's files to its full size. Linux would double it as connections open, and each
/// time stop the thread for tens of milliseconds, just as a crowd arrives.
pub(crate) fn grow_table() {
    // If this fails, the table grows as usual.
    let _ = fcntl(std::io::stderr(), FcntlArg::F_DUPFD_CLOEXEC(connection_limit() as i32)).and_then(close);
}

/// The most connections that one listener holds. It leaves files for the replica's own calls, so that a crowd is
/// refused before anything fails for want of one.
pub fn connection_limit() -> usize {
    connections_within(getrlimit(Resource::RLIMIT_NOFILE).map_or(1_024, |(soft, _)| soft))
}

fn connections_within(files: u64) -> usize {
    (files - RESERVED.min(files / 2)).min(MAX_CONNECTIONS) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_limit_is_raised_and_the_table_grown_to_match() {
        let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
        setrlimit(Resource::RLIMIT_NOFILE, 1_024, hard).unwrap();
        raise_limit().unwrap();
        assert!(connection_limit() > 1_024);
        if cfg!(target_os = "linux") {
            grow_table();
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            let size = status.lines().find_map(|line| line.strip_prefix("FDSize:")).unwrap();
            assert!(size.trim().parse::<usize>().unwrap() >= connection_limit(), "{size}");
        }
    }

    #[test]
    fn connections_leave_files_for_everything_else() {
        assert_eq!([1_024, 20_000, 1 << 20].map(connections_within), [512, 15_904, 50_000]);
    }
}
