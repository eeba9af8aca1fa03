/*
 * Which parts of the profiler a build has. Where stacks cannot be walked, an embedder can still
 * supply frames of its own. These go by the compiler's target, and not by JL_OS.
 */
#ifndef JL_BUILTIN_PLATFORM_H
#define JL_BUILTIN_PLATFORM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/cpu_table.h"

#ifdef JITLENS_NO_PROFILER
#define JL_HAS_PROFILER 0
#else
#define JL_HAS_PROFILER 1
#endif

#define JL_SAMPLES_NOWHERE 0
#define JL_SAMPLES_LINUX 1
#define JL_SAMPLES_MACOS 2
#define JL_SAMPLES_FREEBSD 3
#define JL_SAMPLES_NETBSD 4

#if !JL_HAS_PROFILER || !defined(__LP64__) || !JL_HOST_HAS_FOLDER
#define JL_SAMPLES JL_SAMPLES_NOWHERE
#elif defined(__linux__)
#define JL_SAMPLES JL_SAMPLES_LINUX
#elif defined(__APPLE__)
#define JL_SAMPLES JL_SAMPLES_MACOS
#elif defined(__FreeBSD__)
#define JL_SAMPLES JL_SAMPLES_FREEBSD
#elif defined(__NetBSD__)
#define JL_SAMPLES JL_SAMPLES_NETBSD
#else
#define JL_SAMPLES JL_SAMPLES_NOWHERE
#endif

#define JL_SAMPLES_ELF (JL_SAMPLES != JL_SAMPLES_NOWHERE && JL_SAMPLES != JL_SAMPLES_MACOS)

#endif
