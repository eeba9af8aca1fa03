#include "runtimes/javascriptcore/cells.h"

#include "base/hash.h"
#include "base/text.h"
#include "runtimes/code_points.h"

/* Types, by how far they come before that of a code block. */
enum cell_kind {
    NO_CELL = -1,
    LAST_UNLINKED_BLOCK = 1,
    FIRST_UNLINKED_BLOCK = 4,
    UNLINKED_FUNCTION = 5,
    FUNCTION_EXECUTABLE = 6,
    EVAL_EXECUTABLE = 7,
    MODULE_EXECUTABLE = 8,
    PROGRAM_EXECUTABLE = 9,
    NATIVE_EXECUTABLE = 10,
};

/* Positions and sizes are in words. */
enum {
    BLOCK_SIZE = 18,
    FIRST_OWNER_WORD = 5,
    LAST_OWNER_WORD = 12,

    EXECUTABLE_SIZE = 14,
    EXECUTABLE_PROVIDER = 5,
    EXECUTABLE_START = 6,
    NATIVE_EXECUTABLE_SIZE = 10,
    UNLINKED_FUNCTION_SIZE = 12,
    FIRST_NAME_WORD = 7,
    PROVIDER_URL = 9,
    PROVIDER_URL_COMMENT = 12, /* what a sourceURL comment says */

    FUNCTION_EXECUTABLE_WORD = 3,
    RARE_DATA_TAG = 1,
    RARE_DATA_SIZE = 10,

    JIT_CODE_ENTRY = 2,
    JIT_CODE_MEMORY = 3, /* where the baseline and DFG compilers have it */
    FTL_CODE_SIZE = 64,  /* FTL has it somewhere in so many */
    LAST_ORIGINS_WORD = 12,
    HANDLE_SIZE = 8,

    INLINED_BLOCK = 1,
    INLINED_CALLER = 2,
};

enum jit_type {
    INTERPRETER_THUNK = 2,
    BASELINE_JIT,
    DFG_JIT,
    FTL_JIT
};

enum {
    STRING_IS_8_BIT = 0x04,
    STRING_IS_IDENTIFIER = 0x30, /* an atom or a symbol */
    MAX_STRING_LENGTH = 4096,
    MAX_CODE_SIZE = 256 << 20,
    MAX_ENTRY_OFFSET = 4096,
    ORIGIN_IS_OUT_OF_LINE = 1,
};

static bool is_pointer(uint64_t word)
{
    return word % 8 == 0 && word >> 16 && !(word >> 47);
}

static bool read_words(const struct jl_jsc_heap *heap, uint64_t address, uint64_t *words,
                       size_t count)
{
    return is_pointer(address) &&
           heap->host->read(heap->host->context, address, words, count * sizeof *words);
}

static uint8_t type_in(uint64_t header)
{
    return (uint8_t)(header >> 40);
}

/* A freed cell has no structure, which is the low half of its header. */
static int kind_in(uint8_t block_type, uint64_t header)
{
    return (uint32_t)header && type_in(header) <= block_type ? block_type - type_in(header)
                                                             : NO_CELL;
}

static int kind_at(const struct jl_jsc_heap *heap, uint8_t block_type, uint64_t cell)
{
    uint64_t header;
    return read_words(heap, cell, &header, 1) ? kind_in(block_type, header) : NO_CELL;
}

/* The owner follows the unlinked code block. */
static bool find_owner(struct jl_jsc_heap *heap, const uint64_t *block)
{
    uint8_t type = type_in(block[0]);
    for (size_t i = FIRST_OWNER_WORD; i <= LAST_OWNER_WORD; i++) {
        int owner = kind_at(heap, type, block[i]);
        if (owner < FUNCTION_EXECUTABLE || owner > PROGRAM_EXECUTABLE)
            continue;
        int unlinked = kind_at(heap, type, block[i - 1]);
        if (unlinked < LAST_UNLINKED_BLOCK || unlinked > FIRST_UNLINKED_BLOCK)
            continue;
        heap->block_type = type;
        heap->owner_word = (uint8_t)i;
        return true;
    }
    return false;
}

