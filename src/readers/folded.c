#include "readers/folded.h"

#include "base/text.h"
#include "profile/calls.h"
#include "readers/names.h"
#include "support/must.h"

#define DIGITS "0123456789"
#define BLANKS " \t"

struct folded_reader {
    struct jl_profile *profile;
    struct jl_map locations, threads; /* by the string of the whole field */
    uint64_t total;
};

/* Where the count is in a line, which has no blank at its end; 0 if there is none. */
static size_t find_count(const char *line, size_t length)
{
    size_t at = length;
    while (at && strchr(DIGITS, line[at - 1]))
        at--;
    return at > 1 && at < length && strchr(BLANKS, line[at - 1]) ? at : 0;
}

static size_t without_blanks(const char *text, size_t length)
{
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    return length;
}

bool jl_begins_like_folded(const char *text)
{
    text += strspn(text, BLANKS "\r\n");
    size_t length = without_blanks(text, strcspn(text, "\r\n"));
    return (find_count(text, length) && strchr(text, ';')) ||
           (length > 1 << 15 && memchr(text, ';', length));
}

static bool cut_suffix(char *text, const char *suffix)
{
    bool has_it = jl_ends_with(text, suffix) && strlen(text) > strlen(suffix);
    if (has_it)
        text[strlen(text) - strlen(suffix)] = '\0';
    return has_it;
}

static enum jl_tier cut_tier(char *name)
{
    if (cut_suffix(name, "_[k]"))
        return JL_TIER_KERNEL;
    for (enum jl_tier tier = 0; tier < JL_TIER_COUNT; tier++) {
        char *suffix = jl_must_format(" [%s]", jl_tier_name(tier));
        bool has_it = jl_tier_is_generated(tier) && cut_suffix(name, suffix);
        free(suffix);
        if (has_it)
            return tier;
    }
    return jl_is_mark_name(name) ? JL_TIER_MARK : JL_TIER_NATIVE;
}

static uint32_t location_of(struct folded_reader *self, char *name)
{
    struct jl_profile *profile = self->profile;
    uint32_t key = jl_profile_string(profile, name);
    uint32_t row = (uint32_t)jl_map_get(&self->locations, key);
    if (row)
        return row;
    struct jl_location location = {.is_approximate = cut_suffix(name, JL_GUESSED_SUFFIX)};
    struct jl_code code = {.tier = (uint8_t)cut_tier(name)};
    code.flags = jl_is_made_up_name(name) ? JL_CODE_UNNAMED : 0;
    code.function =
        jl_profile_function(profile, (struct jl_function){jl_profile_string(profile, name)});
    location.code = jl_profile_add_code(profile, code);
    row = jl_profile_add_location(profile, location, NULL);
    JL_MUST(row && jl_map_put(&self->locations, key, row));
    return row;
}

static uint32_t thread_named(struct folded_reader *self, uint32_t name)
{
    uint32_t row = (uint32_t)jl_map_get(&self->threads, name);
    if (!row) { /* the ids are made up, and only keep the threads apart */
        uint32_t tid = (uint32_t)self->profile->threads.count;
        row = jl_profile_add_thread(self->profile, (struct jl_profile_thread){1, tid, name});
        JL_MUST(row && jl_map_put(&self->threads, name, row));
    }
    return row;
}

