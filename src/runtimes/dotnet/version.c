#include "runtimes/dotnet/version.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/procfs.h"
#include "runtimes/dotnet/cpu.h"
#include "runtimes/setup.h"
#include "support/file_bytes.h"
#include "support/must.h"

#define LIBRARY "libcoreclr.so"
#define FRAMEWORKS "/shared/Microsoft.NETCore.App/"

enum {
    READABLE_MAJOR = 10,
    AFFECTED_MAJOR = 10,
    FIRST_FIXED_PATCH = 10,
    FIRST_FIXED_PREVIEW = 6,
    FIRST_FIXED_PREVIEW_DAY = 26351, /* 1 July 2026, as YEAR * 1000 + MONTH * 50 + DAY */
    HEAD_SIZE = 64 << 10
};

bool jl_dotnet_is_readable(struct jl_dotnet_version version)
{
    return version.major == READABLE_MAJOR && !version.may_need_map &&
           jl_dotnet_cpu_for(JL_ARCH_HOST);
}

bool jl_dotnet_can_deadlock(struct jl_dotnet_version version)
{
    return version.is_early_preview ||
           (version.major == AFFECTED_MAJOR && version.patch < FIRST_FIXED_PATCH);
}

/* Returns what follows the numbers, or NULL if there are too few. */
static const char *read_dotted(const char *text, unsigned *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if ((i && *text++ != '.') || *text < '0' || *text > '9')
            return NULL;
        char *end;
        numbers[i] = (unsigned)strtoul(text, &end, 10);
        text = end;
    }
    return text;
}

/* "10.0.3", or "11.0.0-preview.2.26159.112". */
static struct jl_dotnet_version parse_release(const char *name)
{
    static const char preview[] = "-preview.";
    unsigned parts[3];
    const char *rest = read_dotted(name, parts, JL_COUNT_OF(parts));
    if (!rest)
        return (struct jl_dotnet_version){0};
    return (struct jl_dotnet_version){
        parts[0], parts[1], parts[2],
        parts[0] == AFFECTED_MAJOR + 1 && jl_starts_with(rest, preview) &&
            strtoul(rest + strlen(preview), NULL, 10) < FIRST_FIXED_PREVIEW};
}

/* In "@(#)Version 10.0.1226.42308", 1226 is patch 12 and the year, and 423 the day of the build. */
static struct jl_dotnet_version read_stamp(int fd)
{
    static const char mark[] = "@(#)Version ";
    struct jl_file_bytes file;
    if (jl_file_bytes_load(fd, &file))
        return (struct jl_dotnet_version){0};
    char text[48] = "";
    const unsigned char *found = memmem(file.bytes, file.size, mark, strlen(mark));
    if (found)
        memcpy(text, found, JL_MIN(sizeof text - 1, (size_t)(file.bytes + file.size - found)));
    jl_file_bytes_deinit(&file);
    unsigned parts[4];
    if (!read_dotted(text + strlen(mark), parts, JL_COUNT_OF(parts)))
        return (struct jl_dotnet_version){0};
    return (struct jl_dotnet_version){parts[0], parts[1], parts[2] / 100,
                                      parts[0] == AFFECTED_MAJOR + 1 &&
                                          parts[2] % 100 * 1000 + parts[3] / 100 <
                                              FIRST_FIXED_PREVIEW_DAY};
}

struct process_search {
    const struct jl_identity *process;
    struct jl_dotnet_version version;
};

/* An upgrade may have removed the file, so the name of a shared framework's folder comes first. */
static void examine_mapping(void *context, const struct jl_mapping_event *mapping)
{
    struct process_search *search = context;
    if (search->version.major || !jl_starts_with(jl_base_name(mapping->path), LIBRARY))
        return;
    const char *frameworks = strstr(mapping->path, FRAMEWORKS);
    if (frameworks)
        search->version = parse_release(frameworks + strlen(FRAMEWORKS));
    struct stat status;
    int fd = search->version.major
                 ? -1
                 : jl_root_open(search->process->root, mapping->path, JL_FOLLOW_LAST_LINK, &status);
    if (fd < 0)
        return;
    if (status.st_ino == mapping->inode)
        search->version = read_stamp(fd);
    close(fd);
}

struct jl_dotnet_version jl_dotnet_version_of_process(const struct jl_identity *process)
{
    struct process_search search = {process};
    jl_visit_code_mappings(process->pid, process->pid, examine_mapping, &search);
    return search.version;
}

static int open_with_ending(const char *path, size_t length, const char *ending)
{
    struct stat status;
    char *whole = jl_must_format("%.*s%s", (int)length, path, ending);
    int fd = jl_root_open(NULL, whole, JL_FOLLOW_LAST_LINK, &status);
    free(whole);
    return fd;
}