/* A JITCode has a vtable, a count of references with the type after it, and an entry point. */
static bool is_jit_code(const struct jl_jsc_heap *heap, const uint64_t *code)
{
    uint8_t type = (uint8_t)(code[1] >> 32);
    return is_pointer(code[0]) && (uint32_t)code[1] && type >= INTERPRETER_THUNK &&
           type <= FTL_JIT && heap->host->is_code(heap->host->context, code[JIT_CODE_ENTRY]);
}

static void find_jit_code(struct jl_jsc_heap *heap, const uint64_t *block)
{
    uint64_t code[JIT_CODE_ENTRY + 1];
    for (size_t i = heap->owner_word + 1u; i < BLOCK_SIZE && !heap->jit_code_word; i++) {
        if (read_words(heap, block[i], code, JL_COUNT_OF(code)) && is_jit_code(heap, code))
            heap->jit_code_word = (uint8_t)i;
    }
}

bool jl_jsc_read_block(struct jl_jsc_heap *heap, uint64_t address, struct jl_jsc_block *block)
{
    uint64_t words[BLOCK_SIZE];
    if (!read_words(heap, address, words, BLOCK_SIZE) ||
        (!heap->block_type && !find_owner(heap, words)) || kind_in(heap->block_type, words[0]))
        return false;
    find_jit_code(heap, words);
    /* These are the unlinked block, the owner, the VM and the bytecode. */
    const uint64_t *constant = &words[heap->owner_word - 1];
    *block = (struct jl_jsc_block){words[heap->owner_word],
                                   jl_hash_bytes(constant, 4 * sizeof *constant),
                                   heap->jit_code_word ? words[heap->jit_code_word] : 0};
    return true;
}

/* A handle has a size and a start, or with the other allocator a start and an end further on. */
static struct jl_range memory_with_entry(const struct jl_jsc_heap *heap, uint64_t handle,
                                         uint64_t entry)
{
    uint64_t words[HANDLE_SIZE];
    if (!read_words(heap, handle, words, HANDLE_SIZE))
        return (struct jl_range){0};
    const struct jl_range ranges[] = {{words[1], words[1] + (words[0] >> 32)},
                                      {words[HANDLE_SIZE - 2], words[HANDLE_SIZE - 1]}};
    for (size_t i = 0; i < JL_COUNT_OF(ranges); i++) {
        if (jl_range_holds(ranges[i], entry) && entry - ranges[i].start <= MAX_ENTRY_OFFSET &&
            ranges[i].end - entry <= MAX_CODE_SIZE)
            return ranges[i];
    }
    return (struct jl_range){0};
}

/* A pool has a count of references, and then a vector's items, capacity and size. */
static uint32_t read_pool(const struct jl_jsc_heap *heap, uint64_t pool, uint64_t *items)
{
    uint64_t words[3];
    if (!read_words(heap, pool, words, 3) || !is_pointer(words[1]) || !(uint32_t)words[0] ||
        words[2] >> 32 > (uint32_t)words[2])
        return 0;
    *items = words[1];
    return (uint32_t)(words[2] >> 32);
}

/*
 * The pool follows the set of inlined frames, which is missing where there are none. Its first item
 * is the function's own start, and so is zero.
 */
static uint64_t find_origins(const struct jl_jsc_heap *heap, const uint64_t *code)
{
    for (size_t i = JIT_CODE_MEMORY + 1; i <= LAST_ORIGINS_WORD; i++) {
        uint64_t items, first;
        if (read_pool(heap, code[i], &items) && read_words(heap, items, &first, 1) && !first)
            return code[i - 1] ? code[i] : 0;
    }
    return UINT64_MAX; /* as a pool that cannot be read */
}

