/*
 * The calls that os_macos.c and os_bsd.c make, built on Linux's, so that those files can run here.
 * Thread ids and the uptime clock differ from Linux's own, so that a test can tell which was used.
 */
#ifndef JL_TESTS_LIBRARY_SYSTEMS_PRETEND_H
#define JL_TESTS_LIBRARY_SYSTEMS_PRETEND_H

#include <stdint.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EXPECTED_THREAD_ID_OFFSET 10000000
#define CLOCK_UPTIME_RAW CLOCK_PROCESS_CPUTIME_ID

#define issetugid() getauxval(AT_SECURE)
#define pthread_getthreadid_np() (syscall(SYS_gettid) + EXPECTED_THREAD_ID_OFFSET)
#define _lwp_self() pthread_getthreadid_np()
#define getthrid() pthread_getthreadid_np()
#define pthread_threadid_np(thread, id) (*(id) = UINT64_C(1) << 32 | pthread_getthreadid_np())

#endif
