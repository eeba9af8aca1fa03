#include "symbolize/originals.h"

#include <errno.h>
#include <unistd.h>

#include "base/text.h"
#include "source_maps/source_map.h"
#include "source_maps/urls.h"
#include "support/clock.h"
#include "support/file_bytes.h"
#include "symbolize/deno_cache.h"

enum {
    MAX_FILE_SIZE = 256 << 20,
    MAX_MEMORY = 512 << 20 /* of all maps, past which they are dropped and read again as needed */
};

struct shared_map {
    uint64_t key;
    struct jl_source_map *map; /* NULL if it cannot be used */
    size_t users;
};

/* One script in one process. */
struct mapped_script {
    uint64_t key;
    struct shared_map *shared; /* or NULL */
    bool has_false_lines;      /* it bears the name of the file that it was made from */
    bool is_in_use;
};

static uint64_t hash_of(const char *text)
{
    return jl_hash_bytes(text, strlen(text));
}

static bool has_url(const struct jl_source_place *place)
{
    return place->map_url && *place->map_url;
}

static const struct jl_source_map *map_of(const struct mapped_script *script)
{
    return script->shared ? script->shared->map : NULL;
}

static size_t memory_of(const struct shared_map *shared)
{
    return shared->map ? jl_source_map_memory(shared->map) : 0;
}

static void destroy_script(struct jl_originals *originals, struct mapped_script *script)
{
    struct shared_map *shared = script->shared;
    free(script);
    if (!shared || --shared->users)
        return;
    originals->memory -= memory_of(shared);
    jl_map_remove(&originals->maps, shared->key);
    jl_source_map_destroy(shared->map);
    free(shared);
}

void jl_originals_sweep(struct jl_originals *originals)
{
    struct jl_map all = originals->scripts;
    size_t position = 0;
    originals->scripts = (struct jl_map){0};
    for (struct mapped_script *script; (script = jl_map_next_pointer(&all, &position));) {
        if (!script->is_in_use) {
            destroy_script(originals, script);
            continue;
        }
        script->is_in_use = false;
        JL_MUST(jl_map_put(&originals->scripts, script->key, (uintptr_t)script));
    }
    jl_map_deinit(&all);
}

void jl_originals_deinit(struct jl_originals *originals)
{
    /* The first sweep leaves nothing marked as in use. */
    jl_originals_sweep(originals);
    jl_originals_sweep(originals);
    jl_map_deinit(&originals->maps);
}

/* For any bytes that are valid UTF-8. */
static size_t utf16_length(const unsigned char *bytes, size_t size)
{
    size_t length = 0;
    for (size_t i = 0; i < size; i++)
        length += ((bytes[i] & 0xc0) != 0x80) + (bytes[i] >= 0xf0);
    return length;
}

static int open_in(const struct jl_address_space *space, const char *path, struct stat *status)
{
    errno = ENOENT;
    return jl_is_absolute_path(path)
               ? jl_root_open(jl_space_identity(space)->root, path, JL_FOLLOW_LAST_LINK, status)
               : -1;
}

/* Whether the script's file is there with other text than is being run. */
static bool differs_from_file(const struct jl_address_space *space, const char *path,
                              uint32_t script_length)
{
    struct stat status;
    struct jl_file_bytes file;
    int fd = script_length ? open_in(space, path, &status) : -1;
    if (fd < 0)
        return false;
    bool differs = false;
    if (status.st_size <= MAX_FILE_SIZE && !jl_file_bytes_load(fd, &file)) {
        size_t length = utf16_length(file.bytes, file.size);
        bool has_mark = file.size >= 3 && memcmp(file.bytes, "\xef\xbb\xbf", 3) == 0;
        differs = length != script_length && length - has_mark != script_length;
        jl_file_bytes_deinit(&file);
    }
    close(fd);
    return differs;
}

static void warn(const struct jl_address_space *space, const char *script, const char *fault)
{
    jl_host_warn(space->host, "the source map of %s is not used: %s", script, fault);
}

