#include "runtimes/python/thread_name.h"

#include "base/text.h"

/* Offsets from the end of an object's header, or in a dictionary's keys. */
enum {
    WORD = 8,
    TYPE_BASIC_SIZE = 16,
    TYPE_DICT_OFFSET = 272,
    DICT_KEYS = 16,
    DICT_VALUES = 24,
    KEYS_OF_ANY_TYPE = 0,
    MAX_ATTRIBUTES = 256
};

uint64_t jl_python_thread_object(const struct jl_python_chain *chain)
{
    const struct jl_script_chain *script = &chain->script;
    const struct jl_script_function *first =
        script->frames.count ? script->frames.items[script->frames.count - 1].function : NULL;
    return first && jl_ends_with(first->name, "_bootstrap") &&
                   jl_ends_with(first->file, "threading.py")
               ? chain->outermost_self
               : 0;
}

/* Values is 0 if they are in the entries, after their keys. */
struct attributes {
    uint64_t keys, values;
};

static struct attributes attributes_in_dict(struct jl_python_memory *memory, uint64_t dict)
{
    uint64_t body = dict + memory->layout->header;
    uint64_t values = jl_python_word(memory, body + DICT_VALUES);
    return (struct attributes){jl_python_word(memory, body + DICT_KEYS),
                               values && memory->layout->minor >= 13 ? values + WORD : values};
}

/* From 3.11 an instance has no dictionary until one is asked for, and its type has the keys. */
static struct attributes attributes_of(struct jl_python_memory *memory, uint64_t object)
{
    const struct jl_python_layout *layout = memory->layout;
    uint64_t type = jl_python_word(memory, object + layout->header - WORD), values;
    uint64_t slot = layout->minor < 11
                        ? object + jl_python_word(memory, type + layout->header + TYPE_DICT_OFFSET)
                        : object - (layout->is_free_threaded ? WORD : 3 * WORD);
    uint64_t dict = jl_python_word(memory, slot);
    if (layout->minor < 11 || (dict && !(dict & 1)))
        return attributes_in_dict(memory, dict);
    if (layout->minor == 11)
        values = jl_python_word(memory, slot - WORD);
    else if (layout->minor == 12)
        values = dict + 1;
    else
        values = object + jl_python_word(memory, type + layout->header + TYPE_BASIC_SIZE) + WORD;
    return (struct attributes){jl_python_word(memory, type + layout->shared_keys), values};
}

struct entries {
    uint64_t first_key, count, size;
};

/* The entries follow a table of indices, which here are one byte each before 3.11. */
static struct entries entries_of(struct jl_python_memory *memory, uint64_t keys)
{
    uint64_t head[5];
    if (!jl_python_read(memory, keys, head, sizeof head))
        return (struct entries){0};
    if (memory->layout->minor < 11)
        return (struct entries){keys + sizeof head + head[1] + WORD, head[1] <= 0x80 ? head[4] : 0,
                                3 * (uint64_t)WORD};
    bool has_hashes = (head[1] >> 16 & 0xff) == KEYS_OF_ANY_TYPE;
    uint64_t first = keys + sizeof head - WORD + (UINT64_C(1) << (head[1] >> 8 & 0x1f));
    return (struct entries){first + (has_hashes ? WORD : 0), head[3],
                            (has_hashes ? 3 : 2) * (uint64_t)WORD};
}

char *jl_python_thread_name(struct jl_python_memory *memory, uint64_t thread_object)
{
    struct attributes attributes = attributes_of(memory, thread_object);
    struct entries entries = entries_of(memory, attributes.keys);
    for (uint64_t i = 0; i < entries.count && i < MAX_ATTRIBUTES; i++) {
        uint64_t slot = entries.first_key + i * entries.size;
        char *key = jl_python_string(memory, jl_python_word(memory, slot));
        bool is_name = key && strcmp(key, "_name") == 0;
        free(key);
        if (is_name)
            return jl_python_string(
                memory, jl_python_word(memory, attributes.values ? attributes.values + i * WORD
                                                                 : slot + WORD));
    }
    return NULL;
}
