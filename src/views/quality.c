#include "views/quality.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "profile/calls.h"
#include "support/must.h"
#include "views/terminal.h"

/* Which unnamed code a stack holds. */
struct naming {
    bool has_unnamed_generated;
    uint32_t unnamed_innermost; /* the innermost user frame's code, if that has no name */
};

static struct naming *find_unnamed(const struct jl_profile *profile)
{
    struct naming *namings = jl_must_alloc(profile->stacks.count, sizeof *namings);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        const struct jl_code *code = jl_stack_code(profile, stack);
        struct naming naming = namings[profile->stacks.items[stack].caller];
        bool is_unnamed = code->flags & JL_CODE_UNNAMED;
        if (code->tier != JL_TIER_KERNEL && code->tier != JL_TIER_MARK)
            naming.unnamed_innermost = is_unnamed ? jl_stack_location(profile, stack)->code : 0;
        naming.has_unnamed_generated |= is_unnamed && jl_tier_is_generated(code->tier);
        namings[stack] = naming;
    }
    return namings;
}

static const char *advice_for_cut_stacks(const struct jl_profile *profile)
{
    const char *sampler = jl_profile_text(profile, profile->facts.sampler);
    if (strcmp(sampler, "bpf") == 0)
        return "Record with --sampler ptrace, which reads any memory that the walk needs.";
    if (strcmp(sampler, "ptrace") == 0)
        return "The memory could not be read: the thread may have been starting or exiting.";
    return "Record with 'jitlens record --sampler bpf' (as root) or '--sampler ptrace': neither "
           "is limited to one copy of the stack.";
}

static const char *advice_for_ending(const struct jl_profile *profile, enum jl_ending ending)
{
    switch (ending) {
    case JL_END_ROOT_AFTER_GAP:
        return "The frames on both sides of the [gap] are right; those between were not on the "
               "stack.";
    case JL_END_COPY_RAN_OUT:
    case JL_END_OTHER_STACK:
        return advice_for_cut_stacks(profile);
    case JL_END_NO_RULE:
        return "The frame after [incomplete] has no unwind data, and none could be worked out. "
               "Have its generator give some, or keep a frame pointer.";
    case JL_END_CHECK_FAILED:
        return "A step from the frame after [incomplete] gave an impossible caller, so the walk "
               "stopped there.";
    case JL_END_TOO_DEEP:
        return "The innermost frames were kept. Look for runaway recursion.";
    case JL_END_CHAIN_ENDED:
        return "Call chains need a frame pointer in every function. Use 'jitlens record', or "
               "'perf record --call-graph dwarf'.";
    case JL_END_NO_BINARY:
        return "Record as root, or import again with --symbol-dir naming a folder that holds the "
               "recorded binaries.";
    case JL_END_STACK_SWITCH:
        return "The frame after [incomplete] moved to another stack. Its callers "
               "are on the first stack, and no unwind data leads back there.";
    case JL_END_CODE_CHANGED:
        return "The code of the frame after [incomplete] was replaced or unmapped before it could "
               "be read. "
               "For generated code, have the runtime write a jitdump, which keeps the bytes.";
    default:
        return "Kernel threads, and processes that are starting or exiting, have no user stack. "
               "For perf.data, record with --call-graph dwarf.";
    }
}

static void add_problem(struct jl_quality *quality, const char *kind, uint64_t count,
                        const char *cause, const char *advice)
{
    if (!count)
        return;
    size_t at = quality->problem_count++;
    for (; at && quality->problems[at - 1].count < count; at--)
        quality->problems[at] = quality->problems[at - 1];
    bool is_about_time = strcmp(kind, "lost") == 0 || strcmp(kind, "not sampled") == 0;
    uint64_t whole = is_about_time ? quality->samples + quality->lost_besides : quality->stacks;
    struct jl_problem *problem = &quality->problems[at];
    *problem = (struct jl_problem){kind, count, whole, .advice = advice};
    jl_text_clean_copy(problem->cause, sizeof problem->cause, cause, strlen(cause));
}

