/* Run by the recorder on one thread. /proc tells only two registers, and only of one that sleeps.
 */
#include "capture/bpf/kernel.bpf.h"
#include "capture/bpf/protocol.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SEC("iter/task")
int describe_thread(struct bpf_iter__task *context)
{
    static struct jl_bpf_thread thread;
    struct task_struct *task = context->task;
    if (!task)
        return 0;
    thread.is_on_cpu = bpf_core_field_exists(task->on_cpu) &&
                       BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu); /* its size varies */
    bpf_probe_read_kernel(thread.registers, JL_PT_REGS_WORDS * sizeof(__u64),
                          (void *)bpf_task_pt_regs(task));
    thread.thread_pointer = BPF_CORE_READ(task, THREAD_POINTER);
    long size = bpf_get_task_stack(task, thread.kernel_frames, sizeof thread.kernel_frames, 0);
    thread.kernel_frame_count = size > 0 ? (__u64)size / sizeof(__u64) : 0;
    bpf_seq_write(context->meta->seq, &thread, sizeof thread);
    return 0;
}
