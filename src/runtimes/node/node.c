/* Node, and other users of V8. */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "runtimes/node/interpreter.h"
#include "runtimes/node/names.h"
#include "runtimes/setup.h"
#include "support/must.h"

#define MAP_SWITCH "--perf-basic-prof"
#define DUMP_SWITCH "--perf-prof"
#define INTERPRETER_SWITCH "--interpreted-frames-native-stack"
/* To V8, "+" is a nameless temporary file. It refuses /dev/null. */
#define NO_LOG_SWITCHES "--logfile=+ --no-logfile-per-isolate"

enum {
    MAX_PROBE_MILLISECONDS = 3000
};

/* Node refuses to start on an option that it does not know, so ask first. No script is run. */
static bool accepts(const struct jl_setup *setup, char *node, const char *options)
{
    JL_ARRAY(char *) environment = {0};
    JL_PUSH(&environment, jl_must_format("NODE_OPTIONS=%s", options));
    for (char *const *word = jl_setup_environment(setup); *word; word++) {
        if (!jl_starts_with(*word, "NODE_OPTIONS="))
            JL_PUSH(&environment, *word);
    }
    JL_PUSH(&environment, NULL);

    int ends[2] = {-1, -1}, status = 1;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    pid_t pid;
    /* The pipe is only there to hang up when the probe ends. */
    bool is_started = pipe(ends) == 0 && posix_spawn(&pid, node, &actions, NULL,
                                                     (char *[]){node, (char[]){"--version"}, NULL},
                                                     environment.items) == 0;
    close(ends[1]);
    if (is_started) {
        if (poll(&(struct pollfd){.fd = ends[0]}, 1, MAX_PROBE_MILLISECONDS) == 0)
            kill(pid, SIGKILL);
        waitpid(pid, &status, 0);
    }
    close(ends[0]);
    posix_spawn_file_actions_destroy(&actions);
    free(environment.items[0]);
    free(environment.items);
    return status == 0;
}

static bool can_create_files_here(void)
{
    int fd = open(".", O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR);
    if (fd >= 0)
        return close(fd) == 0;
    /* Not every file system has nameless files, and root is told that it may write anywhere. */
    char name[] = ".jitlens-XXXXXX";
    fd = mkstemp(name);
    return fd >= 0 && unlink(name) == 0 && close(fd) == 0;
}

/*
 * With any perf switch V8 opens a log in the working directory, and where it cannot, it logs to
 * standard output. Only its command line can say otherwise: ours, or that of a stand-in on PATH.
 */
static void switch_on_by_arguments(struct jl_setup *setup, const char *node, bool is_the_command)
{
    char switches[] = MAP_SWITCH " " INTERPRETER_SWITCH " " NO_LOG_SWITCHES, *rest;
    if (is_the_command) {
        for (char *word = strtok_r(switches, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
            jl_setup_insert_argument(setup, word);
        return;
    }
    const char *path = jl_setup_get(setup, "PATH");
    char *script = jl_must_format("#!/bin/sh\nexec '%s' %s \"$@\"\n", node, switches);
    char *folder = path && node[0] == '/' && !strchr(node, '\'')
                       ? jl_setup_write_file(setup, "bin", "node", script)
                       : NULL;
    if (folder) {
        char *longer_path = jl_must_format("%s:%s", folder, path);
        jl_setup_set(setup, "PATH", longer_path);
        jl_setup_note_switch_arguments(setup);
        free(longer_path);
    }
    free(folder);
    free(script);
}

static void switch_on(struct jl_setup *setup)
{
    static const char *const choices[] = {DUMP_SWITCH " " MAP_SWITCH " " INTERPRETER_SWITCH,
                                          DUMP_SWITCH " " MAP_SWITCH, NULL};
    const char *own = jl_setup_get(setup, "NODE_OPTIONS");
    if (own && (strstr(own, "perf-") || strstr(own, "perf_")))
        jl_setup_leave_files(setup);

    bool is_the_command;
    char *node = jl_setup_find_program(setup, (const char *const[]){"node", "nodejs", NULL},
                                       &is_the_command);
    const char *const *choice = choices;
    while (node && *choice && !accepts(setup, node, *choice))
        choice++;
    if (!*choice)
        jl_setup_explain_omission(setup, "this Node refuses the switches");
    else if (can_create_files_here())
        jl_setup_append(setup, "NODE_OPTIONS", " ", *choice);
    else if (node && choice == choices)
        switch_on_by_arguments(setup, node, is_the_command);
    free(node);
}

static bool is_open_in(uint32_t pid, const struct stat *file)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/fd", pid);
    DIR *descriptors = opendir(path);
    bool is_open = false;
    for (const struct dirent *entry; descriptors && !is_open && (entry = readdir(descriptors));) {
        struct stat status;
        is_open = fstatat(dirfd(descriptors), entry->d_name, &status, 0) == 0 &&
                  status.st_ino == file->st_ino && status.st_dev == file->st_dev;
    }
    if (descriptors)
        closedir(descriptors);
    return is_open;
}

/* Before Node 12 the name of a log does not say whose it is. */
static bool is_log_of(const struct jl_identity *identity, const char *name, const struct stat *log)
{
    char ending[32];
    snprintf(ending, sizeof ending, "-%u-v8.log", identity->own_pid);
    const char *after_isolate = strchrnul(strchr(name, '-') + 1, '-');
    return strcmp(after_isolate, ending) == 0 ||
           (strcmp(after_isolate, "-v8.log") == 0 && is_open_in(identity->pid, log));
}

/* The dump and a log for each isolate land among the user's files, so they go as soon as seen. */
static void tidy_up(struct jl_jit_file *dump, const struct jl_identity *identity)
{
    jl_jit_file_remove(dump);
    char *folder =
        jl_must_format("%.*s.", (int)(jl_base_name(dump->path) - dump->path), dump->path);
    int handle = jl_root_open_directory(dump->root, folder);
    free(folder);
    if (handle < 0)
        return;
    int fd = jl_reopen(handle, O_RDONLY | O_DIRECTORY);
    close(handle);
    DIR *directory = fd >= 0 ? fdopendir(fd) : NULL;
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct stat log;
        if (jl_starts_with(entry->d_name, "isolate-0x") &&
            fstatat(fd, entry->d_name, &log, AT_SYMLINK_NOFOLLOW) == 0 &&
            is_log_of(identity, entry->d_name, &log) && log.st_uid == dump->status.st_uid &&
            !jl_is_older_than_process(dump->host, identity, &log))
            unlinkat(fd, entry->d_name, 0);
    }
    closedir(directory);
}

const struct jl_runtime jl_node_runtime = {
    .name = "Node",
    .keeps_frame_pointers = true,
    .binaries = (const char *const[]){"node", "libnode.", NULL},
    .switch_on = switch_on,
    .switch_advice = "start it with " MAP_SWITCH " " INTERPRETER_SWITCH,
    .own_switches =
        (const char *const[]){"--perf-", "--perf_", "--prof", "--log-code", "--log-ic",
                              "--log-deopt", "--log-all", "--log-maps", "--logfile", "--log ",
                              "--log_", "--log-function-events", "--log-source-",
                              "--log-feedback-vector", "--log-internal-", "--ll-prof", NULL},
    .writes_map = true,
    .writes_dump = true,
    .tidy_up = tidy_up,
    .parse_name = jl_v8_parse_name,
    .tier_of_symbol = jl_v8_tier_of_symbol,
    .ops = &jl_v8_ops,
};
