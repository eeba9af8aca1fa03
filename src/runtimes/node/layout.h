/*
 * Where V8 keeps things, for builds with 64-bit pointers in the heap. Offsets are in bytes from an
 * object's start. Nothing is trusted for lying at the right offset: readers follow links both ways.
 */
#ifndef JL_RUNTIMES_NODE_LAYOUT_H
#define JL_RUNTIMES_NODE_LAYOUT_H

#include "runtimes/ops.h"

#define JL_V8_VERSION(major, minor) ((major)*100u + (minor))
#define JL_V8_MAJOR_SYMBOL "_ZN2v88internal7Version6major_E"
#define JL_V8_DENO_MARK "-rusty" /* ends the text of its version */
#define JL_V8_SWITCHES "--perf-basic-prof --interpreted-frames-native-stack"
#define JL_DENO_SWITCHES "--v8-flags=--perf-basic-prof,--interpreted-frames-native-stack"

/* A script frame's slots, in bytes below its frame pointer. */
enum {
    JL_V8_FRAME_MARKER = 8, /* a context, or an even number in the frame of a stub */
    JL_V8_FRAME_CLOSURE = 16,
    JL_V8_FRAME_BYTECODE = 32,
    JL_V8_FRAME_BYTECODE_OFFSET = 40,
};

struct jl_v8_layout {
    uint32_t version;
    bool is_newer_than_known;   /* so tables that cannot be checked are not decoded */
    bool has_plain_lengths;     /* an array's length is 32 bits, and not a small integer */
    bool has_dense_positions;   /* Node asks for them in optimised code; others have only calls' */
    uint8_t position_flag_bits; /* below each step of a position table */

    uint8_t closure_shared, closure_code;
    uint8_t code_index; /* in the table of entries, where a closure has that in place of its code */
    struct {
        uint8_t scope, script, number;
    } shared;
    struct {
        uint8_t functions, url; /* the source map's URL follows the script's own */
    } script;
    struct {
        uint8_t positions, start;
    } bytecode;
    struct jl_v8_code_layout {
        uint8_t data, positions, flags, size;
        uint8_t stream, start; /* with no stream, the instructions are in the object, at start */
    } code;
    uint16_t code_type; /* needed only where there is no stream */
    struct {
        uint8_t builtin, regexp, baseline; /* Maglev and Turbofan follow the baseline */
    } kinds;
};

/* Where V8's binary first has these bytes, from an address on; or 0. */
uint64_t jl_v8_find_constant(const struct jl_runtime_host *host, uint64_t from, const void *bytes,
                             size_t size);

enum jl_v8_finding {
    JL_V8_ABSENT,     /* or the process's memory is out of reach */
    JL_V8_UNREADABLE, /* the user has been told why */
    JL_V8_READABLE
};

enum jl_v8_finding jl_v8_find_layout(const struct jl_runtime_host *host,
                                     struct jl_v8_layout *layout);

#endif
