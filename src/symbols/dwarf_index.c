#include "symbols/dwarf_index.h"

#include <dwarf.h>

#include "base/text.h"
#include "support/must.h"
#include "symbols/dwarf_names.h"
#include "symbols/dwarf_package.h"
#include "symbols/julia_calls.h"
#include "symbols/ranges.h"

enum {
    MAX_NESTING = 256
};

/* One range of an inlined call. A call is known by its DIE's address, and follows its caller. */
struct inlined_range {
    uint64_t start, end;
    void *caller;
    Dwarf_Die call;
};

struct dwarf_function {
    Dwarf_Die die;
    bool is_read;
    JL_ARRAY(struct inlined_range) inlined;
};

struct unit {
    Dwarf_Die die;
    bool is_read;
    bool states_no_range;
    /* Of a unit that was taken from a package. */
    struct jl_elf *split_file;
    Dwarf *split;
    uint64_t base_address;
    JL_ARRAY(struct dwarf_function) functions;
    struct jl_ranges function_ranges;
};

struct jl_dwarf_index {
    struct jl_elf *debug, *package;
    Dwarf *dwarf, *shared;
    JL_ARRAY(struct unit) units;
    struct jl_ranges unit_ranges;
    struct jl_dwarf_names names;
};

static bool is_needed(const char *kind)
{
    static const char *const needed[] = {"info", "abbrev",   "str",    "str_offsets", "addr",
                                         "line", "line_str", "ranges", "rnglists"};
    for (size_t i = 0; i < JL_COUNT_OF(needed); i++)
        if (!strcmp(kind, needed[i]))
            return true;
    return false;
}

static void hide(struct jl_section *section)
{
    section->header.sh_type = SHT_NOBITS;
    gelf_update_shdr(section->handle, &section->header);
}

/* libdw does not check that the last string of a section ends. */
static bool is_usable(struct jl_elf *elf, struct jl_section *section)
{
    struct jl_piece bytes;
    return jl_elf_section_bytes(elf, section, &bytes) && bytes.size &&
           !(jl_ends_with(section->name, "str") && bytes.bytes[bytes.size - 1]);
}

/*
 * libdw inflates every section that it sees, and follows dwz's link without checking what it finds,
 * so it gets to see only what is needed. We read .debug_frame ourselves.
 */
static Dwarf *begin_dwarf(struct jl_elf *elf)
{
    for (struct jl_section section = {0}; jl_elf_next_section(elf, &section);) {
        if (jl_starts_with(section.name, ".debug_") && strcmp(section.name, ".debug_frame") != 0) {
            if (!is_needed(section.name + strlen(".debug_")) || !is_usable(elf, &section))
                hide(&section);
        } else if (!strcmp(section.name, ".gnu_debugaltlink")) {
            hide(&section);
        }
    }
    return dwarf_begin_elf(elf->handle, DWARF_C_READ, NULL);
}

struct range_reader {
    ptrdiff_t position;
    Dwarf_Addr base, start, end;
};

/* Start with a zeroed reader. Passes over code that the linker dropped, which it leaves at 0. */
static bool next_range(const struct unit *unit, Dwarf_Die *die, struct range_reader *range)
{
    while ((range->position =
                dwarf_ranges(die, range->position, &range->base, &range->start, &range->end)) > 0) {
        range->start += unit->base_address;
        range->end += unit->base_address;
        if (range->start && range->start < range->end)
            return true;
    }
    return false;
}

static bool add_ranges(struct jl_ranges *ranges, const struct unit *unit, Dwarf_Die *die,
                       size_t item)
{
    size_t before = ranges->all.count;
    for (struct range_reader range = {0}; next_range(unit, die, &range);)
        jl_ranges_add(ranges, range.start, range.end, item);
    return ranges->all.count > before;
}

/* By the units' own ranges, since clang writes no .debug_aranges. */
static void read_units(struct jl_dwarf_index *index)
{
    Dwarf_CU *handle = NULL;
    Dwarf_Die die;
    uint8_t type;
    size_t seen = 0;
    struct unit last = {0};
    while (!dwarf_get_units(index->dwarf, handle, &handle, NULL, &type, &die, NULL)) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        seen++;
        last.die = die;
        if (add_ranges(&index->unit_ranges, &last, &die, index->units.count))
            JL_PUSH(&index->units, last);
    }
    if (seen == 1 && !index->units.count) { /* as perf inject writes it */
        last.states_no_range = true;
        jl_ranges_add(&index->unit_ranges, 0, UINT64_MAX, 0);
        JL_PUSH(&index->units, last);
    }
    jl_ranges_sort(&index->unit_ranges);
}

