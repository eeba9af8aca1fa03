#include "helpers/made_replay.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>

#include "replay/source.h"
#include "session/import.h"
#include "store/store.h"
#include "support/clock.h"
#include "support/must.h"
#include "unit.h"

#define UNIX_TIME_OFFSET (1700000000 * JL_SECOND)
#define DUMP_NAME "jit-100.dump"

enum {
    DUMP_ID = 1 /* a map's is its pid */
};

void made_record(struct made_replay *made, struct jl_replay_record record)
{
    record.time = made->time;
    jl_replay_write(made->writer, record);
}

void made_event(struct made_replay *made, struct jl_event event)
{
    made->time += 50 * JL_MILLISECOND;
    event.pid = made->pid;
    event.tid = event.tid ? event.tid : made->pid;
    event.time = made->time;
    made_record(made, (struct jl_replay_record){JL_REPLAY_BATCH, .batch = {made->time}});
    made_record(made, (struct jl_replay_record){JL_REPLAY_EVENT, .event = event});
    made->time += 20 * JL_MILLISECOND;
}

static void map(struct made_replay *made, uint64_t start, const char *path)
{
    made_event(made, (struct jl_event){JL_EVENT_MAPPING, .mapping = {start, 4096, .path = path,
                                                                     .is_executable = true}});
}

void made_map_binary(struct made_replay *made, const char *prefix)
{
    char *path = jl_must_format("%s/%sapp", made->folder, prefix);
    made_write_elf(path, made->cpu, prefix);
    map(made, MADE_BINARY, path);
    free(path);
}

void made_exec(struct made_replay *made, const char *name)
{
    made_event(made, (struct jl_event){JL_EVENT_NAME, .name = {name, true}});
    map(made, MADE_JIT, "//anon");
}

void made_fork(struct made_replay *made, uint32_t child)
{
    uint32_t parent = made->pid;
    made->pid = child;
    made_event(made, (struct jl_event){JL_EVENT_FORK, .fork = {parent, parent}});
    made->pid = parent;
}

void made_catch_up(struct made_replay *made)
{
    made_record(made, (struct jl_replay_record){JL_REPLAY_CATCH_UP});
}

void made_begin(struct made_replay *made, enum jl_arch arch)
{
    *made = (struct made_replay){jl_cpu_for(arch), MADE_PID, 10 * JL_SECOND,
                                 .folder = "/tmp/jitlens-test-XXXXXX"};
    assert_non_null(mkdtemp(made->folder));
    made->path = jl_must_format("%s/made.replay", made->folder);
    struct jl_error error;
    made->writer = jl_replay_writer_create(made->path, &error);
    assert_non_null(made->writer);
    made_record(made,
                (struct jl_replay_record){
                    JL_REPLAY_FACTS,
                    .facts = {"perf", "app", "another boot", arch, JL_MILLISECOND, UNIX_TIME_OFFSET,
                              .event_count = 1, .events = {{"cpu-clock", true}}}});
    made_exec(made, "app");
    made_map_binary(made, "");
}

uint64_t made_entry(enum made_function function)
{
    return MADE_BINARY + MADE_TEXT_OFFSET + function * MADE_FUNCTION_SIZE;
}

uint64_t made_return(const struct made_replay *made, enum made_function function)
{
    return made_entry(function) + made_return_offset(made->cpu, function);
}

void made_sample(struct made_replay *made, struct made_sample sample)
{
    struct jl_piece stack = {MADE_STACK, sample.stack.count * 8,
                             (const unsigned char *)sample.stack.addresses};
    struct jl_sample_event event = {.registers.pc.address = sample.pc,
                                    .memory = {&stack, stack.size > 0},
                                    .kernel_chain = sample.kernel_chain,
                                    .user_chain = sample.user_chain,
                                    .weight = JL_MILLISECOND,
                                    .is_waiting = sample.is_waiting,
                                    .is_exiting = sample.is_exiting};
    if (sample.pc)
        jl_register_set(&event.registers, made->cpu->sp, MADE_STACK);
    if (sample.fp)
        jl_register_set(&event.registers, made->cpu->fp, sample.fp);
    if (sample.link)
        jl_register_set(&event.registers, made->cpu->return_column, sample.link);
    made_event(made, (struct jl_event){JL_EVENT_SAMPLE, .tid = sample.tid, .sample = event});
}

static void write_jit_file(struct made_replay *made, uint64_t id, const char *name,
                           struct jl_piece piece)
{
    struct jl_replay_record record = {
        JL_REPLAY_JIT_OPEN,
        .jit_file = {id, made->pid, name, piece, UNIX_TIME_OFFSET + made->time}};
    if (!piece.address)
        made_record(made, record);
    record.kind = JL_REPLAY_JIT_BYTES;
    made_record(made, record);
}

void made_map_line(struct made_replay *made, uint64_t address, const char *name)
{
    char *line = jl_must_format("%" PRIx64 " %x %s\n", address, MADE_FUNCTION_SIZE, name);
    struct jl_piece piece = {jl_map_get(&made->map_sizes, made->pid), strlen(line),
                             (const unsigned char *)line};
    write_jit_file(made, made->pid, JL_REPLAY_MAP, piece);
    JL_MUST(jl_map_put(&made->map_sizes, made->pid, piece.address + piece.size));
    free(line);
}

void made_flush_dump(struct made_replay *made)
{
    size_t written = made->dump_written;
    write_jit_file(
        made, DUMP_ID, DUMP_NAME,
        (struct jl_piece){written, made->dump.size - written, made->dump.bytes + written});
    made->dump_written = made->dump.size;
}