static bool read_line(struct folded_reader *self, char *line, struct jl_error *error)
{
    struct jl_profile *profile = self->profile;
    size_t length = without_blanks(line, strlen(line)), at = find_count(line, length);
    if (!length)
        return true;
    if (!at)
        return JL_FAIL(error, "does not end in a space and a whole number");
    uint64_t count = strtoull(line + at, NULL, 10);
    if (count > INT64_MAX - self->total)
        return JL_FAIL(error, "has a count that is too large");
    self->total += count;
    line[without_blanks(line, at)] = '\0';
    line += strspn(line, BLANKS);
    if (strcmp(line, "jitlens;[lost samples]") == 0) {
        profile->facts.lost += count;
        return true;
    }
    char *thread = strsep(&line, ";");
    struct jl_sample sample = {.weight = count, .count = (uint32_t)JL_MIN(count, UINT32_MAX)};
    sample.flags = cut_suffix(thread, " [" JL_WAITING_NAME "]") ? JL_SAMPLE_WAITING : 0;
    sample.thread = thread_named(self, jl_profile_string(profile, thread));
    for (size_t depth = 0; line; depth++) {
        if (depth == 2 * JL_MAX_STACK_DEPTH)
            return JL_FAIL(error, "has more than %zu frames", depth);
        uint32_t location = location_of(self, strsep(&line, ";"));
        sample.stack = jl_profile_stack(profile, sample.stack, location);
    }
    if (count)
        jl_profile_add_sample(profile, sample);
    return true;
}

/* Where " [EVENT]" begins in a thread's name, or NULL. "pool [3]" is only a name. */
static const char *find_event(const struct jl_profile *profile, const struct jl_sample *sample)
{
    const char *name = jl_profile_text(profile, profile->threads.items[sample->thread].name);
    const char *open = strrchr(name, '[');
    return open && open > name && open[-1] == ' ' && jl_ends_with(open, "]") &&
                   !strchr(DIGITS, open[1])
               ? open - 1
               : NULL;
}

/* The writer names events only if there are several, and then on every line. */
static bool names_events(const struct jl_profile *profile)
{
    const char *first = NULL;
    bool has_several = false;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const char *event = find_event(profile, &profile->samples.items[i]);
        if (profile->samples.items[i].flags & JL_SAMPLE_WAITING)
            continue;
        if (!event)
            return false;
        first = first ? first : event;
        has_several |= strcmp(first, event) != 0;
    }
    return has_several;
}

static void separate_events(struct folded_reader *self)
{
    struct jl_profile *profile = self->profile;
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct jl_sample *sample = &profile->samples.items[i];
        const char *event = find_event(profile, sample);
        if (sample->flags & JL_SAMPLE_WAITING)
            continue;
        const char *thread = jl_profile_text(profile, profile->threads.items[sample->thread].name);
        char *name = jl_must_format("%.*s", (int)strlen(event) - 3, event + 2);
        sample->event = jl_event_named(profile, name, "count");
        sample->thread =
            thread_named(self, jl_profile_substring(profile, thread, (size_t)(event - thread)));
        free(name);
    }
}

/* The format does not say what it counts. Only numbers too large for samples are weights. */
static void drop_weights(struct jl_profile *profile)
{
    for (size_t i = 0; i < profile->samples.count; i++)
        if (profile->samples.items[i].weight > UINT32_MAX)
            return;
    for (size_t i = 0; i < profile->samples.count; i++)
        profile->samples.items[i].weight = 0;
}

bool jl_read_folded(char *text, struct jl_profile *profile, struct jl_error *error)
{
    struct folded_reader self = {profile};
    profile->facts.sampler = jl_profile_string(profile, JL_FOLDED_SAMPLER);
    jl_profile_add_process(profile, (struct jl_profile_process){0});
    bool is_read = true;
    for (size_t number = 1; text && is_read; number++) {
        char *end = text + strcspn(text, "\r\n");
        char *next = *end ? end + 1 + jl_starts_with(end, "\r\n") : NULL;
        struct jl_error fault;
        *end = '\0';
        is_read =
            read_line(&self, text, &fault) || JL_FAIL(error, "line %zu %s", number, fault.text);
        text = next;
    }
    if (is_read && names_events(profile))
        separate_events(&self);
    drop_weights(profile);
    jl_profile_note(profile, "Folded stacks have no times, lines or tiers, and do not tell "
                             "generated code from native. The Firefox format has all of those.");
    jl_map_deinit(&self.locations);
    jl_map_deinit(&self.threads);
    return is_read;
}
