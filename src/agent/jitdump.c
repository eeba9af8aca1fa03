/*
 * The jitdump output. A function's lines, unwind data and load go in as one piece. There is never
 * a close record, at which readers stop; nor a move record, which would leave the unwind data
 * behind and keep the bytes from before relocation.
 */
#include "agent/output.h"

#ifndef JITLENS_NO_JITDUMP

#include <unistd.h>

#include "agent/dump_file.h"
#include "agent/settings.h"
#include "arch/cpu_table.h"
#include "base/array.h"
#include "base/os.h"

struct jitdump {
    uint32_t flags;
    struct jl_buffer records;
    struct jl_dump_file dump;
};

/* Asking is a system call on Linux. The answer holds until a fork. */
static uint32_t dump_thread_id(const struct jl_dump_file *dump)
{
    static _Thread_local uint32_t pid, thread_id;
    if (pid != dump->header.pid) {
        pid = dump->header.pid;
        thread_id = jl_os_thread_id();
    }
    return thread_id;
}

static void close_jitdump(void *state)
{
    struct jitdump *output = state;
    jl_file_close(&output->dump.file);
    jl_buffer_deinit(&output->records);
    free(output->dump.directory);
    free(output);
}

/* The path is made absolute now, since the host may change its directory before it forks. */
static enum jitlens_status settle_dump_directory(struct jl_dump_file *dump, const char *directory)
{
    if (!directory)
        return JITLENS_OK;
    if (!realpath(directory, dump->file.path))
        return dump->may_fall_back ? JITLENS_OK
                                   : jl_refuse_for_errno("put a jitdump in", directory);
    dump->directory = strdup(dump->file.path);
    return dump->directory ? JITLENS_OK : jl_refuse_for_memory();
}

static enum jitlens_status open_jitdump(const struct jl_agent_settings *settings, void **state)
{
    if (jl_os.dump_discovery == JL_DUMP_UNSUPPORTED)
        return jl_refuse(JITLENS_UNSUPPORTED, "the jitdump output is not supported on this system");
    if (!JL_HOST_HAS_TSC && settings->flags & JITLENS_TSC_TIMESTAMPS)
        return jl_refuse(JITLENS_UNSUPPORTED, "TSC timestamps are not supported on this CPU");
    struct jitdump *output = calloc(1, sizeof *output);
    if (!output)
        return jl_refuse_for_memory();
    struct jl_dump_file *dump = &output->dump;
    output->flags = settings->flags;
    dump->wants_tsc = settings->flags & JITLENS_TSC_TIMESTAMPS;
    dump->may_fall_back = settings->may_lose_directory;
    dump->file.descriptor = -1;

    bool is_new;
    enum jitlens_status status = settle_dump_directory(dump, settings->directory);
    if (!status)
        status = jl_dump_file_open(dump, &is_new);
    if (status)
        close_jitdump(output);
    else
        *state = output;
    return status;
}

static size_t begin_dump_record(struct jl_buffer *out, enum jl_jitdump_id id, uint64_t time)
{
    size_t start = out->size;
    jl_put_bytes(out, &(struct jl_jitdump_prefix){.id = id, .time = time},
                 sizeof(struct jl_jitdump_prefix));
    return start;
}

static void end_dump_record(struct jl_buffer *out, size_t start)
{
    jl_patch_u32(out, start + offsetof(struct jl_jitdump_prefix, size),
                 (uint32_t)(out->size - start));
}

/* The latest file name in a line record. It is made clean once, and then copied. */
struct written_file {
    const char *given;
    size_t offset, size;
};

