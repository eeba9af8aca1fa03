#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/load.h"
#include "cli/load_pair.h"
#include "support/must.h"
#include "web/page.h"
#include "web/sites.h"

#define HOSTED_FIREFOX_PROFILER "https://profiler.firefox.com"

static const struct jl_option view_options[] = {
    {"firefox", 0, NULL, "serve the profile to the Firefox Profiler, not to the built-in viewer"},
    {"port", 0, "PORT", "listen on this port of 127.0.0.1 (default: any free one)"},
    {"no-open", 0, NULL, "only print the address; start no browser"},
    JL_GUEST_OPTION,
    JL_NORMALISE_OPTION,
    JL_SOURCE_DIR_OPTION,
    JL_TRUST_SOURCES_OPTION,
    {0},
};

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* The browser gets a session of its own, so that Ctrl-C here does not close it. */
static void open_browser(const char *browser, char *url)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&files);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    char *program = jl_must_format("%.*s", (int)strcspn(browser, ":"), browser);
    int failure =
        posix_spawnp(NULL, program, &files, &attributes, (char *[]){program, url, NULL}, environ);
    if (failure)
        jl_warn("cannot run %s: %s; open the address yourself", program, strerror(failure));
    free(program);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
}

static void announce(const struct jl_arguments *arguments, struct jl_server *server,
                     const char *partner)
{
    const char *base = jl_server_url(server);
    char *url = partner ? jl_firefox_url(partner, base) : jl_must_format("%s/", base);
    puts(url);
    fflush(stdout);
    const char *browser = setting("BROWSER");
    if (!browser && (setting("DISPLAY") || setting("WAYLAND_DISPLAY")))
        browser = "xdg-open";
    if (browser && !jl_option_text(arguments, "no-open")) {
        char *ticket = jl_server_ticket(server, url);
        open_browser(browser, ticket);
        free(ticket);
    } else if (setting("SSH_CONNECTION")) {
        unsigned port = jl_server_port(server);
        jl_say("to reach it from your own machine: ssh -N -L %u:127.0.0.1:%u HOST", port, port);
    }
    jl_say("serving until Ctrl-C");
    free(url);
}

static int serve(const struct jl_arguments *arguments, const struct jl_web_site *site,
                 uint16_t port)
{
    /* Blocked before the server's thread starts, so that only sigwait takes them. */
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    struct jl_error error;
    struct jl_server *server = jl_server_start(site, port, &error);
    if (!server)
        return jl_report_failure(&error);
    announce(arguments, server, site->partner);
    sigwait(&stops, &(int){0});
    jl_server_stop(server);
    return JL_EXIT_OK;
}

static int view_profile(const struct jl_arguments *arguments, const struct jl_profile *profile,
                        uint16_t port)
{
    struct jl_served served = {profile, jl_load_sources(arguments, profile, JL_FOR_BROWSER)};
    if (!served.sources)
        return JL_EXIT_FAILURE;
    served.disassembler = jl_disassembler_create(profile);
    struct jl_web_site site = {jl_answer_viewer, &served, NULL};
    struct jl_sink sink;
    jl_sink_init_memory(&sink, &served.document);
    if (jl_option_text(arguments, "firefox")) {
        site.answer = jl_answer_firefox;
        site.partner = setting("PROFILER_URL") ? setting("PROFILER_URL") : HOSTED_FIREFOX_PROFILER;
        /* With no source in it, since that site offers to upload what it has loaded. */
        jl_export_firefox(profile, &(struct jl_export_options){0}, &sink);
    } else {
        jl_write_served_page(profile, &sink);
    }
    JL_MUST(jl_sink_flush(&sink));
    int status = serve(arguments, &site, port);
    jl_buffer_deinit(&served.document);
    jl_disassembler_destroy(served.disassembler);
    jl_sources_destroy(served.sources);
    return status;
}

static int view_pair(const struct jl_arguments *arguments, uint16_t port)
{
    struct jl_profile_pair pair;
    struct jl_served served = {0};
    int status = jl_load_pair(arguments, &pair);
    if (status == JL_EXIT_OK) {
        struct jl_sink sink;
        jl_sink_init_memory(&sink, &served.document);
        jl_write_comparison_page(&sink, &pair.comparison);
        JL_MUST(jl_sink_flush(&sink));
    }
    jl_profile_pair_deinit(&pair);
    if (status == JL_EXIT_OK)
        status = serve(arguments, &(struct jl_web_site){jl_answer_viewer, &served, NULL}, port);
    jl_buffer_deinit(&served.document);
    return status;
}

static int run_view(const struct jl_arguments *arguments)
{
    uint64_t port = 0;
    if (!jl_option_integer(arguments, "port", 0, UINT16_MAX, &port))
        return JL_EXIT_USAGE;
    bool is_pair = arguments->operand_count == 2;
    if (jl_option_text(arguments, is_pair ? "firefox" : "normalise"))
        return jl_usage_error(arguments, "%s",
                              is_pair ? "--firefox takes one profile"
                                      : "--normalise takes two profiles");
    if (is_pair)
        return view_pair(arguments, (uint16_t)port);
    struct jl_profile *profile;
    int status = jl_load_profile_to_share(arguments, &profile);
    if (status == JL_EXIT_OK)
        status = view_profile(arguments, profile, (uint16_t)port);
    jl_profile_destroy(profile);
    return status;
}

const struct jl_command jl_view_command = {
    .name = "view",
    .synopsis = "[FILE | BEFORE AFTER] [--firefox]",
    .summary = "Look at a profile, or at how two differ, in a browser",
    .options = {view_options, jl_filter_options},
    .most_operands = 2,
    .run = run_view,
};
