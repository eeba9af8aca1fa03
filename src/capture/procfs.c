#include "capture/procfs.h"

#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "support/must.h"

static void list_numbered_entries(const char *path, struct jl_ids *ids)
{
    DIR *directory = opendir(path);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (isdigit((unsigned char)entry->d_name[0]))
            JL_PUSH(ids, (uint32_t)strtoul(entry->d_name, NULL, 10));
    closedir(directory);
}

void jl_list_processes(struct jl_ids *pids)
{
    list_numbered_entries("/proc", pids);
}

void jl_list_threads(uint32_t pid, struct jl_ids *tids)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/task", pid);
    list_numbered_entries(path, tids);
}

static void list_members(const char *directory, struct jl_ids *pids)
{
    char *path = jl_must_format("%s/cgroup.procs", directory);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return;
    for (char line[32]; fgets(line, sizeof line, file);) {
        uint32_t pid = (uint32_t)strtoul(line, NULL, 10);
        if (pid) /* 0 stands for a process outside our pid namespace */
            JL_PUSH(pids, pid);
    }
    fclose(file);
}

void jl_list_cgroup_processes(const char *directory, struct jl_ids *pids)
{
    list_members(directory, pids);
    DIR *entries = opendir(directory);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        char *child = jl_must_format("%s/%s", directory, entry->d_name);
        jl_list_cgroup_processes(child, pids);
        free(child);
    }
    closedir(entries);
}

void jl_list_online_cpus(struct jl_ids *cpus)
{
    char text[4096]; /* such as "0-3,8" */
    if (!jl_read_text("/sys/devices/system/cpu/online", text, sizeof text))
        snprintf(text, sizeof text, "0-%ld", JL_MAX(sysconf(_SC_NPROCESSORS_CONF), 1) - 1);
    for (char *at = text; isdigit((unsigned char)*at); at += *at == ',') {
        unsigned long first = strtoul(at, &at, 10);
        unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        for (unsigned long cpu = first; cpu <= last; cpu++)
            JL_PUSH(cpus, (uint32_t)cpu);
    }
}

bool jl_may_trace(uint32_t pid)
{
    char text[8];
    return jl_thread_file_read(pid, pid, "syscall", text, sizeof text);
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static bool parse_mapping(char *line, struct jl_listed_mapping *listed)
{
    char *at = strchr(line, ' ');
    if (!at || strnlen(at, 6) < 6)
        return false;
    *listed = (struct jl_listed_mapping){{.is_executable = at[3] == 'x'}, at[2] == 'w'};
    struct jl_mapping_event *mapping = &listed->mapping;
    mapping->start = strtoull(line, &at, 16);
    mapping->size = strtoull(at + 1, &at, 16) - mapping->start;
    mapping->offset = strtoull(at + strlen(" r-xp "), &at, 16);
    if (!*at || !(at = strchr(at + 1, ' ')))
        return false;
    mapping->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    at[strcspn(at, "\n")] = '\0';
    bool is_anonymous = !*at || !strncmp(at, "[anon:", strlen("[anon:"));
    mapping->path = is_anonymous ? "//anon" : at;
    return true;
}

bool jl_visit_mappings(uint32_t pid, uint32_t tid,
                       void (*visit)(void *context, const struct jl_listed_mapping *listed),
                       void *context)
{
    int descriptor = jl_thread_file_open(pid, tid, "maps");
    if (descriptor < 0)
        return false;
    FILE *file = fdopen(descriptor, "r");
    JL_MUST(file);
    char *line = NULL;
    size_t capacity = 0;
    bool has_any = false;
    for (struct jl_listed_mapping listed; getline(&line, &capacity, file) > 0; has_any = true)
        if (parse_mapping(line, &listed))
            visit(context, &listed);
    free(line);
    fclose(file);
    return has_any;
}

struct code_visitor {
    void (*visit)(void *context, const struct jl_mapping_event *mapping);
    void *context;
};

static void visit_if_code(void *context, const struct jl_listed_mapping *listed)
{
    const struct code_visitor *visitor = context;
    if (listed->mapping.is_executable)
        visitor->visit(visitor->context, &listed->mapping);
}

bool jl_visit_code_mappings(uint32_t pid, uint32_t tid,
                            void (*visit)(void *context, const struct jl_mapping_event *mapping),
                            void *context)
{
    return jl_visit_mappings(pid, tid, visit_if_code, &(struct code_visitor){visit, context});
}
