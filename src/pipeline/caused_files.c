#include "pipeline/caused_files.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "runtimes/leftovers.h"
#include "runtimes/table.h"
#include "support/cleaner.h"
#include "support/must.h"

void jl_caused_files_note_exec(struct jl_pipeline *pipeline, struct jl_space *space)
{
    const struct jl_setup *setup = pipeline->options.setup;
    if (!setup)
        return;
    space->runtimes_we_caused = jl_setup_runtimes_caused_in_command(setup);
    space->has_unread_switches = true;
    jl_caused_files_read_switches(pipeline, space);
}

static struct jl_jit_writer writer_in(const struct jl_pipeline *pipeline,
                                      const struct jl_space *space)
{
    const struct jl_generated *generated = space->process.generated;
    return (struct jl_jit_writer){
        .identity = &generated->identity,
        .present = space->runtimes,
        .caused =
            space->runtimes_we_caused |
            jl_attachment_runtimes_caused_in(pipeline->options.attachment, generated->identity.pid),
        .has_stale_map = generated->map && generated->map->was_stale,
        .first_directory = space->first_directory,
    };
}

static void tell_cleaner(const struct jl_pipeline *pipeline, const struct jl_space *space)
{
    struct jl_jit_writer writer = writer_in(pipeline, space);
    jl_leftovers_entrust(space, &writer, &pipeline->host);
}

void jl_caused_files_read_switches(struct jl_pipeline *pipeline, struct jl_space *space)
{
    uint32_t pid = jl_process_identity(&space->process)->pid;
    if (space->has_unread_switches &&
        jl_setup_runtimes_caused_in(pipeline->options.setup, pid, &space->runtimes_we_caused)) {
        space->has_unread_switches = false;
        char link[32], directory[PATH_MAX];
        snprintf(link, sizeof link, "/proc/%u/cwd", pid);
        ssize_t length = readlink(link, directory, sizeof directory);
        if (length > 0)
            space->first_directory = jl_must_format("%.*s", (int)length, directory);
    }
    tell_cleaner(pipeline, space);
}

static void tidy_up(const struct jl_space *space, struct jl_jitdump_file *dump)
{
    const struct jl_runtime *writer =
        jl_runtime_that_writes(space->runtimes & space->runtimes_we_caused, true);
    if (writer && writer->tidy_up)
        writer->tidy_up(&dump->file, jl_process_identity(&space->process));
}

void jl_caused_files_claim(struct jl_pipeline *pipeline, struct jl_space *space)
{
    const struct jl_setup *setup = pipeline->options.setup;
    struct jl_generated *generated = space->process.generated;
    struct jl_perf_map_file *map = generated->map;
    /* A runtime that was renamed, or linked into another program, still shows by its spelling. */
    uint32_t speller = map && map->first_name ? jl_runtime_of_spelling(map->first_name) : 0;
    if (space->is_replaced) /* what it read last may already be its successor's */
        speller &= space->runtimes;
    space->runtimes |= speller;
    space->runtimes_we_caused |=
        jl_attachment_runtimes_caused_in(pipeline->options.attachment, generated->identity.pid);
    if (!setup && !space->runtimes_we_caused)
        return;
    if (map && !map->was_stale)
        map->file.is_ours = jl_runtime_that_writes((map->first_name ? speller : space->runtimes) &
                                                       space->runtimes_we_caused,
                                                   false) != NULL;
    tell_cleaner(pipeline, space);

    char own_name[32];
    snprintf(own_name, sizeof own_name, "jit-%u.dump", generated->identity.own_pid);
    for (size_t i = 0; i < generated->dumps.count; i++) {
        struct jl_jitdump_file *dump = generated->dumps.items[i];
        if (dump->file.is_ours)
            continue;
        dump->file.is_ours = setup && jl_setup_folder_holds(setup, dump->file.path);
        if (!dump->file.is_ours && strcmp(jl_base_name(dump->file.path), own_name) == 0 &&
            jl_runtime_that_writes(space->runtimes & space->runtimes_we_caused, true)) {
            dump->file.is_ours = true;
            tidy_up(space, dump);
        }
    }
}

static void remove_files(struct jl_pipeline *pipeline, struct jl_space *space)
{
    struct jl_generated *generated = space->process.generated;
    if (generated->map)
        jl_jit_file_remove(&generated->map->file);
    /* On a noexec file system a runtime makes its dump but cannot map it, so no event tells of it.
     */
    struct jl_jit_writer writer = writer_in(pipeline, space);
    if (!generated->dumps.count)
        jl_leftovers_remove_dumps(&writer, &pipeline->host);
    for (size_t i = 0; i < generated->dumps.count; i++) {
        struct jl_jitdump_file *dump = generated->dumps.items[i];
        jl_jit_file_remove(&dump->file);
        if (dump->file.is_ours)
            tidy_up(space, dump);
    }
}

void jl_caused_files_remove(struct jl_pipeline *pipeline, struct jl_space *space)
{
    jl_caused_files_claim(pipeline, space);
    struct jl_generated *generated = space->process.generated;
    /* After an exec the new program may be writing to the same files, and removes them in turn. */
    const struct jl_space *successor =
        space->is_replaced ? jl_map_get_pointer(&pipeline->spaces_by_pid, generated->identity.pid)
                           : NULL;
    if (!successor || successor == space || !successor->runtimes)
        remove_files(pipeline, space);
    jl_cleanup_cancel(space);
}
