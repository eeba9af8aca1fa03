#include "builtin/system.h"

#if JL_SAMPLES == JL_SAMPLES_MACOS

#include <mach/mach.h>
#include <pthread.h>
#include <signal.h>

#include "base/array.h"

bool jl_threads_open(struct jl_thread_source *source, int signal)
{
    *source = (struct jl_thread_source){.signal = signal};
    return true;
}

void jl_threads_close(struct jl_thread_source *source, bool is_inherited)
{
    (void)source, (void)is_inherited;
}

/* There is no cheap test, so a new thread waits for the next regular listing. */
bool jl_threads_need_listing(struct jl_thread_source *source)
{
    (void)source;
    return false;
}

static bool read_thread_info(thread_t port, thread_flavor_t flavor, void *info, size_t size)
{
    mach_msg_type_number_t count = (mach_msg_type_number_t)(size / sizeof(natural_t));
    return thread_info(port, flavor, info, &count) == KERN_SUCCESS;
}

/* A port's name stays good after we let go of it, for as long as its thread holds it too. */
void jl_threads_list(struct jl_thread_source *source, jl_thread_visitor *visit, void *context)
{
    thread_act_array_t ports;
    mach_msg_type_number_t count;
    (void)source;
    if (task_threads(mach_task_self(), &ports, &count) != KERN_SUCCESS)
        return;
    for (mach_msg_type_number_t i = 0; i < count; i++) {
        thread_identifier_info_data_t identity;
        thread_extended_info_data_t details;
        if (read_thread_info(ports[i], THREAD_IDENTIFIER_INFO, &identity, sizeof identity) &&
            read_thread_info(ports[i], THREAD_EXTENDED_INFO, &details, sizeof details)) {
            struct jl_listed_thread thread = {(uint32_t)identity.thread_id, ports[i]};
            memcpy(thread.name, details.pth_name, sizeof thread.name - 1);
            visit(context, &thread);
        }
        mach_port_deallocate(mach_task_self(), ports[i]);
    }
    vm_deallocate(mach_task_self(), (vm_address_t)ports, count * sizeof *ports);
}

bool jl_thread_cpu_time(const struct jl_listed_thread *thread, uint64_t *time)
{
    thread_identifier_info_data_t identity;
    thread_extended_info_data_t details;
    if (!read_thread_info(thread->handle, THREAD_IDENTIFIER_INFO, &identity, sizeof identity) ||
        (uint32_t)identity.thread_id != thread->id ||
        !read_thread_info(thread->handle, THREAD_EXTENDED_INFO, &details, sizeof details))
        return false;
    *time = details.pth_user_time + details.pth_system_time;
    return true;
}

enum jl_run_state jl_thread_state(struct jl_thread_source *source,
                                  const struct jl_listed_thread *thread, uint64_t cpu_time)
{
    thread_basic_info_data_t info;
    (void)source, (void)cpu_time;
    if (!read_thread_info(thread->handle, THREAD_BASIC_INFO, &info, sizeof info))
        return JL_THREAD_STATE_UNKNOWN;
    return info.run_state == TH_STATE_RUNNING ? JL_THREAD_RUNS : JL_THREAD_SLEEPS;
}

/*
 * Both calls look the thread up under a lock, so one that has just ended is only an error. So is a
 * worker of a dispatch queue, which takes no signals.
 */
bool jl_thread_interrupt(const struct jl_thread_source *source,
                         const struct jl_listed_thread *thread)
{
    pthread_t target = pthread_from_mach_thread_np(thread->handle);
    return target && pthread_kill(target, source->signal) == 0;
}

void jl_thread_ask_for_punctuality(void)
{
    pthread_set_qos_class_self_np(QOS_CLASS_USER_INTERACTIVE, 0);
}

void jl_thread_own_name(char name[JL_THREAD_NAME_BYTES])
{
    pthread_getname_np(pthread_self(), name, JL_THREAD_NAME_BYTES);
}

bool jl_safe_reader_open(struct jl_safe_reader *reader)
{
    reader->has_pipe = false;
    return true;
}

bool jl_safe_reader_read(const struct jl_safe_reader *reader, uint64_t address, void *out,
                         size_t size)
{
    vm_size_t copied = 0;
    (void)reader;
    return vm_read_overwrite(mach_task_self(), address, size, (vm_address_t)out, &copied) ==
               KERN_SUCCESS &&
           copied == size;
}

#endif
