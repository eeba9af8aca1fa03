#include "views/waits.h"

#include <fnmatch.h>
#include <limits.h>

#include "base/text.h"
#include "runtimes/table.h"
#include "support/must.h"
#include "views/guest.h"
#include "views/interpreters.h"

/* Whose code a function is. The later ones are nearer to the user. */
enum origin {
    OF_SYSTEM,
    OF_RUNTIME,
    OF_PACKAGE,
    OF_PROGRAM
};

struct role {
    enum origin origin;
    const struct jl_wait_rule *rule; /* or NULL */
};

struct jl_wait_classifier {
    const struct jl_profile *profile;
    JL_ARRAY(struct role) roles;
    JL_ARRAY(struct jl_wait) waits;
    struct jl_map role_of_function, wait_of_stack; /* positions plus 1 */
};

const char *jl_wait_kind_name(enum jl_wait_kind kind)
{
    static const char *const names[JL_WAIT_KIND_COUNT] = {
        [JL_WAIT_UNKNOWN] = "unknown", [JL_WAIT_IDLE] = "idle",           [JL_WAIT_LOCK] = "lock",
        [JL_WAIT_IO] = "io",           [JL_WAIT_SLEEP] = "sleep",         [JL_WAIT_JOIN] = "join",
        [JL_WAIT_RUNTIME] = "runtime", [JL_WAIT_CONDITION] = "condition", [JL_WAIT_POLL] = "poll"};
    return names[kind];
}

struct jl_wait_classifier *jl_wait_classifier_create(const struct jl_profile *profile)
{
    struct jl_wait_classifier *self = jl_must_alloc(1, sizeof *self);
    self->profile = profile;
    return self;
}

void jl_wait_classifier_destroy(struct jl_wait_classifier *classifier)
{
    if (!classifier)
        return;
    free(classifier->roles.items);
    free(classifier->waits.items);
    jl_map_deinit(&classifier->role_of_function);
    jl_map_deinit(&classifier->wait_of_stack);
    free(classifier);
}

static bool matches(const char *pattern, const char *text, bool is_path)
{
    for (const char *rest = pattern; rest && *rest; rest += *rest == '|') {
        char glob[128];
        size_t length = strcspn(rest, "|");
        jl_text_clean_copy(glob, sizeof glob, rest, length);
        if (fnmatch(glob, is_path && !strchr(glob, '/') ? jl_base_name(text) : text, 0) == 0)
            return true;
        rest += length;
    }
    return false;
}

static const struct jl_wait_rule *find_rule(const struct jl_idioms *idioms, const char *name,
                                            const char *path)
{
    for (const struct jl_wait_rule *rule = idioms->waits; rule && rule->name; rule++)
        if (matches(rule->name, name, false) && (!rule->path || matches(rule->path, path, true)))
            return rule;
    return NULL;
}

static struct role find_role_by_idioms(const char *name, const char *path, bool is_guest)
{
    struct role role = {OF_PROGRAM};
    size_t at = 0;
    for (const struct jl_idioms *idioms; (idioms = jl_next_idioms(&at));) {
        bool is_native = idioms == &jl_native_idioms;
        if (is_native && is_guest) /* a script may call its function "pause" or "__init__" */
            break;
        enum origin own = is_native ? OF_SYSTEM : OF_RUNTIME;
        if (!role.rule && (role.rule = find_rule(idioms, name, path)))
            role.origin = role.origin <= OF_RUNTIME ? role.origin : own;
        if (role.origin != OF_PROGRAM)
            continue;
        /* A runtime keeps its packages inside its own folder, and the system does the reverse. */
        bool is_package = matches(idioms->package_paths, path, true);
        if ((is_native || !is_package) && (matches(idioms->runtime_names, name, false) ||
                                           matches(idioms->runtime_paths, path, true)))
            role.origin = own;
        else if (is_package)
            role.origin = OF_PACKAGE;
    }
    return role;
}

