/* jitlens doctor: tries each sampler, and says what would give more. It changes nothing. */
#include <stdarg.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "capture/live.h"
#include "capture/procfs.h"
#include "cli/commands.h"
#include "support/capabilities.h"

enum {
    BPF,
    PERF,
    PTRACE,
    SAMPLER_COUNT
};

enum {
    KIB = 1024,
    FULL_STACK_COPY_KIB = 64,
    RING_KIB_FOR_FULL_COPY = 1200, /* on each CPU */
};

struct trial {
    const char *sampler;
    bool works;
    struct jl_source_facts facts;
    struct jl_error error;
};

struct findings {
    struct trial trials[SAMPLER_COUNT];
    const struct trial *chosen; /* for a command; NULL if none works */
    long paranoia, ptrace_scope;
    bool has_seccomp, sees_kernel_names, may_watch_cpus;
};

static bool sees_kernel_names(void)
{
    char text[4096];
    if (!jl_read_text("/proc/kallsyms", text, sizeof text))
        return false;
    for (const char *line = text; line; line = strchr(line + 1, '\n'))
        if (strtoull(line, NULL, 16))
            return true;
    return false;
}

static void examine(struct findings *findings)
{
    *findings = (struct findings){
        .trials = {[BPF] = {"bpf"}, [PERF] = {"perf"}, [PTRACE] = {"ptrace"}},
        .paranoia = jl_read_number("/proc/sys/kernel/perf_event_paranoid", 2),
        .ptrace_scope = jl_read_number("/proc/sys/kernel/yama/ptrace_scope", 0),
        .has_seccomp = jl_read_thread_status((uint32_t)getpid()).seccomp_mode,
        .sees_kernel_names = sees_kernel_names(),
    };
    for (struct trial *trial = findings->trials; trial < findings->trials + SAMPLER_COUNT;
         trial++) {
        trial->works = jl_live_try(trial->sampler, &trial->facts, &trial->error);
        if (trial->works && !findings->chosen)
            findings->chosen = trial;
    }
    /* Root of a user namespace has the capability in name only, and then sees no kernel either. */
    const struct trial *perf = &findings->trials[PERF];
    findings->may_watch_cpus =
        perf->works && !perf->facts.lacks_kernel &&
        (findings->paranoia <= 0 || jl_has_capability(JL_CAPABILITY_PERFMON));
}

