#include "runtimes/hotspot/threads.h"

#include "runtimes/hotspot/objects.h"
#include "runtimes/peek.h"
#include "support/clock.h"
#include "support/must.h"

enum {
    MAX_THREADS = 1 << 16,
    FIRST_JDK_WITH_HANDLES = 16,
};

/* The collector's threads are never found, so listing must stay a small share of the time. */
#define PAUSE_FOR_EACH_THREAD (JL_MILLISECOND / 4)

struct listed_thread {
    struct jl_range stack;
    uint64_t address; /* of its JavaThread */
};

struct jl_java_threads {
    const struct jl_jvm *jvm;
    const struct jl_jvm_cpu *cpu;
    struct jl_java_objects objects;
    uint32_t name_field, owner_field; /* of a Thread; 0 until the JVM has loaded that class */
    uint64_t next_try_time, next_listing_time;
    JL_ARRAY(struct listed_thread) listed;
};

struct jl_java_threads *jl_java_threads_create(const struct jl_jvm *jvm,
                                               const struct jl_jvm_cpu *cpu)
{
    return jl_must_copy(&(struct jl_java_threads){jvm, cpu}, sizeof(struct jl_java_threads));
}

void jl_java_threads_destroy(struct jl_java_threads *threads)
{
    JL_ARRAY_FREE(&threads->listed);
    free(threads);
}

static bool knows_layout(struct jl_java_threads *threads)
{
    const struct jl_jvm *jvm = threads->jvm;
    uint64_t now = jl_jvm_host(jvm)->look_time, holder = jl_jvm_layout(jvm)->thread_class;
    if (threads->name_field || now < threads->next_try_time)
        return threads->name_field;
    threads->next_try_time = now + 20 * JL_MILLISECOND;
    threads->owner_field = jl_java_field_offset(jvm, holder, "eetop", "J");
    if (threads->owner_field && jl_java_objects_init(&threads->objects, jvm, threads->cpu))
        threads->name_field = jl_java_field_offset(jvm, holder, "name", "Ljava/lang/String;");
    return threads->name_field;
}

bool jl_java_threads_may_misread(struct jl_java_threads *threads)
{
    return !knows_layout(threads) || threads->objects.has_stale_references;
}

static struct jl_range stack_of(const struct jl_jvm *jvm, uint64_t thread)
{
    const struct jl_jvm_layout *layout = jl_jvm_layout(jvm);
    uint64_t base = jl_peek_word(jl_jvm_host(jvm), thread + layout->stack_base);
    return (struct jl_range){base - jl_peek_word(jl_jvm_host(jvm), thread + layout->stack_size),
                             base};
}

static void add_thread(struct jl_java_threads *threads, uint64_t address)
{
    JL_PUSH(&threads->listed, (struct listed_thread){stack_of(threads->jvm, address), address});
}

static void list_threads(struct jl_java_threads *threads)
{
    const struct jl_runtime_host *host = jl_jvm_host(threads->jvm);
    const struct jl_jvm_layout *layout = jl_jvm_layout(threads->jvm);
    threads->listed.count = 0;
    if (jl_jvm_has(layout->next_thread)) {
        for (uint64_t thread = jl_peek_word(host, layout->first_thread);
             thread && threads->listed.count < MAX_THREADS;
             thread = jl_peek_word(host, thread + layout->next_thread))
            add_thread(threads, thread);
    } else {
        uint64_t list = jl_peek_word(host, layout->thread_list);
        uint64_t array = jl_peek_word(host, list + layout->list_threads);
        uint64_t count = JL_MIN(jl_peek_number(host, list + layout->list_length, 4), MAX_THREADS);
        struct jl_piece copy = jl_peek_copy(host, array, array + 8 * count);
        for (size_t at = 0; at < copy.size; at += 8)
            add_thread(threads, jl_copy_field(&copy, at, 8));
        jl_copy_free(&copy);
    }
    threads->next_listing_time =
        host->look_time + PAUSE_FOR_EACH_THREAD * threads->listed.count + 1;
}

/*
 * The Thread of a listed thread, or 0. It points back to its JavaThread until that ends, which
 * shows that neither has made room for something else.
 */
static uint64_t find_listed(const struct jl_java_threads *threads, uint64_t sp)
{
    const struct jl_runtime_host *host = jl_jvm_host(threads->jvm);
    const struct jl_jvm_layout *layout = jl_jvm_layout(threads->jvm);
    for (size_t i = 0; i < threads->listed.count; i++) {
        const struct listed_thread *thread = &threads->listed.items[i];
        if (!jl_range_holds(thread->stack, sp) ||
            !jl_range_holds(stack_of(threads->jvm, thread->address), sp))
            continue;
        uint64_t slot = thread->address + layout->thread_object;
        if (layout->version >= FIRST_JDK_WITH_HANDLES)
            slot = jl_peek_word(host, slot);
        uint64_t object = jl_java_follow_root(&threads->objects, slot);
        if (object && jl_peek_word(host, object + threads->owner_field) == thread->address)
            return object;
    }
    return 0;
}

char *jl_java_thread_name(struct jl_java_threads *threads, uint64_t sp)
{
    const struct jl_java_objects *objects = &threads->objects;
    uint64_t epoch = knows_layout(threads) ? jl_java_heap_epoch(objects) : 0;
    if (!epoch)
        return NULL;
    uint64_t thread = find_listed(threads, sp);
    if (!thread && jl_jvm_host(threads->jvm)->look_time >= threads->next_listing_time) {
        list_threads(threads);
        thread = find_listed(threads, sp);
    }
    if (!thread)
        return NULL;
    char *name =
        jl_java_string_text(objects, jl_java_follow_field(objects, thread + threads->name_field));
    if (epoch == jl_java_heap_epoch(objects))
        return name;
    free(name);
    return NULL;
}
