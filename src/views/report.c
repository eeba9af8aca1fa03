#include "views/report.h"

#include <time.h>

#include "support/clock.h"
#include "support/must.h"
#include "views/drift.h"
#include "views/sections.h"
#include "views/summary.h"

enum {
    SUMMARY_ROWS = 8,
    SUMMARY_GUEST_ROWS = 5,
    SUMMARY_LINES = 5
};

void jl_report_init(struct jl_report *report, struct jl_profile *profile, bool is_guest_only)
{
    /* The host's frames are what tell these two. */
    jl_quality_measure(&report->quality, profile);
    jl_blocked_init(&report->blocked, profile);
    if (is_guest_only)
        jl_keep_guest_frames(profile);
    report->profile = profile;
    jl_hot_list_init(&report->list, profile);
}

void jl_report_deinit(struct jl_report *report)
{
    jl_blocked_deinit(&report->blocked);
    jl_hot_list_deinit(&report->list);
}

static void print_facts(const struct jl_terminal *out, const struct jl_profile *profile)
{
    const struct jl_profile_facts *facts = &profile->facts;
    if (facts->command)
        jl_print_line(out, "Profile of %s", jl_profile_text(profile, facts->command));
    if (!jl_has_tiers(profile)) {
        jl_print_line(out, "Folded stacks");
        return;
    }
    char start[64] = "", rate[64] = "";
    time_t seconds = (time_t)(facts->start_unix_time / JL_SECOND);
    struct tm calendar;
    if (seconds && localtime_r(&seconds, &calendar))
        strftime(start, sizeof start, " from %F %T %Z", &calendar);
    if (facts->interval)
        snprintf(rate, sizeof rate, " at %.0f Hz", (double)JL_SECOND / (double)facts->interval);
    jl_print_line(out, "%s%s, on %s, sampled%s%s%s", JL_DURATION_TEXT(facts->duration), start,
                  jl_arch_name(facts->arch), facts->sampler ? " by " : "",
                  jl_profile_text(profile, facts->sampler), rate);
    if (!facts->is_finished)
        jl_print_paragraph(out, 0, "The recording is still running, or was cut short.");
}

static int compare_busiest(const void *left, const void *right)
{
    const struct jl_track *a = left, *b = right;
    if (jl_track_weight(a) != jl_track_weight(b))
        return jl_track_weight(a) > jl_track_weight(b) ? -1 : 1;
    return (a->thread > b->thread) - (a->thread < b->thread);
}

static void print_thread(const struct jl_terminal *out, const struct jl_hot *hot,
                         const struct jl_track *track)
{
    const struct jl_profile *profile = hot->profile;
    const struct jl_profile_thread *thread = &profile->threads.items[track->thread];
    struct jl_earlier_names names = jl_earlier_names(profile, track);
    char more[48] = "";
    if (names.count > 1)
        snprintf(more, sizeof more, " and %zu more", names.count - 1);
    char *earlier = names.count ? jl_must_format("  (earlier %s%s)", names.items[0], more) : NULL;
    uint64_t weight = jl_track_weight(track);
    jl_print_line(out, "%7s %9s %8u %8u  %s%s", JL_SHARE_TEXT(weight, hot->whole),
                  JL_COUNT_TEXT(jl_hot_samples(hot, weight)),
                  profile->processes.items[thread->process].pid, thread->tid,
                  jl_profile_text(profile, thread->name), earlier ? earlier : "");
    free(earlier);
    free(names.items);
}

static void print_threads(const struct jl_terminal *out, const struct jl_hot *hot, size_t limit)
{
    struct jl_track *tracks = jl_must_copy(hot->tracks, hot->track_count * sizeof *tracks);
    qsort(tracks, hot->track_count, sizeof *tracks, compare_busiest);
    jl_print_heading(out, "Threads");
    jl_print_line(out, "%7s %9s %8s %8s  %s", "share", "samples", "pid", "tid", "name");
    for (size_t i = 0; i < JL_MIN(hot->track_count, limit); i++)
        print_thread(out, hot, &tracks[i]);
    if (hot->track_count > limit)
        jl_print_line(out, "%37s(%zu more)", "", hot->track_count - limit);
    free(tracks);
}

/* The shares, and those problems that touch at least least_share of the samples. */
static void print_quality(const struct jl_terminal *out, const struct jl_quality *quality,
                          double least_share)
{
    char text[JL_QUALITY_TEXT_BYTES];
    if (quality->samples)
        jl_print_heading(out, "Quality: %s", jl_quality_text(quality, text));
    else
        jl_print_heading(out, "The profile has no samples.");
    for (size_t i = 0; i < quality->problem_count; i++) {
        const struct jl_problem *problem = &quality->problems[i];
        if ((double)problem->count < least_share * (double)problem->whole)
            continue;
        jl_print_line(out, "%7s %s (%s): %s", JL_SHARE_TEXT(problem->count, problem->whole),
                      problem->kind, JL_COUNT_TEXT(problem->count), problem->cause);
        jl_print_paragraph(out, 8, problem->advice);
    }
}

