/*
 * The GDB output, which LLDB reads too. A debugger stops the process for each image, so the
 * functions of a batch share images. An image that loses a function is made again, so it is small.
 */
#include "agent/output.h"

#ifndef JITLENS_NO_GDB

#include "agent/debug_image.h"
#include "agent/settings.h"
#include "base/array.h"

enum {
    DEBUGGER_REGISTER = 1,
    DEBUGGER_UNREGISTER = 2,
    MAX_CODES_IN_AN_IMAGE = 64
};

struct debugger_entry {
    struct debugger_entry *next, *previous;
    const unsigned char *image;
    uint64_t image_size;
};

struct debugger_descriptor {
    uint32_t version, action;
    struct debugger_entry *relevant, *first;
};

/*
 * Weak, so that they link beside another engine's. Protected, so that a shared library keeps a
 * list of its own, which a debugger still finds after strip.
 */
#ifdef __ELF__
#define DEBUGGER_SYMBOL __attribute__((weak, used, visibility("protected")))
#else
#define DEBUGGER_SYMBOL __attribute__((weak, used, visibility("default")))
#endif

DEBUGGER_SYMBOL struct debugger_descriptor __jit_debug_descriptor = {.version = 1};
DEBUGGER_SYMBOL __attribute__((noinline)) void __jit_debug_register_code(void);

/* In a fixed-address program, GNU ld for AArch64 refuses code that refers to protected data. */
static struct debugger_descriptor *volatile debugger_list = &__jit_debug_descriptor;

/* The debugger has a breakpoint here. */
void __jit_debug_register_code(void)
{
    __asm__ volatile("" ::: "memory");
}

struct gdb_image {
    struct debugger_entry entry; /* the debugger has it while its image is not NULL */
    struct gdb_image *next, **link;
    struct gdb_image *next_changed;
    bool has_changed;
    size_t count;
    struct jl_jit_code *codes[];
};

struct gdb {
    uint32_t flags;
    struct gdb_image *images;
};

static void tell_debugger(uint32_t action, struct debugger_entry *entry)
{
    debugger_list->action = action;
    debugger_list->relevant = entry;
    __jit_debug_register_code();
    debugger_list->action = 0;
    debugger_list->relevant = NULL;
}

static bool publish_image(const struct gdb *gdb, struct gdb_image *image)
{
    struct jl_buffer bytes = {0};
    jl_put_debug_image(&bytes, image->codes, image->count, gdb->flags);
    unsigned char *exact = bytes.has_failed ? NULL : realloc(bytes.bytes, bytes.size);
    if (!exact) {
        jl_buffer_deinit(&bytes);
        return false;
    }
    struct debugger_entry *entry = &image->entry;
    *entry = (struct debugger_entry){debugger_list->first, NULL, exact, bytes.size};
    if (entry->next)
        entry->next->previous = entry;
    debugger_list->first = entry;
    tell_debugger(DEBUGGER_REGISTER, entry);
    return true;
}

static void retract_image(struct gdb_image *image)
{
    struct debugger_entry *entry = &image->entry;
    if (!entry->image)
        return;
    *(entry->previous ? &entry->previous->next : &debugger_list->first) = entry->next;
    if (entry->next)
        entry->next->previous = entry->previous;
    tell_debugger(DEBUGGER_UNREGISTER, entry);
    free((void *)entry->image);
    entry->image = NULL;
}

static void destroy_image(struct gdb_image *image)
{
    retract_image(image);
    for (size_t i = 0; i < image->count; i++)
        image->codes[i]->notes[JL_SLOT_GDB] = 0;
    *image->link = image->next;
    if (image->next)
        image->next->link = image->link;
    free(image);
}

static bool add_image(struct gdb *gdb, struct jl_jit_code *const *codes, size_t count)
{
    struct gdb_image *image = malloc(sizeof *image + count * sizeof *codes);
    if (!image)
        return false;
    *image = (struct gdb_image){.next = gdb->images, .link = &gdb->images};
    if (image->next)
        image->next->link = &image->next;
    gdb->images = image;
    for (size_t i = 0; i < count; i++) {
        if (!codes[i]->notes[JL_SLOT_GDB]) {
            codes[i]->notes[JL_SLOT_GDB] = (uintptr_t)image;
            image->codes[image->count++] = codes[i];
        }
    }
    bool is_done = !image->count || publish_image(gdb, image);
    if (!image->entry.image)
        destroy_image(image);
    return is_done;
}

static enum jitlens_status add_to_gdb(void *state, struct jl_jit_code *const *codes, size_t count)
{
    for (size_t at = 0; at < count; at += MAX_CODES_IN_AN_IMAGE) {
        if (!add_image(state, codes + at, JL_MIN(count - at, MAX_CODES_IN_AN_IMAGE)))
            return jl_refuse_for_memory();
    }
    return JITLENS_OK;
}

static void drop_from_image(struct gdb_image *image, const struct jl_jit_code *code)
{
    size_t at = 0;
    while (image->codes[at] != code)
        at++;
    image->codes[at] = image->codes[--image->count];
}

static enum jitlens_status remove_from_gdb(void *state, struct jl_jit_code *const *codes,
                                           size_t count)
{
    struct gdb_image *changed = NULL;
    for (size_t i = 0; i < count; i++) {
        struct gdb_image *image = (struct gdb_image *)codes[i]->notes[JL_SLOT_GDB];
        if (!image)
            continue;
        drop_from_image(image, codes[i]);
        if (!image->has_changed) {
            image->has_changed = true;
            image->next_changed = changed;
            changed = image;
        }
    }
    enum jitlens_status status = JITLENS_OK;
    for (struct gdb_image *image; (image = changed) != NULL;) {
        changed = image->next_changed;
        image->has_changed = false;
        retract_image(image);
        if (image->count && !publish_image(state, image))
            status = jl_refuse_for_memory();
        if (!image->entry.image)
            destroy_image(image);
    }
    return status;
}

static enum jitlens_status open_gdb(const struct jl_agent_settings *settings, void **state)
{
    if (sizeof(void *) != sizeof(uint64_t))
        return jl_refuse(JITLENS_UNSUPPORTED, "the gdb output is not supported on 32-bit CPUs");
    struct gdb *gdb = calloc(1, sizeof *gdb);
    if (!gdb)
        return jl_refuse_for_memory();
    gdb->flags = settings->flags;
    *state = gdb;
    return JITLENS_OK;
}

static void close_gdb(void *state)
{
    struct gdb *gdb = state;
    for (struct gdb_image *image = gdb->images, *next; image; image = next) {
        next = image->next;
        destroy_image(image);
    }
    free(gdb);
}

const struct jl_agent_output jl_gdb_output = {
    .needs = JL_NEEDS_REGISTRY | JL_NEEDS_UNWIND,
    .open = open_gdb,
    .add = add_to_gdb,
    .remove = remove_from_gdb,
    .close = close_gdb,
};

#endif
