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
    /* By address and size. Part of such a range may be readable, so its lines are left alone. */
    struct jl_map failed_reads;
    enum jl_playback_read failure;
};

struct held_file {
    int fd;
    bool is_made;
    uint64_t open_count;
    uint64_t key, turn; /* its pid and name, and its place among those not yet handed out, or 0 */
};

struct jl_playback {
    uint64_t now, last_turn;
    struct jl_map memories;            /* by pid */
    struct jl_map jit_files;           /* by id */
    struct jl_map jit_ids;             /* by pid and name */
    JL_ARRAY(uint64_t) closed_jit_ids; /* the event to come may still open and read them */
    struct jl_map build_ids;           /* by inode and path */
};

static uint64_t key_of(uint64_t number, const char *text)
{
    return jl_hash_pair(number, jl_hash_bytes(text, strlen(text)));
}

static void free_values(struct jl_map *map)
{
    size_t position = 0;
    for (void *value; (value = jl_map_next_pointer(map, &position));)
        free(value);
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

static void forget_contents(struct memory *memory)
{
    free_values(&memory->lines);
    jl_map_deinit(&memory->failed_reads);
}

void jl_playback_destroy(struct jl_playback *playback)
{
    size_t position = 0;
    for (struct memory *memory; (memory = jl_map_next_pointer(&playback->memories, &position));)
        forget_contents(memory);
    position = 0;
    for (struct held_file *file; (file = jl_map_next_pointer(&playback->jit_files, &position));)
        close(file->fd);
    free_values(&playback->memories);
    free_values(&playback->build_ids);
    free_values(&playback->jit_files);
    jl_map_deinit(&playback->jit_ids);
    JL_ARRAY_FREE(&playback->closed_jit_ids);
    free(playback);
}

static uint64_t bits_for(size_t offset, size_t size)
{
    return UINT64_MAX >> (LINE - size) << offset;
}

static void store(struct memory *memory, const struct jl_piece *piece)
{
    uint64_t range = jl_hash_pair(piece->address, piece->size);
    if (!piece->bytes) {
        JL_MUST(jl_map_put(&memory->failed_reads, range, true));
        return;
    }
    jl_map_remove(&memory->failed_reads, range);
    memory->failure = JL_PLAYBACK_READ; /* what was gone was the program before an exec */
    for (size_t done = 0, size; done < piece->size; done += size) {
        size_t offset = (piece->address + done) % LINE;
        size = JL_MIN(piece->size - done, LINE - offset);
        struct memory_line *line =
            find_or_add(&memory->lines, (piece->address + done) / LINE, sizeof *line);
        memcpy(line->bytes + offset, piece->bytes + done, size);
        line->known |= bits_for(offset, size);
    }
}

enum jl_playback_read jl_playback_read(const struct jl_playback *playback, uint32_t pid,
                                       uint64_t address, void *out, size_t size)
{
    const struct memory *memory = jl_map_get_pointer(&playback->memories, pid);
    if (!memory || jl_map_get(&memory->failed_reads, jl_hash_pair(address, size)))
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

static bool add_jit_file(struct jl_playback *playback, const struct jl_replay_record *record,
                         struct jl_error *error)
{
    uint64_t id = record->jit_file.id;
    struct held_file *file = find_or_add(&playback->jit_files, id, sizeof *file);
    /* One that all have closed is not the file that now has its id. */
    if (!file->open_count++) {
        if (file->is_made)
            close(file->fd);
        file->is_made = true;
        file->fd = memfd_create("replay", MFD_CLOEXEC);
    }
    if (file->fd < 0)
        return JL_FAIL(error, "cannot hold a JIT file: %s", strerror(errno));
    file->key = key_of(record->jit_file.pid, record->jit_file.name);
    file->turn = ++playback->last_turn;
    JL_MUST(jl_map_put(&playback->jit_ids, file->key, id));
    return true;
}

static bool write_jit_file(struct jl_playback *playback, const struct jl_replay_record *record,
                           struct jl_error *error)
{
    const struct jl_piece *piece = &record->jit_file.piece;
    const struct held_file *file = jl_map_get_pointer(&playback->jit_files, record->jit_file.id);
    struct timespec time = {(time_t)(record->jit_file.modified / JL_SECOND),
                            (long)(record->jit_file.modified % JL_SECOND)};
    struct stat status;
    if (!file || fstat(file->fd, &status) != 0 || piece->address > (uint64_t)status.st_size)
        return JL_FAIL(error, "it is damaged: part of a JIT file is missing");
    if (ftruncate(file->fd, (off_t)(piece->address + piece->size)) != 0 ||
        pwrite(file->fd, piece->bytes, piece->size, (off_t)piece->address) !=
            (ssize_t)piece->size ||
        futimens(file->fd, (struct timespec[]){time, time}) != 0)
        return JL_FAIL(error, "cannot hold a JIT file: %s", strerror(errno));
    return true;
}

static void close_jit_file(struct jl_playback *playback, uint64_t id)
{
    struct held_file *file = jl_map_get_pointer(&playback->jit_files, id);
    if (file && file->open_count && !--file->open_count)
        JL_PUSH(&playback->closed_jit_ids, id);
}

static void release_closed_jit_files(struct jl_playback *playback)
{
    while (playback->closed_jit_ids.count) {
        uint64_t id = playback->closed_jit_ids.items[--playback->closed_jit_ids.count];
        struct held_file *file = jl_map_get_pointer(&playback->jit_files, id);
        if (!file || file->open_count)
            continue;
        close(file->fd);
        free(file);
        jl_map_remove(&playback->jit_files, id);
    }
}

int jl_playback_open_jit_file(const struct jl_playback *playback, uint32_t pid, const char *name)
{
    struct held_file *file =
        jl_map_get_pointer(&playback->jit_files, jl_map_get(&playback->jit_ids, key_of(pid, name)));
    if (!file)
        return -1;
    /* In an exec, both programs can open the map. They get theirs in the order of the recording. */
    size_t position = 0;
    for (struct held_file *other; (other = jl_map_next_pointer(&playback->jit_files, &position));)
        if (other->key == file->key && other->turn && other->turn < file->turn)
            file = other;
    file->turn = 0;
    return fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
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
    case JL_REPLAY_JIT_OPEN:
        return add_jit_file(playback, record, error);
    case JL_REPLAY_JIT_BYTES:
        return write_jit_file(playback, record, error);
    case JL_REPLAY_JIT_CLOSE:
        close_jit_file(playback, record->jit_file.id);
        return true;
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
    release_closed_jit_files(playback);
    struct memory *memory = jl_map_get_pointer(&playback->memories, event->pid);
    if (!memory)
        return;
    bool is_new = !event->is_existing &&
                  ((event->kind == JL_EVENT_NAME && event->name.is_exec) ||
                   (event->kind == JL_EVENT_FORK && event->pid != event->fork.parent_pid));
    /* The event in which a process went may have read some of it first. */
    if (is_new || memory->failure)
        forget_contents(memory);
    if (is_new)
        memory->failure = JL_PLAYBACK_READ;
}

uint64_t jl_playback_now(const struct jl_playback *playback)
{
    return playback->now;
}
