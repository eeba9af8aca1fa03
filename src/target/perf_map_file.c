#include "target/perf_map_file.h"

#include <inttypes.h>
#include <stdio.h>

#include "formats/perf_map_reader.h"
#include "support/must.h"
#include "target/code_details.h"

enum {
    LONGEST_MAP_LINE = 1 << 24
};

struct jl_perf_map_file *jl_perf_map_file_open(const struct jl_identity *identity,
                                               struct jl_host *host)
{
    char path[64];
    struct jl_perf_map_file map = {0};
    snprintf(path, sizeof path, "/tmp/perf-%u.map", identity->own_pid);
    if (!jl_jit_file_open(&map.file, identity, host, path))
        return NULL;
    map.was_stale = map.is_stale =
        !host->playback && jl_is_older_than_process(host, identity, &map.file.status);
    if (map.is_stale)
        jl_jit_file_skip_to_end(&map.file);
    return jl_must_copy(&map, sizeof map);
}

void jl_perf_map_file_destroy(struct jl_perf_map_file *map)
{
    if (!map)
        return;
    jl_jit_file_close(&map->file);
    jl_code_map_deinit(&map->codes);
    free(map->first_name);
    free(map);
}

static void add_entry(struct jl_perf_map_file *map, const struct jl_perf_map_entry *entry)
{
    struct jl_code_details *details = jl_code_details_of_name(entry->name, entry->name_length);
    if (!map->first_name)
        map->first_name = jl_must_strdup(jl_code_details_name(details));
    struct jl_generated_code code = {
        .address = entry->address,
        .size = (uint32_t)JL_MIN(JL_MAX(entry->size, 1), UINT32_MAX),
        .earliest = map->file.earliest,
        .latest = map->file.latest,
        .serial = ++map->file.host->last_serial,
        .name_hash = (uint32_t)jl_hash_bytes(entry->name, entry->name_length),
        .details = details,
    };
    jl_code_map_add(&map->codes, &code);
}

static void read_lines(void *context, struct jl_cursor *bytes, bool is_end_of_file)
{
    struct jl_perf_map_file *map = context;
    map->is_stale = false;
    for (struct jl_cursor line;
         jl_perf_map_take_line(bytes, is_end_of_file && map->is_finished, &line);) {
        struct jl_perf_map_entry entry;
        enum jl_perf_map_line kind = jl_perf_map_parse(line, &entry);
        map->line_count++;
        if (kind == JL_PERF_MAP_ENTRY) {
            add_entry(map, &entry);
        } else if (kind == JL_PERF_MAP_INVALID && map->bad_line_count++ == 0) {
            map->first_bad_line = map->line_count;
            map->first_bad_offset = map->file.offset + (uint64_t)(line.data - bytes->data);
        }
    }
}

void jl_perf_map_file_read(struct jl_perf_map_file *map, bool is_finished)
{
    struct jl_jit_file *file = &map->file;
    map->is_finished = is_finished;
    if (!jl_jit_file_follow(file, LONGEST_MAP_LINE, read_lines, map))
        jl_host_warn(file->host,
                     "%s: the line at offset %" PRIu64
                     " is longer than %d bytes; the lines before it are used",
                     file->path, file->offset, LONGEST_MAP_LINE);
    if (is_finished && map->bad_line_count)
        jl_host_warn(file->host,
                     "%s: line %" PRIu64 ", at offset %" PRIu64
                     ", is cut or is not \"START SIZE NAME\" "
                     "(%" PRIu64 " such in all); the other lines are used",
                     file->path, map->first_bad_line, map->first_bad_offset, map->bad_line_count);
}
