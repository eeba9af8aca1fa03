#include "session/jit_file_cleanup.h"

#include <stdio.h>

#include "base/text.h"
#include "runtimes/leftovers.h"
#include "support/cleaner.h"
#include "support/must.h"

void jl_jit_files_note_exec(struct jl_jit_file_cleanup *cleanup)
{
    const struct jl_setup *setup = cleanup->setup;
    if (!setup)
        return;
    cleanup->switched_on = jl_setup_runtimes_caused_in_command(setup);
    cleanup->has_unread_switches = true;
    jl_jit_files_read_switches(cleanup);
}

static struct jl_jit_writer writer_in(const struct jl_jit_file_cleanup *cleanup)
{
    const struct jl_generated *generated = cleanup->space->generated;
    return (struct jl_jit_writer){
        .identity = &generated->identity,
        .present = jl_runtime_set_members(cleanup->runtimes),
        .caused = cleanup->switched_on |
                  jl_attachment_runtimes_caused_in(cleanup->attachment, generated->identity.pid),
        .has_stale_map = generated->map && generated->map->was_stale,
    };
}

static void tell_cleaner(const struct jl_jit_file_cleanup *cleanup)
{
    struct jl_jit_writer writer = writer_in(cleanup);
    jl_leftovers_entrust(cleanup, &writer, cleanup->space->host);
}

void jl_jit_files_read_switches(struct jl_jit_file_cleanup *cleanup)
{
    uint32_t pid = jl_space_identity(cleanup->space)->pid;
    if (cleanup->has_unread_switches &&
        jl_setup_runtimes_caused_in(cleanup->setup, pid, &cleanup->switched_on))
        cleanup->has_unread_switches = false;
    tell_cleaner(cleanup);
}

static void tidy_up(const struct jl_jit_file_cleanup *cleanup, struct jl_jitdump_file *dump)
{
    const struct jl_runtime *writer = jl_runtime_that_writes(
        jl_runtime_set_members(cleanup->runtimes) & cleanup->switched_on, true);
    if (writer && writer->tidy_up)
        writer->tidy_up(&dump->file, jl_space_identity(cleanup->space));
}

void jl_jit_files_claim(struct jl_jit_file_cleanup *cleanup)
{
    const struct jl_setup *setup = cleanup->setup;
    struct jl_generated *generated = cleanup->space->generated;
    struct jl_perf_map_file *map = generated->map;
    /* A runtime that was renamed, or linked into another program, still shows by its raw names. */
    uint32_t speller = map && map->first_name ? jl_runtime_of_raw_name(map->first_name) : 0;
    if (cleanup->space->is_replaced) /* what it read last may already be its successor's */
        speller &= jl_runtime_set_members(cleanup->runtimes);
    jl_runtime_set_add(cleanup->runtimes, speller);
    cleanup->switched_on |=
        jl_attachment_runtimes_caused_in(cleanup->attachment, generated->identity.pid);
    if (!setup && !cleanup->switched_on)
        return;
    if (map && !map->was_stale)
        map->file.is_ours =
            jl_runtime_that_writes(
                (map->first_name ? speller : jl_runtime_set_members(cleanup->runtimes)) &
                    cleanup->switched_on,
                false) != NULL;
    tell_cleaner(cleanup);

    char own_name[32];
    snprintf(own_name, sizeof own_name, "jit-%u.dump", generated->identity.own_pid);
    for (size_t i = 0; i < generated->dumps.count; i++) {
        struct jl_jitdump_file *dump = generated->dumps.items[i];
        if (dump->file.is_ours)
            continue;
        dump->file.is_ours = setup && jl_setup_folder_holds(setup, dump->file.path);
        if (!dump->file.is_ours && strcmp(jl_base_name(dump->file.path), own_name) == 0 &&
            jl_runtime_that_writes(jl_runtime_set_members(cleanup->runtimes) & cleanup->switched_on,
                                   true)) {
            dump->file.is_ours = true;
            tidy_up(cleanup, dump);
        }
    }
}

static void remove_files(struct jl_jit_file_cleanup *cleanup)
{
    struct jl_generated *generated = cleanup->space->generated;
    if (generated->map)
        jl_jit_file_remove(&generated->map->file);
    /* On a noexec file system a runtime makes its dump but cannot map it, so no event tells of it.
     */
    struct jl_jit_writer writer = writer_in(cleanup);
    if (!generated->dumps.count)
        jl_leftovers_remove_dumps(&writer, cleanup->space->host);
    for (size_t i = 0; i < generated->dumps.count; i++) {
        struct jl_jitdump_file *dump = generated->dumps.items[i];
        jl_jit_file_remove(&dump->file);
        if (dump->file.is_ours)
            tidy_up(cleanup, dump);
    }
}

void jl_jit_files_remove(struct jl_jit_file_cleanup *cleanup, bool has_successor)
{
    jl_jit_files_claim(cleanup);
    if (!has_successor)
        remove_files(cleanup);
    jl_cleanup_cancel(cleanup);
}