static void put_dump_line(struct jl_buffer *out, const struct jl_jit_code *code, size_t offset,
                          const struct jitlens_line *line, struct written_file *latest)
{
    struct jl_jitdump_line entry = {jl_code_start(code) + offset, line->line, line->column};
    jl_put_bytes(out, &entry, sizeof entry);
    if (!latest->size || latest->given != line->file) {
        *latest = (struct written_file){line->file, out->size, 0};
        jl_put_code_text(out, jl_code_file(code, line->file));
        latest->size = out->size - latest->offset;
    } else if (jl_buffer_room(out, latest->size)) {
        jl_put_bytes(out, out->bytes + latest->offset, latest->size);
    }
}

static void put_dump_extras(struct jl_buffer *out, const struct jl_jit_code *code)
{
    const struct jitlens_function *function = code->function;
    struct jl_jitdump_extras extras = {JL_JITDUMP_EXTRAS_MAGIC, function->inline_count};
    jl_put_bytes(out, &extras, sizeof extras);
    jl_put_code_text(out, function->module ? function->module : "");
    for (size_t i = 0; i < function->inline_count; i++) {
        const struct jitlens_inline *range = &function->inlines[i];
        struct jl_jitdump_inline entry = {range->offset, range->size, range->call_line};
        jl_put_bytes(out, &entry, sizeof entry);
        jl_put_code_text(out, range->name);
        jl_put_code_text(out, jl_code_file(code, range->call_file));
    }
}

static void put_dump_lines(struct jl_buffer *out, const struct jl_jit_code *code, uint64_t time)
{
    const struct jitlens_function *function = code->function;
    const struct jitlens_line *last = NULL;
    struct written_file file = {0};
    struct jl_jitdump_lines lines = {.address = jl_code_start(code)};
    for (size_t i = 0; i < function->line_count; i++)
        lines.count += jl_line_covers_code(function, i);
    lines.count += lines.count != 0;

    size_t record = begin_dump_record(out, JL_JITDUMP_LINES, time);
    jl_put_bytes(out, &lines, sizeof lines);
    for (size_t i = 0; i < function->line_count; i++) {
        if (jl_line_covers_code(function, i)) {
            last = &function->lines[i];
            put_dump_line(out, code, last->offset, last, &file);
        }
    }
    if (last) /* to perf, the last entry only ends the one before it */
        put_dump_line(out, code, function->size, last, &file);
    if (function->module || function->inline_count)
        put_dump_extras(out, code);
    end_dump_record(out, record);
}

static void put_dump_unwinding(struct jl_buffer *out, const struct jl_jit_code *code, uint64_t time)
{
    size_t size = (size_t)code->unwind.frames_size + code->unwind.header_size;
    bool has_room = code->function->room >= jl_code_room_needed(code->function, size);
    struct jl_jitdump_unwinding unwinding = {size, code->unwind.header_size, has_room ? size : 0};
    size_t record = begin_dump_record(out, JL_JITDUMP_UNWINDING, time);
    jl_put_bytes(out, &unwinding, sizeof unwinding);
    jl_put_bytes(out, code->unwind.bytes, size);
    end_dump_record(out, record);
}

/* No two writers have the same descriptor at the same size of file, so no index comes twice. */
static uint64_t next_code_index(const struct jitdump *output)
{
    return (uint64_t)output->dump.file.descriptor << 40 |
           (output->dump.size + output->records.size);
}

static void put_dump_function(struct jitdump *output, const struct jl_jit_code *code)
{
    const struct jitlens_function *function = code->function;
    struct jl_buffer *out = &output->records;
    uint64_t time = jl_dump_file_time(&output->dump);
    if (function->line_count || function->module || function->inline_count)
        put_dump_lines(out, code, time);
    if (code->unwind.frames_size)
        put_dump_unwinding(out, code, time);

    struct jl_jitdump_load load = {
        .pid = output->dump.header.pid,
        .tid = dump_thread_id(&output->dump),
        .vma = jl_code_start(code),
        .address = jl_code_start(code),
        .size = function->size,
        .index = next_code_index(output),
    };
    size_t record = begin_dump_record(out, JL_JITDUMP_LOAD, time);
    jl_put_bytes(out, &load, sizeof load);
    jl_put_code_name(out, code, output->flags);
    jl_put_u8(out, 0);
    jl_put_bytes(out, function->code, function->size);
    end_dump_record(out, record);
}

