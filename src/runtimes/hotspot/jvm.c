#include "runtimes/hotspot/jvm.h"

#include "runtimes/peek.h"
#include "support/clock.h"
#include "support/must.h"

enum {
    MAX_EARLY_LOOKS = 16,
    FREE_SEGMENT = 0xff,
    MAX_HOPS = 1024
};

/* Without the JVM's counters, classes are taken to be unloaded this often. */
#define ASSUMED_UNLOADING_PERIOD (250 * JL_MILLISECOND)

struct code_heap {
    struct jl_range range;
    uint64_t segment_map;
    unsigned segment_shift;
};

enum state {
    UNREAD,
    READY,
    REFUSED,
    HAS_UNKNOWN_FRAMES
};

struct jl_jvm {
    const struct jl_runtime_host *host;
    const uint8_t *known_versions;
    enum state state;
    unsigned early_looks;
    struct jl_jvm_layout layout;
    bool describes_all_code;
    struct code_heap heaps[4];
    size_t heap_count;
    uint64_t call_stub_return, stub_list, continuation_return_variable, continuation_return;

    uint64_t look_time;
    bool is_gone;
    uint64_t unloading_counter, unloaded_count;
    uint64_t unloading_time; /* no class has been unloaded since */

    uint32_t last_serial;
};

struct jl_jvm *jl_jvm_create(const struct jl_runtime_host *host, const uint8_t *known_versions)
{
    struct jl_jvm jvm = {host, known_versions, .last_serial = JL_JVM_LAST_FIXED_CODE};
    return jl_must_copy(&jvm, sizeof jvm);
}

void jl_jvm_destroy(struct jl_jvm *jvm)
{
    free(jvm);
}

