/*
 * The VTune output. VTune allows a method one source file, so a function goes out as a method for
 * each run of code from one file, and each inlined range likewise, under the method around it.
 * The shutdown event is never sent, because it would end profiling for every engine in the process.
 */
#include "agent/output.h"

#ifndef JITLENS_NO_VTUNE

#include <dlfcn.h>

#include "agent/settings.h"
#include "arch/cpu_table.h"
#include "base/array.h"
#include "base/hash.h"
#include "base/os.h"
#include "base/rank.h"

enum {
    VTUNE_UNLOAD = 14,
    VTUNE_INLINE_LOAD = 16,
    VTUNE_LOAD_WITH_MODULE = 21,
    VTUNE_LOWEST_ID = 1000
};

struct vtune_line {
    uint32_t end, line;
};

/* iJIT_Method_Load_V2. The unload event reads only as far as iJIT_Method_Load agrees with it. */
struct vtune_method {
    uint32_t id;
    const char *name;
    const void *address;
    uint32_t size, line_count;
    const struct vtune_line *lines;
    const char *class_name, *file, *module;
};

/* iJIT_Method_Inline_Load. With 64-bit pointers the parent's id lies in the other's padding. */
struct vtune_inlined_method {
    uint32_t id, parent_id;
    const char *name;
    const void *address;
    uint32_t size, line_count;
    const struct vtune_line *lines;
    const char *class_name, *file;
};

struct vtune {
    uint32_t flags;
    struct jl_buffer text, lines;
};

/* The collector is loaded once, and never unloaded. NULL: the program is not running under VTune.
 */
static unsigned (*notify_vtune)(unsigned event, void *data);
static uint32_t next_vtune_id;

static enum jitlens_status load_vtune_collector(const char *path)
{
    void *collector = dlopen(path, RTLD_LAZY);
    if (!collector)
        return jl_refuse(JITLENS_SYSTEM_ERROR, "cannot load VTune's collector: %.300s", dlerror());
    uintptr_t notify = (uintptr_t)dlsym(collector, "NotifyEvent");
    uintptr_t initialise = (uintptr_t)dlsym(collector, "Initialize");
    if (!notify || !initialise) {
        dlclose(collector);
        return jl_refuse(JITLENS_INVALID, "%.280s is not VTune's collector", path);
    }
    ((unsigned (*)(void))initialise)();
    notify_vtune = (unsigned (*)(unsigned, void *))notify;
    /* Other engines count from 1, and other copies of this library from somewhere else. */
    next_vtune_id = (uint32_t)(jl_hash_word((uintptr_t)&next_vtune_id) >> 34) + (1u << 28);
    return JITLENS_OK;
}

static enum jitlens_status open_vtune(const struct jl_agent_settings *settings, void **state)
{
    bool is_supported = JL_HOST_HAS_VTUNE &&
                        (JL_OS == JL_OS_LINUX || JL_OS == JL_OS_FREEBSD || JL_OS == JL_OS_MACOS);
    if (!is_supported)
        return jl_refuse(JITLENS_UNSUPPORTED, "the vtune output is not supported on this platform");
    /* This variable is VTune's way in, so it is read even if the rest of the environment is not. */
    const char *path =
        getenv(sizeof(void *) == 8 ? "INTEL_JIT_PROFILER64" : "INTEL_JIT_PROFILER32");
    if (!notify_vtune && path && *path && !jl_os_is_privileged()) {
        enum jitlens_status status = load_vtune_collector(path);
        if (status)
            return status;
    }
    struct vtune *vtune = calloc(1, sizeof *vtune);
    if (!vtune)
        return jl_refuse_for_memory();
    vtune->flags = settings->flags;
    *state = vtune;
    return JITLENS_OK;
}

static void close_vtune(void *state)
{
    struct vtune *vtune = state;
    jl_buffer_deinit(&vtune->text);
    jl_buffer_deinit(&vtune->lines);
    free(vtune);
}

/* One pass over a function. An unloading pass gives out the same ids as the loading one did. */
struct vtune_pass {
    struct vtune *vtune;
    const struct jl_jit_code *code;
    bool is_unloading, has_failed;
    uint32_t next_id;
};

/* A stretch of code in a function, or in one of its inlined ranges. */
struct vtune_stretch {
    uint32_t start, end;
    size_t next_inline; /* the first range within the owner that is at or after start */
    const char *file;
};

static size_t inline_after(const struct jitlens_function *function, size_t range)
{
    uint32_t end = function->inlines[range].offset + function->inlines[range].size;
    while (range < function->inline_count && function->inlines[range].offset < end)
        range++;
    return range;
}

/* The place in the owner's own source at the start of rest. Moves rest on to where it changes. */
static struct jitlens_line take_vtune_place(const struct jitlens_function *function,
                                            struct vtune_stretch *rest)
{
    uint32_t start = rest->start;
    rest->start = rest->end;
    if (rest->next_inline < function->inline_count) {
        const struct jitlens_inline *range = &function->inlines[rest->next_inline];
        if (range->offset == start) {
            rest->start = start + range->size;
            rest->next_inline = inline_after(function, rest->next_inline);
            return (struct jitlens_line){.line = range->call_line, .file = range->call_file};
        }
        rest->start = JL_MIN(rest->start, range->offset);
    }
    size_t low = JL_RANK(function->lines, function->line_count, offset, start);
    if (low < function->line_count)
        rest->start = JL_MIN(rest->start, function->lines[low].offset);
    return low ? function->lines[low - 1] : (struct jitlens_line){0};
}

