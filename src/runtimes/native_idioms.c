/* Linux, the C library, and the standard libraries and event loops of compiled languages. */
#include <stddef.h>

#include "runtimes/idioms.h"

#define KERNEL "?kernel*"
#define LIBC "libc.so*|libc-2.*|libpthread*|ld-musl*"

static const struct jl_wait_rule waits[] = {
    /* A futex says nothing, as it is under locks, conditions and timed sleeps alike. */
    {"hrtimer_nanosleep|do_nanosleep", JL_WAIT_SLEEP, .path = KERNEL},
    {"io_schedule*|folio_wait_bit*|wait_on_page_bit*|*pipe_read|*pipe_write|n_tty_read|"
     "sk_wait_data|sk_stream_wait_*|unix_stream_read_generic|__skb_wait_for_more_packets",
     JL_WAIT_IO, .path = KERNEL},
    {"rwsem_down_*|__mutex_lock*|locks_lock_inode_wait|fcntl_setlk", JL_WAIT_LOCK, .path = KERNEL},
    {"do_wait|wait_for_vfork_done", JL_WAIT_JOIN, .path = KERNEL},
    {"ep_poll|do_epoll_wait|do_sys_poll|do_select|core_sys_select", JL_WAIT_POLL, .path = KERNEL},
    {"inet_csk_accept", JL_WAIT_IDLE, .path = KERNEL},
    {"do_sigtimedwait", JL_WAIT_CONDITION, .path = KERNEL},

    {"*pthread_mutex_*lock|*pthread_rwlock_*lock|__lll_lock_wait*|flock|lockf|lockf64|mtx_lock",
     JL_WAIT_LOCK},
    {"*pthread_cond_*wait|sem_*wait|__new_sem_wait*|*pthread_barrier_wait|cnd_*wait|sigwait*|"
     "sigtimedwait|sigsuspend|pause",
     JL_WAIT_CONDITION},
    {"*pthread_*join*|thrd_join|wait[34]|waitpid|waitid|vfork", JL_WAIT_JOIN},
    {"clock_nanosleep|nanosleep|usleep", JL_WAIT_SLEEP},
    {"read|readv|pread|pread64|preadv*|write|writev|pwrite|pwrite64|pwritev*|recv|recvfrom|recvmsg|"
     "recvmmsg|send|sendto|sendmsg|sendmmsg|sendfile|sendfile64|splice|connect|fsync|fdatasync|"
     "msync|open|open64|openat|openat64|getdents64",
     JL_WAIT_IO, .path = LIBC},
    {"getaddrinfo|gethostbyname*", JL_WAIT_IO, JL_OVER(POLL)},
    {"accept|accept4", JL_WAIT_IDLE, JL_OVER(IO), LIBC},
    {"poll|ppoll|select|pselect|epoll_wait|epoll_pwait*", JL_WAIT_POLL, .path = LIBC},

    {"uv__io_poll|epoll_dispatch|g_main_context_iterate*", JL_WAIT_IDLE, JL_OVER(POLL)},
    {"gomp_thread_start|__kmp_fork_barrier", JL_WAIT_IDLE, JL_OVER(CONDITION)},
    {"std::thread::join*|std::__future_base::*wait*|std::thread::JoinHandle*::join", JL_WAIT_JOIN,
     JL_OVER(CONDITION)},
    {"std::sys*::[Mm]utex::*lock*|std::sys*::RwLock::*_contended", JL_WAIT_LOCK},
    {"std::sys*::Condvar::wait*|std::sync::mp[ms]c::*recv*", JL_WAIT_CONDITION},
    {NULL},
};

const struct jl_idioms jl_native_idioms = {
    /* C keeps names that begin with two underscores for its implementation. */
    .runtime_names = "__*|_start|start_thread|clone|clone3|syscall|futex_wait|lll_*|std::*|core::*|"
                     "alloc::*|<std::*|<core::*|<alloc::*",
    .runtime_paths = LIBC "|ld-linux*|libstdc++.so*|libc++.so*|"
                          "libgcc_s.so*|libgomp*|libomp*|?vdso?",
    .package_paths = "/lib*.so*|/usr/lib*.so*|/usr/local/lib*.so*",
    .waits = waits,
    /* C++'s lambdas, Rust's closures, and the copies that optimisers make. */
    .numbered_names = "(#[0-9]+\\}|\\$_[0-9]+|\\.(llvm|constprop|isra|part|lto_priv)\\.[0-9]+)",
};
