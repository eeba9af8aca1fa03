#include <inttypes.h>

#include "support/must.h"
#include "views/json.h"
#include "views/lines.h"
#include "views/report.h"

static void write_counts(struct jl_sink *sink, const struct jl_quality *quality)
{
    jl_sink_format(sink, "\"samples\": %" PRIu64, quality->samples);
    jl_json_number(sink, "lost", quality->lost);
    jl_json_number(sink, "complete", quality->complete);
    jl_json_number(sink, "gap", quality->gap);
    jl_json_number(sink, "incomplete", quality->incomplete);
    jl_json_number(sink, "not_sampled", quality->not_sampled);
    jl_json_number(sink, "unnamed", quality->unnamed);
    jl_json_number(sink, "doubtful", quality->doubtful);
    jl_json_number(sink, "approximate", quality->approximate);
    jl_json_number(sink, "waiting", quality->waiting);
}

static void write_facts(struct jl_sink *sink, const struct jl_profile *profile)
{
    const struct jl_profile_facts *facts = &profile->facts;
    jl_sink_format(sink, ",\n \"finished\": %s", facts->is_finished ? "true" : "false");
    jl_json_text(sink, "command", jl_profile_text(profile, facts->command));
    jl_json_text(sink, "sampler", jl_profile_text(profile, facts->sampler));
    jl_json_flag(sink, "lacks_kernel", facts->lacks_kernel);
    jl_json_text(sink, "arch", jl_arch_name(facts->arch));
    jl_json_number(sink, "start_unix_ns", facts->start_unix_time);
    jl_json_number(sink, "duration_ns", facts->duration);
    jl_json_number(sink, "interval_ns", facts->interval);
    jl_sink_text(sink, ",\n \"frames_by_method\": {");
    for (enum jl_method method = 0; method < JL_METHOD_COUNT; method++)
        jl_sink_format(sink, "%s\"%s\": %" PRIu64, method ? ", " : "", jl_method_name(method),
                       facts->frames_by_method[method]);
    jl_sink_text(sink, "},\n \"notes\": [");
    for (size_t i = 1; i < profile->notes.count; i++) {
        jl_sink_text(sink, i > 1 ? ", " : "");
        jl_sink_json_string(sink, jl_profile_text(profile, profile->notes.items[i]));
    }
    jl_sink_char(sink, ']');
}

static void write_problems(struct jl_sink *sink, const struct jl_quality *quality)
{
    jl_sink_text(sink, ",\n \"endings\": {");
    for (enum jl_ending ending = 0; ending < JL_END_COUNT; ending++)
        jl_sink_format(sink, "%s\"%s\": %" PRIu64, ending ? ", " : "", jl_ending_name(ending),
                       quality->by_ending[ending]);
    jl_sink_text(sink, "},\n \"problems\": [");
    for (size_t i = 0; i < quality->problem_count; i++) {
        const struct jl_problem *problem = &quality->problems[i];
        jl_json_open_row(sink, i, "kind", problem->kind);
        jl_json_number(sink, "samples", problem->count);
        jl_json_text(sink, "cause", problem->cause);
        jl_json_text(sink, "advice", problem->advice);
        jl_sink_char(sink, '}');
    }
    jl_sink_char(sink, ']');
}

/* Each count carries its remainder to the next, so that they add up to their total. */
static void write_tiers(struct jl_sink *sink, const struct jl_hot *hot, const char *key,
                        const uint64_t *by_tier)
{
    const char *separator = "";
    uint64_t sum = 0;
    jl_json_key(sink, key);
    jl_sink_char(sink, '{');
    for (enum jl_tier tier = 0; tier < JL_TIER_COUNT; tier++) {
        if (!by_tier[tier])
            continue;
        jl_sink_format(sink, "%s\"%s\": %" PRIu64, separator, jl_tier_name(tier),
                       jl_hot_samples(hot, sum + by_tier[tier]) - jl_hot_samples(hot, sum));
        sum += by_tier[tier];
        separator = ", ";
    }
    jl_sink_char(sink, '}');
}

static void write_earlier_names(struct jl_sink *sink, struct jl_earlier_names names)
{
    jl_sink_text(sink, ", \"earlier_names\": [");
    for (size_t i = 0; i < names.count; i++) {
        jl_sink_text(sink, i ? ", " : "");
        jl_sink_json_string(sink, names.items[i]);
    }
    jl_sink_char(sink, ']');
    free(names.items);
}

static void write_threads(struct jl_sink *sink, const struct jl_hot *hot)
{
    const struct jl_profile *profile = hot->profile;
    jl_sink_text(sink, ", \"threads\": [");
    for (size_t i = 0; i < hot->track_count; i++) {
        const struct jl_profile_thread *thread = &profile->threads.items[hot->tracks[i].thread];
        const struct jl_profile_process *process = &profile->processes.items[thread->process];
        jl_json_open_row(sink, i, "name", jl_profile_text(profile, thread->name));
        jl_json_number(sink, "tid", thread->tid);
        jl_json_text(sink, "process", jl_profile_text(profile, process->name));
        jl_json_number(sink, "pid", process->pid);
        jl_json_number(sink, "samples", jl_hot_samples(hot, jl_track_weight(&hot->tracks[i])));
        jl_json_number(sink, "weight", hot->tracks[i].weight);
        write_earlier_names(sink, jl_earlier_names(profile, &hot->tracks[i]));
        jl_sink_char(sink, '}');
    }
    jl_sink_char(sink, ']');
}