static enum jitlens_status add_to_jitdump(void *state, struct jl_jit_code *const *codes,
                                          size_t count)
{
    struct jitdump *output = state;
    enum jitlens_status status = jl_dump_file_prepare(&output->dump);
    for (size_t i = 0; !status && i < count; i++) {
        put_dump_function(output, codes[i]);
        if (i + 1 == count || output->records.size >= JL_FILE_PIECE_SIZE) {
            output->dump.size += output->records.size;
            status = jl_file_flush(&output->dump.file, &output->records);
        }
    }
    return status;
}

static void note_jitdump_size(void *state)
{
    struct jitdump *output = state;
    struct jl_dump_file *dump = &output->dump;
    bool is_open = dump->file.descriptor >= 0 && !jl_dump_file_prepare(dump);
    dump->file.size_at_fork = is_open ? dump->size : 0;
}

/* Gives a record the child's ids and the present time. Returns its size, or 0 if it is damaged. */
static size_t restamp_dump_record(const struct jl_dump_file *dump, unsigned char *record)
{
    struct jl_jitdump_prefix prefix;
    memcpy(&prefix, record, sizeof prefix);
    prefix.time = jl_dump_file_time(dump);
    memcpy(record, &prefix, sizeof prefix);
    uint32_t ids[] = {dump->header.pid, dump_thread_id(dump)};
    if (prefix.id == JL_JITDUMP_LOAD)
        memcpy(record + sizeof prefix, ids, sizeof ids);
    return prefix.size > sizeof prefix + sizeof ids ? prefix.size : 0;
}

static bool inherit_dump_records(struct jitdump *output, int parent)
{
    const size_t stamp_size = sizeof(struct jl_jitdump_prefix) + 2 * sizeof(uint32_t);
    struct jl_dump_file *dump = &output->dump;
    uint64_t at = sizeof dump->header, record = at, end = dump->file.size_at_fork;
    unsigned char *piece = jl_buffer_room(&output->records, JL_FILE_PIECE_SIZE);
    while (piece && at < end) {
        size_t size = (size_t)JL_MIN(end - at, JL_FILE_PIECE_SIZE);
        if (!jl_file_read(parent, at, piece, size))
            return false;
        for (size_t record_size; record + stamp_size <= at + size; record += record_size) {
            record_size = restamp_dump_record(dump, piece + (record - at));
            if (!record_size)
                return false;
        }
        size = (size_t)JL_MIN(size, record - at); /* a stamp is never split between pieces */
        if (!size || jl_file_append(&dump->file, piece, size))
            return false;
        at += size;
    }
    return piece && record == end;
}

/* Of several agents, the first makes the child's file and fills it, and the others join it. */
static void restart_jitdump_in_child(void *state)
{
    struct jitdump *output = state;
    struct jl_dump_file *dump = &output->dump;
    int parent = dump->file.descriptor;
    bool is_new;
    dump->file.descriptor = -1;
    jl_dump_file_drop_inherited_markers();
    if (parent < 0)
        return;
    if (!(output->flags & JITLENS_FORK_STARTS_EMPTY) && !jl_dump_file_open(dump, &is_new) &&
        is_new && !inherit_dump_records(output, parent))
        jl_file_cut(&dump->file, sizeof dump->header);
    jl_buffer_reset(&output->records);
    close(parent);
}

const struct jl_agent_output jl_jitdump_output = {
    .needs = JL_NEEDS_UNWIND | JL_NEEDS_BYTES,
    .open = open_jitdump,
    .add = add_to_jitdump,
    .before_fork = note_jitdump_size,
    .in_child = restart_jitdump_in_child,
    .close = close_jitdump,
};

#endif
