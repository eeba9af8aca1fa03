/*
 * make_profile FILE: saves the profile that standard input describes, a row to a line. Fields are
 * numbers, or bytes in hex after an 'x'. tests/harness/profiles.py writes the description.
 */
#include <stdio.h>
#include <string.h>

#include "store/store.h"
#include "support/must.h"

static struct jl_profile *profile;
static JL_ARRAY(uint32_t) codes, locations;
static char *rest;

static uint64_t number(void)
{
    return strtoull(strsep(&rest, " "), NULL, 10);
}

static uint32_t small(void)
{
    return (uint32_t)number();
}

static char *bytes(size_t *size)
{
    char *field = strsep(&rest, " ");
    *size = strlen(field) / 2;
    for (size_t i = 0; i < *size; i++)
        field[i] = (char)strtoul((char[]){field[2 * i + 1], field[2 * i + 2], 0}, NULL, 16);
    field[*size] = '\0';
    return field;
}

static uint32_t string(void)
{
    size_t size;
    const char *text = bytes(&size);
    return jl_profile_substring(profile, text, size);
}

static uint32_t function(uint32_t module)
{
    struct jl_function row = {.name = string(), .module = module};
    row.file = string();
    row.line = small();
    return jl_profile_function(profile, row);
}

static void add_facts(void)
{
    struct jl_profile_facts *facts = &profile->facts;
    facts->command = string();
    facts->sampler = string();
    facts->arch = (enum jl_arch)number();
    facts->start_unix_time = number();
    facts->duration = number();
    facts->interval = number();
    facts->lost = number();
    facts->frames_by_method[JL_BY_TABLE] = number();
    facts->is_finished = number();
    facts->lacks_kernel = number();
}

static void add_code(void)
{
    struct jl_code code = {.tier = (uint8_t)number()};
    struct jl_module module = {.path = string()};
    module.build_id = string();
    module.kind = small();
    code.module = jl_profile_module(profile, module);
    code.function = function(module.kind == JL_MODULE_GENERATED ? 0 : code.module);
    code.flags = (uint8_t)number();
    code.address = number();
    code.size = small();
    size_t size;
    const char *instructions = bytes(&size);
    code.bytes = size ? (const unsigned char *)instructions : NULL;
    JL_PUSH(&codes, jl_profile_add_code(profile, code));
}

static void add_location(void)
{
    struct jl_inline inlines[8];
    struct jl_location location = {.code = codes.items[number()]};
    location.offset = small();
    location.file = string();
    location.line = small();
    location.is_approximate = number();
    while (rest) {
        struct jl_inline *call = &inlines[location.inline_count++];
        call->function = function(0);
        call->file = profile->functions.items[call->function].file;
        call->line = small();
    }
    JL_PUSH(&locations, jl_profile_add_location(profile, location, inlines));
}

static void add_sample(void)
{
    struct jl_sample sample = {.time = number()};
    sample.thread = small();
    sample.event = (uint16_t)number();
    sample.count = small();
    sample.weight = number();
    sample.flags = (uint8_t)number();
    sample.ending = (uint8_t)number();
    if (sample.ending == JL_END_NOT_SAMPLED) {
        size_t size;
        uint32_t mark = jl_profile_mark(profile, jl_ending_name(sample.ending), bytes(&size));
        sample.stack = jl_profile_stack(profile, 0, mark);
    } else {
        sample.stack = jl_profile_stack_base(profile, sample.ending);
    }
    while (rest)
        sample.stack = jl_profile_stack(profile, sample.stack, locations.items[number()]);
    jl_profile_add_sample(profile, sample);
}

static void add_event(void)
{
    uint32_t name = string(), unit = string();
    jl_profile_add_event(profile, jl_profile_text(profile, name), jl_profile_text(profile, unit));
}

static void add_process(void)
{
    struct jl_profile_process process = {.pid = small()};
    process.name = string();
    process.start = number();
    process.end = number();
    jl_profile_add_process(profile, process);
}

static void add_thread(void)
{
    struct jl_profile_thread thread = {.process = small()};
    thread.tid = small();
    thread.name = string();
    thread.start = number();
    thread.end = number();
    jl_profile_add_thread(profile, thread);
}

static void add_marker(void)
{
    struct jl_marker marker = {.time = number()};
    marker.thread = small();
    marker.name = string();
    marker.code = codes.items[number()];
    jl_profile_add_marker(profile, marker);
}

static void add_note(void)
{
    uint32_t note = string();
    jl_profile_note(profile, jl_profile_text(profile, note));
}

static void add_row(const char *kind)
{
    static const struct {
        const char *kind;
        void (*add)(void);
    } kinds[] = {{"facts", add_facts},   {"code", add_code},     {"location", add_location},
                 {"sample", add_sample}, {"event", add_event},   {"process", add_process},
                 {"thread", add_thread}, {"marker", add_marker}, {"note", add_note}};
    for (size_t i = 0; i < JL_COUNT_OF(kinds); i++) {
        if (strcmp(kind, kinds[i].kind) == 0)
            kinds[i].add();
    }
}

int main(int argc, char **argv)
{
    struct jl_error error = {"usage: make_profile FILE"};
    struct jl_store *store = argc == 2 ? jl_store_create(argv[1], &error) : NULL;
    profile = jl_profile_create();
    JL_MUST(profile);
    bool is_good = store;
    char *line = NULL;
    for (size_t capacity = 0; is_good && getline(&line, &capacity, stdin) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        rest = line;
        if (strcmp(line, "commit") == 0)
            is_good = jl_store_commit(store, profile, &error) && jl_store_publish(store, &error);
        else
            add_row(strsep(&rest, " "));
    }
    if (!is_good)
        jl_say("%s", error.text);
    free(line);
    jl_store_close(store);
    jl_profile_destroy(profile);
    return !is_good;
}