struct jl_dwarf_index *jl_dwarf_index_create(struct jl_elf *debug, struct jl_elf *shared,
                                             struct jl_elf *package)
{
    Dwarf *dwarf = begin_dwarf(debug);
    if (!dwarf)
        return NULL;
    struct jl_dwarf_index *index = jl_must_alloc(1, sizeof *index);
    index->debug = debug;
    index->package = package;
    index->dwarf = dwarf;
    index->shared = shared ? begin_dwarf(shared) : NULL;
    if (index->shared)
        dwarf_setalt(dwarf, index->shared);
    read_units(index);
    return index;
}

void jl_dwarf_index_destroy(struct jl_dwarf_index *index)
{
    if (!index)
        return;
    for (size_t i = 0; i < index->units.count; i++) {
        struct unit *unit = &index->units.items[i];
        for (size_t j = 0; j < unit->functions.count; j++)
            JL_ARRAY_FREE(&unit->functions.items[j].inlined);
        JL_ARRAY_FREE(&unit->functions);
        jl_ranges_deinit(&unit->function_ranges);
        dwarf_end(unit->split);
        jl_elf_destroy(unit->split_file);
    }
    JL_ARRAY_FREE(&index->units);
    jl_ranges_deinit(&index->unit_ranges);
    jl_dwarf_names_deinit(&index->names);
    dwarf_end(index->dwarf);
    dwarf_end(index->shared);
    free(index);
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block;
}

static void add_functions(struct unit *unit, Dwarf_Die *scope, int levels)
{
    Dwarf_Die die;
    for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram &&
            add_ranges(&unit->function_ranges, unit, &die, unit->functions.count))
            JL_PUSH(&unit->functions, (struct dwarf_function){die});
        if (levels && may_hold_functions(tag))
            add_functions(unit, &die, levels - 1);
    }
}

static uint64_t offset_in(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &offset) ? 0 : offset;
}

static bool open_packaged_unit(struct jl_dwarf_index *index, struct unit *unit, Dwarf_Die *root)
{
    struct jl_skeleton skeleton = {0};
    uint8_t type;
    if (dwarf_cu_info(unit->die.cu, NULL, &type, NULL, NULL, &skeleton.id, &skeleton.address_size,
                      NULL) ||
        type != DW_UT_skeleton)
        return false;
    (void)dwarf_lowpc(&unit->die, &skeleton.base_address);
    skeleton.addresses_offset =
        offset_in(&unit->die, DW_AT_addr_base) + offset_in(&unit->die, DW_AT_GNU_addr_base);
    skeleton.ranges_offset = offset_in(&unit->die, DW_AT_GNU_ranges_base);
    unit->split_file = jl_extract_split_unit(index->package, index->debug, &skeleton);
    if (unit->split_file)
        unit->split = dwarf_begin_elf(unit->split_file->handle, DWARF_C_READ, NULL);
    Dwarf_CU *handle = NULL;
    Dwarf_Die die;
    if (!unit->split || dwarf_get_units(unit->split, NULL, &handle, NULL, NULL, &die, NULL) ||
        !die.addr)
        return false;
    *root = die;
    unit->base_address = skeleton.base_address;
    jl_dwarf_link_skeleton(&index->names, root, &unit->die);
    return true;
}

static struct dwarf_function *function_at(struct jl_dwarf_index *index, struct unit *unit,
                                          uint64_t address)
{
    if (!unit->is_read) {
        unit->is_read = true;
        Dwarf_Die root = unit->die, split;
        if (!(index->package && open_packaged_unit(index, unit, &root)) &&
            !dwarf_cu_info(root.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) && split.addr)
            root = split; /* in a .dwo file */
        add_functions(unit, &root, jl_dwarf_has_scopes(&root) ? MAX_NESTING : 0);
        jl_ranges_sort(&unit->function_ranges);
    }
    const struct jl_item_range *range = jl_ranges_find(&unit->function_ranges, address);
    return range ? &unit->functions.items[range->item] : NULL;
}

