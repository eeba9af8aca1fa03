#include "profiling.h"

#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/prctl.h>

struct jitlens_profiler *start_profiler(struct jitlens_agent *agent,
                                        const struct jitlens_profiler_options *options)
{
    struct jitlens_profiler *profiler;
    CHECK_OK(jitlens_profiler_start(agent, options, &profiler));
    return profiler;
}

struct jitlens_profiler_counts counts_of(struct jitlens_profiler *profiler)
{
    struct jitlens_profiler_counts counts = {.struct_size = sizeof counts};
    CHECK_OK(jitlens_profiler_count(profiler, &counts));
    return counts;
}

void need_prompt_signals(void)
{
#if defined(__SANITIZE_THREAD__)
    skip_case("ThreadSanitizer holds signals back");
#elif defined(JL_TESTS_LIBRARY_SYSTEMS_PRETEND_H)
    skip_case("the sampler would be Linux's own, which has its own run");
#endif
}

const char *text_of(struct jitlens_profiler *profiler, enum jitlens_format format)
{
    CHECK_OK(jitlens_profiler_save(profiler, format, "profile"));
    return read_file("profile", NULL);
}

const char *folded_of(struct jitlens_profiler *profiler)
{
    return text_of(profiler, JITLENS_FORMAT_FOLDED);
}

uint64_t count_matching(const char *folded, const char *pattern)
{
    uint64_t total = 0;
    char *copy = strdup(folded), *rest = copy;
    CHECK(copy);
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        char *space = strrchr(line, ' ');
        CHECK(space);
        *space = '\0';
        total += fnmatch(pattern, line, 0) == 0 ? strtoull(space + 1, NULL, 10) : 0;
    }
    free(copy);
    return total;
}

bool has_share(const char *folded, const char *pattern, const char *among, double least)
{
    double part = (double)count_matching(folded, pattern);
    double whole = (double)count_matching(folded, among);
    bool is_enough = whole >= 50 && part >= least * whole;
    if (!is_enough)
        dprintf(STDERR_FILENO, "%.0f of %.0f samples in:\n%.3000s", part, whole, folded);
    return is_enough;
}

__attribute__((noinline)) uint64_t spin(uint64_t rounds)
{
    uint64_t state = rounds;
    while (rounds--) {
        state = state * 31 + 7;
        __asm__ volatile("" : "+r"(state));
    }
    return state;
}

__attribute__((noinline)) void burn(unsigned milliseconds)
{
    uint64_t end = jl_os_read_clock(CLOCK_THREAD_CPUTIME_ID) + milliseconds * UINT64_C(1000000);
    while (jl_os_read_clock(CLOCK_THREAD_CPUTIME_ID) < end)
        spin(500000);
}

__attribute__((noinline)) void nap(unsigned milliseconds)
{
    uint64_t end = jl_os_read_clock(CLOCK_MONOTONIC) + milliseconds * UINT64_C(1000000);
    struct timespec until = {(time_t)(end / 1000000000), (long)(end % 1000000000)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) != 0)
        continue;
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

void name_thread(const char *name)
{
    CHECK(prctl(PR_SET_NAME, name) == 0);
}

#ifdef __x86_64__
static const unsigned char loop_code[] = {
    0x55, 0x48, 0x89, 0xe5,             /* push rbp; mov rbp, rsp */
    0x53, 0x41, 0x54,                   /* push rbx; push r12 */
    0x48, 0x89, 0xfb, 0x49, 0x89, 0xf4, /* mov rbx, rdi; mov r12, rsi */
    0x41, 0xff, 0xd4,                   /* call r12 */
    0x48, 0xff, 0xcb, 0x75, 0xf8,       /* dec rbx; jnz to the call */
    0x41, 0x5c, 0x5b, 0x5d, 0xc3};      /* pop r12; pop rbx; pop rbp; ret */
static const unsigned char leaf_code[] = {0x55, 0x48, 0x89, 0xe5, 0x5d, 0xc3};
#else
static const uint32_t loop_code[] = {
    0xa9be7bfd, 0x910003fd,             /* stp x29, x30, [sp, -32]!; mov x29, sp */
    0xa90153f3, 0xaa0003f3, 0xaa0103f4, /* stp x19, x20, [sp, 16]; mov x19, x0; mov x20, x1 */
    0xd63f0280, 0xf1000673, 0x54ffffc1, /* blr x20; subs x19, x19, 1; b.ne to the call */
    0xa94153f3, 0xa8c27bfd, 0xd65f03c0  /* ldp x19, x20, [sp, 16]; ldp x29, x30, [sp], 32; ret */
};
/* The same, between paciasp and autiasp. */
static const uint32_t leaf_code[] = {0xd503233f, 0xa9bf7bfd, 0x910003fd,
                                     0xa8c17bfd, 0xd50323bf, 0xd65f03c0};
#endif

struct generated_code generate_code(void)
{
    unsigned char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    CHECK(page != MAP_FAILED);
    memcpy(page, loop_code, sizeof loop_code);
    memcpy(page + 64, leaf_code, sizeof leaf_code);
    __builtin___clear_cache((char *)page, (char *)page + 128);
    CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
    return (struct generated_code){page, (generated_loop *)(uintptr_t)page,
                                   (void (*)(void))(uintptr_t)(page + 64), sizeof loop_code,
                                   sizeof leaf_code};
}

void free_code(struct generated_code code)
{
    CHECK(munmap(code.page, 4096) == 0);
}
