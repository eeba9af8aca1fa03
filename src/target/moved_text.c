#include "target/moved_text.h"

#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/cursor.h"
#include "capture/procfs.h"
#include "support/must.h"
#include "target/space_view.h"

struct survey {
    struct jl_address_space *space;
    JL_ARRAY(struct jl_listed_mapping) listed; /* with copies of the paths */
};

/* Gives the binary the parts of [start, end) in which its code lies when loaded at a bias. */
static void restore_text(struct jl_address_space *space, struct jl_binary *binary, uint64_t bias,
                         uint64_t start, uint64_t end)
{
    struct jl_load_segment segment;
    for (size_t i = 0; jl_image_load_segment(binary->image, i, &segment); i++) {
        uint64_t first = bias + segment.address;
        struct jl_mapping text = {JL_MAX(start, first), JL_MIN(end, first + segment.size),
                                  .binary = binary, .is_unproven_copy = true};
        text.offset = segment.offset + (text.start - first);
        if (segment.is_code && text.start < text.end &&
            jl_binary_compare(binary, &space->memory, bias, text.start, text.end) !=
                JL_BYTES_DIFFER)
            jl_mappings_add(&space->mappings, text);
    }
}

static void restore_at_bias(struct survey *survey, struct jl_binary *binary, uint64_t bias)
{
    for (size_t i = 0; i < survey->listed.count; i++) {
        const struct jl_mapping_event *copy = &survey->listed.items[i].mapping;
        if (copy->is_executable && jl_may_hold_generated_code(copy->path))
            restore_text(survey->space, binary, bias, copy->start, copy->start + copy->size);
    }
}

static struct jl_binary *open_listed(struct survey *survey, const struct jl_mapping_event *mapping)
{
    struct jl_event event = {JL_EVENT_MAPPING, .is_existing = true, .mapping = *mapping};
    const struct jl_identity *mapper = jl_space_identity(survey->space);
    struct jl_mapping found = {mapping->start, mapping->start + mapping->size, mapping->offset,
                               jl_binaries_find(survey->space->binaries, mapper, &event)};
    return found.binary && found.binary->finding == JL_FILE_FOUND &&
                   jl_binaries_open(survey->space, &found)
               ? found.binary
               : NULL;
}

/* Two segments can share the file's page, so each that does is tried. */
static void restore_beside(struct survey *survey, const struct jl_mapping_event *neighbour)
{
    uint64_t page_mask = (uint64_t)sysconf(_SC_PAGESIZE) - 1;
    struct jl_binary *binary = open_listed(survey, neighbour);
    struct jl_load_segment segment;
    for (size_t i = 0; binary && jl_image_load_segment(binary->image, i, &segment); i++) {
        if (neighbour->offset >= (segment.offset & ~page_mask) &&
            neighbour->offset < segment.offset + segment.size)
            restore_at_bias(survey, binary,
                            neighbour->start - neighbour->offset + segment.offset -
                                segment.address);
    }
}

/* With its data moved as well, no mapping of the program is left. */
static void restore_program(struct survey *survey)
{
    uint32_t pid = jl_space_identity(survey->space)->pid;
    char link[32], path[PATH_MAX] = "";
    struct stat status;
    snprintf(link, sizeof link, "/proc/%u/exe", pid);
    uint64_t entry = jl_read_program_layout(pid).entry;
    if (!entry || readlink(link, path, sizeof path - 1) <= 0 || stat(link, &status) != 0)
        return;
    struct jl_binary *binary =
        open_listed(survey, &(struct jl_mapping_event){.path = path, .inode = status.st_ino});
    if (!binary)
        return;
    survey->space->mappings.program = binary;
    restore_at_bias(survey, binary, entry - jl_image_entry(binary->image));
}

static void list_mapping(void *context, const struct jl_listed_mapping *listed)
{
    struct survey *survey = context;
    struct jl_listed_mapping kept = *listed;
    kept.mapping.path = jl_must_strdup(listed->mapping.path);
    JL_PUSH(&survey->listed, kept);
}

static bool is_of_a_file(const struct jl_mapping_event *mapping)
{
    return mapping->inode && !jl_may_hold_generated_code(mapping->path);
}

/*
 * A binary's mappings begin at offset 0 and end with its writable data, so a neighbour that does
 * neither on the side of the copy shows that the copy lies within that binary.
 */
