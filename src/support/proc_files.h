/* Reads and parses the small files of /proc and /sys. A process may end at any moment. */
#ifndef JL_SUPPORT_PROC_FILES_H
#define JL_SUPPORT_PROC_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads the start of a file as text, without its last newline. */
bool jl_read_text(const char *path, char *text, size_t capacity);
/* A file that holds one number, such as a sysctl. */
long jl_read_number(const char *path, long otherwise);

/* A file of /proc/PID/task/TID. */
int jl_thread_file_open(uint32_t pid, uint32_t tid, const char *name);
bool jl_thread_file_read(uint32_t pid, uint32_t tid, const char *name, char *text, size_t capacity);
/* Reads an open file afresh. */
bool jl_reread_text(int descriptor, char *text, size_t capacity);

/* The start of a file in /proc/PID, with a NUL added, or NULL. The caller frees it. */
char *jl_read_proc_file(uint32_t pid, const char *name, size_t *size);

/* A stat file. Its times are in nanoseconds, and go up in steps of a clock tick. */
struct jl_proc_stat {
    char name[64];
    char state; /* R, S, D, T, t, Z and so on */
    uint32_t parent;
    uint64_t page_faults;
    uint64_t cpu_time;
    uint64_t reaped_cpu_time; /* of the children that the process has waited for */
    uint64_t system_time;     /* the kernel's part of those two */
    uint64_t start_time;      /* on CLOCK_BOOTTIME */
};

bool jl_read_process_stat(uint32_t pid, struct jl_proc_stat *stat); /* sums over its threads */
bool jl_read_thread_stat(uint32_t pid, uint32_t tid, struct jl_proc_stat *stat);
bool jl_reread_stat(int descriptor, struct jl_proc_stat *stat);

/* True for a zombie too. */
bool jl_thread_has_ended(uint32_t pid, uint32_t tid);

/* A status file. A field that the kernel lacks is 0. */
struct jl_proc_status {
    uint32_t pid;     /* of the thread's process; 0 if there is no such thread */
    uint32_t own_pid; /* the same in its innermost pid namespace */
    uint32_t own_tid; /* the thread's id there */
    uint32_t parent, tracer;
    uint32_t user; /* for the file system */
    uint32_t thread_count, seccomp_mode;
    uint64_t ignored_signals, caught_signals; /* bit 0 is signal 1 */
};

struct jl_proc_status jl_read_thread_status(uint32_t tid);

/* Where the kernel put the program that a thread runs now, from its auxv file. 0 if not known. */
struct jl_program_layout {
    uint64_t entry, headers, vdso;
    uint64_t path; /* as it was given to exec */
};

struct jl_program_layout jl_read_program_layout(uint32_t tid);

#endif
