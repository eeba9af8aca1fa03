#include "runtimes/node/interpreter.h"

#include "runtimes/name_parser.h"
#include "runtimes/node/names.h"

enum {
    OBJECT_TAG = 1,
    MAX_HEADER_SIZE = 128, /* of a bytecode array */
};

static bool names_bytecode(const char *raw_name)
{
    struct jl_code_name name = {.function = jl_span_of(raw_name), .tier = JL_TIER_GENERATED};
    return jl_v8_parse_name(raw_name, &name) && name.tier == JL_TIER_INTERPRETED;
}

/* The bytecode that a frame is at, if its array is in this slot and the map names it. Else 0. */
static uint64_t bytecode_in(const struct jl_runtime_host *host, const struct jl_walk *walk,
                            uint64_t slot)
{
    uint64_t array, offset;
    if (!jl_memory_word(walk->memory, slot, &array) || array % 8 != OBJECT_TAG ||
        !jl_memory_word(walk->memory, slot - 8, &offset) || (uint32_t)offset != 0)
        return 0;
    uint64_t address = array + (offset >> 32);
    struct jl_range code;
    const char *name = host->raw_name_at(host->context, address, &code);
    /* The collector moves arrays without telling the map, so this one must begin where it says. */
    return name && code.start - array < MAX_HEADER_SIZE && names_bytecode(name) ? address : 0;
}

bool jl_v8_give_mapped_bytecode(const struct jl_runtime_host *host, const struct jl_walk *walk,
                                struct jl_runtime_output *output)
{
    /* Bytes below the frame pointer, with and without the argument count of newer versions. */
    static const uint8_t array_slots[] = {32, 24};
    if (!jl_register_known(&walk->registers, walk->cpu->fp))
        return false;
    for (size_t i = 0; i < JL_COUNT_OF(array_slots); i++) {
        uint64_t bytecode =
            bytecode_in(host, walk, walk->registers.value[walk->cpu->fp] - array_slots[i]);
        if (bytecode) {
            jl_give_generated_frame(output, bytecode);
            output->hides_native = true;
            return true;
        }
    }
    return false;
}
