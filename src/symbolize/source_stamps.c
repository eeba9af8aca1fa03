#include "symbolize/source_stamps.h"

#include <unistd.h>

#include "profile/calls.h"
#include "support/clock.h"
#include "support/must.h"
#include "support/source_text.h"

enum {
    MAX_CHECKSUMS_KEPT = 1 << 15
};

/* The process or binary whose code came from some source files. */
struct source_user {
    uint64_t key;
    const struct jl_identity *identity; /* with no pid for a binary */
    uint64_t written_by;                /* Unix time; 0 if it may write them itself, at any time */
    const char *made_into;              /* the script that was compiled from them, or NULL */
};

/* Reproducible builds give every file a time near 0, which says nothing. */
static uint64_t build_time(uint64_t modified)
{
    return modified > UINT64_C(24) * 3600 * JL_SECOND ? modified : 0;
}

void jl_source_stamps_clear(struct jl_source_stamps *stamps)
{
    jl_map_deinit(&stamps->seen);
    jl_map_deinit(&stamps->stamped);
    if (stamps->checksums.count > MAX_CHECKSUMS_KEPT)
        jl_map_deinit(&stamps->checksums);
}

void jl_source_stamps_deinit(struct jl_source_stamps *stamps)
{
    jl_source_stamps_clear(stamps);
    jl_map_deinit(&stamps->checksums);
}

static bool take_checksum(struct jl_source_stamps *stamps, int fd, const struct stat *status,
                          struct jl_source_stamp *stamp)
{
    const uint64_t is_known = UINT64_C(1) << 63;
    uint64_t version[] = {status->st_dev, status->st_ino, (uint64_t)status->st_size,
                          jl_nanoseconds(status->st_ctim)};
    uint64_t key = jl_hash_bytes(version, sizeof version);
    uint64_t packed = jl_map_get(&stamps->checksums, key);
    struct jl_file_bytes file;
    if (!packed && !jl_file_bytes_load(fd, &file)) {
        struct jl_text_checksum sum = jl_checksum_text((char *)file.bytes, file.size, UINT32_MAX);
        jl_file_bytes_deinit(&file);
        packed = is_known | (uint64_t)sum.size << 32 | sum.crc32;
        JL_MUST(jl_map_put(&stamps->checksums, key, packed));
    }
    stamp->size = (uint32_t)((packed & ~is_known) >> 32);
    stamp->checksum = (uint32_t)packed;
    return packed;
}

/* A target can name any file, and must not get the checksum of a secret into a profile. */
static bool is_open_to(const struct jl_identity *identity, const struct stat *status)
{
    return status->st_mode & S_IROTH ||
           (identity->is_user_known && identity->user == status->st_uid);
}

static int open_source(const struct jl_source_stamps *stamps, const struct source_user *user,
                       const char *name, struct stat *status)
{
    char *path = jl_source_path(name);
    bool can_look = stamps->host->is_live && (*path == '/' || user->identity->pid);
    int fd = can_look ? jl_identity_open_file(user->identity, path, status) : -1;
    free(path);
    return fd;
}

static uint64_t time_limit(const struct jl_source_stamps *stamps, const struct source_user *user)
{
    struct stat status;
    int fd = user->made_into ? open_source(stamps, user, user->made_into, &status) : -1;
    if (fd < 0)
        return user->written_by;
    close(fd);
    uint64_t built = build_time(jl_nanoseconds(status.st_mtim));
    return built ? JL_MIN(built, user->written_by) : user->written_by;
}

static struct jl_source_stamp make_stamp(struct jl_source_stamps *stamps,
                                         const struct source_user *user, uint32_t file)
{
    struct jl_source_stamp stamp = {file, .written_by = time_limit(stamps, user)};
    struct stat status;
    int fd = open_source(stamps, user, jl_profile_text(stamps->period->profile, file), &status);
    if (fd < 0)
        return stamp;
    bool has_run = !stamp.written_by || jl_nanoseconds(status.st_mtim) <= stamp.written_by;
    stamp.has_checksum = has_run && status.st_size <= JL_MAX_SOURCE_BYTES &&
                         is_open_to(user->identity, &status) &&
                         take_checksum(stamps, fd, &status, &stamp);
    close(fd);
    return stamp;
}

static void stamp_file(struct jl_source_stamps *stamps, const struct source_user *user,
                       uint32_t file)
{
    uint64_t key = jl_hash_pair(user->key, file);
    if (!file || jl_map_get(&stamps->seen, key))
        return;
    JL_MUST(jl_map_put(&stamps->seen, key, true));
    struct jl_source_stamp stamp = make_stamp(stamps, user, file);
    key =
        stamp.has_checksum ? jl_hash_pair(file, (uint64_t)stamp.size << 32 | stamp.checksum) : file;
    uint64_t time = stamp.has_checksum ? 1 : stamp.written_by;
    uint64_t earliest = jl_map_get(&stamps->stamped, key);
    if (!time || (earliest && earliest <= time))
        return;
    JL_MUST(jl_map_put(&stamps->stamped, key, time));
    JL_PUSH(&stamps->period->profile->source_stamps, stamp);
}

static void stamp_files(struct jl_source_stamps *stamps, struct source_user user, uint32_t row)
{
    const struct jl_profile *profile = stamps->period->profile;
    const struct jl_location *location = &profile->locations.items[row];
    for (uint32_t level = 0; level <= location->inline_count; level++) {
        struct jl_call call = jl_call_at(profile, location, level);
        stamp_file(stamps, &user, call.file);
        stamp_file(stamps, &user, profile->functions.items[call.function].file);
    }
}

/* Nothing says when a process read a script, so only one that is older than it surely ran. */
static struct source_user process_as_user(const struct jl_address_space *space)
{
    const struct jl_host *host = space->host;
    const struct jl_identity *identity = jl_space_identity(space);
    uint64_t start = JL_MAX(space->start_time, identity->start_time);
    bool is_known = start && host->unix_time_offset;
    return (struct source_user){space->id << 1, identity,
                                is_known ? start + host->unix_time_offset + host->unix_time_slack
                                         : 0};
}

void jl_stamp_script_sources(struct jl_source_stamps *stamps, const struct jl_address_space *space,
                             uint32_t location)
{
    stamp_files(stamps, process_as_user(space), location);
}

void jl_stamp_generated_sources(struct jl_source_stamps *stamps,
                                const struct jl_address_space *space, uint32_t location)
{
    struct source_user user = process_as_user(space);
    /* A JIT may write the listing that its lines refer to while it is being recorded. */
    if (space->start_time)
        user.written_by = 0;
    stamp_files(stamps, user, location);
}

void jl_stamp_native_sources(struct jl_source_stamps *stamps, const struct jl_binary *binary,
                             uint32_t location)
{
    struct jl_identity reader = {.root = binary->root};
    struct source_user user = {(uint64_t)binary->id << 1 | 1, &reader,
                               build_time(binary->file.version.modified)};
    stamp_files(stamps, user, location);
}

void jl_stamp_original_source(struct jl_source_stamps *stamps, const struct jl_address_space *space,
                              uint32_t file, const char *script)
{
    struct source_user user = process_as_user(space);
    /* The files of an installed package have the times at which they were unpacked. */
    user.made_into = script && !strstr(script, "/node_modules/") ? script : NULL;
    stamp_file(stamps, &user, file);
}
