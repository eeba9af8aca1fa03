#include "views/listing.h"

#include <inttypes.h>

#include "base/text.h"
#include "support/must.h"
#include "views/places.h"

enum {
    LINES_OF_CONTEXT = 3,
    INSTRUCTIONS_OF_CONTEXT = 5,
    LONGEST_WHOLE_CODE = 150, /* instructions */
    MAX_VERSIONS = 8,
    LONGEST_SOURCE_LINE = 200,
    TAB_WIDTH = 4
};

struct page {
    const struct jl_listing *listing;
    const struct jl_terminal *out;
    const struct jl_profile *profile;
    const struct jl_hot *hot;
    const struct jl_hot_function *function;
    struct jl_function_places places;
};

#define SAMPLES_TEXT(page, amount) JL_COUNT_TEXT(jl_hot_samples((page)->hot, amount))

static void print_columns(const struct page *page, const char *position)
{
    jl_print_line(page->out, "%7s %7s %7s %7s", "share", "self", "total", position);
}

static void print_counted(const struct page *page, struct jl_hot_place counts, const char *position,
                          const char *text, const char *remark)
{
    char before[128];
    snprintf(before, sizeof before, "%7s %7s %7s %7s  ",
             counts.total
                 ? JL_MARKED_SHARE_TEXT(counts.total, page->function->total,
                                        jl_is_approximate(counts.approximate, counts.total))
                 : "",
             counts.self ? SAMPLES_TEXT(page, counts.self) : "",
             counts.total ? SAMPLES_TEXT(page, counts.total) : "", position);
    bool is_hot = page->out->has_colour && counts.total >= JL_MAX(page->function->total / 20, 1);
    fputs(is_hot ? "\033[31m" : "", page->out->file);
    jl_print_row(page->out, before, text, remark);
}

static void print_elision(const struct page *page)
{
    jl_print_line(page->out, "%31s", "...");
}

static void print_source_line(const struct page *page, struct jl_hot_place counts, uint64_t number,
                              const char *text)
{
    char position[24], clean[LONGEST_SOURCE_LINE];
    snprintf(position, sizeof position, "%" PRIu64, number);
    size_t tabs = strspn(text, "\t"), indent = JL_MIN(tabs * TAB_WIDTH, sizeof clean / 2);
    memset(clean, ' ', indent);
    jl_text_clean_copy(clean + indent, sizeof clean - indent, text + tabs,
                       strcspn(text + tabs, "\r\n"));
    print_counted(page, counts, position, clean, "");
}

static bool is_near(uint64_t line, uint32_t other)
{
    return other && line + LINES_OF_CONTEXT >= other && line <= (uint64_t)other + LINES_OF_CONTEXT;
}

/* Returns the first of the places that lies past the text's end. */
static const struct jl_hot_place *print_source_text(const struct page *page, const char *text,
                                                    uint32_t start, const struct jl_hot_place *next,
                                                    const struct jl_hot_place *end)
{
    uint32_t previous = 0;
    uint64_t last_shown = 0;
    for (uint64_t line = 1; *text && (next < end || is_near(line, previous)); line++) {
        bool is_sampled = next < end && (uint32_t)next->key == line;
        bool is_inside = page->listing->shows_all && (previous || (start && line >= start));
        if (is_inside || (line >= start && is_near(line, start)) || is_near(line, previous) ||
            (next < end && is_near(line, (uint32_t)next->key))) {
            if (last_shown && last_shown + 1 < line)
                print_elision(page);
            print_source_line(page, is_sampled ? *next : (struct jl_hot_place){0}, line, text);
            last_shown = line;
        }
        if (is_sampled)
            previous = (uint32_t)(next++)->key;
        text += strcspn(text, "\n");
        text += *text != '\0';
    }
    return next;
}