static struct role find_role(const struct jl_profile *profile, struct jl_call call)
{
    const struct jl_function *function = &profile->functions.items[call.function];
    const char *name = jl_profile_text(profile, function->name);
    uint32_t file = function->module ? profile->modules.items[function->module].path
                    : function->file ? function->file
                                     : call.file;
    const char *path = jl_profile_text(profile, file);
    bool is_guest = jl_is_guest(profile, call.function, call.tier);
    const char *suffix = strstr(name, " ["); /* a diff adds one to tell namesakes apart */
    char *plain = jl_must_format("%.*s", suffix ? (int)(suffix - name) : INT_MAX, name);
    struct role role = find_role_by_idioms(plain, path, is_guest);
    free(plain);
    if (!is_guest && call.tier != JL_TIER_NATIVE)
        role.origin = jl_tier_is_generated(call.tier) ? OF_RUNTIME : OF_SYSTEM;
    return role;
}

static struct role role_of(struct jl_wait_classifier *self, struct jl_call call)
{
    size_t position = (size_t)jl_map_get(&self->role_of_function, call.function);
    if (!position || !self->roles.items) {
        JL_PUSH(&self->roles, find_role(self->profile, call));
        position = self->roles.count;
        JL_MUST(jl_map_put(&self->role_of_function, call.function, position));
    }
    return self->roles.items[position - 1];
}

/* What the frames so far have shown, from the innermost outwards. */
struct wait_evidence {
    struct jl_wait wait;
    enum origin origin;   /* the nearest to the user */
    bool may_run_program; /* a frame is generated or missing, so it is not the runtime's alone */
};

static bool applies(const struct jl_wait_rule *rule, const struct wait_evidence *evidence)
{
    enum jl_wait_kind kind = evidence->wait.kind;
    if (!rule || (rule->callee && !matches(rule->callee, evidence->wait.call, false)))
        return false;
    return kind == JL_WAIT_UNKNOWN || kind == rule->kind || rule->over >> kind & 1;
}

static void judge_call(struct jl_wait_classifier *self, struct wait_evidence *evidence,
                       struct jl_call call)
{
    struct role role = role_of(self, call);
    const char *name = jl_function_name(self->profile, call.function);
    bool is_in_kernel = call.tier == JL_TIER_KERNEL;
    if (evidence->origin <= OF_RUNTIME && applies(role.rule, evidence)) {
        evidence->wait.kind = role.rule->kind;
        evidence->wait.call = role.rule->label ? role.rule->label : name;
    } else if (!*evidence->wait.call && !is_in_kernel && *name != '[' &&
               role.origin != OF_PROGRAM) {
        evidence->wait.call = name;
    }
    if (role.origin > evidence->origin) {
        evidence->origin = role.origin;
        if (role.origin > OF_RUNTIME)
            evidence->wait.own = call;
    }
    if (call.tier == JL_TIER_MARK && jl_starts_with(name, JL_NOT_SAMPLED_PREFIX))
        evidence->wait.own = call;
    evidence->may_run_program |= call.tier != JL_TIER_NATIVE && !is_in_kernel;
}

static struct jl_wait judge_stack(struct jl_wait_classifier *self, uint32_t stack)
{
    const struct jl_profile *profile = self->profile;
    struct wait_evidence evidence = {{JL_WAIT_UNKNOWN, ""}};
    for (; stack && evidence.origin != OF_PROGRAM; stack = profile->stacks.items[stack].caller) {
        const struct jl_location *location = jl_stack_location(profile, stack);
        for (uint32_t level = location->inline_count + 1; level-- > 0;)
            judge_call(self, &evidence, jl_call_at(profile, location, level));
        evidence.may_run_program |= jl_interpreter_of(profile, jl_stack_code(profile, stack)) != 0;
    }
    /* A collector, a compiler or a launcher that is not blocked has nothing to do. */
    if (evidence.origin == OF_RUNTIME && !evidence.may_run_program &&
        evidence.wait.kind != JL_WAIT_LOCK && evidence.wait.kind != JL_WAIT_IO)
        evidence.wait.kind = JL_WAIT_IDLE;
    return evidence.wait;
}

struct jl_wait jl_classify_wait(struct jl_wait_classifier *classifier, uint32_t stack)
{
    size_t position = (size_t)jl_map_get(&classifier->wait_of_stack, stack);
    if (!position || !classifier->waits.items) {
        struct jl_wait wait = judge_stack(classifier, stack);
        JL_PUSH(&classifier->waits, wait);
        position = classifier->waits.count;
        JL_MUST(jl_map_put(&classifier->wait_of_stack, stack, position));
    }
    return classifier->waits.items[position - 1];
}