static void add_unnamed_native(struct jl_quality *quality, const struct jl_profile *profile,
                               const uint64_t *by_module)
{
    uint64_t total = 0;
    size_t worst = 0;
    for (size_t module = 0; module < profile->modules.count; module++) {
        total += by_module[module];
        worst = by_module[module] > by_module[worst] ? module : worst;
    }
    const char *path = jl_profile_text(profile, profile->modules.items[worst].path);
    char *cause =
        jl_must_format("no symbol, %sin %s", by_module[worst] < total ? "most often " : "",
                       *path ? jl_base_name(path) : "unknown code");
    add_problem(quality, "unnamed", total, cause,
                "Install its debug symbols or use an unstripped build, then record or import "
                "again.");
    free(cause);
}

/* The recorder's notes know the runtime, and so its switch. */
static const char *advice_for_unnamed_generated(const struct jl_profile *profile)
{
    for (size_t i = 1; i < profile->notes.count; i++) {
        if (strstr(jl_profile_text(profile, profile->notes.items[i]), "generated code"))
            return "The notes on the recording say why.";
    }
    return "Have the runtime write a jitdump or a perf map; for an import, name their folder with "
           "--jit-dir.";
}

static void add_bare_interpreters(struct jl_quality *quality, const struct jl_profile *profile,
                                  const uint64_t counts[JL_INTERPRETER_COUNT])
{
    bool is_import = strcmp(jl_profile_text(profile, profile->facts.sampler), "perf.data") == 0;
    for (size_t i = 0; i < JL_INTERPRETER_COUNT; i++) {
        const struct jl_interpreter *interpreter = &jl_interpreters[i];
        char *cause = jl_must_format("%s's interpreter shows in place of the script's functions",
                                     interpreter->name);
        add_problem(quality, "unnamed", counts[i], cause,
                    is_import && interpreter->import_advice ? interpreter->import_advice
                                                            : interpreter->advice);
        free(cause);
    }
}

static void measure_names(struct jl_quality *quality, const struct jl_profile *profile)
{
    struct naming *namings = find_unnamed(profile);
    uint64_t *by_module = jl_must_alloc(profile->modules.count, sizeof *by_module);
    uint8_t *interpreters = jl_find_bare_interpreters(profile);
    uint64_t generated = 0, by_interpreter[JL_INTERPRETER_COUNT] = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct jl_sample *sample = &profile->samples.items[i];
        struct naming naming = namings[sample->stack];
        if (naming.has_unnamed_generated)
            generated += sample->count;
        else if (interpreters[sample->stack])
            by_interpreter[interpreters[sample->stack] - 1] += sample->count;
        else if (naming.unnamed_innermost)
            by_module[profile->codes.items[naming.unnamed_innermost].module] += sample->count;
        else
            continue;
        quality->unnamed += sample->count;
    }
    add_problem(quality, "unnamed", generated, "generated code that was not announced",
                advice_for_unnamed_generated(profile));
    add_bare_interpreters(quality, profile, by_interpreter);
    add_unnamed_native(quality, profile, by_module);
    free(interpreters);
    free(by_module);
    free(namings);
}

static void measure_unsampled(struct jl_quality *quality, const struct jl_profile *profile)
{
    static const struct {
        const char *cause, *advice;
    } reasons[] = {
        {JL_UNSAMPLED_KERNEL_REASON,
         "This user may not sample a thread that is in the kernel. The bpf sampler, as root, "
         "samples it."},
        {"ended threads",
         "Threads and processes ended between two of their samples. The bpf sampler, as root, "
         "samples them however short they are."},
        {"lost or held back",
         "The recorder lost these samples, or the kernel held them back. Lower the rate with -F, "
         "or record with the bpf sampler, as root."},
        {JL_UNSEEN_WAIT_REASON,
         "These threads ran and waited while the recorder was held up, so where they waited is not "
         "known. Leave it more CPU time, or sample fewer events."},
        {"no sample covers this CPU time", "Record with the bpf sampler, as root."},
    };
    uint64_t counts[JL_COUNT_OF(reasons)] = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct jl_sample *sample = &profile->samples.items[i];
        if (sample->ending != JL_END_NOT_SAMPLED)
            continue;
        const char *mark =
            jl_function_name(profile, jl_stack_code(profile, sample->stack)->function);
        size_t reason = 0;
        while (reason + 1 < JL_COUNT_OF(reasons) && !strstr(mark, reasons[reason].cause))
            reason++;
        counts[reason] += sample->count;
    }
    for (size_t i = 0; i < JL_COUNT_OF(reasons); i++)
        add_problem(quality, "not sampled", counts[i], reasons[i].cause, reasons[i].advice);
}

