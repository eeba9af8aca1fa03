#include "pipeline/runtime_frames.h"

#include "pipeline/guide.h"
#include "runtimes/frames.h"
#include "runtimes/table.h"
#include "support/clock.h"
#include "support/must.h"
#include "target/code_details.h"

/* One runtime in one process. */
struct jl_runtime_frames {
    struct jl_runtime_frames *next;
    const struct jl_frame_reader *operations;
    void *reader;
    uint32_t runtime; /* as a set of one */
    struct jl_runtime_host host;
    struct jl_moment moment; /* of the call in hand */
    uint64_t batch;
    uint64_t doubted_sample; /* the number of the last sample with a doubtful tag, plus 1 */

    /* Rows of the current profile. */
    struct jl_map codes, locations;
};

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
    struct jl_runtime_frames *frames = context;
    return jl_live_memory_read(&frames->moment.space->process.memory, address, out, size);
}

static uint64_t find_symbol(void *context, const char *name)
{
    struct jl_runtime_frames *frames = context;
    const struct jl_mappings *mappings = &frames->moment.space->process.mappings;
    for (size_t i = 0; i < mappings->sorted.count; i++) {
        const struct jl_mapping *mapping = &mappings->sorted.items[i];
        if (!mapping->binary || !(mapping->binary->runtimes & frames->runtime))
            continue;
        struct jl_place place = jl_moment_place(&frames->moment, mapping->start);
        struct jl_symbol symbol;
        if (place.kind == JL_PLACE_BINARY &&
            jl_image_find_symbol(place.binary->image, name, &symbol))
            return symbol.start + (mapping->start - place.linked);
    }
    return 0;
}

static bool is_code(void *context, uint64_t address)
{
    return jl_moment_has_code_at(&((struct jl_runtime_frames *)context)->moment, address);
}

static bool is_generated(void *context, uint64_t address)
{
    struct jl_runtime_frames *frames = context;
    return jl_moment_place(&frames->moment, address).kind == JL_PLACE_GENERATED;
}

static const char *symbol_at(struct jl_moment *moment, uint64_t address, struct jl_range *range)
{
    struct jl_place place = jl_moment_place(moment, address);
    struct jl_symbol symbol;
    if (place.kind != JL_PLACE_BINARY ||
        !jl_image_symbol_at(place.binary->image, place.linked, &symbol))
        return NULL;
    uint64_t start = symbol.start + (address - place.linked);
    *range = (struct jl_range){start, start + symbol.size};
    return symbol.name;
}

static const char *spelling_at(void *context, uint64_t address, struct jl_range *range)
{
    struct jl_runtime_frames *frames = context;
    struct jl_generated_code *code = jl_moment_code(&frames->moment, address).code;
    if (!code)
        return symbol_at(&frames->moment, address, range);
    *range = (struct jl_range){code->address, code->address + code->size};
    return jl_code_name(code);
}

static size_t read_code(void *context, uint64_t address, void *out, size_t size)
{
    return jl_moment_read_code(&((struct jl_runtime_frames *)context)->moment, address, out, size);
}

static void warn(void *context, const char *text)
{
    const struct jl_moment *moment = &((struct jl_runtime_frames *)context)->moment;
    jl_host_warn(&moment->pipeline->host, "%s: %s", moment->space->name, text);
}

static void meet_new_runtimes(struct jl_space *space)
{
    for (size_t i = 0; jl_runtimes[i]; i++) {
        uint32_t runtime = UINT32_C(1) << i;
        if (!(space->runtimes & ~space->runtimes_met & runtime) || !jl_runtimes[i]->frames)
            continue;
        struct jl_runtime_frames *frames = jl_must_alloc(1, sizeof *frames);
        *frames = (struct jl_runtime_frames){.next = space->runtime_frames,
                                             .operations = jl_runtimes[i]->frames,
                                             .runtime = runtime,
                                             .host = {frames, read_memory, find_symbol, is_code,
                                                      is_generated, spelling_at, read_code, warn}};
        frames->reader = frames->operations->create(&frames->host);
        space->runtime_frames = frames;
    }
    space->runtimes_met = space->runtimes;
}

static void enter(struct jl_runtime_frames *frames, const struct jl_moment *moment)
{
    frames->moment = *moment;
    frames->host.sample_time = moment->time;
    if (frames->batch != moment->pipeline->host.batch) {
        frames->batch = moment->pipeline->host.batch;
        frames->host.look_time = jl_now();
    }
}

bool jl_runtime_step(struct jl_moment *moment, struct jl_walk *walk, enum jl_ending *ending)
{
    struct jl_space *space = moment->space;
    if (space->runtimes != space->runtimes_met && walk->cpu->arch == JL_ARCH_X86_64)
        meet_new_runtimes(space);
    for (struct jl_runtime_frames *frames = space->runtime_frames; frames; frames = frames->next) {
        enter(frames, moment);
        if ((frames->operations->has_frames_in_binaries ||
             is_generated(frames, walk->registers.pc.address)) &&
            frames->operations->step(frames->reader, walk, ending))
            return true;
    }
    return false;
}