static JL_PRINTF(2) void print_row(const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("  %-22s", label);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

static void print_machine(const struct findings *findings)
{
    struct utsname system = {0};
    struct rlimit locked = {0};
    (void)uname(&system);
    (void)getrlimit(RLIMIT_MEMLOCK, &locked);
    puts("This machine");
    print_row("kernel", "%s %s", system.release, system.machine);
    print_row("user", "%u", geteuid());
    print_row("perf_event_paranoid", "%ld", findings->paranoia);
    print_row("ptrace_scope", "%ld", findings->ptrace_scope);
    print_row("seccomp filter", "%s", findings->has_seccomp ? "yes" : "no");
    if (locked.rlim_cur == RLIM_INFINITY)
        print_row("ulimit -l", "unlimited");
    else
        print_row("ulimit -l", "%llu KiB", (unsigned long long)locked.rlim_cur / KIB);
}

static unsigned stack_copy_kib(const struct trial *trial)
{
    return (trial->facts.stack_copy_size + KIB - 1) / KIB;
}

static void print_samplers(const struct findings *findings)
{
    puts("\nSamplers");
    for (const struct trial *trial = findings->trials; trial < findings->trials + SAMPLER_COUNT;
         trial++) {
        if (!trial->works)
            print_row(trial->sampler, "no: %s", trial->error.text);
        else if (trial->facts.stack_copy_size)
            print_row(trial->sampler, "yes: %s, stacks of up to %u KiB", jl_timer_event.name,
                      stack_copy_kib(trial));
        else
            print_row(trial->sampler, "yes: %s, deep and switched stacks", jl_timer_event.name);
    }
}

static void print_abilities(const struct findings *findings)
{
    const struct trial *chosen = findings->chosen;
    bool has_events = chosen && chosen != &findings->trials[PTRACE];
    bool may_trace_others =
        findings->trials[PTRACE].works && (!findings->ptrace_scope || !geteuid());
    puts("\nWhat jitlens record can do");
    if (chosen)
        print_row("a command", "yes, with the %s sampler%s", chosen->sampler,
                  chosen == &findings->trials[PERF] && findings->trials[PTRACE].works
                      ? ", and ptrace for CPython"
                      : "");
    else
        print_row("a command", "no");
    if (has_events)
        print_row("-p PID", "yes%s", findings->may_watch_cpus ? "" : ", for this user's processes");
    else
        print_row("-p PID", "%s",
                  may_trace_others ? "for CPython, or with --sampler ptrace" : "no");
    print_row("--cgroup, -a", "%s", findings->may_watch_cpus ? "yes" : "no");
    if (has_events && !chosen->facts.lacks_kernel)
        print_row("kernel frames", "yes%s", findings->sees_kernel_names ? "" : ", without names");
    else
        print_row("kernel frames", "no%s",
                  has_events ? ", and time in the kernel has no stack" : "");
    if (chosen == &findings->trials[BPF] || may_trace_others)
        print_row("stacks for --wall", "yes");
    else
        print_row("stacks for --wall", "%s",
                  chosen && findings->ptrace_scope == 1 ? "for a command only" : "no");
}

/* Returns whether there was any. The smallest change comes first. */
static bool print_perf_advice(const struct findings *findings)
{
    const struct trial *perf = &findings->trials[PERF];
    /* Debian's and Ubuntu's kernels then take nothing less than CAP_SYS_ADMIN. */
    if (!perf->works && findings->paranoia > 2 && !jl_has_capability(JL_CAPABILITY_SYS_ADMIN)) {
        puts("  sudo sysctl kernel.perf_event_paranoid=2 lets users sample their own processes.\n"
             "  Or run as root: at this level CAP_BPF and CAP_PERFMON are not enough.");
        return true;
    }
    if (!perf->works && findings->has_seccomp) {
        puts("  Let the seccomp filter pass perf_event_open (Docker: --cap-add PERFMON), for\n"
             "  sampling that does not stop the program.");
        return true;
    }
    if (!perf->works || findings->trials[BPF].works)
        return false;
    bool is_copy_small = stack_copy_kib(perf) < FULL_STACK_COPY_KIB;
    if (findings->trials[PTRACE].works)
        puts("  --sampler ptrace completes deep and switched stacks, with no privilege.");
    if (is_copy_small)
        printf("  ulimit -l %ld lets the perf sampler copy %d KiB of stack.\n",
               sysconf(_SC_NPROCESSORS_ONLN) * RING_KIB_FOR_FULL_COPY, FULL_STACK_COPY_KIB);
    if (perf->facts.lacks_kernel)
        puts("  sudo sysctl kernel.perf_event_paranoid=1 gives time in the kernel its stacks.");
    return findings->trials[PTRACE].works || is_copy_small || perf->facts.lacks_kernel;
}

static void print_advice(const struct findings *findings)
{
    puts("\nTo get more");
    bool has_any = print_perf_advice(findings);
    if (!findings->trials[BPF].works && findings->trials[PERF].works) {
        has_any = true;
        if (!jl_may_load_bpf())
            puts("  Run as root, or with CAP_BPF and CAP_PERFMON, for the bpf sampler, --cgroup "
                 "and -a.");
        else if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
            puts("  The bpf sampler needs a kernel built with CONFIG_DEBUG_INFO_BTF, and /sys.");
        else
            puts("  The bpf sampler needs Linux 6.1.36 or 6.3.10, and capabilities that hold on "
                 "the host.");
    }
    if (findings->may_watch_cpus && !findings->sees_kernel_names) {
        has_any = true;
        puts("  CAP_SYSLOG, with kernel.kptr_restrict below 2, gives kernel frames their names.");
    }
    if (!has_any)
        puts(findings->trials[BPF].works ? "  Nothing needs changing."
                                         : "  This kernel or sandbox allows no more.");
}

static int run_doctor(const struct jl_arguments *arguments)
{
    (void)arguments;
    struct findings findings;
    examine(&findings);
    print_machine(&findings);
    print_samplers(&findings);
    print_abilities(&findings);
    print_advice(&findings);
    return findings.chosen ? JL_EXIT_OK : JL_EXIT_FAILURE;
}

const struct jl_command jl_doctor_command = {
    .name = "doctor",
    .synopsis = "",
    .summary = "Say what this machine lets jitlens record, and how to get more",
    .run = run_doctor,
};
