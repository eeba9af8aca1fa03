/* Many threads at once, and every allocation failing in turn. */
#include <pthread.h>
#include <stdatomic.h>

#include "suite.h"

enum {
    THREADS = 4,
    ROUNDS = 300
};

static struct jitlens_agent *shared_agent;
static atomic_size_t next_thread;

static void *churn(void *unused)
{
    unsigned char *code = some_code + 4096 * next_thread++;
    struct jitlens_agent *own = open_agent(FILES, 0);
    for (size_t round = 0; round < ROUNDS; round++) {
        CHECK_OK(REGISTER(round % 2 ? own : shared_agent, .name = "racer", .code = code, .size = 32,
                          .flags = JITLENS_FRAMELESS, .lines = &(struct jitlens_line){0, 1},
                          .line_count = 1));
        if (round % 2 == 0) {
            CHECK_OK(jitlens_move(shared_agent, code, code + 64));
            CHECK_OK(jitlens_unregister(shared_agent, code, 128));
        }
        CHECK_OK((round % 3 ? jitlens_enable : jitlens_disable)(shared_agent, JITLENS_GDB));
        CHECK_OK(jitlens_replay(shared_agent, JITLENS_GDB));
    }
    jitlens_close(own);
    return unused;
}

static void register_in_child(void *unused)
{
    (void)unused;
    size_t before = read_dump(dump_path(getpid())).count;
    CHECK_OK(jitlens_register(shared_agent, "child", some_code, 8));
    CHECK(read_dump(dump_path(getpid())).count == before + 1);
}

CASE(threads_and_agents_share_one_valid_file_across_forks)
{
    pthread_t threads[THREADS];
    shared_agent = open_agent(FILES, JITLENS_REMEMBER);
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, churn, NULL) == 0);
    for (size_t i = 0; i < 3; i++)
        run_in_child(register_in_child, NULL);
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    jitlens_close(shared_agent);

    struct dump dump = read_dump(dump_path(getpid()));
    CHECK(dump.count == THREADS * ROUNDS * 3 / 2);
    CHECK(count_lines(read_file(map_path(getpid()), NULL)) == dump.count);
    for (size_t i = 0; i < dump.count; i++) {
        const struct dumped_function *function = &dump.functions[i];
        CHECK(!memcmp(function->lines.data, &function->load.address, 8) && function->frames.size);
        CHECK(function->load.tid != (uint32_t)getpid());
        CHECK(i == 0 || function->time >= function[-1].time);
    }
}

static void *register_while_cancelled(void *agent)
{
    int state;
    pthread_cancel(pthread_self());
    enum jitlens_status status = jitlens_register(agent, "cancelled", some_code, 8);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return status == JITLENS_OK && state == PTHREAD_CANCEL_ENABLE ? agent : NULL;
}

CASE(a_call_is_not_a_cancellation_point)
{
    pthread_t thread;
    void *result;
    struct jitlens_agent *agent = open_agent(FILES, 0);
    CHECK(pthread_create(&thread, NULL, register_while_cancelled, agent) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == agent);
    jitlens_close(agent);
}

static const char *keep_a_few(void *context, const char *symbol, size_t offset)
{
    (void)context;
    (void)offset;
    return strncmp(symbol, "jitlens_o", 9) == 0 ? symbol + 1 : NULL;
}

static unsigned refusals;

static void expect_success_or_no_memory(enum jitlens_status status)
{
    CHECK(status == JITLENS_OK || status == JITLENS_NO_MEMORY);
    refusals += status == JITLENS_NO_MEMORY;
}

static void use_everything(const struct jitlens_elf *elf)
{
    const struct jitlens_line lines[] = {{0, 1}, {8, 2, 0, "other"}};
    const struct jitlens_inline inlines[] = {{8, 8, "inner", NULL, 1}};
    struct jitlens_function batch[3];
    for (size_t i = 0; i < JL_COUNT_OF(batch); i++)
        batch[i] = FUNCTION(.name = "fun", .code = some_code + 1024 * i, .size = 1024,
                            .file = "file", .flags = JITLENS_KEEPS_FRAME_POINTER, .lines = lines,
                            .line_count = 2, .inlines = inlines, .inline_count = 1);
    struct jitlens_agent *agent;
    expect_success_or_no_memory(
        jitlens_open(OPTIONS(.outputs = FILES, .flags = JITLENS_REMEMBER), &agent));
    if (!agent)
        return;
    expect_success_or_no_memory(jitlens_unwind_room(batch, &batch->room));
    enum jitlens_status status = jitlens_register_functions(agent, batch, JL_COUNT_OF(batch));
    expect_success_or_no_memory(status);
    expect_success_or_no_memory(jitlens_enable(agent, JITLENS_GDB));
    expect_success_or_no_memory(jitlens_replay(agent, FILES | JITLENS_GDB));
    if (!status)
        expect_success_or_no_memory(jitlens_move(agent, some_code, some_code + 8192));
    expect_success_or_no_memory(jitlens_unregister(agent, some_code + 1024, 1));
    expect_success_or_no_memory(jitlens_register_elf(agent, elf));
    CHECK(jitlens_is_active(agent));
    jitlens_close(agent);
}

CASE(each_allocation_may_fail)
{
    struct jitlens_elf elf = {.struct_size = sizeof elf, .rename = keep_a_few};
    elf.image = read_file("/proc/self/exe", &elf.image_size);
    /* The first agent has libc allocate for good, to watch forks. That may fail like the rest. */
    struct jitlens_agent *agent;
    fail_allocation(1);
    expect_success_or_no_memory(jitlens_open(NULL, &agent));
    jitlens_close(agent);
    jitlens_close(open_agent(0, 0));

    unsigned nth = 1;
    for (bool was_reached = true; was_reached; nth++) {
        long before = live_allocations();
        refusals = 0;
        fail_allocation(nth);
        use_everything(&elf);
        was_reached = fail_allocation(0);
        CHECK(live_allocations() == before);
        CHECK(refusals == was_reached);
    }
    CHECK(nth > 60);
    CHECK(read_dump(dump_path(getpid())).count > nth);
    CHECK(count_lines(read_file(map_path(getpid()), NULL)) > nth);
}