static void restore_text_moved_earlier(struct jl_address_space *space, uint32_t tid)
{
    struct survey survey = {space};
    jl_visit_mappings(jl_space_identity(space)->pid, tid, list_mapping, &survey);
    restore_program(&survey);
    const struct jl_listed_mapping *listed = survey.listed.items;
    for (size_t i = 0; i < survey.listed.count; i++) {
        const struct jl_mapping_event *copy = &listed[i].mapping;
        if (!copy->is_executable || !jl_may_hold_generated_code(copy->path))
            continue;
        if (i > 0 && is_of_a_file(&listed[i - 1].mapping) && !listed[i - 1].is_writable)
            restore_beside(&survey, &listed[i - 1].mapping);
        else if (i + 1 < survey.listed.count && is_of_a_file(&listed[i + 1].mapping) &&
                 listed[i + 1].mapping.offset)
            restore_beside(&survey, &listed[i + 1].mapping);
    }
    for (size_t i = 0; i < survey.listed.count; i++)
        free((char *)listed[i].mapping.path);
    JL_ARRAY_FREE(&survey.listed);
}

/* All that a perf.data shows of an earlier move is the text on either side of the copy. */
static void restore_after_program_text(struct jl_address_space *space,
                                       const struct jl_mapping *copy)
{
    const struct jl_mapping *before = jl_mappings_find(&space->mappings, copy->start - 1);
    if (!before || !before->binary || before->binary != space->mappings.program)
        return;
    struct jl_place place = jl_space_locate(space, copy->start - 1);
    if (place.kind == JL_PLACE_BINARY)
        restore_text(space, place.binary, copy->start - 1 - place.linked, copy->start, copy->end);
}

/* Memory where a library was unloaded is used again, which only its live bytes can tell. */
static bool may_be_copied(const struct jl_address_space *space, const struct jl_mapping *known)
{
    return known->binary && known->binary->state != JL_BINARY_NOT_ELF &&
           (known->binary == space->mappings.program ||
            (space->host->is_live && known->binary->finding == JL_FILE_FOUND));
}

bool jl_is_from_listing(const struct jl_address_space *space, const struct jl_event *event)
{
    return event->is_existing || strcmp(space->binaries->options.facts->sampler, "ptrace") == 0;
}

bool jl_map_keeping_text(struct jl_address_space *space, struct jl_mapping mapping,
                         const struct jl_event *event)
{
    struct jl_mappings *mappings = &space->mappings;
    const struct jl_binary *binary = mapping.binary;
    bool is_nameless = jl_may_hold_generated_code(event->mapping.path);
    if (!mappings->program && binary && binary->state != JL_BINARY_NOT_ELF)
        mappings->program = binary;
    /* A plug-in in a memfd, or one that is deleted once loaded, is a binary of its own. */
    const struct jl_mapping *replaced = jl_mappings_find(mappings, mapping.start);
    bool is_over_program = replaced && replaced->binary && replaced->binary == mappings->program;
    /* A file that is announced again can be a new binary, if its build id was learned between. */
    if (is_over_program && binary && strcmp(binary->path, replaced->binary->path) == 0)
        mappings->program = binary;
    if (!is_nameless ||
        (binary && binary->finding == JL_FILE_FOUND && !is_over_program && !event->is_existing))
        return jl_mappings_add(mappings, mapping);

    if (!space->host->is_live) {
        restore_after_program_text(space, &mapping);
    } else if (!replaced && jl_is_from_listing(space, event) &&
               space->moved_text_sought_at != event->time) {
        space->moved_text_sought_at = event->time;
        restore_text_moved_earlier(space, event->tid);
    }
    bool replaces_file = false;
    struct jl_mapping rest = mapping;
    for (uint64_t at = mapping.start; at < mapping.end;) {
        const struct jl_mapping *known = jl_mappings_next(mappings, at);
        if (!known || known->start >= mapping.end)
            break;
        struct jl_mapping copy =
            jl_mapping_part(known, JL_MAX(known->start, at), JL_MIN(known->end, mapping.end));
        at = copy.end;
        if (known->binary == binary || !may_be_copied(space, known))
            continue;
        copy.is_unproven_copy = true;
        replaces_file |= jl_mappings_add(mappings, jl_mapping_part(&rest, rest.start, copy.start));
        replaces_file |= jl_mappings_add(mappings, copy);
        rest = jl_mapping_part(&rest, at, rest.end);
    }
    return jl_mappings_add(mappings, rest) || replaces_file;
}
