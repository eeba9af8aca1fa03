#include "target/code_details.h"

#include <unistd.h>

#include "base/text.h"
#include "support/must.h"

enum record_role {
    LOAD_RECORD,
    LINES_RECORD,
    UNWINDING_RECORD,
    ROLE_COUNT
};

/* The bodies of the code's records, one after another. From a map there is only a name. */
struct jl_code_details {
    uint32_t sizes[ROLE_COUNT];
    uint32_t name_offset;
    unsigned char bodies[];
};

/* The amount by which writers that follow an old perf move every line's address. */
enum {
    OLD_PERF_LINE_BIAS = 0x40
};
#define V8_HEADER_PADDING UINT32_C(0xdeadbeef)

static size_t details_size(const uint32_t sizes[ROLE_COUNT])
{
    return sizeof(struct jl_code_details) + (size_t)sizes[0] + sizes[1] + sizes[2];
}

struct jl_code_details *jl_code_details_of_name(const char *name, size_t length)
{
    struct jl_code_details *details = jl_must_alloc(1, sizeof *details + length + 1);
    details->sizes[LOAD_RECORD] = (uint32_t)length + 1;
    memcpy(details->bodies, name, length);
    return details;
}

struct jl_code_details *jl_code_details_copy(const struct jl_generated_code *code)
{
    return code->details ? jl_must_copy(code->details, details_size(code->details->sizes)) : NULL;
}

const char *jl_code_details_name(const struct jl_code_details *details)
{
    return (const char *)details->bodies + details->name_offset;
}

static struct jl_cursor body_of(const struct jl_generated_code *code, enum record_role role)
{
    if (!code->details || !code->dump)
        return (struct jl_cursor){0};
    const unsigned char *start = code->details->bodies;
    for (unsigned before = 0; before < role; before++)
        start += code->details->sizes[before];
    return (struct jl_cursor){start, code->details->sizes[role], 0, code->dump->swap};
}

static uint32_t size_of_body(const struct jl_dump_origin *dump, uint64_t offset, uint32_t id)
{
    uint32_t id_and_size[2];
    if (!offset ||
        pread(dump->file->fd, id_and_size, sizeof id_and_size, (off_t)offset) != sizeof id_and_size)
        return 0;
    uint32_t found_id = dump->swap ? jl_swap_u32(id_and_size[0]) : id_and_size[0];
    uint32_t size = dump->swap ? jl_swap_u32(id_and_size[1]) : id_and_size[1];
    bool fits = size >= sizeof(struct jl_jitdump_prefix) &&
                offset + size <= (uint64_t)dump->file->status.st_size;
    return found_id == id && fits ? size - (uint32_t)sizeof(struct jl_jitdump_prefix) : 0;
}

/* The dump may have been written anew since the record was noted. */
static bool find_name_in_load(struct jl_generated_code *code)
{
    struct jl_cursor body = body_of(code, LOAD_RECORD);
    struct jl_jitdump_load load;
    const char *name;
    code->details->name_offset = sizeof load;
    return jl_jitdump_take_load(&body, &load, &name) && load.size == code->size &&
           (uint32_t)jl_hash_bytes(name, strlen(name)) == code->name_hash;
}

void jl_code_fetch_details(struct jl_generated_code *code)
{
    static const uint32_t ids[ROLE_COUNT] = {JL_JITDUMP_LOAD, JL_JITDUMP_LINES,
                                             JL_JITDUMP_UNWINDING};
    if (code->details || !code->load_offset)
        return;
    const uint64_t offsets[ROLE_COUNT] = {code->load_offset, code->lines_offset,
                                          code->unwinding_offset};
    uint32_t sizes[ROLE_COUNT];
    for (size_t role = 0; role < ROLE_COUNT; role++)
        sizes[role] = size_of_body(code->dump, offsets[role], ids[role]);
    code->details = jl_must_alloc(1, details_size(sizes));
    memcpy(code->details->sizes, sizes, sizeof sizes);

    bool is_whole = true;
    unsigned char *body = code->details->bodies;
    for (size_t role = 0; role < ROLE_COUNT; body += sizes[role++]) {
        off_t offset = (off_t)(offsets[role] + sizeof(struct jl_jitdump_prefix));
        is_whole &= !sizes[role] ||
                    pread(code->dump->file->fd, body, sizes[role], offset) == (ssize_t)sizes[role];
    }
    if (!is_whole || !find_name_in_load(code)) {
        free(code->details);
        code->details = NULL;
        code->load_offset = 0;
    }
}

const char *jl_code_name(struct jl_generated_code *code)
{
    jl_code_fetch_details(code);
    const char *name = code->details ? jl_code_details_name(code->details) : "";
    return *name ? name : NULL;
}

