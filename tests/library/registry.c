/* What is remembered: moving, unregistering, switching outputs, and the debugger's list. */
#include <sys/mman.h>

#include "base/hash.h"
#include "suite.h"

struct debugger_entry {
    struct debugger_entry *next, *previous;
    const char *image;
    uint64_t size;
};

extern struct {
    uint32_t version, action;
    struct debugger_entry *relevant, *first;
} __jit_debug_descriptor;

/* How many of the debugger's images hold some text. */
static size_t images_with(const char *text)
{
    size_t count = 0;
    for (struct debugger_entry *entry = __jit_debug_descriptor.first, *previous = NULL; entry;
         previous = entry, entry = entry->next) {
        CHECK(entry->previous == previous && !memcmp(entry->image, "\177ELF", 4));
        count += memmem(entry->image, entry->size, text, strlen(text)) != NULL;
    }
    return count;
}

CASE(files_alone_remember_nothing)
{
    struct jitlens_agent *agent = open_agent(FILES, 0);
    CHECK_OK(jitlens_register(agent, "first", some_code, 8));
    long before = live_allocations();
    for (size_t i = 1; i < 100; i++)
        CHECK_OK(jitlens_register(agent, "later", some_code + 8 * i, 8));
    CHECK(live_allocations() == before);
    CHECK_FAILS(jitlens_move(agent, some_code, some_code + 8), JITLENS_INVALID, "JITLENS_MOVABLE");
    CHECK_FAILS(jitlens_replay(agent, FILES), JITLENS_INVALID, "JITLENS_REMEMBER");

    CHECK_OK(jitlens_enable(agent, JITLENS_GDB));
    for (size_t i = 0; i < 100; i++)
        CHECK_OK(jitlens_register(agent, "debugged", some_code + 8 * i, 8));
    CHECK(images_with("debugged") == 100);
    CHECK_OK(jitlens_disable(agent, JITLENS_GDB));
    CHECK(images_with("") == 0 && live_allocations() == before);
    jitlens_close(agent);
}

CASE(a_replay_writes_the_code_that_is_live)
{
    char name[] = "kept", file[] = "kept.src";
    struct jitlens_agent *agent = open_agent(0, JITLENS_REMEMBER);
    CHECK(jitlens_is_active(agent));
    CHECK_OK(REGISTER(agent, .name = name, .code = some_code, .size = 16,
                      .flags = JITLENS_FRAMELESS, .lines = &(struct jitlens_line){0, 7, 0, file},
                      .line_count = 1));
    name[0] = file[0] = 'X';
    CHECK_OK(jitlens_register(agent, "freed", some_code + 16, 16));
    CHECK_OK(jitlens_register(agent, "covered", some_code + 32, 16));
    CHECK_OK(jitlens_register(agent, "cover", some_code + 40, 16));
    CHECK_OK(jitlens_unregister(agent, some_code + 20, 1));
    CHECK(!read_file(map_path(getpid()), NULL));

    CHECK_OK(jitlens_enable(agent, FILES | JITLENS_GDB));
    CHECK_OK(jitlens_replay(agent, FILES | JITLENS_GDB));
    CHECK_OK(jitlens_replay(agent, JITLENS_GDB));
    CHECK(images_with("kept.src") == 1);
    CHECK(!strcmp(
        read_file(map_path(getpid()), NULL),
        formatted("%s%s", map_line(some_code, 16, "kept"), map_line(some_code + 40, 16, "cover"))));
    struct dump dump = read_dump(dump_path(getpid()));
    CHECK(dump.count == 2 && dump.functions->frames.size &&
          memmem(dump.functions->lines.data, dump.functions->lines.size, "kept.src", 9));

    CHECK_OK(jitlens_disable(agent, FILES));
    CHECK_OK(jitlens_register(agent, "unseen", some_code + 64, 16));
    CHECK_OK(jitlens_enable(agent, JITLENS_JITDUMP));
    CHECK_OK(jitlens_register(agent, "seen", some_code + 80, 16));
    dump = read_dump(dump_path(getpid()));
    CHECK(dump.count == 3 && !strcmp(dump.functions[2].name, "seen"));
    jitlens_close(agent);
}

CASE(a_replay_passes_over_code_that_was_freed)
{
    struct jitlens_agent *agent = open_agent(0, JITLENS_REMEMBER);
    void *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    CHECK_OK(jitlens_register(agent, "gone", page, 16));
    CHECK_OK(jitlens_register(agent, "here", some_code, 16));
    CHECK_OK(jitlens_enable(agent, JITLENS_JITDUMP));
    CHECK_FAILS(jitlens_replay(agent, JITLENS_JITDUMP), JITLENS_UNREADABLE, "'gone'");
    CHECK(read_dump(dump_path(getpid())).count == 1);
    jitlens_close(agent);
}