static struct shared_map *add_map(struct jl_originals *originals, uint64_t key,
                                  struct jl_source_map *map)
{
    struct shared_map *shared = jl_must_copy(&(struct shared_map){key, map}, sizeof *shared);
    JL_MUST(jl_map_put(&originals->maps, key, (uintptr_t)shared));
    originals->memory += memory_of(shared);
    return shared;
}

static struct shared_map *inline_map(struct jl_originals *originals,
                                     const struct jl_address_space *space, const char *script,
                                     const struct jl_source_place *place)
{
    uint64_t key = jl_hash_pair(hash_of(script), place->map_url_hash);
    struct shared_map *known = jl_map_get_pointer(&originals->maps, key);
    if (known)
        return known;
    const char *fault = "its data: URL is malformed";
    char *json = jl_url_data(place->map_url);
    struct jl_source_map *map = json ? jl_source_map_parse(json, script, &fault) : NULL;
    free(json);
    if (!map)
        warn(space, script, fault);
    return add_map(originals, key, map);
}

static struct jl_source_map *parse_file(int fd, const struct stat *status, const char *path,
                                        const char **fault)
{
    struct jl_file_bytes file;
    *fault = status->st_size > MAX_FILE_SIZE ? "it is over 256 MiB" : jl_file_bytes_load(fd, &file);
    if (*fault)
        return NULL;
    char *json = jl_must_alloc(file.size + 1, 1);
    if (file.size)
        memcpy(json, file.bytes, file.size);
    jl_file_bytes_deinit(&file);
    struct jl_source_map *map = jl_source_map_parse(json, path, fault);
    free(json);
    return map;
}

static uint64_t key_of_file(const char *path, const struct stat *status)
{
    return jl_hash_pair(jl_hash_pair(hash_of(path), jl_hash_pair(status->st_dev, status->st_ino)),
                        jl_hash_pair((uint64_t)status->st_size, jl_nanoseconds(status->st_mtim)));
}

/* Packages often name a map that they do not ship, so one that is not there gets no warning. */
static struct shared_map *map_in_file(struct jl_originals *originals,
                                      const struct jl_address_space *space, const char *script,
                                      const struct jl_source_place *place)
{
    char *url = jl_must_format("%.*s", (int)strcspn(place->map_url, "?#"), place->map_url);
    char *path = jl_url_resolve(script, url);
    struct shared_map *shared = NULL;
    const char *fault = NULL;
    struct stat status;
    int fd = open_in(space, path, &status);
    if (fd < 0 && errno != ENOENT && errno != ENOTDIR) {
        fault = errno == EINVAL ? "it is not a regular file" : strerror(errno);
    } else if (fd < 0) {
        fault = strstr(path, "//") ? "jitlens fetches nothing from a network" : NULL;
    } else if (differs_from_file(space, script, place->script_length)) {
        fault = "the script that runs is not the one that is now in that file";
    } else {
        uint64_t key = key_of_file(path, &status);
        shared = jl_map_get_pointer(&originals->maps, key);
        shared = shared ? shared : add_map(originals, key, parse_file(fd, &status, path, &fault));
    }
    if (fault)
        warn(space, script, fault);
    if (fd >= 0)
        close(fd);
    free(path);
    free(url);
    return shared;
}

/* The cached text must be as long as the script up to its comment. */
static struct shared_map *map_in_deno_cache(struct jl_originals *originals,
                                            const struct jl_address_space *space,
                                            const char *script, struct jl_source_place place)
{
    static const char comment[] = "//# sourceMappingURL=";
    struct stat status;
    struct jl_file_bytes file;
    char *path = jl_deno_cached_path(space, script);
    int fd = path ? open_in(space, path, &status) : -1;
    free(path);
    if (fd < 0)
        return NULL;
    bool is_read = status.st_size <= MAX_FILE_SIZE && !jl_file_bytes_load(fd, &file);
    close(fd);
    if (!is_read)
        return NULL;
    char *text = jl_must_format("%.*s", (int)file.size, file.size ? (const char *)file.bytes : "");
    jl_file_bytes_deinit(&file);
    char *last = NULL;
    for (char *at = text; (at = strstr(at, comment)); at++)
        last = at;
    struct shared_map *shared = NULL;
    if (last && utf16_length((unsigned char *)text, (size_t)(last - text)) == place.script_length) {
        last[strcspn(last, "\n")] = '\0';
        place.map_url = last + strlen(comment);
        place.map_url_hash = hash_of(place.map_url);
        shared = inline_map(originals, space, script, &place);
    }
    free(text);
    return shared;
}

