#include "capture/ptrace/privilege.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/array.h"
#include "capture/ptrace/stopped_thread.h"
#include "capture/registers.h"
#include "support/proc_files.h"
#include "support/remote_memory.h"

enum {
    WORD = sizeof(uint64_t),
    LINK_SIZE = 32,
    VDSO_BYTES_SEARCHED = 8 << 10
};

static const char *link_of(uint32_t pid, const char *name, char link[LINK_SIZE])
{
    snprintf(link, LINK_SIZE, "/proc/%u/%s", pid, name);
    return link;
}

static bool could_gain_privilege(uint32_t pid, const char *program)
{
    char status[4096];
    struct statvfs mount;
    return statvfs(program, &mount) == 0 && !(mount.f_flag & ST_NOSUID) &&
           jl_thread_file_read(pid, pid, "status", status, sizeof status) &&
           !strstr(status, "\nNoNewPrivs:\t1");
}

bool jl_was_denied_privilege(uint32_t pid)
{
    const mode_t set_gid = S_ISGID | S_IXGRP;
    char program[LINK_SIZE], folder[LINK_SIZE];
    struct stat file, process; /* a process's folder has its effective ids */
    if (stat(link_of(pid, "exe", program), &file) != 0 ||
        stat(link_of(pid, "", folder), &process) != 0)
        return false;
    bool lacks_some = ((file.st_mode & S_ISUID) && file.st_uid != process.st_uid) ||
                      ((file.st_mode & set_gid) == set_gid && file.st_gid != process.st_gid) ||
                      (geteuid() && getxattr(program, "security.capability", NULL, 0) > 0);
    return lacks_some && could_gain_privilege(pid, program);
}

/* The vDSO has system calls to fall back on. Returns the address after one, or 0. */
static uint64_t find_end_of_syscall(uint32_t pid, uint64_t vdso)
{
    const struct jl_syscall_layout *layout = jl_capture_host()->syscalls;
    unsigned char bytes[VDSO_BYTES_SEARCHED];
    const unsigned char *found = memmem(bytes, jl_remote_read(pid, vdso, bytes, sizeof bytes),
                                        &layout->instruction, layout->instruction_size);
    return found ? vdso + (uint64_t)(found - bytes) + layout->instruction_size : 0;
}

/* The path of the first exec may be a script's, or a descriptor's that is closed by now. */
static bool leads_to_program(uint32_t pid, uint64_t path_address)
{
    char path[PATH_MAX] = "", link[LINK_SIZE], whole[LINK_SIZE + PATH_MAX];
    (void)jl_remote_read(pid, path_address, path, sizeof path - 1);
    snprintf(whole, sizeof whole, "%s/%s", link_of(pid, *path == '/' ? "root" : "cwd", link), path);
    struct stat named, running;
    return stat(whole, &named) == 0 && stat(link_of(pid, "exe", link), &running) == 0 &&
           named.st_dev == running.st_dev && named.st_ino == running.st_ino;
}

/* Returns its address, or 0. */
static uint64_t push_path_of_self(uint32_t pid, uint64_t sp)
{
    static const union {
        char text[2 * WORD];
        uint64_t words[2];
    } self = {"/proc/self/exe"};
    uint64_t address = sp - sizeof self;
    for (size_t i = 0; i < JL_COUNT_OF(self.words); i++)
        if (ptrace(PTRACE_POKEDATA, (pid_t)pid, address + i * WORD, self.words[i]) != 0)
            return 0;
    return address;
}

/* Until then the kernel would write the call's result over one of the registers. */
static bool run_to_end_of_call(uint32_t pid)
{
    siginfo_t change;
    return ptrace(PTRACE_SYSCALL, (pid_t)pid, NULL, NULL) == 0 &&
           TEMP_FAILURE_RETRY(waitid(P_PID, pid, &change, WEXITED | WNOWAIT | __WALL)) == 0 &&
           change.si_code == CLD_TRAPPED;
}

void jl_prepare_second_exec(uint32_t pid)
{
    const struct jl_capture_cpu *host = jl_capture_host();
    struct jl_program_layout layout = jl_read_program_layout(pid);
    uint64_t end_of_syscall = find_end_of_syscall(pid, layout.vdso), argument_count;
    struct jl_kernel_registers registers;
    if (!end_of_syscall || !run_to_end_of_call(pid) || !jl_ptrace_get_registers(pid, &registers))
        return;
    /* A new stack holds the count, the arguments, NULL, and the environment. */
    uint64_t sp = registers.words[host->register_words[host->cpu->sp]];
    uint64_t path = leads_to_program(pid, layout.path) ? layout.path : push_path_of_self(pid, sp);
    if (!path || jl_remote_read(pid, sp, &argument_count, WORD) != WORD)
        return;
    struct jl_syscall exec = {SYS_execve, {path, sp + WORD, sp + (argument_count + 2) * WORD}};
    registers.words[host->pc_word] = end_of_syscall;
    jl_rewind_to_syscall(&registers, &exec);
    (void)jl_ptrace_set_registers(pid, &registers);
}