static void add_inlined_calls(const struct unit *unit, struct dwarf_function *function,
                              Dwarf_Die *scope, void *caller, int levels)
{
    Dwarf_Die die;
    for (int last = dwarf_child(scope, &die); levels && !last; last = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine) {
            for (struct range_reader range = {0}; next_range(unit, &die, &range);)
                JL_PUSH(&function->inlined,
                        (struct inlined_range){range.start, range.end, caller, die});
            add_inlined_calls(unit, function, &die, die.addr, levels - 1);
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                   tag == DW_TAG_catch_block) {
            add_inlined_calls(unit, function, &die, caller, levels - 1);
        }
    }
}

static Dwarf_Line *row_at(struct unit *unit, uint64_t address)
{
    Dwarf_Lines *rows;
    size_t count;
    if (!unit->states_no_range)
        return dwarf_getsrc_die(&unit->die, address);
    if (dwarf_getsrclines(&unit->die, &rows, &count) || !count)
        return NULL;
    /* perf inject does not end its sequence, and libdw then takes the last row for the end. */
    Dwarf_Line *last = dwarf_onesrcline(rows, count - 1);
    Dwarf_Addr start;
    return !dwarf_lineaddr(last, &start) && start <= address
               ? last
               : dwarf_getsrc_die(&unit->die, address);
}

static bool read_line(struct jl_dwarf_index *index, struct unit *unit, uint64_t address,
                      struct jl_source_frame *frame)
{
    Dwarf_Line *row = row_at(unit, address);
    int line;
    if (!row || dwarf_lineno(row, &line))
        return false;
    frame->file = jl_dwarf_path(&index->names, &unit->die, dwarf_linesrc(row, NULL, NULL));
    frame->line = (uint32_t)line;
    return true;
}

bool jl_dwarf_index_function(struct jl_dwarf_index *index, uint64_t address,
                             struct jl_symbol *symbol)
{
    const struct jl_item_range *range = jl_ranges_find(&index->unit_ranges, address);
    struct unit *unit = range ? &index->units.items[range->item] : NULL;
    struct dwarf_function *function = unit ? function_at(index, unit, address) : NULL;
    struct jl_source_frame frame = {0};
    if (function)
        jl_dwarf_describe(&index->names, &function->die, &frame);
    if (!frame.function)
        return false;
    range = jl_ranges_find(&unit->function_ranges, address);
    *symbol = (struct jl_symbol){range->start, range->end - range->start, frame.function};
    return true;
}

size_t jl_dwarf_index_find(struct jl_dwarf_index *index, uint64_t address,
                           struct jl_source_frame *frames, size_t capacity)
{
    const struct jl_item_range *range = jl_ranges_find(&index->unit_ranges, address);
    if (!range || !capacity)
        return 0;
    struct unit *unit = &index->units.items[range->item];
    struct dwarf_function *function = function_at(index, unit, address);
    frames[0] = (struct jl_source_frame){0};
    if (!function)
        return read_line(index, unit, address, frames);
    if (!function->is_read) {
        function->is_read = true;
        add_inlined_calls(unit, function, &function->die, NULL, MAX_NESTING);
    }

    jl_dwarf_describe(&index->names, &function->die, frames);
    size_t count = 1;
    void *caller = NULL;
    for (size_t i = 0; i < function->inlined.count; i++) {
        struct inlined_range *inlined = &function->inlined.items[i];
        if (inlined->caller != caller || address < inlined->start || address >= inlined->end)
            continue;
        struct jl_source_frame *outer = &frames[count - 1];
        jl_dwarf_call_site(&index->names, &inlined->call, &outer->file, &outer->line);
        if (count == capacity)
            return count;
        jl_dwarf_describe(&index->names, &inlined->call, &frames[count++]);
        caller = inlined->call.addr;
    }
    read_line(index, unit, address, &frames[count - 1]);
    return dwarf_srclang(&unit->die) == DW_LANG_Julia ? jl_settle_julia_calls(frames, count)
                                                      : count;
}
