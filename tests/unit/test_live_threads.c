/* The table of a live source's threads, and the accounts of their CPU time. */
#include <fcntl.h>
#include <unistd.h>

#include "capture/cpu_accounts.h"
#include "capture/live_threads.h"
#include "support/clock.h"
#include "unit.h"

enum {
    UNUSED_PID = 1 << 23 /* above the kernel's limit */
};

static unsigned described_mappings;

static void count_described_mappings(void *context, const struct jl_event *event)
{
    (void)context;
    described_mappings += event->kind == JL_EVENT_MAPPING && event->is_existing;
}

static void deliver(struct jl_live_threads *threads, struct jl_event event)
{
    jl_live_threads_deliver(threads, &(struct jl_event_sink){.deliver = count_described_mappings},
                            &event);
}

static void a_process_ends_after_an_exec_by_its_second_thread(void **state)
{
    (void)state;
    const uint32_t pid = UNUSED_PID;
    struct jl_live_threads *threads = jl_live_threads_create();
    deliver(threads, (struct jl_event){JL_EVENT_FORK, pid, pid});
    deliver(threads, (struct jl_event){JL_EVENT_FORK, pid, pid + 1, .fork = {pid, pid}});
    assert_int_equal(jl_live_thread(threads, pid + 1)->creator, pid);
    deliver(threads, (struct jl_event){JL_EVENT_EXIT, pid, pid});
    deliver(threads, (struct jl_event){JL_EVENT_NAME, pid, pid, .name = {"new", .is_exec = true}});
    assert_int_equal(jl_live_process(threads, pid)->thread_count, 1);
    deliver(threads, (struct jl_event){JL_EVENT_EXIT, pid, pid});
    assert_null(jl_live_process(threads, pid));
    jl_live_threads_destroy(threads);
}

/* A sleeping thread has no next event, and its waits must still be watched. */
static void a_loss_keeps_living_threads_and_describes_them_again(void **state)
{
    (void)state;
    const uint32_t pid = (uint32_t)getpid();
    const struct jl_event sample = {JL_EVENT_SAMPLE, pid, pid, .sample.registers.pc = {1}};
    struct jl_live_threads *threads = jl_live_threads_create();
    deliver(threads, (struct jl_event){JL_EVENT_FORK, pid, pid});
    deliver(threads, (struct jl_event){JL_EVENT_FORK, UNUSED_PID, UNUSED_PID, .fork = {pid, pid}});
    deliver(threads, sample);
    assert_int_equal(described_mappings, 0);
    jl_live_threads_note_loss(threads);
    assert_non_null(jl_live_thread(threads, pid));
    assert_null(jl_live_process(threads, UNUSED_PID));
    deliver(threads, sample);
    unsigned once = described_mappings;
    assert_true(once > 0);
    deliver(threads, sample);
    assert_int_equal(described_mappings, once);
    jl_live_threads_destroy(threads);
}

static void an_account_leaves_out_earlier_time_in_the_kernel(void **state)
{
    (void)state;
    static char buffer[1 << 20];
    const uint32_t pid = (uint32_t)getpid();
    struct jl_proc_stat stat = {0};
    int source = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    while (stat.system_time < 100 * JL_MILLISECOND)
        assert_true(read(source, buffer, sizeof buffer) > 0 && jl_read_process_stat(pid, &stat));
    close(source);
    struct jl_cpu_accounts accounts;
    const struct jl_target target = {JL_TARGET_PROCESS};
    jl_cpu_accounts_init(&accounts, &target);
    jl_cpu_accounts_open(&accounts, pid, false);
    while (!jl_cpu_accounts_read(&accounts))
        continue;
    const struct jl_cpu_account *account = jl_map_get_pointer(&accounts.by_pid, pid);
    assert_true(account->system_time < 50 * JL_MILLISECOND);
    jl_cpu_accounts_deinit(&accounts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_ends_after_an_exec_by_its_second_thread),
        cmocka_unit_test(a_loss_keeps_living_threads_and_describes_them_again),
        cmocka_unit_test(an_account_leaves_out_earlier_time_in_the_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
