/* The perf map output: a line "START SIZE NAME" for each function. */
#include "agent/output.h"

#ifndef JITLENS_NO_PERFMAP

#include <stdio.h>
#include <unistd.h>

#include "agent/file.h"
#include "agent/settings.h"
#include "base/array.h"

struct perfmap {
    uint32_t flags;
    struct jl_buffer lines;
    struct jl_file file;
};

/* Every reader looks in /tmp, whatever TMPDIR says. */
static enum jitlens_status open_map_file(struct perfmap *map)
{
    bool is_new;
    snprintf(map->file.path, sizeof map->file.path, "/tmp/perf-%ld.map", (long)getpid());
    return jl_file_open(&map->file, &is_new);
}

static void close_perfmap(void *state)
{
    struct perfmap *map = state;
    jl_file_close(&map->file);
    jl_buffer_deinit(&map->lines);
    free(map);
}

static enum jitlens_status open_perfmap(const struct jl_agent_settings *settings, void **state)
{
    struct perfmap *map = calloc(1, sizeof *map);
    if (!map)
        return jl_refuse_for_memory();
    map->flags = settings->flags;
    enum jitlens_status status = open_map_file(map);
    if (status)
        close_perfmap(map);
    else
        *state = map;
    return status;
}

/* Puts the digits and a space. */
static void put_map_number(struct jl_buffer *out, uint64_t value)
{
    unsigned char *room = jl_buffer_room(out, 17);
    if (!room)
        return;
    size_t digits = (size_t)(67 - __builtin_clzll(value | 1)) / 4;
    out->size += digits + 1;
    room[digits] = ' ';
    for (; digits > 0; value >>= 4)
        room[--digits] = (unsigned char)"0123456789abcdef"[value & 15];
}

static void put_map_line(struct perfmap *map, const struct jl_jit_code *code)
{
    enum {
        SHORTEST_NAME_THAT_PERF_READS = 3
    };
    struct jl_buffer *out = &map->lines;
    put_map_number(out, jl_code_start(code));
    put_map_number(out, code->function->size);
    size_t name = out->size;
    jl_put_code_name(out, code, map->flags);
    for (size_t length = out->size - name; length < SHORTEST_NAME_THAT_PERF_READS; length++)
        jl_put_u8(out, ' ');
    jl_put_u8(out, '\n');
}

static enum jitlens_status add_to_perfmap(void *state, struct jl_jit_code *const *codes,
                                          size_t count)
{
    struct perfmap *map = state;
    enum jitlens_status status = map->file.descriptor < 0 ? open_map_file(map) : JITLENS_OK;
    for (size_t i = 0; !status && i < count; i++) {
        put_map_line(map, codes[i]);
        if (i + 1 == count || map->lines.size >= JL_FILE_PIECE_SIZE)
            status = jl_file_flush(&map->file, &map->lines);
    }
    return status;
}

static void note_perfmap_size(void *state)
{
    struct perfmap *map = state;
    map->file.size_at_fork = jl_file_size(&map->file);
}

/* Whether another agent, or another engine, has already copied the parent's lines. */
static bool is_map_inherited(const struct jl_file *file, int parent)
{
    char ours[256], theirs[sizeof ours];
    size_t size = (size_t)JL_MIN(file->size_at_fork, sizeof ours);
    return jl_file_read(file->descriptor, 0, ours, size) && jl_file_read(parent, 0, theirs, size) &&
           memcmp(ours, theirs, size) == 0;
}

static void inherit_map_lines(struct perfmap *map, int parent)
{
    for (uint64_t at = 0; at < map->file.size_at_fork;) {
        size_t size = (size_t)JL_MIN(map->file.size_at_fork - at, JL_FILE_PIECE_SIZE);
        unsigned char *piece = jl_buffer_room(&map->lines, size);
        if (!piece || !jl_file_read(parent, at, piece, size))
            break;
        size_t whole = size;
        while (whole && piece[whole - 1] != '\n')
            whole--;
        if (!whole || jl_file_append(&map->file, piece, whole))
            break;
        at += whole;
    }
    jl_buffer_reset(&map->lines);
}

/* Copying the file, rather than replaying the code, means that nothing need be remembered. */
static void restart_perfmap_in_child(void *state)
{
    struct perfmap *map = state;
    int parent = map->file.descriptor;
    map->file.descriptor = -1;
    if (parent < 0)
        return;
    if (!(map->flags & JITLENS_FORK_STARTS_EMPTY) && !open_map_file(map) &&
        !is_map_inherited(&map->file, parent))
        inherit_map_lines(map, parent);
    close(parent);
}

const struct jl_agent_output jl_perfmap_output = {
    .open = open_perfmap,
    .add = add_to_perfmap,
    .before_fork = note_perfmap_size,
    .in_child = restart_perfmap_in_child,
    .close = close_perfmap,
};

#endif