static void print_file(const struct page *page, const struct jl_hot_place *first,
                       const struct jl_hot_place *end)
{
    const struct jl_function *function = &page->profile->functions.items[page->function->function];
    uint32_t file = (uint32_t)(first->key >> 32);
    struct jl_source_file source = jl_sources_read(page->listing->sources, file);
    jl_print_heading(page->out, "Lines of %s",
                     file ? jl_profile_text(page->profile, file) : "its source");
    if (file && source.refusal)
        jl_print_line(page->out, "(no text: %s)", source.refusal);
    print_columns(page, "line");
    if (source.text)
        first = print_source_text(page, source.text, file == function->file ? function->line : 0,
                                  first, end);
    for (; first < end; first++)
        print_source_line(page, *first, (uint32_t)first->key, "");
}

static void print_lines(const struct page *page)
{
    const struct jl_places *lines = &page->places.lines;
    uint64_t total = page->function->total;
    if (page->places.with_line < total)
        jl_print_line(page->out, "(%s of them have no line)",
                      JL_SHARE_TEXT(total - page->places.with_line, total));
    for (size_t first = 0, end; first < lines->count; first = end) {
        uint64_t file = lines->items[first].key >> 32;
        for (end = first; end < lines->count && lines->items[end].key >> 32 == file;)
            end++;
        print_file(page, lines->items + first, lines->items + end);
    }
}

/* An instruction, and what was sampled in it. */
struct listing_row {
    struct jl_hot_place counts; /* its key is one of its locations */
    bool is_shown, is_jumped_to;
};

static void print_instruction(const struct page *page, uint32_t offset, const char *text,
                              struct listing_row row)
{
    const struct jl_location *location = &page->profile->locations.items[row.counts.key];
    struct jl_call call = jl_call_at(page->profile, location, location->inline_count);
    bool is_other = row.counts.total && call.function != page->function->function;
    char position[24], line[16] = "";
    snprintf(position, sizeof position, "%s%x", row.is_jumped_to ? "> " : "", offset);
    if (call.line)
        snprintf(line, sizeof line, ":%u", call.line);
    char *remark = jl_must_format(
        "%*s  ; %s%s%s%s%s", (int)(40 - JL_MIN(40, strlen(text))), "",
        location->is_approximate ? "~" : "",
        call.line ? jl_base_name(jl_profile_text(page->profile, call.file)) : "", line,
        is_other ? " in " : "", is_other ? jl_function_name(page->profile, call.function) : "");
    row.counts.approximate = 0; /* the instruction is certain, whatever its line */
    print_counted(page, row.counts, position, text, call.line || is_other ? remark : "");
    free(remark);
}

static const struct jl_location *location_of(const struct page *page,
                                             const struct jl_hot_place *place)
{
    return &page->profile->locations.items[place->key];
}

/* The position of the instruction that covers an offset, or of the last one. */
static size_t instruction_at(const struct jl_disassembly *code, uint32_t offset)
{
    size_t low = 0, high = code->instructions.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(code->instructions.items[middle].offset <= offset ? &low : &high) = middle;
    }
    return low;
}

static struct listing_row *lay_out(const struct page *page, const struct jl_disassembly *code,
                                   const struct jl_hot_place *first, const struct jl_hot_place *end)
{
    size_t count = code->instructions.count;
    struct listing_row *rows = jl_must_alloc(count, sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        rows[i].is_shown = page->listing->shows_all || count <= LONGEST_WHOLE_CODE;
        if (code->instructions.items[i].jump != JL_NO_JUMP)
            rows[instruction_at(code, code->instructions.items[i].jump)].is_jumped_to = true;
    }
    for (const struct jl_hot_place *place = first; place < end; place++) {
        size_t at = instruction_at(code, location_of(page, place)->offset);
        rows[at].counts.key = place->key;
        rows[at].counts.self += place->self;
        rows[at].counts.total += place->total;
        for (size_t near = at - JL_MIN(at, INSTRUCTIONS_OF_CONTEXT);
             near < count && near <= at + INSTRUCTIONS_OF_CONTEXT; near++)
            rows[near].is_shown = true;
    }
    return rows;
}

