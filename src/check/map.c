#include <inttypes.h>

#include "base/text.h"
#include "check/check.h"
#include "check/layout.h"
#include "formats/perf_map_reader.h"

struct map_check {
    struct jl_findings *findings;
    struct jl_registry layout;
    uint64_t function_count, code_size;
};

static void check_map_path(struct jl_findings *findings)
{
    uint64_t pid;
    char *full_path = realpath(findings->path, NULL);
    if (!jl_pid_in_file_name(findings->path, "perf-", ".map", &pid) ||
        (full_path && !jl_starts_with(full_path, "/tmp/perf-")))
        jl_found_warning(findings, "perf and samply look for a map only at /tmp/perf-PID.map");
    free(full_path);
}

/* Passes over a number and the one space after it. Returns what is wrong with them, or NULL. */
static const char *take_strict_number(struct jl_cursor *line)
{
    const char *text = (const char *)jl_cursor_here(line);
    size_t left = jl_cursor_left(line), length = 0;
    while (length < left && text[length] > ' ')
        length++;
    jl_cursor_skip(line, length + 1);
    if (length == 0)
        return "an extra blank before a number";
    if (length > 1 && text[1] == 'X')
        return "the prefix 0X";
    return length < left && text[length] == ' ' ? NULL : "a separator other than one space";
}

static void check_map_spelling(struct jl_findings *findings, struct jl_cursor line,
                               const struct jl_perf_map_entry *entry)
{
    if (line.size >= 3 && memcmp(line.data, "\xef\xbb\xbf", 3) == 0) {
        jl_found_error(findings, "a byte order mark: perf misreads the line and samply drops it");
        return;
    }
    const char *problem = take_strict_number(&line);
    if (!problem)
        problem = take_strict_number(&line);
    if (problem)
        jl_found_error(findings, "%s: samply drops the line", problem);
    else if ((const char *)jl_cursor_here(&line) != entry->name)
        jl_found_warning(findings, "the extra blanks before the name become part of it");
    else if (jl_cursor_left(&line) < 3)
        jl_found_error(findings, "perf drops a line whose name is shorter than 3 bytes");
}

static void check_map_range(struct map_check *check, const struct jl_perf_map_entry *entry)
{
    struct jl_findings *findings = check->findings;
    char name[256];
    jl_text_clean_copy(name, sizeof name, entry->name, entry->name_length);
    jl_found_record(findings, "0x%" PRIx64 ", %" PRIu64 " bytes: %s", entry->address, entry->size,
                    name);
    if (!entry->size) {
        jl_found_error(findings,
                       "'%s' has size 0: it names nothing, and in samply it removes the "
                       "function around it",
                       name);
        return;
    }
    if (entry->size > UINT32_MAX ||
        (check->code_size <= UINT32_MAX && check->code_size + entry->size > UINT32_MAX))
        jl_found_error(findings, "the sizes add up to over 4 GiB, which samply cannot hold");
    check->code_size += entry->size;

    struct jl_placed earlier, placed = {name, entry->address, entry->size, 0, findings->line};
    if (jl_layout_from(&check->layout, placed.start, &earlier) &&
        earlier.start < placed.start + placed.size &&
        (earlier.start != placed.start || earlier.size != placed.size ||
         strcmp(earlier.name, name) != 0))
        jl_found_error(findings,
                       "'%s' overlaps '%s' of line %" PRIu64 ": perf picks either and samply "
                       "always the later; only a jitdump can describe reuse",
                       name, earlier.name, earlier.origin);
    jl_layout_place(&check->layout, &placed);
}

static void check_map_line(struct map_check *check, struct jl_cursor line, int ending)
{
    struct jl_findings *findings = check->findings;
    struct jl_perf_map_entry entry;
    enum jl_perf_map_line kind = jl_perf_map_parse(line, &entry);
    if (!jl_is_utf8((const char *)line.data, line.size))
        jl_found_error(findings, "invalid UTF-8: samply ignores the whole file");
    if (memchr(line.data, '\0', line.size))
        jl_found_error(findings, "a NUL byte, as when a map is truncated under its writer: perf "
                                 "loses the rest of the line");
    if (kind == JL_PERF_MAP_INVALID)
        jl_found_error(findings, "not 'START SIZE NAME' with numbers in hex: perf may make a junk "
                                 "symbol of it");
    if (kind != JL_PERF_MAP_ENTRY)
        return;
    if (ending == '\r')
        jl_found_error(findings, "the line ends in CR alone, so readers join it to the next");
    else if (ending != '\n')
        jl_found_error(findings, "the last line has no newline: perf cuts a byte off its name");
    else if (line.data[line.size - 1] == '\r')
        jl_found_error(findings, "the line ends in CRLF: perf keeps the CR in the name");
    check->function_count++;
    check_map_spelling(findings, line, &entry);
    check_map_range(check, &entry);
}

void jl_check_perf_map(struct jl_findings *findings, struct jl_cursor file)
{
    struct map_check check = {.findings = findings};
    check_map_path(findings);
    if (!file.size)
        jl_found_warning(findings, "the file is empty");
    for (struct jl_cursor line; jl_perf_map_take_line(&file, true, &line);) {
        size_t end = findings->offset + line.size;
        findings->line++;
        check_map_line(&check, line, end < file.size ? file.data[end] : EOF);
        findings->offset = file.position;
    }
    jl_findings_conclude(findings,
                         "a perf map of %" PRIu64 " function%s, %" PRIu64 " bytes of code",
                         check.function_count, jl_plural(check.function_count), check.code_size);
    jl_registry_deinit(&check.layout);
}