static bool read_heaps(struct jl_jvm *jvm, struct jl_error *error)
{
    const struct jl_jvm_layout *layout = &jvm->layout;
    uint64_t count = 1, items = layout->heaps;
    if (layout->version > 8) {
        uint64_t list = jl_peek_word(jvm->host, layout->heaps);
        count = jl_peek_number(jvm->host, list + layout->array_length, 4);
        items = jl_peek_word(jvm->host, list + layout->array_data);
    }
    for (uint64_t i = 0; i < count && i < JL_COUNT_OF(jvm->heaps); i++) {
        uint64_t heap = jl_peek_word(jvm->host, items + 8 * i), space = heap + layout->heap_memory;
        uint64_t shift = jl_peek_number(jvm->host, heap + layout->heap_segment_shift, 4);
        if (shift >= 4 && shift <= 16)
            jvm->heaps[jvm->heap_count++] = (struct code_heap){
                {jl_peek_word(jvm->host, space + layout->space_low),
                 jl_peek_word(jvm->host, space + layout->space_high)},
                jl_peek_word(jvm->host, heap + layout->heap_segment_map + layout->space_low),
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
    struct jl_piece counters =
        jl_peek_copy(jvm->host, jl_peek_word(jvm->host, jvm->layout.counters_start),
                     jl_peek_word(jvm->host, jvm->layout.counters_top));
    uint64_t found = 0, size = strlen(name) + 1;
    uint64_t entry = jl_copy_field(&counters, PROLOGUE_FIRST_ENTRY, 4);
    for (uint64_t length; !found && (length = jl_copy_field(&counters, entry, 4));
         entry += length) {
        uint64_t text = entry + jl_copy_field(&counters, entry + ENTRY_NAME, 4);
        if (counters.bytes && text + size <= counters.size &&
            memcmp(counters.bytes + text, name, size) == 0)
            found = counters.address + entry + jl_copy_field(&counters, entry + ENTRY_DATA, 4);
    }
    jl_copy_free(&counters);
    return found;
}

static bool is_unknown_on_this_cpu(const struct jl_jvm *jvm)
{
    uint32_t version = jvm->layout.version;
    if (!jvm->known_versions || version == 0 || version == UINT32_MAX) /* it was not read */
        return false;
    const uint8_t *known = jvm->known_versions;
    while (*known && *known != version)
        known++;
    return !*known;
}

/* Compiled code may leave an ancestor's frame pointer in place, and following it skips frames. */
static void refuse_frames(struct jl_jvm *jvm)
{
    const struct jl_runtime_host *host = jvm->host;
    bool is_chained = jl_jvm_read_flag(host, &jvm->layout, "PreserveFramePointer").is_on;
    char *text = jl_must_format("%s: the frames of JDK %u on %s are not known",
                                is_chained ? "Java frames are left to the general unwinder"
                                           : "stacks end at their first Java frame",
                                jvm->layout.version, host->cpu->title);
    host->warn(host->context, text);
    free(text);
    jvm->state = is_chained ? REFUSED : HAS_UNKNOWN_FRAMES;
}

static void discover(struct jl_jvm *jvm)
{
    const struct jl_runtime_host *host = jvm->host;
    struct jl_error error;
    bool is_readable = jl_jvm_read_layout(host, &jvm->layout, &error) && read_heaps(jvm, &error);
    /* A JVM runs its first stubs before it has filled in all that its tables point to. */
    if (!is_readable && jl_jvm_is_starting(host, &jvm->layout) &&
        ++jvm->early_looks < MAX_EARLY_LOOKS)
        return;
    if (is_unknown_on_this_cpu(jvm)) {
        refuse_frames(jvm);
        return;
    }
    if (!is_readable) {
        char *text = jl_must_format("Java frames are left to the general unwinder: %s", error.text);
        host->warn(host->context, text);
        free(text);
        jvm->state = REFUSED;
        return;
    }
    jvm->state = READY;
    /* If it was set later, the code that was compiled before has no such records. */
    struct jl_jvm_flag flag = jl_jvm_read_flag(host, &jvm->layout, "DebugNonSafepoints");
    jvm->describes_all_code = flag.is_on && flag.was_given;
    jvm->unloading_counter = find_counter(jvm, "java.cls.unloadedClasses");
    jvm->unloaded_count = jl_peek_word(jvm->host, jvm->unloading_counter);
    /* The next two symbols are not in the tables, and a stripped library does without them. */
    jvm->stub_list = host->find_symbol(host->context, "_ZN12StubCodeDesc5_listE");
    if (jvm->layout.version >= 19)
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
        return jvm->state == READY;
    jvm->look_time = host->look_time;
    if (jvm->state == UNREAD)
        discover(jvm);
    if (jvm->state != READY)
        return false;

    jvm->is_gone = !watch_unloading(jvm);
    if (jvm->is_gone)
        return true;
    if (!jvm->call_stub_return)
        jvm->call_stub_return = jl_peek_word(jvm->host, jvm->layout.call_stub_return);
    if (jvm->continuation_return_variable && !jvm->continuation_return)
        jvm->continuation_return = jl_peek_word(jvm->host, jvm->continuation_return_variable);
    return true;
}

const struct jl_runtime_host *jl_jvm_host(const struct jl_jvm *jvm)
{
    return jvm->host;
}

const struct jl_jvm_layout *jl_jvm_layout(const struct jl_jvm *jvm)
{
    return &jvm->layout;
}

bool jl_jvm_is_ready(const struct jl_jvm *jvm)
{
    return jvm->state == READY;
}

bool jl_jvm_has_unknown_frames(const struct jl_jvm *jvm)
{
    return jvm->state == HAS_UNKNOWN_FRAMES;
}

bool jl_jvm_is_gone(const struct jl_jvm *jvm)
{
    return jvm->is_gone;
}

bool jl_jvm_describes_all_code(const struct jl_jvm *jvm)
{
    return jvm->describes_all_code;
}

uint64_t jl_jvm_stub_list(const struct jl_jvm *jvm)
{
    return jvm->stub_list;
}

uint64_t jl_jvm_call_stub_return(const struct jl_jvm *jvm)
{
    return jvm->call_stub_return;
}

uint64_t jl_jvm_continuation_return(const struct jl_jvm *jvm)
{
    return jvm->continuation_return;
}

void jl_jvm_learn_continuation_return(struct jl_jvm *jvm, uint64_t address)
{
    if (!jvm->continuation_return)
        jvm->continuation_return = address;
}

static const struct code_heap *heap_at(const struct jl_jvm *jvm, uint64_t address)
{
    for (size_t i = 0; i < jvm->heap_count; i++) {
        if (jl_range_holds(jvm->heaps[i].range, address))
            return &jvm->heaps[i];
    }
    return NULL;
}

bool jl_jvm_is_in_code_cache(const struct jl_jvm *jvm, uint64_t address)
{
    return heap_at(jvm, address) != NULL;
}

/* A segment's byte in the map is 0 at the start of a block, and otherwise a distance towards it. */
uint64_t jl_jvm_find_block(const struct jl_jvm *jvm, uint64_t address)
{
    const struct code_heap *heap = heap_at(jvm, address);
    if (!heap)
        return 0;
    uint64_t segment = (address - heap->range.start) >> heap->segment_shift, first = UINT64_MAX;
    unsigned char window[512] = {0};
    for (unsigned hops = 0; hops < MAX_HOPS; hops++) {
        if (segment < first) {
            first = segment - JL_MIN(segment, sizeof window - 1);
            if (!jvm->host->read(jvm->host->context, heap->segment_map + first, window,
                                 (size_t)(segment - first + 1)))
                return 0;
        }
        unsigned distance = window[segment - first];
        if (distance == 0)
            return heap->range.start + (segment << heap->segment_shift);
        if (distance == FREE_SEGMENT || distance > segment)
            return 0;
        segment -= distance;
    }
    return 0;
}

bool jl_jvm_is_from_this_look(const struct jl_jvm *jvm, struct jl_jvm_check check)
{
    return check.look_time == jvm->look_time;
}

bool jl_jvm_may_have_unloaded_since(const struct jl_jvm *jvm, struct jl_jvm_check check)
{
    return check.sample_time < jvm->unloading_time;
}

struct jl_jvm_check jl_jvm_check_now(const struct jl_jvm *jvm)
{
    return (struct jl_jvm_check){jvm->look_time, jvm->host->sample_time};
}

uint64_t jl_jvm_doubtful_until(const struct jl_jvm *jvm)
{
    uint64_t count = jvm->unloaded_count;
    if (!jvm->unloading_counter)
        return 0;
    /* Classes may have been unloaded since this look began, and the next look has not yet come. */
    (void)jvm->host->read(jvm->host->context, jvm->unloading_counter, &count, sizeof count);
    return count == jvm->unloaded_count ? jvm->unloading_time : jvm->look_time + JL_SECOND;
}

uint64_t jl_jvm_tag(const struct jl_jvm *jvm, uint32_t serial, uint32_t place,
                    uint64_t doubtful_until)
{
    return jl_frame_tag(serial, place) |
           (jvm->host->sample_time < doubtful_until ? JL_JVM_DOUBTFUL : 0);
}

uint32_t jl_jvm_next_serial(struct jl_jvm *jvm)
{
    return ++jvm->last_serial;
}