static void print_instructions(const struct page *page, const struct jl_disassembly *code,
                               const struct jl_hot_place *first, const struct jl_hot_place *end)
{
    struct listing_row *rows = lay_out(page, code, first, end);
    for (size_t i = 0; i < code->instructions.count; i++) {
        const struct jl_listed_instruction *instruction = &code->instructions.items[i];
        if (rows[i].is_shown)
            print_instruction(page, instruction->offset, instruction->text, rows[i]);
        else if (i == 0 || rows[i - 1].is_shown)
            print_elision(page);
    }
    free(rows);
}

static void print_version_heading(const struct page *page, const struct jl_hot_place *version)
{
    const struct jl_code *code = &page->profile->codes.items[version->key];
    bool is_inlined = code->function != page->function->function;
    char extent[64] = "";
    if (code->size)
        snprintf(extent, sizeof extent, " at 0x%" PRIx64 ", %s bytes", code->address,
                 JL_COUNT_TEXT(code->size));
    jl_print_heading(page->out, "Version %zu: %s samples (%s), %s%s%s%s",
                     (size_t)(version - page->places.codes.items) + 1,
                     SAMPLES_TEXT(page, version->total),
                     JL_SHARE_TEXT(version->total, page->function->total), jl_tier_name(code->tier),
                     extent, is_inlined ? ", inlined into " : "",
                     is_inlined ? jl_function_name(page->profile, code->function) : "");
}

static void print_version(const struct page *page, const struct jl_hot_place *version)
{
    const struct jl_hot_place *first = page->places.locations.items;
    const struct jl_hot_place *last = first + page->places.locations.count;
    while (location_of(page, first)->code != version->key)
        first++;
    const struct jl_hot_place *end = first;
    while (end < last && location_of(page, end)->code == version->key)
        end++;
    print_version_heading(page, version);
    struct jl_disassembly code;
    jl_disassemble(page->listing->disassembler, (uint32_t)version->key, &code);
    if (code.refusal)
        jl_print_line(page->out, "(no instructions: %s)", code.refusal);
    const struct jl_code *row = &page->profile->codes.items[version->key];
    if (code.instructions.count && row->tier == JL_TIER_INTERPRETED &&
        jl_is_guest(page->profile, row->function, JL_TIER_INTERPRETED))
        jl_print_line(page->out, "(it was interpreted: this is only its way into the interpreter)");
    if (code.instructions.count) {
        print_columns(page, "offset");
        print_instructions(page, &code, first, end);
    } else if (row->tier != JL_TIER_INTERPRETED) {
        print_columns(page, "offset");
        for (; first < end; first++)
            print_instruction(page, location_of(page, first)->offset, "",
                              (struct listing_row){*first});
    }
    jl_disassembly_deinit(&code);
}

void jl_print_listing(const struct jl_listing *listing, const struct jl_hot *hot,
                      const struct jl_hot_function *function)
{
    struct page page = {listing, &listing->out, hot->profile, hot, function};
    jl_function_places_init(&page.places, hot, function->function);
    char place[256];
    jl_function_place(hot->profile, function->function, place, sizeof place);
    jl_print_heading(page.out, "== %s%s%s", jl_function_name(hot->profile, function->function),
                     *place ? "  " : "", place);
    jl_print_line(page.out, "%s: %s samples in total, %s in itself",
                  jl_series_name(hot->profile, hot->series), SAMPLES_TEXT(&page, function->total),
                  SAMPLES_TEXT(&page, function->self));
    if (page.places.has_approximate)
        jl_print_paragraph(
            page.out, 0,
            "~ marks what is approximate: the runtime gives only the line and inlined calls of "
            "a nearby instruction. The counts of the instructions themselves are right.");
    print_lines(&page);
    size_t count = page.places.codes.count;
    size_t shown = listing->shows_all ? count : JL_MIN(count, MAX_VERSIONS);
    for (size_t i = 0; i < shown; i++)
        print_version(&page, &page.places.codes.items[i]);
    if (shown < count)
        jl_print_heading(page.out, "%zu colder versions are left out; --all shows them.",
                         count - shown);
    jl_function_places_deinit(&page.places);
}
