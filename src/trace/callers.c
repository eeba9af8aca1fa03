#include "trace/trace.h"

#include "base/hash.h"

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 29;
}

struct jl_callers jl_trace_callers(const struct jl_trace *trace)
{
    struct jl_callers callers = {0};
    while (callers.first < trace->count && trace->frames[callers.first++].kind == JL_FRAME_KERNEL)
        continue;
    uint64_t positions = 0, codes = trace->ending; /* two, which the CPU works on side by side */
    for (uint32_t i = callers.first; i < trace->count; i++) {
        const struct jl_raw_frame *frame = &trace->frames[i];
        if (frame->flags || (frame->kind != JL_FRAME_NATIVE && frame->kind != JL_FRAME_RUNTIME))
            return (struct jl_callers){0};
        uint64_t code = (uint64_t)frame->object << 16 | frame->kind << 8 | frame->runtime;
        positions = mix(positions, frame->position);
        codes = mix(codes, code);
        if (frame->method < JL_METHOD_COUNT)
            callers.by_method[frame->method]++;
    }
    callers.key = callers.first < trace->count ? jl_hash_pair(codes, positions) | 1 : 0;
    return callers;
}