void made_buffer_load(struct made_replay *made, struct made_load load)
{
    if (!made->dump.size) {
        made_put_dump_header(&made->dump, made->cpu, MADE_PID, made->time);
        made_flush_dump(made);
        map(made, MADE_JIT - 4096, "/nowhere/" DUMP_NAME);
    }
    load.time = made->time;
    made_put_load(&made->dump, made->cpu, MADE_PID, load);
}

void made_load(struct made_replay *made, struct made_load load)
{
    made_buffer_load(made, load);
    made_flush_dump(made);
}

static const char *innermost_name(const struct jl_profile *profile, uint32_t stack)
{
    uint32_t code = profile->locations.items[profile->stacks.items[stack].location].code;
    return jl_profile_text(profile,
                           profile->functions.items[profile->codes.items[code].function].name);
}

static void print_stack(FILE *out, const struct jl_profile *profile, uint32_t stack)
{
    if (!stack)
        return;
    const char *name = innermost_name(profile, stack);
    unsigned count = 0;
    for (; stack && innermost_name(profile, stack) == name; count++)
        stack = profile->stacks.items[stack].caller;
    print_stack(out, profile, stack);
    fprintf(out, ";%s", name);
    if (count > 1)
        fprintf(out, "*%u", count);
}

static void print_and_destroy(FILE *out, struct made_replay *made, struct jl_profile *profile)
{
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct jl_sample *sample = &profile->samples.items[i];
        fputs(jl_profile_text(profile, profile->threads.items[sample->thread].name), out);
        print_stack(out, profile, sample->stack);
        fprintf(out, " (%s)%s", jl_ending_name(sample->ending),
                sample->flags & JL_SAMPLE_DOUBTFUL ? " doubtful" : "");
        if (sample->flags & JL_SAMPLE_WAITING)
            fprintf(out, " waiting %u", sample->count);
        fputc('\n', out);
    }
    made->facts = profile->facts;
    jl_profile_destroy(profile);
}

static void print_import(FILE *out, struct made_replay *made)
{
    struct jl_error error;
    struct jl_profile *profile = jl_import_profile(made->path, NULL, &error);
    if (profile)
        print_and_destroy(out, made, profile);
    else
        fputs(error.text, out);
}

static void print_periods(FILE *out, struct made_replay *made)
{
    struct jl_error error;
    struct jl_playback *playback;
    struct jl_source *source = jl_replay_open(made->path, &playback, &error);
    assert_non_null(source);
    struct jl_session *session =
        jl_session_create(source, &(struct jl_session_options){.playback = playback});
    struct jl_event_sink sink = jl_session_sink(session);
    while (source->operations->pump(source, &sink, &error) == JL_PUMP_MORE) {
        jl_session_catch_up(session);
        print_and_destroy(out, made, jl_session_end_period(session));
        fputs("--\n", out);
    }
    print_and_destroy(out, made, jl_session_finish(session));
    jl_session_destroy(session);
    source->operations->destroy(source);
}

static void print_parts(FILE *out, struct made_replay *made)
{
    struct jl_error error;
    struct jl_playback *playback;
    struct jl_source *source = jl_replay_open(made->path, &playback, &error);
    char *path = jl_must_format("%s/parts.jitlens", made->folder);
    struct jl_store *store = jl_store_create(path, &error);
    struct jl_session *session =
        jl_session_create(source, &(struct jl_session_options){.playback = playback});
    struct jl_event_sink sink = jl_session_sink(session);
    uint64_t part_start = 0;
    for (bool is_last = false; !is_last;) {
        is_last = source->operations->pump(source, &sink, &error) != JL_PUMP_MORE;
        jl_session_catch_up(session);
        uint64_t now = jl_session_profile(session)->facts.duration;
        if (!is_last && jl_session_awaits_names(session, now - part_start))
            continue;
        part_start = now;
        struct jl_profile *part =
            is_last ? jl_session_finish(session) : jl_session_end_part(session);
        assert_true(jl_store_commit(store, part, &error) && jl_store_end_part(store, part));
        jl_profile_destroy(part);
    }
    assert_true(jl_store_publish(store, &error));
    jl_store_close(store);
    jl_session_destroy(session);
    source->operations->destroy(source);
    struct jl_profile *profile = jl_store_load(path, &error);
    size_t counts[] = {profile->codes.count - 1, profile->locations.count - 1,
                       profile->threads.count - 1, profile->markers.count};
    print_and_destroy(out, made, profile);
    fprintf(out, "%zu %zu %zu %zu", counts[0], counts[1], counts[2], counts[3]);
    free(path);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void finish(struct made_replay *made, void (*print)(FILE *, struct made_replay *),
                   const char *expected)
{
    struct jl_error error;
    assert_true(jl_replay_writer_close(made->writer, &error));
    char text[4096] = "";
    FILE *out = fmemopen(text, sizeof text - 1, "w");
    print(out, made);
    fclose(out);
    nftw(made->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    jl_buffer_deinit(&made->dump);
    jl_map_deinit(&made->map_sizes);
    free(made->path);
    assert_string_equal(text, expected);
}

void made_assert_stacks(struct made_replay *made, const char *expected)
{
    finish(made, print_import, expected);
}

void made_assert_periods(struct made_replay *made, const char *expected)
{
    finish(made, print_periods, expected);
}

void made_assert_parts(struct made_replay *made, const char *expected)
{
    finish(made, print_parts, expected);
}
