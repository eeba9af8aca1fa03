#include "replay/playback.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "support/clock.h"
#include "support/must.h"

enum {
    LINE = 64 /* bytes, so that a word has a bit for each */
};

struct memory_line {
    uint64_t known;
    unsigned char bytes[LINE];
};

struct memory {
    struct jl_map lines; /* by address / LINE */
    enum jl_playback_read failure;
};

struct jl_playback {
    uint64_t now;
    struct jl_map memories;  /* by pid */
    struct jl_map jit_files; /* descriptors plus one, by pid and name */
    struct jl_map build_ids; /* by inode and path */
};

static uint64_t key_of(uint64_t number, const char *text)
{
    return jl_hash_pair(number, jl_hash_bytes(text, strlen(text)));
}

static void free_values(struct jl_map *map)
{
    for (size_t slot = 0; slot < map->capacity; slot++)
        free((void *)(uintptr_t)map->slots[slot].value);
    jl_map_deinit(map);
}

static void *find_or_add(struct jl_map *map, uint64_t key, size_t size)
{
    void *value = jl_map_get_pointer(map, key);
    if (!value) {
        value = jl_must_alloc(1, size);
        JL_MUST(jl_map_put(map, key, (uintptr_t)value));
    }
    return value;
}

struct jl_playback *jl_playback_create(void)
{
    return jl_must_alloc(1, sizeof(struct jl_playback));
}

void jl_playback_destroy(struct jl_playback *playback)
{
    for (size_t slot = 0; slot < playback->memories.capacity; slot++)
        if (playback->memories.slots[slot].value)
            free_values(&((struct memory *)(uintptr_t)playback->memories.slots[slot].value)->lines);
    for (size_t slot = 0; slot < playback->jit_files.capacity; slot++)
        if (playback->jit_files.slots[slot].value)
            close((int)playback->jit_files.slots[slot].value - 1);
    free_values(&playback->memories);
    free_values(&playback->build_ids);
    jl_map_deinit(&playback->jit_files);
    free(playback);
}

static uint64_t bits_for(size_t offset, size_t size)
{
    return UINT64_MAX >> (LINE - size) << offset;
}

static void store(struct memory *memory, const struct jl_piece *piece)
{
    for (size_t done = 0, size; done < piece->size; done += size) {
        uint64_t number = (piece->address + done) / LINE;
        size_t offset = (piece->address + done) % LINE;
        size = JL_MIN(piece->size - done, LINE - offset);
        struct memory_line *line = piece->bytes ? find_or_add(&memory->lines, number, sizeof *line)
                                                : jl_map_get_pointer(&memory->lines, number);
        if (piece->bytes) {
            memcpy(line->bytes + offset, piece->bytes + done, size);
            line->known |= bits_for(offset, size);
        } else if (line) {
            line->known &= ~bits_for(offset, size);
        }
    }
}

enum jl_playback_read jl_playback_read(const struct jl_playback *playback, uint32_t pid,
                                       uint64_t address, void *out, size_t size)
{
    const struct memory *memory = jl_map_get_pointer(&playback->memories, pid);
    if (!memory)
        return JL_PLAYBACK_UNREADABLE;
    for (size_t done = 0, part; done < size; done += part) {
        const struct memory_line *line =
            jl_map_get_pointer(&memory->lines, (address + done) / LINE);
        size_t offset = (address + done) % LINE;
        part = JL_MIN(size - done, LINE - offset);
        if (!line || (bits_for(offset, part) & ~line->known))
            return memory->failure ? memory->failure : JL_PLAYBACK_UNREADABLE;
        memcpy((unsigned char *)out + done, line->bytes + offset, part);
    }
    return JL_PLAYBACK_READ;
}

static bool write_jit_file(struct jl_playback *playback, const struct jl_replay_record *record,
                           struct jl_error *error)
{
    const struct jl_piece *piece = &record->jit_file.piece;
    uint64_t key = key_of(record->jit_file.pid, record->jit_file.name);
    int fd = (int)jl_map_get(&playback->jit_files, key) - 1;
    if (fd < 0 && (fd = memfd_create("replay", MFD_CLOEXEC)) >= 0)
        JL_MUST(jl_map_put(&playback->jit_files, key, (uint64_t)fd + 1));
    if (fd >= 0 && !piece->size)
        return true;
    struct timespec time = {(time_t)(record->jit_file.modified / JL_SECOND),
                            (long)(record->jit_file.modified % JL_SECOND)};
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && piece->address > (uint64_t)status.st_size)
        return JL_FAIL(error, "%s has a hole", record->jit_file.name);
    if (fd < 0 || ftruncate(fd, (off_t)(piece->address + piece->size)) != 0 ||
        pwrite(fd, piece->bytes, piece->size, (off_t)piece->address) != (ssize_t)piece->size ||
        futimens(fd, (struct timespec[]){time, time}) != 0)
        return JL_FAIL(error, "cannot hold %s: %s", record->jit_file.name, strerror(errno));
    return true;
}

int jl_playback_open_jit_file(const struct jl_playback *playback, uint32_t pid, const char *name)
{
    uint64_t held = jl_map_get(&playback->jit_files, key_of(pid, name));
    return held ? fcntl((int)held - 1, F_DUPFD_CLOEXEC, 0) : -1;
}

void jl_playback_build_id(const struct jl_playback *playback, const char *path, uint64_t inode,
                          struct jl_build_id *id)
{
    const struct jl_build_id *known = jl_map_get_pointer(&playback->build_ids, key_of(inode, path));
    if (known)
        *id = *known;
}

static struct memory *memory_of(struct jl_playback *playback, uint32_t pid)
{
    return find_or_add(&playback->memories, pid, sizeof(struct memory));
}

bool jl_playback_follow(struct jl_playback *playback, const struct jl_replay_record *record,
                        struct jl_error *error)
{
    playback->now = JL_MAX(playback->now, record->time);
    switch (record->kind) {
    case JL_REPLAY_MEMORY:
        store(memory_of(playback, record->memory.pid), &record->memory.piece);
        return true;
    case JL_REPLAY_MEMORY_GONE:
        memory_of(playback, record->memory.pid)->failure =
            record->memory.is_forbidden ? JL_PLAYBACK_FORBIDDEN : JL_PLAYBACK_GONE;
        return true;
    case JL_REPLAY_JIT_FILE:
        return write_jit_file(playback, record, error);
    case JL_REPLAY_BUILD_ID:
        *(struct jl_build_id *)find_or_add(&playback->build_ids,
                                           key_of(record->build_id.inode, record->build_id.path),
                                           sizeof(struct jl_build_id)) = record->build_id.id;
        return true;
    default:
        return true;
    }
}

void jl_playback_finish_event(struct jl_playback *playback, const struct jl_event *event)
{
    struct memory *memory = jl_map_get_pointer(&playback->memories, event->pid);
    if (!memory)
        return;
    bool is_new = !event->is_existing &&
                  ((event->kind == JL_EVENT_NAME && event->name.is_exec) ||
                   (event->kind == JL_EVENT_FORK && event->pid != event->fork.parent_pid));
    /* The event in which a process went may have read some of it first. */
    if (is_new || memory->failure)
        free_values(&memory->lines);
    if (is_new)
        memory->failure = JL_PLAYBACK_READ;
}

uint64_t jl_playback_now(const struct jl_playback *playback)
{
    return playback->now;
}