const unsigned char *jl_code_bytes(struct jl_generated_code *code)
{
    jl_code_fetch_details(code);
    struct jl_cursor body = body_of(code, LOAD_RECORD);
    struct jl_jitdump_load load;
    const char *name;
    if (!jl_jitdump_take_load(&body, &load, &name) || jl_cursor_left(&body) < code->size)
        return NULL;
    return jl_cursor_here(&body);
}

bool jl_code_frames(struct jl_generated_code *code, struct jl_cursor *frames, uint64_t *address)
{
    if (!code->unwinding_offset)
        return false;
    jl_code_fetch_details(code);
    struct jl_cursor body = body_of(code, UNWINDING_RECORD);
    struct jl_jitdump_unwinding unwinding;
    bool is_header_first;
    if (!jl_jitdump_take_unwinding(&body, &unwinding, frames, &is_header_first) || frames->swap)
        return false;
    *address = code->address + ((code->size + UINT64_C(7)) & ~UINT64_C(7)) +
               (is_header_first ? unwinding.header_size : 0);
    return frames->size > 0;
}

struct line_reader {
    struct jl_cursor entries;
    uint64_t left;
    uint64_t address, span; /* where entries can plausibly point */
    const char *file;
};

static bool is_at_plausible_entry(const struct line_reader *reader)
{
    struct jl_cursor ahead = reader->entries;
    uint64_t address;
    return jl_take_u64(&ahead, &address) && address - reader->address <= reader->span;
}

/* Node writes junk, NULs included, in place of some file names, so the next entry is searched for.
 */
static bool next_line(struct line_reader *reader, struct jl_jitdump_line *line)
{
    while (!is_at_plausible_entry(reader) && jl_cursor_skip(&reader->entries, 1))
        continue;
    if (reader->left == 0 || !jl_jitdump_take_line(&reader->entries, line, &reader->file))
        return false;
    bool is_in_step =
        --reader->left ? is_at_plausible_entry(reader) : jl_cursor_left(&reader->entries) < 8;
    size_t length = reader->file ? strlen(reader->file) : 0;
    if (length == 0 || !is_in_step || jl_text_clean_prefix(reader->file, length) != length)
        reader->file = NULL;
    return true;
}

/* Nothing in a dump states the bias, so it goes by who wrote it, or by lines that overshoot. */
static uint64_t line_bias(const struct jl_generated_code *code, struct line_reader reader)
{
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (struct jl_jitdump_line line; next_line(&reader, &line);) {
        lowest = JL_MIN(lowest, line.address - reader.address);
        highest = JL_MAX(highest, line.address - reader.address);
    }
    bool writer_adds_bias = code->dump->header.padding == V8_HEADER_PADDING ||
                            strstr(code->dump->file->path, "llvm-IR-jit");
    return lowest >= OLD_PERF_LINE_BIAS && (writer_adds_bias || highest > code->size)
               ? OLD_PERF_LINE_BIAS
               : 0;
}

bool jl_code_line_at(struct jl_generated_code *code, uint32_t offset, const char **file,
                     uint32_t *line)
{
    if (!code->lines_offset)
        return false;
    jl_code_fetch_details(code);
    struct line_reader reader = {.entries = body_of(code, LINES_RECORD),
                                 .span = (uint64_t)code->size + OLD_PERF_LINE_BIAS};
    struct jl_jitdump_lines lines;
    if (!jl_jitdump_take_lines(&reader.entries, &lines))
        return false;
    reader.left = lines.count;
    reader.address = lines.address;

    uint64_t wanted = lines.address + line_bias(code, reader) + offset, best = 0;
    *line = 0;
    for (struct jl_jitdump_line entry; next_line(&reader, &entry);) {
        if (entry.address <= wanted && entry.address >= best) {
            best = entry.address;
            *file = reader.file;
            *line = entry.line;
        }
    }
    return *line != 0;
}

const char *jl_code_module(struct jl_generated_code *code)
{
    jl_code_fetch_details(code);
    struct jl_cursor body = body_of(code, LINES_RECORD);
    struct jl_jitdump_extras extras;
    const char *module;
    return jl_jitdump_take_extras(&body, &extras, &module) && *module ? module : NULL;
}

size_t jl_code_inlined_at(struct jl_generated_code *code, uint32_t offset,
                          struct jl_inlined_call *calls, size_t capacity)
{
    jl_code_fetch_details(code);
    struct jl_cursor body = body_of(code, LINES_RECORD);
    struct jl_jitdump_extras extras;
    struct jl_jitdump_inline range;
    const char *module, *callee, *file;
    size_t count = 0;
    if (!jl_jitdump_take_extras(&body, &extras, &module))
        return 0;
    while (count < capacity && extras.inline_count-- > 0 &&
           jl_jitdump_take_inline(&body, &range, &callee, &file) && range.offset <= offset) {
        if (offset - range.offset < range.size)
            calls[count++] = (struct jl_inlined_call){callee, file, range.call_line};
    }
    return count;
}
