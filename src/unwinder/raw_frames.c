#include "unwinder/raw_frames.h"

#include "support/must.h"
#include "target/code_details.h"
#include "target/object_search.h"

void jl_trace_builder_init(struct jl_trace_builder *builder, size_t capacity)
{
    *builder =
        (struct jl_trace_builder){jl_must_alloc(capacity, sizeof *builder->frames),
                                  jl_must_alloc(capacity, sizeof *builder->extents), 0, capacity};
}

void jl_trace_builder_deinit(struct jl_trace_builder *builder)
{
    free(builder->frames);
    free(builder->extents);
}

/* Returns false for code that its symbol or its FDE bounds. */
static bool find_native_extent(struct jl_sites *sites, const struct jl_place *place,
                               uint64_t address, struct jl_extent *extent)
{
    uint64_t bias = address - place->linked;
    if (place->kind == JL_PLACE_MISSING_BINARY) {
        *extent = (struct jl_extent){place->mapping->start - bias, place->mapping->end - bias};
        return true;
    }
    if (jl_binary_function_bounds(place->binary, place->linked, &extent->start, &extent->end))
        return false;
    struct jl_range group = jl_infer_bounds(sites->inference, address);
    extent->start = JL_MAX(extent->start, group.start - JL_MIN(group.start, bias));
    extent->end = JL_MIN(extent->end, group.end - bias);
    return true;
}

/* Names from maps and dumps apply whatever backs the mapping, unless a binary has its own. */
static bool is_named_as_generated(const struct jl_place *place, struct jl_code_match match)
{
    struct jl_symbol symbol;
    return match.code &&
           !(place->kind == JL_PLACE_BINARY &&
             jl_image_symbol_at(place->binary->image, place->linked, &symbol)) &&
           jl_code_name(match.code);
}

static struct jl_raw_frame identify(struct jl_sites *sites, uint64_t address,
                                    struct jl_extent *extent)
{
    const struct jl_space_view *view = &sites->stepping->view;
    JL_HOLD_TARGET(view->space->host);
    struct jl_place place = jl_space_locate(view->space, address);
    jl_seek_object(view, &place, address);
    struct jl_code_match match = jl_view_generated(view, address);
    if (place.binary && !is_named_as_generated(&place, match)) {
        struct jl_raw_frame frame = {place.linked, place.binary->id,
                                     place.kind == JL_PLACE_BINARY ? JL_FRAME_NATIVE
                                                                   : JL_FRAME_MISSING};
        if (find_native_extent(sites, &place, address, extent))
            frame.flags = JL_FRAME_HAS_EXTENT | (match.is_doubtful ? JL_FRAME_DOUBTFUL : 0);
        return frame;
    }
    struct jl_raw_frame frame = {address, 0,
                                 place.mapping ? JL_FRAME_GENERATED : JL_FRAME_UNMAPPED};
    if (place.mapping && !match.code) {
        struct jl_range group = jl_infer_bounds(sites->inference, address);
        *extent = (struct jl_extent){group.start, group.end};
        frame.flags = JL_FRAME_HAS_EXTENT;
    }
    return frame;
}

static inline struct jl_raw_frame raw_frame_of(struct jl_sites *sites, const struct jl_frame *frame,
                                               struct jl_extent *extent)
{
    struct jl_raw_frame raw = {.kind =
                                   frame->label == JL_LABEL_GAP ? JL_FRAME_GAP : JL_FRAME_EXITING};
    if (frame->label - 1 < sites->loads.count) {
        const struct jl_load *load = &sites->loads.items[frame->label - 1];
        raw = (struct jl_raw_frame){jl_pc_for_lookup(frame->pc) - load->bias, load->binary,
                                    JL_FRAME_NATIVE};
    } else if (!frame->label) {
        raw = identify(sites, jl_pc_for_lookup(frame->pc), extent);
    }
    raw.method = frame->method;
    return raw;
}

/* Returns whether they stand in place of the native frame. */
static bool add_runtime_frames(struct jl_trace_builder *builder, const struct jl_sites *sites,
                               const struct jl_frame *frame)
{
    struct jl_given_frames given = jl_runtime_output_frames(sites->output, frame->tag);
    size_t count = JL_MIN(given.count, builder->capacity - builder->count);
    if (count)
        memcpy(builder->frames + builder->count, given.frames, count * sizeof *given.frames);
    builder->count += count;
    if (count && given.hides_native)
        builder->frames[builder->count - 1].method = frame->method;
    return given.hides_native;
}

struct jl_trace jl_trace_build(struct jl_trace_builder *builder, struct jl_sites *sites,
                               const struct jl_chain *kernel, const struct jl_walk *walk,
                               enum jl_ending ending)
{
    for (size_t i = 0; i < kernel->count; i++)
        builder->frames[i] =
            (struct jl_raw_frame){kernel->addresses[i] - (i > 0), 0, JL_FRAME_KERNEL,
                                  .method = i ? JL_BY_CHAIN : JL_BY_REGISTERS};
    builder->count = kernel->count;
    for (const struct jl_frame *frame = walk->frames; frame < walk->frames + walk->count; frame++) {
        bool is_hidden = frame->tag && add_runtime_frames(builder, sites, frame);
        size_t at = builder->count;
        if (at == builder->capacity) {
            ending = JL_END_TOO_DEEP;
            break;
        }
        if (!is_hidden)
            builder->frames[builder->count++] = raw_frame_of(sites, frame, &builder->extents[at]);
    }
    return (struct jl_trace){builder->frames, builder->extents, (uint32_t)builder->count, ending};
}
