#include "runtimes/hotspot/jvm.h"

#include "support/clock.h"
#include "support/must.h"

enum {
    LARGEST_COPY = 8 << 20,
    MOST_EARLY_LOOKS = 16
};

/* Without the JVM's counters, classes are taken to be unloaded this often. */
#define ASSUMED_UNLOADING_PERIOD (250 * JL_MILLISECOND)

struct jl_piece jl_jvm_copy(struct jl_jvm *jvm, uint64_t start, uint64_t end)
{
    if (end <= start || end - start > LARGEST_COPY)
        return (struct jl_piece){0};
    size_t size = (size_t)(end - start);
    unsigned char *bytes = malloc(size);
    JL_MUST(bytes);
    if (!jvm->host->read(jvm->host->context, start, bytes, size)) {
        free(bytes);
        return (struct jl_piece){0};
    }
    jvm->copied_bytes += size;
    return (struct jl_piece){start, size, bytes};
}

void jl_jvm_free_copy(struct jl_jvm *jvm, struct jl_piece *copy)
{
    jvm->copied_bytes -= copy->size;
    free((void *)copy->bytes);
    *copy = (struct jl_piece){0};
}

bool jl_jvm_take_packed(const struct jl_jvm *jvm, struct jl_cursor *cursor, uint32_t *number)
{
    enum {
        LONGEST = 5,
        FIRST_CONTINUING_BYTE = 192
    };
    uint32_t excluded = jvm->version >= 20; /* from then on no byte is 0 */
    uint8_t byte = FIRST_CONTINUING_BYTE;
    *number = 0;
    for (unsigned i = 0; i < LONGEST && byte >= FIRST_CONTINUING_BYTE; i++) {
        if (!jl_take_u8(cursor, &byte) || byte < excluded)
            return false;
        *number += (byte - excluded) << 6 * i;
    }
    return true;
}

static bool read_heaps(struct jl_jvm *jvm, struct jl_error *error)
{
    const struct jl_jvm_layout *layout = &jvm->layout;
    uint64_t list = jl_jvm_word(jvm, layout->heaps);
    uint64_t count = jl_jvm_number(jvm->host, list + layout->array_length, 4);
    uint64_t items = jl_jvm_word(jvm, list + layout->array_data);
    for (uint64_t i = 0; i < count && i < JL_COUNT_OF(jvm->heaps); i++) {
        uint64_t heap = jl_jvm_word(jvm, items + 8 * i), space = heap + layout->heap_memory;
        uint64_t shift = jl_jvm_number(jvm->host, heap + layout->heap_segment_shift, 4);
        if (shift >= 4 && shift <= 16)
            jvm->heaps[jvm->heap_count++] = (struct jl_code_heap){
                {jl_jvm_word(jvm, space + layout->space_low),
                 jl_jvm_word(jvm, space + layout->space_high)},
                jl_jvm_word(jvm, heap + layout->heap_segment_map + layout->space_low),
                (unsigned)shift};
    }
    return jvm->heap_count > 0 || JL_FAIL(error, "its code cache cannot be found");
}

/* The counters that jstat shows: a prologue, then entries that each give their own length. */
static uint64_t find_counter(struct jl_jvm *jvm, const char *name)
{
    enum {
        PROLOGUE_FIRST_ENTRY = 24,
        ENTRY_NAME = 4,
        ENTRY_DATA = 16
    };
    struct jl_piece counters = jl_jvm_copy(jvm, jl_jvm_word(jvm, jvm->layout.counters_start),
                                           jl_jvm_word(jvm, jvm->layout.counters_top));
    uint64_t found = 0, size = strlen(name) + 1;
    uint64_t entry = jl_jvm_field(&counters, PROLOGUE_FIRST_ENTRY, 4);
    for (uint64_t length; !found && (length = jl_jvm_field(&counters, entry, 4)); entry += length) {
        uint64_t text = entry + jl_jvm_field(&counters, entry + ENTRY_NAME, 4);
        if (counters.bytes && text + size <= counters.size &&
            memcmp(counters.bytes + text, name, size) == 0)
            found = counters.address + entry + jl_jvm_field(&counters, entry + ENTRY_DATA, 4);
    }
    jl_jvm_free_copy(jvm, &counters);
    return found;
}

static void meet(struct jl_jvm *jvm)
{
    const struct jl_runtime_host *host = jvm->host;
    struct jl_error error;
    bool is_readable =
        jl_jvm_read_layout(host, &jvm->layout, &jvm->version, &error) && read_heaps(jvm, &error);
    /* A JVM runs its first stubs before it has filled in all that its tables point to. */
    if (!is_readable && jl_jvm_is_starting(host, &jvm->layout) &&
        ++jvm->early_looks < MOST_EARLY_LOOKS)
        return;
    if (!is_readable) {
        char *text = jl_must_format("Java frames are left to the general unwinder: %s", error.text);
        host->warn(host->context, text);
        free(text);
        jvm->state = JL_JVM_REFUSED;
        return;
    }
    jvm->state = JL_JVM_READY;
    jvm->describes_all_code = jl_jvm_was_given_flag(host, &jvm->layout, "DebugNonSafepoints");
    jvm->unloading_counter = find_counter(jvm, "java.cls.unloadedClasses");
    jvm->unloaded_count = jl_jvm_word(jvm, jvm->unloading_counter);
    /* These two are not in the tables, and a stripped library does without them. */
    jvm->stub_list = host->find_symbol(host->context, "_ZN12StubCodeDesc5_listE");
    if (jvm->version >= 19)
        jvm->continuation_return_variable =
            host->find_symbol(host->context, "_ZN17ContinuationEntry10_return_pcE");
}

/* Returns false if the process can no longer be read. */
static bool watch_unloading(struct jl_jvm *jvm)
{
    const struct jl_runtime_host *host = jvm->host;
    uint64_t count;
    if (!jvm->unloading_counter || !host->read(host->context, jvm->unloading_counter, &count, 8)) {
        if (!host->read(host->context, jvm->layout.heaps, &count, 8))
            return false;
        count = jvm->look_time / ASSUMED_UNLOADING_PERIOD;
    }
    if (count != jvm->unloaded_count)
        jvm->unloading_time = jvm->look_time;
    jvm->unloaded_count = count;
    return true;
}

bool jl_jvm_refresh(struct jl_jvm *jvm)
{
    const struct jl_runtime_host *host = jvm->host;
    if (jvm->look_time == host->look_time)
        return jvm->state == JL_JVM_READY;
    jvm->look_time = host->look_time;
    if (jvm->state == JL_JVM_UNREAD)
        meet(jvm);
    if (jvm->state != JL_JVM_READY)
        return false;

    jvm->is_gone = !watch_unloading(jvm);
    if (jvm->is_gone)
        return true;
    if (!jvm->call_stub_return)
        jvm->call_stub_return = jl_jvm_word(jvm, jvm->layout.call_stub_return);
    if (jvm->continuation_return_variable && !jvm->continuation_return)
        jvm->continuation_return = jl_jvm_word(jvm, jvm->continuation_return_variable);
    jl_jvm_tidy_blobs(jvm);
    return true;
}