static void measure_approximate(struct jl_quality *quality, const struct jl_profile *profile)
{
    bool *is_approximate = jl_approximate_stacks(profile);
    JL_MUST(is_approximate);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct jl_sample *sample = &profile->samples.items[i];
        quality->approximate += is_approximate[sample->stack] ? sample->count : 0;
    }
    free(is_approximate);
    add_problem(quality, "approximate", quality->approximate,
                "the line and inlined calls are those of a nearby instruction (marked ~)",
                "The compiled method is right, but time can move between its lines and the methods "
                "inlined into it. Most runtimes keep no better ones; for exact ones in Java, start "
                "the JVM with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints.");
}

void jl_quality_measure(struct jl_quality *quality, const struct jl_profile *profile)
{
    *quality = (struct jl_quality){.lost = profile->facts.lost};
    uint64_t unsampled_cpu = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct jl_sample *sample = &profile->samples.items[i];
        quality->samples += sample->count;
        quality->by_ending[sample->ending] += sample->count;
        if (sample->flags & JL_SAMPLE_WAITING)
            quality->waiting += sample->count;
        else if (sample->ending == JL_END_NOT_SAMPLED)
            unsampled_cpu += sample->count;
        quality->doubtful += sample->flags & JL_SAMPLE_DOUBTFUL ? sample->count : 0;
    }
    quality->complete = quality->by_ending[JL_END_ROOT];
    quality->gap = quality->by_ending[JL_END_ROOT_AFTER_GAP];
    quality->not_sampled = quality->by_ending[JL_END_NOT_SAMPLED];
    quality->stacks = quality->samples - quality->not_sampled;
    quality->incomplete = quality->stacks - quality->complete - quality->gap;
    quality->lost_besides = quality->lost - JL_MIN(quality->lost, unsampled_cpu);

    measure_unsampled(quality, profile);
    add_problem(quality, "lost", quality->lost_besides, "samples came faster than they were read",
                "Lower the rate with -F, or leave the recorder more CPU time and locked memory.");
    add_problem(quality, "gap", quality->gap, "frames are missing at a marked place",
                advice_for_ending(profile, JL_END_ROOT_AFTER_GAP));
    for (enum jl_ending ending = JL_END_ROOT_AFTER_GAP + 1; ending < JL_END_COUNT; ending++) {
        if (ending != JL_END_NOT_SAMPLED)
            add_problem(quality, "incomplete", quality->by_ending[ending], jl_ending_name(ending),
                        advice_for_ending(profile, ending));
    }
    add_problem(quality, "doubtful", quality->doubtful, "an address was reused for other code",
                "A name may be another occupant's: a perf map has no times, which a jitdump has, "
                "and a runtime can free code before it is read.");
    measure_names(quality, profile);
    measure_approximate(quality, profile);
}

const char *jl_quality_text(const struct jl_quality *quality, char text[JL_QUALITY_TEXT_BYTES])
{
    uint64_t whole = quality->samples + quality->lost_besides;
    char unsampled[48] = "", approximate[48] = "";
    if (quality->not_sampled)
        snprintf(unsampled, sizeof unsampled, ", %s not sampled",
                 JL_SHARE_TEXT(quality->not_sampled + quality->lost_besides, whole));
    if (quality->approximate)
        snprintf(approximate, sizeof approximate, ", %s approximate",
                 JL_SHARE_TEXT(quality->approximate, quality->stacks));
    bool is_lost_a_part = quality->not_sampled && quality->lost;
    snprintf(text, JL_QUALITY_TEXT_BYTES, "%s complete, %s unnamed%s%s%s%s lost%s",
             JL_SHARE_TEXT(quality->complete, quality->stacks),
             JL_SHARE_TEXT(quality->unnamed, quality->stacks), approximate, unsampled,
             is_lost_a_part ? " (including " : ", ", JL_SHARE_TEXT(quality->lost, whole),
             is_lost_a_part ? ")" : "");
    return text;
}