CASE(moved_code_keeps_its_tables_and_gets_its_new_bytes)
{
    struct jitlens_agent *agent = open_agent(0, JITLENS_MOVABLE);
    CHECK(!jitlens_is_active(agent));
    CHECK_OK(jitlens_enable(agent, FILES | JITLENS_GDB));
    CHECK_OK(REGISTER(agent, .name = "mover", .code = some_code, .size = 16,
                      .flags = JITLENS_FRAMELESS, .lines = &(struct jitlens_line){0, 7},
                      .line_count = 1));
    CHECK_OK(jitlens_register(agent, "victim", some_code + 20, 16));
    some_code[8 + 15] = 0xcc;
    CHECK(jitlens_move(agent, some_code + 1, some_code + 8) == JITLENS_NOT_FOUND);
    CHECK_OK(jitlens_move(agent, some_code, some_code + 8));
    CHECK(jitlens_move(agent, some_code, some_code + 8) == JITLENS_NOT_FOUND);

    const struct dumped_function *moved = &read_dump(dump_path(getpid())).functions[2];
    CHECK(moved->load.address == (uintptr_t)some_code + 8 && moved->code[15] == 0xcc);
    CHECK(moved->frames.size && !memcmp(moved->lines.data, &moved->load.address, 8));
    CHECK(strstr(read_file(map_path(getpid()), NULL), map_line(some_code + 8, 16, "mover")));
    CHECK(images_with("mover") == 1 && images_with("victim") == 0);
    jitlens_close(agent);
}

CASE(a_batch_shares_debugger_images)
{
    static struct jitlens_function batch[100];
    for (size_t i = 0; i < JL_COUNT_OF(batch); i++)
        batch[i] = FUNCTION(.name = formatted("<%zu>", i), .code = some_code + 8 * i, .size = 8);
    struct jitlens_agent *agent = open_agent(JITLENS_GDB, 0);
    CHECK_OK(jitlens_register_functions(agent, batch, JL_COUNT_OF(batch)));
    CHECK(__jit_debug_descriptor.version == 1 && images_with("") == 2);
    CHECK_OK(jitlens_unregister(agent, some_code + 8 * 60, 8 * 10));
    for (size_t i = 0; i < JL_COUNT_OF(batch); i++)
        CHECK(images_with(batch[i].name) == (i < 60 || i >= 70));
    jitlens_close(agent);
    CHECK(images_with("") == 0);
}

enum {
    MODEL_SIZE = 2048
};

/* model[byte] is the size of the function that begins there, or 0. */
static void clear_model(size_t *model, size_t start, size_t size)
{
    for (size_t at = 0; at < start + size; at++) {
        if (at + model[at] > start)
            model[at] = 0;
    }
}

CASE(random_changes_agree_with_a_plain_model)
{
    static size_t model[MODEL_SIZE + 64];
    struct jitlens_agent *agent = open_agent(JITLENS_GDB, JITLENS_REMEMBER);
    for (uint64_t step = 1; step <= 2000; step++) {
        uint64_t random = jl_hash_word(step);
        size_t at = random % MODEL_SIZE, other = (random >> 16) % MODEL_SIZE;
        size_t size = 1 + (random >> 32) % 24;
        if (model[at]) {
            CHECK_OK(jitlens_move(agent, some_code + at, some_code + other));
            size = model[at];
            model[at] = 0;
        } else if (random >> 62) {
            other = random >> 61 & 1 ? other : at + 4; /* often, they overlap each other */
            struct jitlens_function pair[] = {
                FUNCTION(.name = "fun", .code = some_code + at, .size = size),
                FUNCTION(.name = "fun", .code = some_code + other, .size = size)};
            CHECK_OK(jitlens_register_functions(agent, pair, 2));
            clear_model(model, at, size);
            model[at] = size;
        } else {
            CHECK_OK(jitlens_unregister(agent, some_code + other, size));
            clear_model(model, other, size);
            continue;
        }
        clear_model(model, other, size);
        model[other] = size;
    }
    CHECK_OK(jitlens_enable(agent, JITLENS_JITDUMP));
    CHECK_OK(jitlens_replay(agent, JITLENS_JITDUMP));
    struct dump dump = read_dump(dump_path(getpid()));
    CHECK(dump.count > 40);
    for (size_t i = 0; i < dump.count; i++) {
        size_t *size = &model[dump.functions[i].load.address - (uintptr_t)some_code];
        CHECK(*size == dump.functions[i].load.size);
        *size = 0;
    }
    for (size_t at = 0; at < JL_COUNT_OF(model); at++)
        CHECK(!model[at]);
    jitlens_close(agent);
}