static void write_functions(struct jl_sink *sink, const struct jl_hot *hot, size_t limit)
{
    jl_sink_text(sink, ", \"functions\": [");
    for (size_t i = 0; i < JL_MIN(limit, hot->functions.count); i++) {
        const struct jl_hot_function *row = &hot->functions.items[i];
        jl_json_open_function(sink, i, hot->profile, row->function);
        jl_json_number(sink, "self", jl_hot_samples(hot, row->self));
        jl_json_number(sink, "total", jl_hot_samples(hot, row->total));
        jl_json_number(sink, "self_weight", hot->weight ? row->self : 0);
        jl_json_number(sink, "total_weight", hot->weight ? row->total : 0);
        jl_json_number(sink, "self_approximate", jl_hot_samples(hot, row->approximate.self));
        jl_json_number(sink, "total_approximate", jl_hot_samples(hot, row->approximate.total));
        write_tiers(sink, hot, "self_by_tier", row->self_by_tier);
        write_tiers(sink, hot, "total_by_tier", row->total_by_tier);
        jl_sink_char(sink, '}');
    }
    jl_sink_char(sink, ']');
}

static void open_line(struct jl_sink *sink, size_t nth, const struct jl_profile *profile,
                      struct jl_call call)
{
    jl_sink_format(sink, "%s\n  {\"line\": ", nth ? "," : "");
    if (call.line)
        jl_sink_unsigned(sink, call.line);
    else
        jl_sink_text(sink, "null");
    jl_json_text(sink, "file", jl_profile_text(profile, call.file));
    jl_json_text(sink, "function", jl_function_name(profile, call.function));
}

static void write_amount(struct jl_sink *sink, const struct jl_hot *hot, uint64_t amount)
{
    jl_json_number(sink, "samples", jl_hot_samples(hot, amount));
    jl_json_number(sink, "weight", hot->weight ? amount : 0);
}

static void write_lines(struct jl_sink *sink, const struct jl_hot *hot, size_t limit)
{
    struct jl_hot_lines lines = jl_find_hot_lines(hot);
    jl_sink_text(sink, ", \"lines\": [");
    for (size_t i = 0; i < JL_MIN(limit, lines.count); i++) {
        const struct jl_hot_line *line = &lines.items[i];
        open_line(sink, i, hot->profile, (struct jl_call){line->function, line->file, line->line});
        write_amount(sink, hot, line->amount);
        jl_json_number(sink, "approximate", jl_hot_samples(hot, line->approximate));
        jl_sink_char(sink, '}');
    }
    jl_sink_char(sink, ']');
    free(lines.items);
}

static void write_waits(struct jl_sink *sink, const struct jl_hot *hot,
                        const struct jl_blocked *blocked, size_t limit)
{
    jl_sink_text(sink, ", \"kinds\": {");
    for (enum jl_wait_kind kind = 0; kind < JL_WAIT_KIND_COUNT; kind++)
        jl_sink_format(sink, "%s\"%s\": %" PRIu64, kind ? ", " : "", jl_wait_kind_name(kind),
                       jl_hot_samples(hot, blocked->by_kind[kind]));
    jl_sink_text(sink, "}, \"waits\": [");
    for (size_t i = 0; i < JL_MIN(limit, blocked->places.count); i++) {
        const struct jl_blocked_place *place = &blocked->places.items[i];
        open_line(sink, i, hot->profile, place->wait.own);
        jl_json_text(sink, "kind", jl_wait_kind_name(place->wait.kind));
        jl_json_text(sink, "call", place->wait.call);
        jl_json_number(sink, "threads", place->threads);
        write_amount(sink, hot, place->amount);
        jl_sink_char(sink, '}');
    }
    jl_sink_char(sink, ']');
}

void jl_write_json_report(struct jl_sink *sink, const struct jl_report *report, size_t limit)
{
    const struct jl_profile *profile = report->profile;
    jl_sink_char(sink, '{');
    write_counts(sink, &report->quality);
    write_facts(sink, profile);
    write_problems(sink, &report->quality);

    jl_sink_text(sink, ",\n \"events\": [");
    for (size_t i = 0; i < report->list.count; i++) {
        const struct jl_hot *hot = &report->list.items[i];
        jl_json_open_row(sink, i, "name", jl_series_name(profile, hot->series));
        jl_json_text(sink, "unit", jl_series_unit(profile, hot->series));
        jl_json_number(sink, "samples", hot->samples);
        jl_json_number(sink, "weight", hot->weight);
        write_tiers(sink, hot, "tiers", hot->by_tier);
        write_threads(sink, hot);
        write_functions(sink, hot, limit);
        write_lines(sink, hot, limit);
        if (jl_is_waiting(hot))
            write_waits(sink, hot, &report->blocked, limit);
        jl_sink_char(sink, '}');
    }
    jl_sink_text(sink, "]}\n");
}
