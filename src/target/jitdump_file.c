#include "target/jitdump_file.h"

#include <inttypes.h>

#include "formats/jitdump_reader.h"
#include "support/must.h"

struct jl_jitdump_file *jl_jitdump_file_open(const struct jl_identity *identity,
                                             struct jl_host *host, const char *path,
                                             struct jl_code_map *codes)
{
    struct jl_jitdump_file dump = {.codes = codes, .clock.process_start = identity->start_time};
    if (!jl_jit_file_open(&dump.file, identity, host, path))
        return NULL;
    return jl_must_copy(&dump, sizeof dump);
}

void jl_jitdump_file_destroy(struct jl_jitdump_file *dump)
{
    jl_jit_file_close(&dump->file);
    jl_map_deinit(&dump->waiting_lines);
    free(dump);
}

static void add_code(struct jl_jitdump_file *dump, struct jl_generated_code *code, uint64_t time)
{
    jl_jitdump_clock_window(&dump->clock, &dump->file, time, &code->earliest, &code->latest);
    dump->known_until = JL_MAX(dump->known_until, code->earliest);
    code->serial = ++dump->file.host->last_serial;
    code->dump = &dump->origin;
    jl_code_map_add(dump->codes, code);
}

static bool read_load(struct jl_jitdump_file *dump, struct jl_cursor body, uint64_t offset,
                      uint64_t time)
{
    struct jl_jitdump_load load;
    const char *name;
    uint64_t unwinding_offset = dump->waiting_unwinding;
    dump->waiting_unwinding = 0;
    if (!jl_jitdump_take_load(&body, &load, &name) || load.size > UINT32_MAX ||
        load.size > UINT64_MAX - load.address)
        return false;
    struct jl_generated_code code = {
        .address = load.address,
        .size = (uint32_t)load.size,
        .tid = load.tid,
        .name_hash = (uint32_t)jl_hash_bytes(name, strlen(name)),
        .load_offset = offset,
        .load_size = (uint32_t)(sizeof(struct jl_jitdump_prefix) + body.size),
        /* Paired by address, since LLVM writes a batch's line records ahead of all its loads. */
        .lines_offset = jl_map_get(&dump->waiting_lines, load.address),
        .unwinding_offset = unwinding_offset,
    };
    if (code.lines_offset)
        jl_map_remove(&dump->waiting_lines, load.address);
    if (code.size)
        add_code(dump, &code, time);
    return true;
}

static bool read_move(struct jl_jitdump_file *dump, struct jl_cursor body, uint64_t time)
{
    struct jl_jitdump_move move;
    if (!jl_jitdump_take_move(&body, &move))
        return false;
    const struct jl_generated_code *old = jl_code_map_newest_at(dump->codes, move.old_address);
    if (!old || old->is_vacated || old->dump != &dump->origin ||
        old->size > UINT64_MAX - move.new_address)
        return false;
    struct jl_generated_code vacated = {
        .address = old->address, .size = old->size, .is_vacated = true};
    struct jl_generated_code moved = *old;
    moved.address = move.new_address;
    moved.replaced_unseen = false;
    moved.details = jl_code_details_copy(old);
    /* Without times, samples at the old address may be from before the move. */
    if (dump->clock.kind != JL_DUMP_CLOCK_USELESS)
        add_code(dump, &vacated, time);
    add_code(dump, &moved, time);
    return true;
}

static bool read_record(struct jl_jitdump_file *dump, const struct jl_jitdump_prefix *prefix,
                        struct jl_cursor body, uint64_t offset)
{
    struct jl_jitdump_lines lines;
    switch (prefix->id) {
    case JL_JITDUMP_LOAD:
        if (dump->clock.kind == JL_DUMP_CLOCK_UNDECIDED)
            jl_jitdump_clock_decide(&dump->clock, &dump->file, &dump->origin.header, prefix->time);
        return read_load(dump, body, offset, prefix->time);
    case JL_JITDUMP_MOVE:
        return read_move(dump, body, prefix->time);
    case JL_JITDUMP_LINES:
        if (!jl_jitdump_take_lines(&body, &lines))
            return false;
        JL_MUST(jl_map_put(&dump->waiting_lines, lines.address, offset));
        return true;
    case JL_JITDUMP_UNWINDING:
        dump->waiting_unwinding = offset;
        return true;
    default: /* after a close, another engine in the process may still write */
        return true;
    }
}

static bool read_header(struct jl_jitdump_file *dump, struct jl_cursor *bytes)
{
    enum jl_jitdump_status status = jl_jitdump_take_header(bytes, &dump->origin.header);
    if (status == JL_JITDUMP_DAMAGED) {
        dump->file.is_damaged = true;
        jl_host_warn(dump->file.host, "%s is not a jitdump: its header is wrong", dump->file.path);
    }
    dump->origin.file = &dump->file;
    dump->origin.swap = bytes->swap;
    dump->waiting_unwinding = 0;
    jl_map_deinit(&dump->waiting_lines);
    return status == JL_JITDUMP_READ;
}

static void read_records(void *context, struct jl_cursor *bytes, bool is_end_of_file)
{
    (void)is_end_of_file;
    struct jl_jitdump_file *dump = context;
    struct jl_jit_file *file = &dump->file;
    if (file->offset == 0 && !read_header(dump, bytes))
        return;
    bytes->swap = dump->origin.swap;
    for (;;) {
        uint64_t offset = file->offset + bytes->position;
        struct jl_jitdump_prefix prefix;
        struct jl_cursor body;
        enum jl_jitdump_status status = jl_jitdump_take_record(bytes, &prefix, &body);
        if (status == JL_JITDUMP_DAMAGED) {
            file->is_damaged = true;
            jl_host_warn(file->host,
                         "%s: the record at offset %" PRIu64 " has the impossible size %u; "
                         "the records before it are used",
                         file->path, offset, prefix.size);
        }
        if (status != JL_JITDUMP_READ)
            return;
        if (!read_record(dump, &prefix, body, offset) && dump->bad_record_count++ == 0)
            dump->first_bad_offset = offset;
    }
}

void jl_jitdump_file_read(struct jl_jitdump_file *dump, bool is_finished)
{
    struct jl_jit_file *file = &dump->file;
    jl_jit_file_follow(file, JL_JITDUMP_MAX_RECORD, read_records, dump);
    if (!is_finished)
        return;
    if (dump->bad_record_count)
        jl_host_warn(file->host,
                     "%s: the record at offset %" PRIu64 " is malformed (%" PRIu64 " such in all); "
                     "the others are used",
                     file->path, dump->first_bad_offset, dump->bad_record_count);
    bool is_cut = file->offset < (uint64_t)file->status.st_size || file->offset == 0;
    if (is_cut && !file->is_damaged && !file->is_ours)
        jl_host_warn(file->host,
                     "%s is cut inside the %s at offset %" PRIu64 "; what is before it is used",
                     file->path, file->offset ? "record" : "header", file->offset);
}
