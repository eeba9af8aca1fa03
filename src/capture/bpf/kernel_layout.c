#include "capture/bpf/kernel_layout.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/btf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "support/must.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

#ifdef __aarch64__
#define THREAD_POINTER "thread.uw.tp_value"
#else
#define THREAD_POINTER "thread.fsbase"
#endif

enum {
    KIND_DECL_TAG = 17, /* older headers lack these two */
    KIND_ENUM64 = 19,
    NOT_FOUND = -1
};

enum root {
    TASK,
    MM,
    PID,
    UPID,
    NAMESPACE,
    EVENT,
    EVENT_DATA,
    ROOT_COUNT
};

static const char *const root_names[ROOT_COUNT] = {"task_struct",
                                                   "mm_struct",
                                                   "pid",
                                                   "upid",
                                                   "pid_namespace",
                                                   "perf_event",
                                                   "bpf_perf_event_data_kern"};

struct kernel_types {
    const char *names;
    JL_ARRAY(const struct btf_type *) by_number;
    const struct btf_type *roots[ROOT_COUNT];
    bool lacks_field;
};

static size_t size_of_trailer(const struct btf_type *type)
{
    size_t count = BTF_INFO_VLEN(type->info);
    switch (BTF_INFO_KIND(type->info)) {
    case BTF_KIND_INT:
    case BTF_KIND_VAR:
    case KIND_DECL_TAG:
        return sizeof(uint32_t);
    case BTF_KIND_ARRAY:
        return sizeof(struct btf_array);
    case BTF_KIND_ENUM:
    case BTF_KIND_FUNC_PROTO:
        return count * 2 * sizeof(uint32_t);
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
    case BTF_KIND_DATASEC:
    case KIND_ENUM64:
        return count * 3 * sizeof(uint32_t);
    default:
        return 0;
    }
}

static void index_types(struct kernel_types *types, const unsigned char *bytes, size_t size)
{
    const struct btf_header *header = (const void *)bytes;
    if (size < sizeof *header || header->magic != BTF_MAGIC ||
        (uint64_t)header->hdr_len + header->type_off + header->type_len > size ||
        (uint64_t)header->hdr_len + header->str_off + header->str_len > size)
        return;
    types->names = (const char *)bytes + header->hdr_len + header->str_off;
    struct jl_cursor rest =
        jl_cursor_over(bytes + header->hdr_len + header->type_off, header->type_len);
    JL_MUST(JL_ARRAY_RESERVE(&types->by_number, header->type_len / sizeof(struct btf_type) + 1));
    JL_PUSH(&types->by_number, NULL); /* void */
    for (;;) {
        const struct btf_type *type = (const void *)jl_cursor_here(&rest);
        if (!jl_cursor_skip(&rest, sizeof *type) || !jl_cursor_skip(&rest, size_of_trailer(type)) ||
            BTF_INFO_KIND(type->info) > KIND_ENUM64 || type->name_off >= header->str_len)
            return;
        JL_PUSH(&types->by_number, type);
        for (size_t i = 0; BTF_INFO_KIND(type->info) == BTF_KIND_STRUCT && i < ROOT_COUNT; i++)
            if (!types->roots[i] && strcmp(types->names + type->name_off, root_names[i]) == 0)
                types->roots[i] = type;
    }
}

/* The offset of "field.field...", looking into members that have no name. */
static long offset_in(const struct kernel_types *types, const struct btf_type *type,
                      const char *path)
{
    unsigned kind = type ? BTF_INFO_KIND(type->info) : BTF_KIND_UNKN;
    if (kind != BTF_KIND_STRUCT && kind != BTF_KIND_UNION)
        return NOT_FOUND;
    size_t length = strcspn(path, ".");
    const struct btf_member *member = (const void *)(type + 1);
    for (size_t left = BTF_INFO_VLEN(type->info); left; left--, member++) {
        const char *name = types->names + member->name_off;
        const struct btf_type *inner =
            member->type < types->by_number.count ? types->by_number.items[member->type] : NULL;
        long within = NOT_FOUND;
        if (!name[0])
            within = offset_in(types, inner, path);
        else if (strncmp(name, path, length) == 0 && !name[length])
            within = path[length] ? offset_in(types, inner, path + length + 1) : 0;
        if (within != NOT_FOUND)
            return within + (BTF_INFO_KFLAG(type->info) ? BTF_MEMBER_BIT_OFFSET(member->offset)
                                                        : member->offset) /
                                8;
    }
    return NOT_FOUND;
}

static uint32_t field(struct kernel_types *types, enum root root, const char *path)
{
    long offset = offset_in(types, types->roots[root], path);
    types->lacks_field |= offset == NOT_FOUND;
    return (uint32_t)offset;
}

static bool find_fields(const unsigned char *bytes, size_t size,
                        struct jl_bpf_kernel_layout *layout)
{
    struct kernel_types types = {0};
    index_types(&types, bytes, size);
    *layout = (struct jl_bpf_kernel_layout){
        .task_flags = field(&types, TASK, "flags"),
        .task_mm = field(&types, TASK, "mm"),
        .task_leader = field(&types, TASK, "group_leader"),
        .task_pid = field(&types, TASK, "thread_pid"),
        .task_thread_pointer = field(&types, TASK, THREAD_POINTER),
        .mm_start_stack = field(&types, MM, "start_stack"),
        .pid_level = field(&types, PID, "level"),
        .pid_numbers = field(&types, PID, "numbers"),
        .number_size = types.roots[UPID] ? types.roots[UPID]->size : 0,
        .number_value = field(&types, UPID, "nr"),
        .number_namespace = field(&types, UPID, "ns"),
        .namespace_inode = field(&types, NAMESPACE, "ns.inum"),
        .event_id = field(&types, EVENT, "id"),
        .event_parent = field(&types, EVENT, "parent"),
        .context_event = field(&types, EVENT_DATA, "event"),
    };
    free(types.by_number.items);
    return !types.lacks_field;
}

static bool find_fields_by_reading(int fd, size_t size, struct jl_bpf_kernel_layout *layout)
{
    unsigned char *bytes = jl_must_alloc(size, 1);
    size_t done = 0;
    for (ssize_t got; done < size && (got = read(fd, bytes + done, size - done)) > 0;)
        done += (size_t)got;
    bool is_found = find_fields(bytes, done, layout);
    free(bytes);
    return is_found;
}

bool jl_read_kernel_layout(struct jl_bpf_kernel_layout *layout, struct jl_error *error)
{
    int fd = open(KERNEL_TYPES, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return JL_FAIL(error, "the kernel has no BTF: " KERNEL_TYPES ": %s", strerror(errno));
    struct stat status;
    size_t size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    void *mapped = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0); /* from Linux 6.16 */
    bool is_found = mapped == MAP_FAILED ? find_fields_by_reading(fd, size, layout)
                                         : find_fields(mapped, size, layout);
    if (mapped != MAP_FAILED)
        munmap(mapped, size);
    close(fd);
    return is_found || JL_FAIL(error, KERNEL_TYPES " lacks a field that the BPF program reads");
}