struct jl_jsc_machine_code jl_jsc_read_machine_code(const struct jl_jsc_heap *heap,
                                                    uint64_t jit_code)
{
    struct jl_jsc_machine_code found = {JL_TIER_INTERPRETED};
    uint64_t code[FTL_CODE_SIZE];
    size_t count = LAST_ORIGINS_WORD + 1;
    if (!read_words(heap, jit_code, code, count) || !is_jit_code(heap, code))
        return found;
    uint8_t type = (uint8_t)(code[1] >> 32);
    if (type == INTERPRETER_THUNK)
        return found;
    found.tier = type == BASELINE_JIT ? JL_TIER_BASELINE : JL_TIER_OPTIMISED;
    if (type != BASELINE_JIT)
        found.origins = find_origins(heap, code);
    if (type == FTL_JIT && read_words(heap, jit_code, code, FTL_CODE_SIZE))
        count = FTL_CODE_SIZE;
    for (size_t i = JIT_CODE_MEMORY; i < count && !found.range.end; i++)
        found.range = memory_with_entry(heap, code[i], code[JIT_CODE_ENTRY]);
    return found;
}

/* An origin has a bytecode index in its top bits and flags in its lowest. */
static bool inlined_frame_of(const struct jl_jsc_heap *heap, uint64_t origin, uint64_t *frame)
{
    *frame = origin & UINT64_C(0xfffffffffff8);
    return !(origin & ORIGIN_IS_OUT_OF_LINE) || read_words(heap, *frame, frame, 1);
}

int jl_jsc_inlined_at(struct jl_jsc_heap *heap, uint64_t origins, uint32_t call_site,
                      uint64_t *executables, int capacity)
{
    uint64_t items, origin, frame, words[INLINED_CALLER + 1];
    if (call_site >= read_pool(heap, origins, &items) ||
        !read_words(heap, items + UINT64_C(8) * call_site, &origin, 1))
        return -1;
    for (int count = 0; inlined_frame_of(heap, origin, &frame); count++) {
        struct jl_jsc_block block;
        if (!frame)
            return count;
        if (count == capacity || !read_words(heap, frame, words, JL_COUNT_OF(words)) ||
            !jl_jsc_read_block(heap, words[INLINED_BLOCK], &block))
            break;
        executables[count] = block.owner;
        origin = words[INLINED_CALLER];
    }
    return -1;
}

static bool is_of_function(const struct jl_jsc_heap *heap, uint64_t executable)
{
    int kind = kind_at(heap, heap->block_type, executable);
    return kind == FUNCTION_EXECUTABLE || kind == NATIVE_EXECUTABLE;
}

uint64_t jl_jsc_executable_of(struct jl_jsc_heap *heap, uint64_t callee)
{
    uint64_t words[RARE_DATA_SIZE];
    if (!read_words(heap, callee, words, FUNCTION_EXECUTABLE_WORD + 1) || !(uint32_t)words[0])
        return 0;
    uint64_t executable = words[FUNCTION_EXECUTABLE_WORD];
    if (is_of_function(heap, executable)) {
        heap->function_type = type_in(words[0]);
        return executable;
    }
    if (!read_words(heap, executable - RARE_DATA_TAG, words, RARE_DATA_SIZE))
        return 0;
    if (heap->rare_executable_word && is_of_function(heap, words[heap->rare_executable_word]))
        return words[heap->rare_executable_word];
    for (size_t i = 1; i < RARE_DATA_SIZE; i++) {
        if (is_of_function(heap, words[i])) {
            heap->rare_executable_word = (uint8_t)i;
            return words[i];
        }
    }
    return 0;
}

bool jl_jsc_is_built_in(const struct jl_jsc_heap *heap, uint64_t executable)
{
    return kind_at(heap, heap->block_type, executable) == NATIVE_EXECUTABLE;
}

bool jl_jsc_is_script_callee(const struct jl_jsc_heap *heap, uint64_t callee)
{
    uint64_t header;
    return read_words(heap, callee, &header, 1) && (uint32_t)header &&
           type_in(header) != heap->function_type;
}

