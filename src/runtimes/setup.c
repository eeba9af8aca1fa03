#include "runtimes/setup.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "support/cleaner.h"
#include "support/must.h"
#include "support/proc_files.h"

/* Set in the command's environment. libjitlens also goes by it. */
#define JL_SETUP_MARK "JITLENS_RECORDING"

struct word_list {
    char **items; /* with a NULL after the last */
    size_t count, capacity;
};

struct change {
    uint32_t runtime; /* as a set of one */
    char *variable, *value;
};

struct jl_setup {
    const struct jl_runtime *const *runtimes;
    struct word_list arguments, environment;
    JL_ARRAY(struct change) changes;
    uint32_t current, switched_on, with_kept_files;
    char omissions[512];
    char *folder;
};

static void append_word(struct word_list *list, char *word)
{
    JL_MUST(JL_ARRAY_RESERVE(list, 2));
    list->items[list->count++] = word;
    list->items[list->count] = NULL;
}

static void copy_words(struct word_list *list, char *const *words)
{
    JL_MUST(JL_ARRAY_RESERVE(list, 1));
    list->items[0] = NULL;
    for (; *words; words++)
        append_word(list, jl_must_strdup(*words));
}

static void free_words(struct word_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
}

/* A "*" in the switch stands for any text. */
static bool holds_switch(const char *words, size_t size, const char *own)
{
    size_t length = strcspn(own, "*");
    const char *found = memmem(words, size, own, length);
    if (!found || !own[length])
        return found != NULL;
    const char *rest = own + length + 1;
    return memmem(found + length, size - (size_t)(found - words) - length, rest, strlen(rest));
}

/* Turns the NULs between the words into spaces, so that a switch can span two. */
static uint32_t runtimes_asked_for_in(const struct jl_setup *setup, char *words, size_t size)
{
    for (char *end = words; (end = memchr(end, '\0', size - (size_t)(end - words)));)
        *end = ' ';
    uint32_t set = 0;
    for (size_t i = 0; setup->runtimes[i]; i++) {
        for (const char *const *own = setup->runtimes[i]->own_switches; own && *own; own++)
            set |= (uint32_t)holds_switch(words, size, *own) << i;
    }
    return set;
}

struct jl_setup *jl_setup_create(const struct jl_runtime *const *runtimes, char *const *arguments,
                                 char *const *environment)
{
    struct jl_setup *setup = jl_must_alloc(1, sizeof *setup);
    setup->runtimes = runtimes;
    copy_words(&setup->arguments, arguments);
    copy_words(&setup->environment, environment);
    for (; *arguments; arguments++) {
        char *pair = jl_must_format("%s %s", arguments[0], arguments[1] ? arguments[1] : "");
        setup->with_kept_files |= runtimes_asked_for_in(setup, pair, strlen(pair));
        free(pair);
    }
    for (size_t i = 0; setup->runtimes[i]; i++) {
        setup->current = UINT32_C(1) << i;
        if (setup->runtimes[i]->switch_on)
            setup->runtimes[i]->switch_on(setup);
    }
    setup->current = 0;
    jl_setup_set(setup, JL_SETUP_MARK, "1");
    return setup;
}

/* Targets can write in the folder, so this goes by descriptors and follows no link. */
static void remove_tree(int parent_fd, const char *name, unsigned depth_left)
{
    int fd =
        depth_left ? openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    DIR *directory = fd >= 0 ? fdopendir(fd) : NULL;
    if (!directory) {
        if (fd >= 0)
            close(fd);
        unlinkat(parent_fd, name, 0);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_tree(fd, entry->d_name, depth_left - 1);
    }
    closedir(directory);
    unlinkat(parent_fd, name, AT_REMOVEDIR);
}

static void remove_folder(const void *path)
{
    enum {
        MAX_FOLDER_DEPTH = 8
    };
    remove_tree(AT_FDCWD, path, MAX_FOLDER_DEPTH);
}

void jl_setup_destroy(struct jl_setup *setup)
{
    if (!setup)
        return;
    if (setup->folder)
        remove_folder(setup->folder);
    jl_cleanup_cancel(setup);
    for (size_t i = 0; i < setup->changes.count; i++) {
        free(setup->changes.items[i].variable);
        free(setup->changes.items[i].value);
    }
    free(setup->changes.items);
    free_words(&setup->arguments);
    free_words(&setup->environment);
    free(setup->folder);
    free(setup);
}

char *const *jl_setup_arguments(const struct jl_setup *setup)
{
    return setup->arguments.items;
}

char *const *jl_setup_environment(const struct jl_setup *setup)
{
    return setup->environment.items;
}

void jl_setup_announce(const struct jl_setup *setup)
{
    char names[256] = "";
    for (size_t i = 0, length = 0; setup->runtimes[i] && length < sizeof names; i++) {
        if (setup->switched_on >> i & 1)
            length += (size_t)snprintf(names + length, sizeof names - length, "%s%s",
                                       length ? ", " : "", setup->runtimes[i]->name);
    }
    jl_say("runtime set-up: turned on JIT names for %s (--no-runtime-setup turns this off)%s",
           *names ? names : "no runtime", setup->omissions);
}

uint32_t jl_setup_runtimes_caused_in_command(const struct jl_setup *setup)
{
    return setup->switched_on & ~setup->with_kept_files;
}

/* A script may add to a variable on its way down, but if it replaces it, the switch is its own. */
static bool survives_in(const struct change *change, const char *environment, size_t size)
{
    size_t length = strlen(change->variable);
    for (const char *word = environment; word < environment + size; word += strlen(word) + 1) {
        if (strncmp(word, change->variable, length) == 0 && word[length] == '=')
            return strstr(word + length + 1, change->value) != NULL;
    }
    return true;
}

