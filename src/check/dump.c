#include <inttypes.h>

#include "arch/cpu.h"
#include "base/hash.h"
#include "check/check.h"
#include "check/dump_tables.h"
#include "check/layout.h"
#include "formats/jitdump_reader.h"
#include "support/must.h"

/* A record that waits for the next load. */
struct pending_record {
    uint64_t offset; /* 0: none */
    struct jl_cursor body;
};

struct known_load {
    uint64_t offset, address, size;
};

struct dump_check {
    struct jl_findings *findings;
    struct jl_jitdump_header header;
    struct pending_record lines, unwinding;
    uint64_t latest_time;
    struct jl_map load_by_index; /* to its place in loads, from 1 */
    JL_ARRAY(struct known_load) loads;
    struct jl_registry layout, tails;
    uint64_t code_size, with_lines, with_unwinding, moves, reuses;
};

static void check_dump_header(struct dump_check *check)
{
    struct jl_findings *findings = check->findings;
    const struct jl_jitdump_header *header = &check->header;
    uint64_t pid;
    if (!jl_pid_in_file_name(findings->path, "jit-", ".dump", &pid) || pid != header->pid)
        jl_found_warning(findings, "perf finds this dump only under the name jit-%" PRIu32 ".dump",
                         header->pid);
    findings->offset = offsetof(struct jl_jitdump_header, version);
    if (header->version > JL_JITDUMP_VERSION)
        jl_found_error(findings, "version %" PRIu32 ": perf refuses any above 1", header->version);
    findings->offset = offsetof(struct jl_jitdump_header, size);
    if (header->size != sizeof *header)
        jl_found_warning(findings, "a header of %" PRIu32 " bytes: old perf handles only 40",
                         header->size);
    findings->offset = offsetof(struct jl_jitdump_header, flags);
    if (header->flags & ~(uint64_t)JL_JITDUMP_FLAG_TSC)
        jl_found_error(findings, "flags 0x%" PRIx64 ": perf refuses any but bit 0", header->flags);
    if (header->flags & JL_JITDUMP_FLAG_TSC)
        jl_found_warning(findings, "times are TSC ticks: samply takes them for nanoseconds, and "
                                   "perf needs a recording that can convert them");
}

static void check_record_time(struct dump_check *check, uint64_t time)
{
    const uint64_t thirty_years = UINT64_C(946728000) * 1000000000;
    if (!time)
        jl_found_error(check->findings, "the time is 0: reused addresses cannot be told apart, and "
                                        "perf may put the code before its process began");
    else if (time > thirty_years && !(check->header.flags & JL_JITDUMP_FLAG_TSC))
        jl_found_error(check->findings, "the time is from the wall clock: readers compare it with "
                                        "CLOCK_MONOTONIC, and so never apply the record");
    else if (time < check->latest_time)
        jl_found_warning(check->findings, "the time goes back: samply holds the record until the "
                                          "time of the one before");
    check->latest_time = time;
}

static void check_load_fields(struct dump_check *check, const struct jl_jitdump_load *load,
                              const char *name, size_t bytes_after_name)
{
    struct jl_findings *findings = check->findings;
    if (!*name || !jl_is_utf8(name, strlen(name)))
        jl_found_error(findings, "the name '%.200s' is empty or not UTF-8: samply shows none",
                       name);
    if (!load->size)
        jl_found_error(findings, "'%.200s' has size 0, so it names nothing", name);
    if (bytes_after_name < load->size)
        jl_found_error(findings, "'%.200s' has %" PRIu64 " bytes of code, but its record holds %zu",
                       name, load->size, bytes_after_name);
    if (bytes_after_name > load->size)
        jl_found_error(findings,
                       "the record of '%.200s' is padded: perf takes the code from its "
                       "end, and so gets the wrong bytes",
                       name);
    if (load->pid != check->header.pid || !load->tid)
        jl_found_error(findings,
                       "'%.200s' has pid %" PRIu32 " and tid %" PRIu32 " in the dump of "
                       "process %" PRIu32 ": perf needs the real ones",
                       name, load->pid, load->tid, check->header.pid);

    uint64_t earlier = jl_map_get(&check->load_by_index, load->index);
    if (earlier)
        jl_found_error(findings,
                       "'%.200s' has code_index %" PRIu64 ", as the load at offset %" PRIu64
                       " does: perf overwrites one with the other",
                       name, load->index, check->loads.items[earlier - 1].offset);
    JL_PUSH(&check->loads, (struct known_load){findings->offset, load->address, load->size});
    JL_MUST(jl_map_put(&check->load_by_index, load->index, check->loads.count));
}

