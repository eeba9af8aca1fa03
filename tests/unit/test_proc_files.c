/* The parsers of /proc and the reader of memory, on this process and a child of it. */
#include "unit.h"

#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/proc_files.h"
#include "support/remote_memory.h"

static void a_name_cannot_pass_for_the_fields_after_it(void **state)
{
    (void)state;
    static const char name[] = "a) Z 1\nPPid:\t1";
    uint32_t pid = (uint32_t)getpid();
    struct jl_proc_stat stat;
    assert_int_equal(prctl(PR_SET_NAME, name), 0);
    assert_true(jl_read_thread_stat(pid, pid, &stat));
    assert_string_equal(stat.name, name);
    assert_int_equal(stat.state, 'R');
    assert_int_equal(stat.parent, getppid());
    assert_false(jl_thread_has_ended(pid, pid));
    assert_int_equal(jl_read_thread_status(pid).parent, getppid());
}

static void the_status_gives_ids_and_signals(void **state)
{
    (void)state;
    (void)signal(SIGUSR2, SIG_IGN);
    struct jl_proc_status status = jl_read_thread_status((uint32_t)getpid());
    assert_int_equal(status.pid, getpid());
    assert_int_equal(status.own_pid, getpid());
    assert_int_equal(status.user, geteuid());
    assert_true(status.ignored_signals >> (SIGUSR2 - 1) & 1);
    assert_false(status.caught_signals >> (SIGUSR2 - 1) & 1);
}

static void a_zombie_has_ended(void **state)
{
    (void)state;
    pid_t child = fork();
    if (!child)
        _exit(0);
    assert_int_equal(waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    assert_true(jl_thread_has_ended((uint32_t)child, (uint32_t)child));
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_int_equal(jl_read_thread_status((uint32_t)child).pid, 0);
}

static void the_layout_is_that_of_the_auxiliary_vector(void **state)
{
    (void)state;
    struct jl_program_layout layout = jl_read_program_layout((uint32_t)getpid());
    assert_int_equal(layout.entry, getauxval(AT_ENTRY));
    assert_int_equal(layout.headers, getauxval(AT_PHDR));
    assert_int_equal(layout.vdso, getauxval(AT_SYSINFO_EHDR));
}

static void a_read_of_memory_ends_at_the_first_hole(void **state)
{
    (void)state;
    size_t page = (size_t)getpagesize();
    char out[16],
        *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(munmap(pages + page, page), 0);
    pages[page - 1] = 'x';
    assert_int_equal(
        jl_remote_read((uint32_t)getpid(), (uintptr_t)pages + page - 4, out, sizeof out), 4);
    assert_int_equal(out[3], 'x');
    munmap(pages, page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_cannot_pass_for_the_fields_after_it),
        cmocka_unit_test(the_status_gives_ids_and_signals),
        cmocka_unit_test(a_zombie_has_ended),
        cmocka_unit_test(the_layout_is_that_of_the_auxiliary_vector),
        cmocka_unit_test(a_read_of_memory_ends_at_the_first_hole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