bool jl_setup_runtimes_caused_in(const struct jl_setup *setup, uint32_t pid, uint32_t *runtimes)
{
    size_t arguments_size, environment_size;
    char *arguments = jl_read_proc_file(pid, "cmdline", &arguments_size);
    if (!arguments)
        return false;
    char *environment = jl_read_proc_file(pid, "environ", &environment_size);
    uint32_t set = jl_setup_runtimes_caused_in_command(setup);
    set &= ~runtimes_asked_for_in(setup, arguments, arguments_size);
    for (size_t i = 0; environment && i < setup->changes.count; i++) {
        if (!survives_in(&setup->changes.items[i], environment, environment_size))
            set &= ~setup->changes.items[i].runtime;
    }
    /* Without our mark the process was given a fresh environment, and any switch in that is not
     * ours. */
    if (!(environment &&
          memmem(environment, environment_size, JL_SETUP_MARK "=", strlen(JL_SETUP_MARK "="))))
        set = 0;
    free(arguments);
    free(environment);
    *runtimes = set;
    return true;
}

bool jl_setup_folder_holds(const struct jl_setup *setup, const char *path)
{
    return setup->folder && jl_starts_with(path, setup->folder) &&
           path[strlen(setup->folder)] == '/';
}

static char **assignment_of(const struct jl_setup *setup, const char *variable)
{
    size_t length = strlen(variable);
    for (char **word = setup->environment.items; *word; word++) {
        if (strncmp(*word, variable, length) == 0 && (*word)[length] == '=')
            return word;
    }
    return NULL;
}

const char *jl_setup_get(const struct jl_setup *setup, const char *variable)
{
    char **assignment = assignment_of(setup, variable);
    return assignment ? *assignment + strlen(variable) + 1 : NULL;
}

void jl_setup_set(struct jl_setup *setup, const char *variable, const char *value)
{
    char *assignment = jl_must_format("%s=%s", variable, value);
    JL_PUSH(&setup->changes,
            (struct change){setup->current, jl_must_strdup(variable), jl_must_strdup(value)});
    setup->switched_on |= setup->current;
    char **existing = assignment_of(setup, variable);
    if (!existing) {
        append_word(&setup->environment, assignment);
        return;
    }
    free(*existing);
    *existing = assignment;
}

void jl_setup_append(struct jl_setup *setup, const char *variable, const char *separator,
                     const char *value)
{
    const char *existing = jl_setup_get(setup, variable);
    bool has_value = existing && *existing;
    char *joined =
        jl_must_format("%s%s%s", has_value ? existing : "", has_value ? separator : "", value);
    jl_setup_set(setup, variable, joined);
    free(joined);
}

bool jl_setup_default(struct jl_setup *setup, const char *variable, const char *other_name,
                      const char *value)
{
    if (jl_setup_get(setup, variable) || (other_name && jl_setup_get(setup, other_name)))
        return false;
    jl_setup_set(setup, variable, value);
    return true;
}

void jl_setup_explain_omission(struct jl_setup *setup, const char *reason)
{
    size_t length = strlen(setup->omissions);
    snprintf(setup->omissions + length, sizeof setup->omissions - length, "; %s", reason);
}

const char *jl_setup_folder(struct jl_setup *setup)
{
    if (setup->folder)
        return setup->folder;
    /* A dump must be mapped executable, so /tmp, where the runtimes would put it, comes first. */
    const char *const parents[] = {"/tmp", jl_setup_get(setup, "TMPDIR")};
    for (size_t i = 0; i < JL_COUNT_OF(parents) && !setup->folder && parents[i]; i++) {
        char *path = jl_must_format("%s/jitlens-XXXXXX", parents[i]);
        if (mkdtemp(path))
            setup->folder = realpath(path, NULL);
        free(path);
    }
    if (setup->folder)
        jl_cleanup_set_path(setup, remove_folder, setup->folder);
    /* Root's command may go on as another user, who must be able to write there too. */
    if (setup->folder && geteuid() == 0)
        chmod(setup->folder, S_ISVTX | S_IRWXU | S_IWGRP | S_IXGRP | S_IWOTH | S_IXOTH);
    return setup->folder;
}

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *jl_setup_find_on_path(const struct jl_setup *setup, const char *name)
{
    if (strchr(name, '/'))
        return is_program(name) ? jl_must_strdup(name) : NULL;
    const char *folders = jl_setup_get(setup, "PATH");
    for (folders = folders ? folders : "/usr/bin:/bin"; *folders; folders += *folders == ':') {
        size_t length = strcspn(folders, ":");
        char *path = jl_must_format("%.*s/%s", (int)length, folders, name);
        /* A relative entry would have us run whatever lies in the working directory, unasked. */
        if (folders[0] == '/' && is_program(path))
            return path;
        free(path);
        folders += length;
    }
    return NULL;
}

char *jl_setup_find_program(const struct jl_setup *setup, const char *const *names,
                            bool *is_the_command)
{
    *is_the_command = false;
    for (size_t i = 0; i < setup->arguments.count; i++) {
        const char *word = setup->arguments.items[i];
        for (const char *const *name = names; *name; name++) {
            /* A version may follow, as in erl27. */
            const char *rest = jl_starts_with(jl_base_name(word), *name)
                                   ? jl_base_name(word) + strlen(*name)
                                   : "?";
            char *path = rest[strspn(rest, "0123456789.-v")] == '\0'
                             ? jl_setup_find_on_path(setup, word)
                             : NULL;
            if (path) {
                *is_the_command = i == 0;
                return path;
            }
        }
    }
    return names[0] ? jl_setup_find_on_path(setup, names[0]) : NULL;
}