static void place_function(struct dump_check *check, struct jl_placed placed)
{
    struct jl_placed other;
    uint64_t end = placed.start + placed.size;
    if (!placed.size || end < placed.start || end + placed.tail < end)
        return;
    /* The tail of code that this replaces no longer matters. */
    for (uint64_t at = placed.start;
         jl_layout_from(&check->layout, at, &other) && other.start < end;) {
        at = other.start + other.size;
        if (other.tail)
            jl_layout_clear(&check->tails, at, 1);
    }
    if (jl_layout_from(&check->tails, placed.start, &other) && other.start < end)
        jl_found_warning(check->findings,
                         "'%.200s' lies where the unwind data of '%.200s' is "
                         "mapped, so perf may not unwind that function",
                         placed.name, other.name);
    check->reuses += jl_layout_place(&check->layout, &placed);
    if (!placed.tail)
        return;
    if (jl_layout_from(&check->layout, end, &other) && other.start < end + placed.tail)
        jl_found_error(check->findings,
                       "the unwind data of '%.200s' is mapped over '%.200s' (offset "
                       "%" PRIu64 "), which loses its name in perf: leave %" PRIu64
                       " bytes of room",
                       placed.name, other.name, other.origin, placed.tail);
    jl_layout_place(&check->tails, &(struct jl_placed){placed.name, end, placed.tail});
}

static void check_load(struct dump_check *check, struct jl_cursor body)
{
    struct jl_findings *findings = check->findings;
    struct pending_record lines = check->lines, unwinding = check->unwinding;
    struct jl_jitdump_load load;
    struct jl_placed placed = {.origin = findings->offset};
    check->lines.offset = check->unwinding.offset = 0;
    if (!jl_jitdump_take_load(&body, &load, &placed.name)) {
        jl_found_error(findings, "the load record is too short, or its name has no NUL");
        return;
    }
    if ((findings->offset = lines.offset) != 0)
        jl_check_dump_lines(findings, lines.body, &load, placed.name);
    if ((findings->offset = unwinding.offset) != 0)
        placed.tail = jl_check_dump_unwinding(findings, unwinding.body, &load, placed.name);

    findings->offset = placed.origin;
    jl_found_record(findings, "load 0x%" PRIx64 ", %" PRIu64 " bytes%s%s: %s", load.address,
                    load.size, lines.offset ? ", lines" : "",
                    unwinding.offset ? ", unwind data" : "", placed.name);
    check_load_fields(check, &load, placed.name, jl_cursor_left(&body));
    placed.start = load.address;
    placed.size = load.size;
    place_function(check, placed);
    check->code_size += load.size;
    check->with_lines += lines.offset != 0;
    check->with_unwinding += unwinding.offset != 0;
}

static void check_move(struct dump_check *check, struct jl_cursor body)
{
    struct jl_findings *findings = check->findings;
    struct jl_jitdump_move move;
    if (!jl_jitdump_take_move(&body, &move)) {
        jl_found_error(findings, "the move record is too short");
        return;
    }
    check->moves++;
    jl_found_record(findings, "move 0x%" PRIx64 " to 0x%" PRIx64, move.old_address,
                    move.new_address);
    uint64_t number = jl_map_get(&check->load_by_index, move.index);
    struct known_load *load = number ? &check->loads.items[number - 1] : NULL;
    if (!load || load->address != move.old_address || load->size != move.size) {
        jl_found_error(findings, "no function has this move's code_index, old address and size: "
                                 "perf goes by the first and samply by the second");
        return;
    }
    struct jl_placed placed;
    if (jl_layout_from(&check->layout, load->address, &placed) && placed.start == load->address) {
        char *name = jl_must_strdup(placed.name);
        jl_layout_clear(&check->tails, placed.start + placed.size, 1);
        jl_layout_clear(&check->layout, placed.start, placed.size);
        place_function(check,
                       (struct jl_placed){name, move.new_address, move.size, 0, load->offset});
        free(name);
    }
    load->address = move.new_address;
}

