#include "runtimes/python/layout.h"

enum {
    FIRST_FIXED = 9,
    FIRST_DESCRIBED = 13,
    LAST_DESCRIBED = 15,
    RELEASE_CANDIDATE = 0xc, /* layouts change until then */
    MAX_THREAD_FIELD = 248,
    MAX_OFFSET = 1 << 20,
    TABLE_WORDS = 72
};

/* Versions that do not describe themselves. A test compares these with their headers. */
static const struct jl_python_layout fixed_layouts[] = {
    {9, .header = 16, .first_interpreter = 32, .interpreter = {0, 8}, .thread = {8, 176, 24},
     .frame = {24, 32, 104, .locals = 360, 72, 96}, .code = {40, 104, 112, 112, 120}},
    {10, .header = 16, .first_interpreter = 32, .interpreter = {0, 8}, .thread = {8, 176, 24},
     .frame = {24, 32, 96, .locals = 352, 80, 88}, .code = {40, 104, 112, 112, 120}},
    {11, .header = 16, .first_interpreter = 40, .interpreter = {0, 16}, .thread = {8, 152, 56},
     .cframe = {8, 16}, .frame = {48, 32, 56, .locals = 72}, .code = {72, 112, 120, 128, 136, 184},
     .shared_keys = 872},
    {12, .header = 16, .first_interpreter = 40, .interpreter = {0, 72}, .thread = {8, 136, 56},
     .cframe = {0, 8}, .frame = {8, 0, 56, 70, .locals = 72}, .code = {68, 112, 120, 128, 136, 192},
     .shared_keys = 880},
};

/* Where the groups of _Py_DebugOffsets begin, in words. Each begins with its struct's size. */
static const struct table_shape {
    uint8_t thread, thread_id, frame, code, object;
    uint16_t shared_keys_after_header;
} table_shapes[] = {
    {19, 24, 28, 34, 44, 864},
    {22, 27, 31, 39, 50, 864},
    {22, 30, 39, 47, 58, 872},
};

static bool are_within(const uint64_t *words, size_t count, uint64_t limit)
{
    for (size_t i = 0; i < count; i++)
        if (words[i] > limit)
            return false;
    return true;
}

static bool read_debug_offsets(const struct jl_runtime_host *host, unsigned minor,
                               struct jl_python_layout *layout)
{
    const struct table_shape *shape = &table_shapes[minor - FIRST_DESCRIBED];
    uint64_t wide[TABLE_WORDS];
    uint32_t words[TABLE_WORDS];
    if (!host->read_initial(host->context, "_PyRuntime", wide, sizeof wide) ||
        memcmp(wide, "xdebugpy", sizeof *wide) != 0 ||
        !are_within(wide + 5, shape->object - 4U, MAX_OFFSET) ||
        !are_within(wide + shape->thread + 1, 4, wide[shape->thread_id]) ||
        wide[shape->thread_id] > MAX_THREAD_FIELD ||
        !are_within(wide + shape->frame + 1, shape->code - shape->frame - 1U,
                    JL_PYTHON_MAX_FRAME_FIELD) ||
        !are_within(wide + shape->code + 1, shape->object - shape->code - 1U,
                    JL_PYTHON_MAX_CODE_FIELD))
        return false;
    for (size_t i = 0; i < TABLE_WORDS; i++)
        words[i] = (uint32_t)wide[i];
    const uint32_t *thread = words + shape->thread, *frame = words + shape->frame;
    const uint32_t *code = words + shape->code;
    bool has_copies = words[2] && minor >= 14;
    *layout = (struct jl_python_layout){
        minor,
        .is_free_threaded = words[2],
        .header = words[shape->object],
        .first_interpreter = words[5],
        .interpreter = {words[8], words[9]},
        .thread = {thread[2], words[shape->thread_id], thread[4]},
        .frame = {frame[1], frame[2], frame[3], frame[5], has_copies ? frame[7] : 0, frame[4]},
        .code = {code[5], code[1], code[2], code[3], code[4], code[9], has_copies ? code[10] : 0},
        .shared_keys = words[shape->object] + shape->shared_keys_after_header};
    return layout->frame.owner && layout->code.first_line < layout->code.file &&
           layout->code.file < layout->code.name &&
           layout->code.name < layout->code.qualified_name &&
           layout->code.qualified_name < layout->code.line_table;
}

/* Before 3.11 no variable holds the version, and a file can have any name. */
static unsigned minor_version(const struct jl_runtime_host *host)
{
    uint32_t version;
    if (host->read_initial(host->context, "Py_Version", &version, sizeof version))
        return version >> 24 == 3 && (version >> 4 & 0xf) >= RELEASE_CANDIDATE
                   ? version >> 16 & 0xff
                   : 0;
    if (host->find_symbol(host->context, "PyIter_Send"))
        return 10;
    return host->find_symbol(host->context, "PyCMethod_New") ? 9 : 0;
}

bool jl_python_find_layout(const struct jl_runtime_host *host, struct jl_python_layout *layout)
{
    uint64_t runtime = host->find_symbol(host->context, "_PyRuntime");
    if (!runtime)
        return false;
    unsigned minor = minor_version(host);
    bool is_known = minor >= FIRST_FIXED && minor <= LAST_DESCRIBED;
    if (is_known && minor < FIRST_DESCRIBED)
        *layout = fixed_layouts[minor - FIRST_FIXED];
    else if (is_known)
        is_known = read_debug_offsets(host, minor, layout);
    if (!is_known)
        host->warn(host->context, "its Python frames cannot be read, as it is no release of "
                                  "CPython 3.9 to 3.15; from 3.12, -X perf gives their names");
    layout->runtime = runtime;
    return is_known;
}