/* Gives the start of a file, with a NUL added, and its size. The caller frees it. */
static char *read_head(int fd, size_t *size)
{
    char *head = jl_must_alloc(HEAD_SIZE + 1, 1);
    ssize_t got = pread(fd, head, HEAD_SIZE, 0);
    *size = (size_t)JL_MAX(got, 0);
    return head;
}

/* A single file holds the runtime, and exports a symbol that says so. */
static struct jl_dotnet_version version_inside(const char *program)
{
    static const char symbol[] = "\0DotNetRuntimeInfo";
    struct jl_dotnet_version version = {0};
    int fd = open_with_ending(program, strlen(program), "");
    if (fd < 0)
        return version;
    size_t size;
    char *head = read_head(fd, &size);
    if (memmem(head, size, symbol, sizeof symbol))
        version = read_stamp(fd);
    version.may_need_map = true;
    free(head);
    close(fd);
    return version;
}

/* A self-contained program has the library beside it, and so may a script that starts one. */
static struct jl_dotnet_version version_beside(const char *program)
{
    int fd = open_with_ending(program, (size_t)(jl_base_name(program) - program), LIBRARY);
    if (fd < 0)
        return (struct jl_dotnet_version){0};
    struct jl_dotnet_version version = read_stamp(fd);
    close(fd);
    return version;
}

/* Goes by PROGRAM.runtimeconfig.json. 0 if there is none. */
static unsigned major_wanted_by(const char *program)
{
    size_t size, length = strlen(program) - (jl_ends_with(program, ".dll") ? strlen(".dll") : 0);
    int fd = open_with_ending(program, length, ".runtimeconfig.json");
    if (fd < 0)
        return 0;
    char *text = read_head(fd, &size);
    close(fd);
    const char *framework = strstr(text, "\"framework");
    const char *version = framework ? strstr(framework, "\"version\"") : NULL;
    unsigned major =
        version ? (unsigned)strtoul(version + strcspn(version, "0123456789"), NULL, 10) : 0;
    free(text);
    return major;
}

/* The host takes the latest patch of the lowest major version that will do. */
static struct jl_dotnet_version version_installed(const char *root, unsigned major)
{
    struct jl_dotnet_version best = {0};
    char *path = jl_must_format("%s" FRAMEWORKS, root);
    DIR *folder = opendir(path);
    free(path);
    if (!folder)
        return best;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct jl_dotnet_version version = parse_release(entry->d_name);
        bool is_later =
            version.patch > best.patch || (version.patch == best.patch && best.is_early_preview);
        if (version.major >= major && (!best.major || version.major < best.major ||
                                       (version.major == best.major && is_later)))
            best = version;
    }
    closedir(folder);
    return best;
}

/* The dotnet program uses its own folder, and a program's own launcher looks in the others. */
static struct jl_dotnet_version version_found(const struct jl_setup *setup, unsigned major)
{
    bool is_the_command;
    char *dotnet =
        jl_setup_find_program(setup, (const char *const[]){"dotnet", NULL}, &is_the_command);
    char own_root[PATH_MAX] = "", registered[PATH_MAX] = "";
    if (dotnet && realpath(dotnet, own_root))
        *strrchr(own_root, '/') = '\0';
    free(dotnet);
    struct jl_dotnet_version own = version_installed(own_root, major);
    if (own.major && (is_the_command || jl_dotnet_can_deadlock(own)))
        return own;
    (void)jl_read_text("/etc/dotnet/install_location", registered, sizeof registered);
    const char *const roots[] = {jl_setup_get(setup, jl_dotnet_root_variable(JL_ARCH_HOST)),
                                 jl_setup_get(setup, "DOTNET_ROOT"),
                                 registered,
                                 "/usr/share/dotnet",
                                 "/usr/lib/dotnet",
                                 "/usr/lib64/dotnet"};
    for (size_t i = 0; i < JL_COUNT_OF(roots); i++) {
        struct jl_dotnet_version version = version_installed(roots[i] ? roots[i] : "", major);
        if (version.major)
            return version;
    }
    return own;
}

struct jl_dotnet_version jl_dotnet_version_for_command(const struct jl_setup *setup)
{
    enum {
        MAX_WORDS = 16 /* a program is named early, and the rest may be thousands of files */
    };
    char *const *words = jl_setup_arguments(setup);
    unsigned major = 0;
    struct jl_dotnet_version carried = {0};
    for (size_t i = 0; i < MAX_WORDS && words[i] && !carried.major && !major; i++) {
        char *program = jl_setup_find_on_path(setup, words[i]), path[PATH_MAX];
        if (realpath(program ? program : words[i], path)) {
            carried = program ? version_inside(path) : carried;
            carried = carried.major || !program ? carried : version_beside(path);
            major = major_wanted_by(path);
        }
        free(program);
    }
    if (carried.major || major)
        return carried.major ? carried : version_found(setup, major);
    struct jl_dotnet_version found = version_found(setup, AFFECTED_MAJOR);
    found.may_need_map =
        version_found(setup, 1).major != found.major || version_found(setup, found.major + 1).major;
    return found;
}