/* NULL for what is empty, is no string, or has none of the flags that are wanted. */
static char *read_string(const struct jl_jsc_heap *heap, uint64_t string, uint32_t wanted_flags)
{
    uint64_t words[3];
    if (!read_words(heap, string, words, 3))
        return NULL;
    size_t length = words[0] >> 32, width = words[2] & STRING_IS_8_BIT ? 1 : 2;
    unsigned char bytes[2 * MAX_STRING_LENGTH];
    if (!(uint32_t)words[0] || !length || length > MAX_STRING_LENGTH ||
        (wanted_flags && !(words[2] & wanted_flags)) ||
        !heap->host->read(heap->host->context, words[1], bytes, length * width))
        return NULL;
    uint32_t points[MAX_STRING_LENGTH];
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        uint32_t unit = width == 1 ? bytes[i] : bytes[2 * i] | (uint32_t)bytes[2 * i + 1] << 8;
        if (count && unit >> 10 == 0x37 && points[count - 1] >> 10 == 0x36) /* surrogates */
            points[count - 1] = 0x10000 + ((points[count - 1] & 0x3ff) << 10 | (unit & 0x3ff));
        else
            points[count++] = unit;
    }
    return jl_text_of_code_points(points, count);
}

/* The declared name comes before the one that the language infers. */
static char *first_name_in(const struct jl_jsc_heap *heap, const uint64_t *words, size_t count,
                           uint32_t wanted_flags)
{
    char *name = NULL;
    for (size_t i = FIRST_NAME_WORD; i < count && !name; i++)
        name = read_string(heap, words[i], wanted_flags);
    return name;
}

/* False if the executable has no unlinked twin. The name is NULL for an anonymous function. */
static bool read_name(const struct jl_jsc_heap *heap, const uint64_t *executable, char **name)
{
    uint64_t unlinked[UNLINKED_FUNCTION_SIZE];
    for (size_t i = EXECUTABLE_START + 1; i < EXECUTABLE_SIZE; i++) {
        if (read_words(heap, executable[i], unlinked, UNLINKED_FUNCTION_SIZE) &&
            kind_in(heap->block_type, unlinked[0]) == UNLINKED_FUNCTION) {
            *name = first_name_in(heap, unlinked, UNLINKED_FUNCTION_SIZE, STRING_IS_IDENTIFIER);
            return true;
        }
    }
    return false;
}

bool jl_jsc_read_function(const struct jl_jsc_heap *heap, uint64_t executable,
                          struct jl_jsc_function *function)
{
    static const char *const scripts[] = {"(eval)", "(module)", "(program)"};
    uint64_t words[EXECUTABLE_SIZE], provider[PROVIDER_URL_COMMENT + 1];
    int kind = kind_at(heap, heap->block_type, executable);
    *function = (struct jl_jsc_function){.is_script =
                                             kind >= EVAL_EXECUTABLE && kind <= PROGRAM_EXECUTABLE};
    if (kind == NATIVE_EXECUTABLE && read_words(heap, executable, words, NATIVE_EXECUTABLE_SIZE))
        return (function->name = first_name_in(heap, words, NATIVE_EXECUTABLE_SIZE, 0)) != NULL;
    if (kind < FUNCTION_EXECUTABLE || kind > PROGRAM_EXECUTABLE ||
        !read_words(heap, executable, words, EXECUTABLE_SIZE) ||
        (kind == FUNCTION_EXECUTABLE && !read_name(heap, words, &function->name)))
        return false;
    if (read_words(heap, words[EXECUTABLE_PROVIDER], provider, JL_COUNT_OF(provider)) &&
        !(function->file = read_string(heap, provider[PROVIDER_URL_COMMENT], 0)))
        function->file = read_string(heap, provider[PROVIDER_URL], 0);
    if (kind != FUNCTION_EXECUTABLE)
        function->name = jl_must_strdup(scripts[kind - EVAL_EXECUTABLE]);
    else if (!function->name && function->file)
        function->name = jl_must_format("(anonymous) %s+%u", jl_base_name(function->file),
                                        (uint32_t)words[EXECUTABLE_START]);
    else if (!function->name)
        function->name = jl_must_strdup("(anonymous)");
    return true;
}
