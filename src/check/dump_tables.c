#include "check/dump_tables.h"

#include <inttypes.h>

#include "base/text.h"
#include "formats/jitdump_reader.h"
#include "unwind/cfi.h"

enum {
    OLD_PERF_BIAS = 0x40
};

struct line_survey {
    uint64_t first, last, lowest, highest; /* addresses */
    bool is_unordered, has_same_file_mark, has_junk_file;
};

/* False if the record holds fewer entries than it says. */
static bool survey_lines(struct jl_cursor body, uint64_t count, struct line_survey *survey)
{
    *survey = (struct line_survey){.lowest = UINT64_MAX};
    for (uint64_t i = 0; i < count; i++) {
        struct jl_jitdump_line line;
        const char *file = NULL;
        if (!jl_jitdump_take_line(&body, &line, &file))
            return false;
        survey->has_same_file_mark |= !file;
        survey->has_junk_file |= file && jl_text_clean_prefix(file, strlen(file)) != strlen(file);
        survey->is_unordered |= line.address < survey->last;
        survey->first = i ? survey->first : line.address;
        survey->last = line.address;
        survey->lowest = JL_MIN(survey->lowest, line.address);
        survey->highest = JL_MAX(survey->highest, line.address);
    }
    return true;
}

static void check_line_addresses(struct jl_findings *findings, const struct line_survey *survey,
                                 const struct jl_jitdump_load *load, const char *name)
{
    uint64_t end = load->address + load->size;
    bool could_be_biased =
        survey->lowest >= load->address + OLD_PERF_BIAS && survey->highest <= end + OLD_PERF_BIAS;
    if (survey->is_unordered)
        jl_found_error(findings, "the lines of '%.200s' are not in order of address", name);
    if (could_be_biased && survey->highest > end)
        jl_found_error(findings,
                       "the lines of '%.200s' have 0x40 added to their addresses, as old "
                       "perf wanted: they now land 64 bytes late",
                       name);
    else if (survey->lowest < load->address || survey->highest > end)
        jl_found_error(findings, "some lines of '%.200s' lie outside its code", name);
    else if (survey->first == load->address + OLD_PERF_BIAS)
        jl_found_warning(findings,
                         "the first line of '%.200s' is at +0x40: if that is the bias "
                         "that old perf wanted, its lines land 64 bytes late",
                         name);
    else if (survey->highest < end)
        jl_found_warning(findings,
                         "the lines of '%.200s' have no entry at the end of its code: "
                         "perf gives the last entry no bytes",
                         name);
}

void jl_check_dump_lines(struct jl_findings *findings, struct jl_cursor body,
                         const struct jl_jitdump_load *load, const char *name)
{
    struct jl_jitdump_lines lines;
    struct line_survey survey;
    if (!jl_jitdump_take_lines(&body, &lines) || !survey_lines(body, lines.count, &survey)) {
        jl_found_error(findings,
                       "the line record of '%.200s' is too short for its entries: perf "
                       "reads past it",
                       name);
    } else if (lines.address != load->address) {
        jl_found_error(findings,
                       "these lines are for 0x%" PRIx64 ", but readers give them to the "
                       "next load, '%.200s' at 0x%" PRIx64,
                       lines.address, name, load->address);
    } else if (survey.has_junk_file) {
        jl_found_error(findings, "the lines of '%.200s' have junk for a file name", name);
    } else if (lines.count) {
        if (survey.has_same_file_mark)
            jl_found_error(findings,
                           "the lines of '%.200s' use \\xff for 'the same file': samply "
                           "and perf 6.1 take it for a name",
                           name);
        check_line_addresses(findings, &survey, load, name);
    }
}

static bool overlaps_load(const struct jl_fde *fde, const struct jl_jitdump_load *load)
{
    return fde->start < load->address + load->size && fde->end > load->address;
}

static bool frames_cover_load(const struct jl_cfi *cfi, const struct jl_jitdump_load *load)
{
    struct jl_fde fde;
    for (size_t position = 0; jl_cfi_next_fde(cfi, &position, &fde);) {
        if (overlaps_load(&fde, load))
            return true;
    }
    return false;
}

static bool header_leads_to_load(const struct jl_cfi *cfi, const struct jl_jitdump_load *load)
{
    uint64_t frames_address;
    struct jl_fde fde;
    size_t rank = jl_cfi_header_rank(cfi, load->address + load->size - 1);
    return jl_cfi_frames_address(&cfi->header, &frames_address) &&
           frames_address == cfi->frames.address && rank &&
           jl_cfi_header_fde(cfi, rank - 1, &fde) && overlaps_load(&fde, load) &&
           jl_cfi_header_rank(cfi, fde.start) == rank;
}

static void check_frames(struct jl_findings *findings, const struct jl_cfi *cfi,
                         const struct jl_jitdump_load *load, const char *name)
{
    if (!frames_cover_load(cfi, load))
        jl_found_error(findings,
                       "no FDE covers '%.200s' when .eh_frame lies where perf puts it: "
                       "after the code, at its size rounded up to 8",
                       name);
    else if (!cfi->header.size)
        jl_found_error(findings,
                       "the unwind data of '%.200s' has no .eh_frame_hdr: perf cannot "
                       "search it, and gives it to later functions too",
                       name);
    else if (!header_leads_to_load(cfi, load))
        jl_found_error(findings, "the .eh_frame_hdr of '%.200s' does not lead to its FDE", name);
}

uint64_t jl_check_dump_unwinding(struct jl_findings *findings, struct jl_cursor body,
                                 const struct jl_jitdump_load *load, const char *name)
{
    struct jl_jitdump_unwinding unwinding;
    struct jl_cursor frames;
    bool is_header_first;
    if (!jl_jitdump_take_unwinding(&body, &unwinding, &frames, &is_header_first)) {
        jl_found_error(findings, "the sizes in the unwind record of '%.200s' do not fit it", name);
        return 0;
    }
    uint64_t padding = -load->size & 7, address = load->address + load->size + padding;
    struct jl_cfi cfi = {
        .frames = {address, frames.size, frames.data},
        .header = {address + frames.size, unwinding.header_size, frames.data + frames.size},
    };
    if (is_header_first)
        jl_found_error(findings,
                       "the unwind data of '%.200s' has its header first, as the "
                       "specification says: perf wants .eh_frame first",
                       name);
    else if (frames.size && load->size && !frames.swap)
        check_frames(findings, &cfi, load, name);
    if (frames.size && unwinding.mapped_size < unwinding.size)
        jl_found_warning(findings,
                         "mapped_size leaves out the unwind data of '%.200s', so perf "
                         "may not use it: leave %" PRIu64 " bytes of room after the code",
                         name, padding + unwinding.size);
    return unwinding.mapped_size ? padding + JL_MIN(unwinding.mapped_size, UINT32_MAX) : 0;
}