/* Takes the longest run from one file off the front of rest, and collects its lines. */
static struct vtune_stretch take_vtune_run(struct vtune_pass *pass, struct vtune_stretch *rest)
{
    struct vtune_stretch run = {rest->start, rest->start, rest->next_inline, NULL};
    jl_buffer_reset(&pass->vtune->lines);
    while (rest->start < rest->end) {
        struct vtune_stretch after = *rest;
        struct jitlens_line place = take_vtune_place(pass->code->function, &after);
        const char *file = place.line ? jl_code_file(pass->code, place.file) : run.file;
        if (run.file && file != run.file && strcmp(file, run.file) != 0)
            break;
        *rest = after;
        run.file = file;
        run.end = rest->start;
        struct vtune_line line = {run.end - run.start, place.line};
        if (!pass->is_unloading)
            jl_put_bytes(&pass->vtune->lines, &line, sizeof line);
    }
    return run;
}

static void load_vtune_method(struct vtune_pass *pass, struct vtune_method method,
                              const char *inlined_name, uint32_t parent_id, const char *file)
{
    struct jl_buffer *text = &pass->vtune->text, *lines = &pass->vtune->lines;
    const struct jitlens_function *function = pass->code->function;
    jl_buffer_reset(text);
    if (inlined_name)
        jl_put_clean_text(text, inlined_name, JITLENS_TEXT_MAX);
    else
        jl_put_code_name(text, pass->code, pass->vtune->flags);
    jl_put_u8(text, 0);
    size_t file_offset = text->size;
    jl_put_code_text(text, jl_code_file(pass->code, file));
    size_t module_offset = text->size;
    jl_put_code_text(text, function->module ? function->module : "");
    pass->has_failed |= text->has_failed || lines->has_failed;
    if (pass->has_failed)
        return;

    method.name = (const char *)text->bytes;
    method.file = file || function->file ? method.name + file_offset : NULL;
    method.module = function->module ? method.name + module_offset : NULL;
    method.lines = file ? (const struct vtune_line *)(void *)lines->bytes : NULL;
    method.line_count = file ? (uint32_t)(lines->size / sizeof *method.lines) : 0;
    struct vtune_inlined_method inlined = {method.id,      parent_id,          method.name,
                                           method.address, method.size,        method.line_count,
                                           method.lines,   .file = method.file};
    if (inlined_name)
        notify_vtune(VTUNE_INLINE_LOAD, &inlined);
    else
        notify_vtune(VTUNE_LOAD_WITH_MODULE, &method);
}

static void send_vtune_methods(struct vtune_pass *pass, struct vtune_stretch rest,
                               const char *inlined_name, uint32_t parent_id)
{
    const struct jitlens_function *function = pass->code->function;
    while (rest.start < rest.end) {
        struct vtune_stretch run = take_vtune_run(pass, &rest);
        struct vtune_method method = {
            .id = pass->next_id++,
            .name = function->name,
            .address = (const char *)function->code + run.start,
            .size = run.end - run.start,
        };
        if (!pass->is_unloading)
            load_vtune_method(pass, method, inlined_name, parent_id, run.file);
        else if (!inlined_name)
            notify_vtune(VTUNE_UNLOAD, &method);
        for (size_t i = run.next_inline; i < rest.next_inline; i = inline_after(function, i)) {
            const struct jitlens_inline *range = &function->inlines[i];
            struct vtune_stretch inner = {range->offset, range->offset + range->size, i + 1, NULL};
            send_vtune_methods(pass, inner, range->name, method.id);
        }
    }
}

static void run_vtune_pass(struct vtune_pass *pass)
{
    struct vtune_stretch whole = {.end = (uint32_t)pass->code->function->size};
    pass->next_id = (uint32_t)pass->code->notes[JL_SLOT_VTUNE];
    send_vtune_methods(pass, whole, NULL, 0);
}

static enum jitlens_status add_to_vtune(void *state, struct jl_jit_code *const *codes, size_t count)
{
    bool has_failed = false;
    for (size_t i = 0; notify_vtune && i < count; i++) {
        if (codes[i]->notes[JL_SLOT_VTUNE])
            continue;
        struct vtune_pass pass = {.vtune = state, .code = codes[i]};
        codes[i]->notes[JL_SLOT_VTUNE] = next_vtune_id;
        run_vtune_pass(&pass);
        next_vtune_id = pass.next_id < INT32_MAX ? pass.next_id : VTUNE_LOWEST_ID;
        has_failed |= pass.has_failed;
    }
    return has_failed ? jl_refuse_for_memory() : JITLENS_OK;
}

static enum jitlens_status remove_from_vtune(void *state, struct jl_jit_code *const *codes,
                                             size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (codes[i]->notes[JL_SLOT_VTUNE])
            run_vtune_pass(
                &(struct vtune_pass){.vtune = state, .code = codes[i], .is_unloading = true});
    }
    return JITLENS_OK;
}

const struct jl_agent_output jl_vtune_output = {
    .needs = JL_NEEDS_REGISTRY,
    .open = open_vtune,
    .add = add_to_vtune,
    .remove = remove_from_vtune,
    .close = close_vtune,
};

#endif
