#include "agent/settings.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "agent/output.h"
#include "base/array.h"
#include "base/os.h"
#include "base/text.h"

_Static_assert(sizeof(struct jitlens_options) == 2 * sizeof(void *) + 16, "no padding");

enum {
    KNOWN_OPTION_FLAGS = JITLENS_IGNORE_ENVIRONMENT | JITLENS_NO_TIER_MARKS | JITLENS_REMEMBER |
                         JITLENS_MOVABLE | JITLENS_TSC_TIMESTAMPS | JITLENS_FORK_STARTS_EMPTY
};

const char *jl_agent_settings_variable(const struct jl_agent_settings *settings, const char *name)
{
    const char *value = settings->flags & JITLENS_IGNORE_ENVIRONMENT ? NULL : getenv(name);
    return value && *value ? value : NULL;
}

static bool is_list_word(const char *word, size_t length, const char *name)
{
    return strlen(name) == length && strncmp(word, name, length) == 0;
}

static enum jitlens_status add_listed_outputs(const char *list, uint32_t *outputs)
{
    for (size_t length; *(list += strspn(list, ", ")); list += length) {
        length = strcspn(list, ", ");
        unsigned slot = 0;
        while (slot < JL_PUBLIC_SLOTS && !is_list_word(list, length, jl_outputs[slot].name))
            slot++;
        if (slot < JL_PUBLIC_SLOTS)
            *outputs |= 1u << slot;
        else if (!is_list_word(list, length, "none"))
            return jl_refuse(JITLENS_INVALID,
                             "JITLENS lists '%.*s': the outputs are perfmap, jitdump, vtune, gdb",
                             (int)JL_MIN(length, 80), list);
    }
    return JITLENS_OK;
}

static enum jitlens_status parse_marker_signal(const char *text, int *number)
{
    const char *name = text + (jl_starts_with(text, "SIG") ? 3 : 0);
    char *end;
    long value = strtol(text, &end, 10);
    if (strcmp(name, "USR1") == 0)
        *number = SIGUSR1;
    else if (strcmp(name, "USR2") == 0)
        *number = SIGUSR2;
    else if (!*end && value >= 0 && value <= INT16_MAX)
        *number = (int)value;
    else
        return jl_refuse(JITLENS_INVALID, "JITLENS_SIGNAL is '%.80s': give USR1, USR2 or a number",
                         text);
    return JITLENS_OK;
}

static enum jitlens_status apply_environment(struct jl_agent_settings *settings)
{
    const char *outputs = jl_agent_settings_variable(settings, "JITLENS");
    const char *tiers = jl_agent_settings_variable(settings, "JITLENS_TIERS");
    const char *marker = jl_agent_settings_variable(settings, "JITLENS_SIGNAL");
    const char *tsc = jl_agent_settings_variable(settings, "JITDUMP_USE_ARCH_TIMESTAMP");
    if (tiers && strcmp(tiers, "0") == 0)
        settings->flags |= JITLENS_NO_TIER_MARKS;
    if (tsc && strcmp(tsc, "0") != 0)
        settings->flags |= JITLENS_TSC_TIMESTAMPS;
    uint32_t listed = 0;
    enum jitlens_status status = add_listed_outputs(outputs ? outputs : "", &listed);
    settings->is_dump_for_recording =
        listed & JITLENS_JITDUMP && jl_agent_settings_variable(settings, "JITLENS_RECORDING");
    settings->outputs |=
        settings->is_dump_for_recording ? listed & ~(uint32_t)JITLENS_JITDUMP : listed;
    if (!status && marker && !settings->marker_signal)
        status = parse_marker_signal(marker, &settings->marker_signal);
    return status;
}

enum jitlens_status jl_agent_settings_init(struct jl_agent_settings *settings,
                                           const struct jitlens_options *options)
{
    struct jitlens_options given = {0};
    enum jitlens_status status = JITLENS_OK;
    if (options)
        status =
            jl_take_sized(&given, sizeof given, JL_SIZE_THROUGH(struct jitlens_options, reserved),
                          options, "jitlens_options");
    if (status)
        return status;
    if (given.flags & ~(uint32_t)KNOWN_OPTION_FLAGS || given.reserved)
        return jl_refuse(JITLENS_UNSUPPORTED, "the options have a flag that libjitlens lacks");

    *settings = (struct jl_agent_settings){given.outputs, given.flags, given.marker_signal};
    if (jl_os_is_privileged())
        settings->flags |= JITLENS_IGNORE_ENVIRONMENT;
    status = apply_environment(settings);
    if (status)
        return status;

    const char *directory = given.directory;
    if (!directory || !*directory) {
        directory = jl_agent_settings_variable(settings, "JITLENS_DIR");
        settings->may_lose_directory =
            directory && jl_agent_settings_variable(settings, "JITLENS_RECORDING");
    }
    settings->directory = directory ? strdup(directory) : NULL;
    return settings->directory || !directory ? JITLENS_OK : jl_refuse_for_memory();
}

void jl_agent_settings_deinit(struct jl_agent_settings *settings)
{
    free(settings->directory);
    settings->directory = NULL;
}

enum jitlens_status jl_agent_settings_accept_marker(const struct jl_agent_settings *settings)
{
    /*
     * With SIG_IGN the signal would leave no event in a recording. abs() does nothing, every copy
     * of this library recognises it, and it is still there after a copy has been unloaded.
     */
    struct sigaction before, action = {.sa_flags = SA_RESTART | SA_ONSTACK};
    action.sa_handler = (void (*)(int))(void (*)(void))abs;
    sigemptyset(&action.sa_mask);

    int number = settings->marker_signal;
    if (!number)
        return JITLENS_OK;
    bool is_fault = number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE;
    if (is_fault || number == SIGKILL || number == SIGSTOP || sigaction(number, NULL, &before) != 0)
        return jl_refuse(JITLENS_INVALID, "signal %d cannot be a marker", number);
    if (before.sa_handler != SIG_DFL && before.sa_handler != SIG_IGN &&
        before.sa_handler != action.sa_handler)
        return jl_refuse(JITLENS_BUSY, "signal %d cannot be a marker: it has a handler", number);
    return sigaction(number, &action, NULL) == 0 ? JITLENS_OK
                                                 : jl_refuse_for_errno("handle", "the marker");
}
