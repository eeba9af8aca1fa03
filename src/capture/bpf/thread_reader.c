#include "capture/bpf/thread_reader.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "capture/bpf/protocol.h"
#include "capture/registers.h"
#include "support/bpf_object.h"
#include "support/must.h"

/* Made from thread_reader.bpf.c by the build. */
extern const struct jl_bpf_bytes jl_thread_reader_object;

struct jl_thread_reader {
    struct bpf_object *object;
    int program; /* -1 once it has proved useless */
    struct jl_bpf_thread thread;
};

struct jl_thread_reader *jl_thread_reader_create(void)
{
    struct jl_error ignored;
    struct bpf_object *object = jl_bpf_open(&jl_thread_reader_object, &ignored);
    if (!object || bpf_object__load(object) != 0) {
        bpf_object__close(object);
        return NULL;
    }
    struct jl_thread_reader *reader = jl_must_alloc(1, sizeof *reader);
    reader->object = object;
    reader->program = bpf_program__fd(bpf_object__next_program(object, NULL));
    return reader;
}

void jl_thread_reader_destroy(struct jl_thread_reader *reader)
{
    if (reader)
        bpf_object__close(reader->object);
    free(reader);
}

/* Returns a descriptor to read the program's output from, or -1. */
static int iterate_over_thread(int program, uint32_t tid)
{
    union bpf_iter_link_info filter;
    memset(&filter, 0, sizeof filter);
    memcpy(&filter, &tid, sizeof tid); /* task.tid, which headers before Linux 6.1 lack */
    struct bpf_link_create_opts options;
    memset(&options, 0, sizeof options);
    options.sz = sizeof options;
    options.iter_info = &filter;
    options.iter_info_len = sizeof filter;
    int link = bpf_link_create(program, 0, BPF_TRACE_ITER, &options);
    if (link < 0)
        return -1;
    int output = bpf_iter_create(link);
    close(link);
    return output;
}

bool jl_thread_reader_read(struct jl_thread_reader *reader, uint32_t tid,
                           struct jl_sample_event *sample)
{
    int output = reader && reader->program >= 0 ? iterate_over_thread(reader->program, tid) : -1;
    if (output < 0)
        return false;
    struct jl_bpf_thread *thread = &reader->thread;
    char more;
    bool was_read = read(output, thread, sizeof *thread) == sizeof *thread;
    if (read(output, &more, 1) == 1) /* a kernel before 6.1 ignores the filter */
        reader->program = -1;
    close(output);
    if (!was_read || reader->program < 0 || thread->is_on_cpu)
        return false;
    sample->registers = jl_registers_from_kernel(thread->registers);
    sample->thread_pointer = thread->thread_pointer;
    sample->kernel_chain =
        (struct jl_chain){(const void *)thread->kernel_frames, thread->kernel_frame_count};
    return true;
}