static void hold_for_next_load(struct dump_check *check, struct pending_record *pending,
                               struct jl_cursor body, const char *kind)
{
    if (pending->offset)
        jl_found_error(check->findings,
                       "this %s record replaces the one at offset %" PRIu64
                       ": each must come just before its own load",
                       kind, pending->offset);
    *pending = (struct pending_record){check->findings->offset, body};
}

static void check_record(struct dump_check *check, const struct jl_jitdump_prefix *prefix,
                         struct jl_cursor body, bool is_last)
{
    if (!is_last && (prefix->id == JL_JITDUMP_CLOSE || !body.size))
        jl_found_error(check->findings, "readers stop at a close or empty record, and more follow");
    if (prefix->id == JL_JITDUMP_LOAD || prefix->id == JL_JITDUMP_MOVE)
        check_record_time(check, prefix->time);
    switch (prefix->id) {
    case JL_JITDUMP_LOAD:
        check_load(check, body);
        break;
    case JL_JITDUMP_MOVE:
        check_move(check, body);
        break;
    case JL_JITDUMP_LINES:
        hold_for_next_load(check, &check->lines, body, "line");
        break;
    case JL_JITDUMP_UNWINDING:
        hold_for_next_load(check, &check->unwinding, body, "unwind");
        break;
    case JL_JITDUMP_CLOSE:
        jl_found_record(check->findings, "close");
        break;
    default:
        jl_found_warning(check->findings, "unknown record id %" PRIu32 ": perf warns and skips it",
                         prefix->id);
    }
}

static void check_records(struct dump_check *check, struct jl_cursor file)
{
    struct jl_findings *findings = check->findings;
    while (jl_cursor_left(&file)) {
        struct jl_jitdump_prefix prefix;
        struct jl_cursor body;
        findings->offset = file.position;
        enum jl_jitdump_status status = jl_jitdump_take_record(&file, &prefix, &body);
        if (status == JL_JITDUMP_CUT)
            jl_found_error(findings, "the file ends inside this record, so readers lose it");
        if (status == JL_JITDUMP_DAMAGED)
            jl_found_error(findings,
                           "a record cannot be %" PRIu32 " bytes long: nothing from here "
                           "on can be read",
                           prefix.size);
        if (status != JL_JITDUMP_READ)
            return;
        check_record(check, &prefix, body, !jl_cursor_left(&file));
    }
    findings->offset = check->lines.offset ? check->lines.offset : check->unwinding.offset;
    if (findings->offset)
        jl_found_error(findings, "no load follows this record: it must come before its function's");
}

static void conclude_dump(const struct dump_check *check, bool is_swapped)
{
    const struct jl_jitdump_header *header = &check->header;
    const struct jl_cpu *known = jl_cpu_for_elf(header->elf_machine);
    const char *cpu = known ? known->title : "another CPU";
    jl_findings_conclude(check->findings,
                         "a jitdump of process %" PRIu32 " on %s%s: %zu function%s, %" PRIu64
                         " bytes of code; "
                         "%" PRIu64 " with lines, %" PRIu64 " with unwind data, %" PRIu64
                         " moved, %" PRIu64 " over earlier code",
                         header->pid, cpu, is_swapped ? ", in the other byte order" : "",
                         check->loads.count, jl_plural(check->loads.count), check->code_size,
                         check->with_lines, check->with_unwinding, check->moves, check->reuses);
}

void jl_check_jitdump(struct jl_findings *findings, struct jl_cursor file)
{
    struct dump_check check = {.findings = findings};
    enum jl_jitdump_status status = jl_jitdump_take_header(&file, &check.header);
    if (status != JL_JITDUMP_READ) {
        jl_found_error(findings, "the header %s: perf inject fails",
                       status == JL_JITDUMP_CUT ? "is cut short" : "has the wrong magic or size");
        jl_findings_conclude(findings, "not a readable jitdump");
        return;
    }
    check_dump_header(&check);
    check_records(&check, file);
    conclude_dump(&check, file.swap);
    jl_map_deinit(&check.load_by_index);
    JL_ARRAY_FREE(&check.loads);
    jl_registry_deinit(&check.layout);
    jl_registry_deinit(&check.tails);
}
