/*
 * Runs the target of fuzz_hotspot.c on its standard input, and prints a line for each sample: the
 * frames, innermost first, how the walk ended, and the thread. The build gives that target this
 * runtime in place of HotSpot's, and this one passes every call on.
 */
#include <stdio.h>

#include "../fuzz/fuzz.h"
#include "runtimes/ops.h"
#include "runtimes/runtime.h"

extern const struct jl_runtime jl_hotspot_runtime;

static struct jl_runtime_ops printing_ops;
const struct jl_runtime printing_runtime = {.ops = &printing_ops};

static void print_frame(void *reader, const struct jl_raw_frame *frame)
{
    struct jl_frame_description found = {0};
    if (!jl_hotspot_runtime.ops->symbolize(reader, frame->object, frame->position, &found))
        found.gap = "forgotten";
    if (found.gap) {
        printf("[%s]; ", found.gap);
        return;
    }
    for (size_t i = found.place_count; i-- > 0;) {
        const struct jl_source_place *place = &found.places[i];
        fputs(place->function, stdout);
        if (place->file)
            printf(" %s:%u", place->file, place->line);
        fputs(i ? " in " : "", stdout);
    }
    printf(" (%s%s%s); ", jl_tier_name(found.tier), found.is_approximate ? ", approximate" : "",
           frame->flags & JL_FRAME_DOUBTFUL ? ", doubtful" : "");
}

static bool unwind(void *reader, struct jl_walk *walk, struct jl_runtime_output *output,
                   enum jl_ending *ending)
{
    size_t first = output->frames.count;
    if (walk->count == 1)
        putchar('\n');
    bool is_done = jl_hotspot_runtime.ops->unwind(reader, walk, output, ending);
    for (size_t i = first; i < output->frames.count; i++)
        print_frame(reader, &output->frames.items[i]);
    if (is_done && *ending != JL_STEPPED)
        fputs(jl_ending_name(*ending), stdout);
    else if (!jl_piece_holds(walk->memory->pieces, walk->registers.pc.address, 1))
        printf("native %#llx", (unsigned long long)walk->registers.pc.address);
    return is_done;
}

static char *name_thread(void *reader, uint64_t object)
{
    char *name = jl_hotspot_runtime.ops->name_thread(reader, object);
    printf(" on %s", name ? name : "a thread with no name");
    return name;
}

int main(void)
{
    static uint8_t memory[1 << 20];
    printing_ops = *jl_hotspot_runtime.ops;
    printing_ops.unwind = unwind;
    printing_ops.name_thread = name_thread;
    return LLVMFuzzerTestOneInput(memory, fread(memory, 1, sizeof memory, stdin));
}