static void print_methods(const struct jl_terminal *out, const struct jl_profile *profile)
{
    static const char *const meanings[JL_METHOD_COUNT] = {
        [JL_BY_REGISTERS] = "the interrupted instruction",
        [JL_BY_TABLE] = "unwind tables of binaries",
        [JL_BY_JIT_TABLE] = "unwind tables of generated code",
        [JL_BY_RUNTIME] = "a runtime's own metadata",
        [JL_BY_ANALYSIS] = "analysis of the machine code",
        [JL_BY_FRAME_POINTER] = "frame pointers",
        [JL_BY_LEARNED_SIZE] = "frame sizes learned across samples",
        [JL_BY_CHAIN] = "call chains from the kernel or the CPU",
    };
    const uint64_t *frames = profile->facts.frames_by_method;
    uint64_t total = 0;
    for (enum jl_method method = 0; method < JL_METHOD_COUNT; method++)
        total += frames[method];
    if (total)
        jl_print_heading(out, "How the recording's frames were found");
    for (enum jl_method method = 0; method < JL_METHOD_COUNT; method++) {
        if (frames[method])
            jl_print_line(out, "%7s %11s  %s", JL_SHARE_TEXT(frames[method], total),
                          JL_COUNT_TEXT(frames[method]),
                          meanings[method] ? meanings[method] : jl_method_name(method));
    }
}

static void print_notes(const struct jl_terminal *out, const struct jl_profile *profile)
{
    if (profile->notes.count > 1)
        jl_print_heading(out, "Notes");
    for (size_t i = 1; i < profile->notes.count; i++)
        jl_print_paragraph(out, 2, jl_profile_text(profile, profile->notes.items[i]));
}

/* Under ptrace one row of samples is one stop, which can count for many. */
static void print_stops(const struct jl_terminal *out, const struct jl_hot *hot)
{
    uint64_t stops = 0, samples = 0;
    for (const struct jl_track *track = hot->tracks; track < hot->tracks + hot->track_count;
         track++) {
        for (size_t i = 0; i < track->length; i++) {
            bool is_stop = track->samples[i]->ending != JL_END_NOT_SAMPLED;
            stops += is_stop;
            samples += is_stop ? track->samples[i]->count : 0;
        }
    }
    if (stops && samples >= 2 * stops)
        jl_print_line(out, "The shares rest on %s stacks: a stop counts for several samples.",
                      JL_COUNT_TEXT(stops));
}

/* What users look for comes first: their own functions and lines, or where they wait. */
static void print_series(const struct jl_terminal *out, const struct jl_hot *hot,
                         const struct jl_blocked *blocked, const struct jl_report_options *options)
{
    bool leads_with_guest = jl_has_guest(hot) && !jl_is_waiting(hot) && !options->is_guest_only;
    jl_print_series(out, hot, true);
    if (jl_is_waiting(hot))
        jl_print_waits(out, hot, blocked, options->limit);
    else if (jl_has_traced_threads(hot->profile))
        print_stops(out, hot);
    if (jl_is_waiting(hot) && blocked->by_kind[JL_WAIT_IDLE] && blocked->places.count)
        jl_print_paragraph(out, 0, "What follows counts idle waits too: --wait blocked does not.");
    if (leads_with_guest) {
        jl_print_guests(out, hot, options->limit);
        jl_print_lines(out, hot, options->limit);
    }
    jl_print_heading(out, "Hottest by self");
    jl_print_by_self(out, hot, options);
    if (!leads_with_guest && !jl_is_waiting(hot))
        jl_print_lines(out, hot, options->limit);
    jl_print_by_total(out, hot, options);
    if (!jl_is_waiting(hot))
        jl_print_interpreted(out, hot, options->limit);
    if (hot->track_count > 1)
        print_threads(out, hot, options->limit);
    jl_print_call_tree(out, hot, options);
}

void jl_print_report(FILE *file, const struct jl_report *report,
                     const struct jl_report_options *options)
{
    struct jl_terminal out = jl_terminal_for(file);
    print_facts(&out, report->profile);
    for (size_t i = 0; i < report->list.count; i++)
        print_series(&out, &report->list.items[i], &report->blocked, options);
    print_quality(&out, &report->quality, 0);
    print_methods(&out, report->profile);
    print_notes(&out, report->profile);
}

static void print_series_briefly(const struct jl_terminal *out, const struct jl_hot *hot,
                                 const struct jl_blocked *blocked)
{
    jl_print_series(out, hot, false);
    if (jl_is_waiting(hot)) {
        jl_print_waits(out, hot, blocked, SUMMARY_ROWS);
        return;
    }
    if (jl_has_guest(hot))
        jl_print_guests(out, hot, SUMMARY_GUEST_ROWS);
    else
        jl_print_by_self(out, hot, &(struct jl_report_options){.limit = SUMMARY_ROWS});
    jl_print_lines(out, hot, SUMMARY_LINES);
    if (jl_has_guest(hot) && hot->in_guests < hot->whole / 2) {
        jl_print_heading(out, "Hottest by self");
        jl_print_by_self(out, hot, &(struct jl_report_options){.limit = SUMMARY_GUEST_ROWS});
    }
}

void jl_print_summary(FILE *file, const struct jl_profile *profile)
{
    const double worth_a_mention = 0.01;
    struct jl_terminal out = jl_terminal_for(file);
    struct jl_report report = {profile};
    jl_quality_measure(&report.quality, profile);
    jl_blocked_init(&report.blocked, profile);
    jl_hot_list_init(&report.list, profile);
    for (size_t i = 0; i < report.list.count; i++)
        print_series_briefly(&out, &report.list.items[i], &report.blocked);
    print_quality(&out, &report.quality, worth_a_mention);
    jl_report_deinit(&report);
}