static struct mapped_script find_map(struct jl_originals *originals,
                                     const struct jl_address_space *space, const char *path,
                                     const struct jl_source_place *place)
{
    if (!has_url(place))
        return (struct mapped_script){.shared = map_in_deno_cache(originals, space, path, *place),
                                      .has_false_lines = true};
    bool is_inline = jl_url_is_data(place->map_url);
    struct mapped_script script = {.shared = is_inline
                                                 ? inline_map(originals, space, path, place)
                                                 : map_in_file(originals, space, path, place)};
    script.has_false_lines =
        map_of(&script) ? jl_source_map_has_source(map_of(&script), path)
                        : is_inline && differs_from_file(space, path, place->script_length);
    return script;
}

static struct mapped_script *script_of(struct jl_originals *originals,
                                       const struct jl_address_space *space,
                                       const struct jl_source_place *place)
{
    const char *name = place->file ? place->file : "";
    uint64_t key = jl_hash_pair(jl_hash_pair(space->id, hash_of(name)),
                                jl_hash_pair(place->map_url_hash, place->script_length));
    struct mapped_script *script = jl_map_get_pointer(&originals->scripts, key);
    if (script)
        return script;
    if (originals->memory > MAX_MEMORY)
        jl_originals_deinit(originals);
    char *path = jl_starts_with(name, "file:") ? jl_url_resolve("", name) : jl_must_strdup(name);
    script = jl_must_alloc(1, sizeof *script);
    *script = find_map(originals, space, path, place);
    script->key = key;
    if (script->shared)
        script->shared->users++;
    free(path);
    JL_MUST(jl_map_put(&originals->scripts, key, (uintptr_t)script));
    return script;
}

/* A function's position is that of its parameters, so a name of its own ends just there. */
static const char *original_name(const struct jl_source_map *map,
                                 const struct jl_source_place *place)
{
    size_t length = utf16_length((const unsigned char *)place->function, strlen(place->function));
    if (!length || length > place->function_column)
        return NULL;
    return jl_source_map_name(map,
                              (struct jl_text_position){place->function_line - 1,
                                                        place->function_column - (uint32_t)length});
}

static void map_position(const struct mapped_script *script, uint32_t column, const char **file,
                         uint32_t *line)
{
    const struct jl_source_map *map = map_of(script);
    uint32_t original_line;
    const char *original =
        map && *line
            ? jl_source_map_find(map, (struct jl_text_position){*line - 1, column}, &original_line)
            : NULL;
    if (original) {
        *file = original;
        *line = original_line;
    } else if (script->has_false_lines) {
        *line = 0;
    }
}

struct jl_original_place jl_original_place(struct jl_originals *originals,
                                           const struct jl_address_space *space,
                                           const struct jl_source_place *place)
{
    struct jl_original_place found = {place->function, place->file, place->function_line,
                                      place->file, place->line};
    if (!has_url(place) && !(place->script_length && jl_is_translated_by_deno(space, place->file)))
        return found;
    struct mapped_script *script = script_of(originals, space, place);
    script->is_in_use = true;
    if (!map_of(script) && !script->has_false_lines)
        return found;
    found.differs = true;
    /* The script's own function is all of it, and not whatever a bundler put first. */
    if (place->function_line != 1 || place->function_column != 0)
        map_position(script, place->function_column, &found.function_file, &found.function_line);
    map_position(script, place->column, &found.file, &found.line);
    if (!place->line)
        found.file = found.function_file;
    const char *name = map_of(script) && place->function && place->function_line
                           ? original_name(map_of(script), place)
                           : NULL;
    found.function = name && *name ? name : found.function;
    return found;
}
