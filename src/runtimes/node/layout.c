#include "runtimes/node/layout.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "runtimes/node/cpu.h"

enum {
    OLDEST_VERSION = JL_V8_VERSION(10, 2), /* Node 18 */
    NEWEST_VERSION = JL_V8_VERSION(14, 9)
};

static uint32_t number_at_symbol(const struct jl_runtime_host *host, const char *symbol,
                                 uint32_t otherwise)
{
    uint64_t address = host->find_symbol(host->context, symbol);
    uint32_t number;
    return address && host->read(host->context, address, &number, sizeof number) ? number
                                                                                 : otherwise;
}

uint64_t jl_v8_find_constant(const struct jl_runtime_host *host, uint64_t from, const void *bytes,
                             size_t size)
{
    struct jl_piece segment;
    for (size_t i = 0; host->own_segment(host->context, i, &segment); i++) {
        uint64_t skipped = from - JL_MIN(from, segment.address);
        const unsigned char *found =
            skipped < segment.size
                ? memmem(segment.bytes + skipped, segment.size - skipped, bytes, size)
                : NULL;
        if (found)
            return segment.address + (uint64_t)(found - segment.bytes);
    }
    return 0;
}

/* Deno is stripped, but holds a text such as "14.9.207.2-rusty". */
static uint32_t version_in_text(const struct jl_runtime_host *host)
{
    static const char ending[] = JL_V8_DENO_MARK;
    for (uint64_t at = 0; (at = jl_v8_find_constant(host, at, ending, sizeof ending)); at++) {
        char text[24] = "", *start = text + sizeof text - 1;
        if (!host->read(host->context, at - (sizeof text - 1), text, sizeof text - 1))
            return 0;
        while (start > text && (isdigit((unsigned char)start[-1]) || start[-1] == '.'))
            start--;
        unsigned long major = strtoul(start, &start, 10);
        if (major && major < 100 && *start == '.')
            return JL_V8_VERSION((uint32_t)major, (uint32_t)strtoul(start + 1, NULL, 10) % 100);
    }
    return 0;
}

static uint32_t find_version(const struct jl_runtime_host *host)
{
    uint32_t major = number_at_symbol(host, JL_V8_MAJOR_SYMBOL, 0);
    return major
               ? JL_V8_VERSION(major, number_at_symbol(host, "_ZN2v88internal7Version6minor_E", 0))
               : version_in_text(host);
}

/* Each change is dated by the first version that was seen to have it. */
static struct jl_v8_layout layout_of(uint32_t version, const struct jl_v8_cpu *cpu)
{
    const unsigned code_header_size = 96, alignment = cpu->code_alignment;
    struct jl_v8_layout layout = {
        .version = version,
        .is_newer_than_known = version > NEWEST_VERSION,
        .has_plain_lengths = version >= JL_V8_VERSION(14, 9),
        .position_flag_bits = version >= JL_V8_VERSION(14, 9)   ? 3
                              : version >= JL_V8_VERSION(13, 7) ? 2
                                                                : 1,
        .closure_shared = 24,
        .closure_code = 48,
        .shared = {.scope = 16, .script = 32, .number = 52},
        .script = {.functions = 88, .url = 104},
        .bytecode = {.positions = 32, .start = 56},
        .code = {.data = 16,
                 .positions = 24,
                 .flags = 48,
                 .size = 40,
                 .start = (uint8_t)((code_header_size + alignment - 1) / alignment * alignment)},
        .kinds = {.builtin = 2, .regexp = 3, .baseline = 11},
    };
    if (version >= JL_V8_VERSION(11, 3)) {
        layout.script.url = 112;
        layout.bytecode.start = 54;
        layout.code = (struct jl_v8_code_layout){16, 24, 48, 56, .stream = 32, .start = 40};
    }
    if (version >= JL_V8_VERSION(12, 0)) {
        layout.closure_shared = 32;
        layout.closure_code = 24;
        layout.bytecode.positions = 24;
        layout.bytecode.start = 64;
        layout.code = (struct jl_v8_code_layout){8, 16, 48, 52, .stream = 32, .start = 40};
        layout.kinds.baseline = 10;
    }
    if (version >= JL_V8_VERSION(12, 9)) {
        layout.shared.scope = 24;
        layout.shared.script = 40;
        layout.shared.number = 60;
    }
    if (version >= JL_V8_VERSION(13, 2)) {
        layout.code_index = 48;
        layout.code.flags = 52;
        layout.code.size = 56;
    }
    if (version >= JL_V8_VERSION(14, 5)) {
        layout.kinds.builtin = 3;
        layout.kinds.regexp = 4;
        layout.kinds.baseline = 11;
    }
    if (version >= JL_V8_VERSION(14, 9)) {
        layout.script.functions = 96;
        layout.script.url = 120;
    }
    return layout;
}

/* Node exports some of the offsets for debuggers, and those are better than our dates. */
static void take_exported(const struct jl_runtime_host *host, struct jl_v8_layout *layout)
{
    const struct {
        const char *symbol;
        uint8_t *offset;
    } exports[] = {
        {"v8dbg_class_JSFunction__shared__SharedFunctionInfo", &layout->closure_shared},
        {"v8dbg_class_BytecodeArray__data__uintptr_t", &layout->bytecode.start},
        {"v8dbg_CodeKindBaseline", &layout->kinds.baseline},
    };
    for (size_t i = 0; i < JL_COUNT_OF(exports); i++)
        *exports[i].offset = (uint8_t)number_at_symbol(host, exports[i].symbol, *exports[i].offset);
    layout->code_type = (uint16_t)number_at_symbol(host, "v8dbg_type_Code__CODE_TYPE", 0);
    layout->has_dense_positions = layout->code_type != 0;
}

static void warn(const struct jl_runtime_host *host, uint32_t version, const char *problem)
{
    char text[256];
    snprintf(text, sizeof text, "V8 %u.%u %s", version / 100, version % 100, problem);
    host->warn(host->context, text);
}

enum jl_v8_finding jl_v8_find_layout(const struct jl_runtime_host *host,
                                     struct jl_v8_layout *layout)
{
    uint32_t version = find_version(host);
    if (!version)
        return JL_V8_ABSENT;
    if (version < OLDEST_VERSION || number_at_symbol(host, "v8dbg_TaggedSize", 8) != 8) {
        warn(host, version,
             version < OLDEST_VERSION
                 ? "is too old to be read; for names, start it with " JL_V8_SWITCHES
                 : "compresses pointers here and cannot be read; for names, start it "
                   "with " JL_V8_SWITCHES);
        return JL_V8_UNREADABLE;
    }
    *layout = layout_of(version, jl_v8_cpu_for(host->cpu->arch));
    take_exported(host, layout);
    if (layout->is_newer_than_known)
        warn(host, version,
             "is newer than jitlens knows, so lines and inlined calls are left out; if names are "
             "missing too, start Node with " JL_V8_SWITCHES " or Deno with " JL_DENO_SWITCHES);
    return JL_V8_READABLE;
}