static uint32_t function_row(struct jl_profile *profile, const struct jl_source_place *place)
{
    struct jl_function function = {.name = jl_profile_string(profile, place->function),
                                   .line = place->function_line};
    function.file = jl_profile_string(profile, place->file);
    return jl_profile_function(profile, function);
}

static uint32_t code_row(struct jl_runtime_frames *frames, uint64_t tag,
                         const struct jl_frame_description *description)
{
    struct jl_profile *profile = frames->moment.pipeline->profile;
    uint32_t row = (uint32_t)jl_map_get(&frames->codes, tag >> 32);
    if (row)
        return row;
    frames->moment.pipeline->host.last_serial++; /* more new code may follow, so look soon */
    struct jl_code code = {.address = description->address,
                           .size = description->size,
                           .function = function_row(profile, &description->places[0]),
                           .tier = (uint8_t)description->tier,
                           .flags = description->is_unnamed ? JL_CODE_UNNAMED : 0,
                           .bytes = description->bytes};
    code.module = jl_generated_module(&frames->moment);
    code.spelling = jl_profile_string(profile, description->spelling);
    row = jl_profile_add_code(profile, code);
    JL_MUST(row && jl_map_put(&frames->codes, tag >> 32, row));
    return row;
}

static uint32_t add_location(struct jl_runtime_frames *frames, uint64_t tag)
{
    struct jl_profile *profile = frames->moment.pipeline->profile;
    struct jl_frame_description description;
    if (!frames->operations->describe(frames->reader, tag, &description))
        return 0;
    if (description.gap)
        return jl_profile_mark(profile, "gap", description.gap);
    struct jl_location location = {.code = code_row(frames, tag, &description),
                                   .offset = description.offset,
                                   .line = description.places[0].line,
                                   .inline_count = (uint32_t)description.place_count - 1,
                                   .is_approximate = description.is_approximate};
    location.file = profile->functions.items[profile->codes.items[location.code].function].file;
    struct jl_inline inlines[JL_MOST_PLACES];
    for (size_t i = 1; i < description.place_count; i++) {
        uint32_t function = function_row(profile, &description.places[i]);
        inlines[i - 1] = (struct jl_inline){function, profile->functions.items[function].file,
                                            description.places[i].line};
    }
    return jl_profile_add_location(profile, location, inlines);
}

uint32_t jl_runtime_location(struct jl_moment *moment, const struct jl_frame *frame,
                             struct jl_naming *naming)
{
    if (frame->tag & JL_TAG_ALIAS) {
        uint64_t address = frame->tag & ~JL_TAG_ALIAS;
        struct jl_code_match match = jl_moment_code(moment, address);
        naming->is_doubtful |= match.is_doubtful;
        return jl_generated_location(moment, match, address);
    }
    /* A tag does not say whose it is, so only one runtime in a process may name its frames. */
    struct jl_runtime_frames *frames = moment->space->runtime_frames;
    while (frames && !frames->operations->describe)
        frames = frames->next;
    if (!frames || !frame->tag)
        return 0;
    uint64_t tag = frame->tag & ~JL_TAG_DOUBTFUL;
    if (tag != frame->tag) {
        naming->is_doubtful = true;
        frames->doubted_sample = moment->pipeline->sample_count + 1;
    }
    uint32_t row = (uint32_t)jl_map_get(&frames->locations, tag);
    if (row)
        return row;
    enter(frames, moment);
    row = add_location(frames, tag);
    if (row)
        JL_MUST(jl_map_put(&frames->locations, tag, row));
    return row;
}

bool jl_runtime_doubts_sample(const struct jl_moment *moment)
{
    const struct jl_runtime_frames *frames = moment->space->runtime_frames;
    while (frames && frames->doubted_sample != moment->pipeline->sample_count + 1)
        frames = frames->next;
    return frames != NULL;
}

void jl_runtime_frames_forget_rows(struct jl_runtime_frames *frames)
{
    for (; frames; frames = frames->next) {
        jl_map_deinit(&frames->codes);
        jl_map_deinit(&frames->locations);
        if (frames->operations->sweep)
            frames->operations->sweep(frames->reader);
    }
}

void jl_runtime_frames_destroy(struct jl_runtime_frames *frames)
{
    for (struct jl_runtime_frames *next; frames; frames = next) {
        next = frames->next;
        frames->operations->destroy(frames->reader);
        jl_map_deinit(&frames->codes);
        jl_map_deinit(&frames->locations);
        free(frames);
    }
}
