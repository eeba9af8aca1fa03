/*
 * Runs in the kernel at each sample, and copies the memory that the walk will need. It unwinds
 * nothing. First it lists ranges: the live stack, what the process's plan finds, and windows that
 * earlier walks lacked. Then it copies them a page at a time, leaving out pages that are absent.
 * The plan's notes are copied as it runs. The thread's own stack skips the record if it can.
 */
#include "capture/bpf/tracker.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

_Static_assert(JL_PT_REGS_WORDS <= JL_BPF_REGISTER_WORDS, "a sample holds all registers");

/* struct bpf_perf_event_data, whose header would need the target's own asm/ptrace.h. */
struct sample_context {
    __u64 registers[JL_PT_REGS_WORDS];
    __u64 period;
};

enum {
    WORD = 8,
    PAGE = 4096,
    RANGES = 64,
    MAX_PAGES = 512,
    HOME_SPAN = JL_BPF_COPY_BYTES, /* a stack pointer this near the base is on that stack */
    MIN_HOME_BYTES = 16 << 10,
    BELOW_SAVED_POINTER = 256,
    WORDS_PER_SCAN = 16,
    RECENT_VALUES = 256,
    SEEN_VALUES = 1 << 14,
    CONTINUE = 0,
    BREAK = 1,
};

/* Loops keep their state here, where the verifier does not follow it from turn to turn. */
struct scratch {
    __u64 values[JL_PLAN_VALUE_COUNT];
    struct range {
        __u64 start, end;
    } ranges[RANGES];
    __u64 range_count, next_range, used, step;
    __u64 is_busy;             /* a uprobe's program can be interrupted or preempted */
    __u64 hits[JL_BPF_EVENTS]; /* of each tracepoint */
    __u64 scan_start, lowest_home_pointer, has_stack_end;
    __u64 notes_start, note_address, note_start, note_size; /* the last three of the last note */
    __u64 recent[RECENT_VALUES]; /* mixed with their sample's time, so never cleared */
    struct jl_bpf_sample sample;
    unsigned char bytes[JL_BPF_COPY_BYTES + JL_PLAN_MAX_NOTE + PAGE];
    __u64 seen[SEEN_VALUES];
};

MAP(scratches, BPF_MAP_TYPE_ARRAY, __u32, struct scratch, 1, 0); /* the recorder: one per CPU */
MAP(stacks, BPF_MAP_TYPE_ARRAY, __u32, struct jl_bpf_stacks, 1, BPF_F_MMAPABLE); /* the same */
MAP(plans, BPF_MAP_TYPE_HASH, __u32, struct jl_plan, 1024, BPF_F_NO_PREALLOC);
MAP(hints, BPF_MAP_TYPE_LRU_HASH, __u32, struct jl_bpf_hints, 4096, 0);
MAP(cgroup, BPF_MAP_TYPE_CGROUP_ARRAY, __u32, __u32, 1, 0);
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

struct work {
    struct scratch *scratch;
    const struct jl_plan *plan;
    const struct jl_bpf_hints *hints;
};

/* Keeps the compiler from rearranging a bounds check into a form that the verifier rejects. */
static __always_inline __u64 opaque(__u64 value)
{
    asm volatile("" : "+r"(value));
    return value;
}

/* Not every kernel's helper takes an address with a tag. */
static __always_inline long read_user(void *out, __u32 size, __u64 address)
{
    return bpf_probe_read_user(out, size, (void *)(address & ~ADDRESS_TAG));
}

static __always_inline __u64 load_word(__u64 address)
{
    __u64 word = 0;
    read_user(&word, sizeof word, address);
    return word;
}

static __always_inline void want(struct scratch *scratch, __u64 start, __u64 end)
{
    __u64 count = opaque(scratch->range_count);
    if (count >= RANGES || start < PAGE || start >= end)
        return;
    if (end - start > JL_BPF_COPY_BYTES)
        end = start + JL_BPF_COPY_BYTES;
    scratch->ranges[count] = (struct range){start, end};
    scratch->range_count = count + 1;
}

static __always_inline void take_note(struct scratch *scratch, __u64 address, __u64 size)
{
    __u64 used = opaque(scratch->used);
    scratch->note_size = 0;
    if (used > JL_BPF_COPY_BYTES || used - scratch->notes_start > JL_PLAN_MAX_NOTED_BYTES ||
        scratch->sample.note_count >= JL_PLAN_MAX_NOTES || address < PAGE ||
        size - 1 >= JL_PLAN_MAX_NOTE)
        return;
    size = (opaque(size - 1) & (JL_PLAN_MAX_NOTE - 1)) + 1;
    struct jl_bpf_note *note = (void *)(scratch->bytes + used);
    if (read_user(note + 1, size, address))
        return;
    *note = (struct jl_bpf_note){address, size};
    scratch->note_address = address;
    scratch->note_start = used + sizeof *note;
    scratch->note_size = size;
    scratch->used = scratch->note_start + ((size + WORD - 1) & -WORD);
    scratch->sample.note_count++;
}

static __always_inline __u64 pick_word(const struct scratch *scratch, __u64 offset)
{
    __u64 at = opaque(scratch->note_start + offset);
    if (offset + WORD > scratch->note_size || at > JL_BPF_COPY_BYTES + JL_PLAN_MAX_NOTE)
        return 0;
    return *(const __u64 *)(scratch->bytes + at);
}

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

VERIFIED_ONCE int mix_last_note(__u32 cpu, __u32 variable)
{
    struct scratch *scratch = bpf_map_lookup_elem(&scratches, &cpu);
    if (!scratch)
        return 0;
    __u64 *value = &scratch->values[variable % JL_PLAN_VALUE_COUNT];
    __u64 at = opaque(scratch->note_start), hash = mix(*value, scratch->note_address);
    if (at > JL_BPF_COPY_BYTES + sizeof(struct jl_bpf_note))
        return 0;
    const __u64 *words = (const __u64 *)(scratch->bytes + at);
    for (__u64 i = 0; i < JL_PLAN_MAX_MIXED_WORDS && i < scratch->note_size / WORD; i++)
        hash = mix(hash, words[i]);
    *value = hash;
    return 0;
}

/* A value that loses its slot to another only has its details copied again. */
static __always_inline bool replace_key(__u64 *keys, __u64 count, __u64 key)
{
    __u64 *slot = &keys[opaque(key) % count], before = *slot;
    *slot = key;
    return before == key;
}

static __always_inline bool was_seen(struct scratch *scratch, __u64 value)
{
    return replace_key(scratch->seen, SEEN_VALUES, mix(mix(0, scratch->sample.pid), value));
}

static __always_inline bool is_repeated(struct scratch *scratch, __u64 value)
{
    return replace_key(scratch->recent, RECENT_VALUES, mix(mix(0, scratch->sample.time), value));
}

static long run_plan_step(__u32 turn, struct work *work)
{
    struct scratch *scratch = work->scratch;
    __u64 position = opaque(scratch->step);
    if (!work->plan || position >= JL_PLAN_MAX_STEPS)
        return BREAK;
    struct jl_plan_step step = work->plan->steps[position];
    __u64 *value = &scratch->values[step.value % JL_PLAN_VALUE_COUNT];
    __u64 base = scratch->values[step.base % JL_PLAN_VALUE_COUNT], sum = base + step.offset;
    scratch->step = position + 1;
    switch (step.operation) {
    case JL_PLAN_SET:
        *value = sum;
        return CONTINUE;
    case JL_PLAN_ADD:
        *value += sum;
        return CONTINUE;
    case JL_PLAN_SUBTRACT:
        *value -= base * step.offset;
        return CONTINUE;
    case JL_PLAN_AND:
        *value = base & step.offset;
        return CONTINUE;
    case JL_PLAN_PICK:
        *value = pick_word(scratch, step.offset);
        return CONTINUE;
    case JL_PLAN_MIX:
        mix_last_note(scratch->sample.cpu, step.value);
        return CONTINUE;
    case JL_PLAN_NOTE:
        take_note(scratch, sum, *value + step.size);
        return CONTINUE;
    case JL_PLAN_LOAD:
        *value = sum < PAGE ? 0 : load_word(sum);
        return CONTINUE;
    case JL_PLAN_COPY:
        want(scratch, *value, sum);
        return CONTINUE;
    case JL_PLAN_END_STACK:
        if (sum - scratch->ranges[0].start <= JL_BPF_COPY_BYTES) {
            scratch->ranges[0].end = sum;
            scratch->has_stack_end = true;
        }
        return CONTINUE;
    case JL_PLAN_JUMP_IF_BELOW:
        if (*value < sum)
            scratch->step = step.next;
        return CONTINUE;
    case JL_PLAN_JUMP_IF_EQUAL:
        if (*value == sum)
            scratch->step = step.next;
        return CONTINUE;
    case JL_PLAN_JUMP_IF_SEEN:
        if (was_seen(scratch, *value))
            scratch->step = step.next;
        return CONTINUE;
    case JL_PLAN_JUMP_IF_REPEATED:
        if (is_repeated(scratch, *value))
            scratch->step = step.next;
        return CONTINUE;
    default:
        return BREAK;
    }
}

/* A child runs its parent's program until it calls exec, and may be sampled before it has a plan.
 */
static __always_inline const struct jl_plan *find_plan(__u32 pid)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    const struct jl_plan *plan = bpf_map_lookup_elem(&plans, &pid);
    if (plan || BPF_CORE_READ(task, self_exec_id) != BPF_CORE_READ(task, parent_exec_id))
        return plan;
    pid = target_pid_of((__u64)BPF_CORE_READ(task, real_parent));
    return bpf_map_lookup_elem(&plans, &pid);
}

VERIFIED_ONCE int run_plan(__u32 cpu, __u32 is_before_stack)
{
    struct scratch *scratch = bpf_map_lookup_elem(&scratches, &cpu);
    if (!scratch)
        return 0;
    struct work work = {scratch, find_plan(scratch->sample.pid)};
    if (!work.plan || !work.plan->can_end_stack != !is_before_stack)
        return 0;
    scratch->step = scratch->note_size = 0;
    scratch->notes_start = scratch->used;
    scratch->sample.pieces_before_notes = scratch->sample.piece_count;
    return bpf_loop(JL_PLAN_MAX_STEPS_RUN, run_plan_step, &work, 0);
}

static long want_window(__u32 turn, struct work *work)
{
    __u64 position = opaque(turn);
    if (!work->hints || position >= JL_BPF_WINDOWS)
        return BREAK;
    struct jl_bpf_window window = work->hints->windows[position];
    __u64 start = window.is_slot ? load_word(window.address) - BELOW_SAVED_POINTER : window.address;
    want(work->scratch, start, start + window.size);
    return CONTINUE;
}

/* Cuts off the start of the next range where an earlier piece has it already. */
static long trim_range(__u32 turn, struct work *work)
{
    struct scratch *scratch = work->scratch;
    const struct jl_bpf_piece *piece = &scratch->sample.pieces[opaque(turn) % JL_BPF_PIECES];
    struct range *range = &scratch->ranges[scratch->next_range % RANGES];
    if (range->start - piece->address < piece->size)
        range->start = piece->address + piece->size;
    return CONTINUE;
}

static __always_inline bool add_to_pieces(struct jl_bpf_sample *sample, __u64 address, __u64 size)
{
    __u64 count = opaque(sample->piece_count);
    struct jl_bpf_piece *last = &sample->pieces[opaque(count - 1) % JL_BPF_PIECES];
    bool follows_notes = sample->note_count && count == sample->pieces_before_notes;
    if (count > (sample->lent_size != 0) && !follows_notes &&
        last->address + last->size == address) {
        last->size += size;
        return true;
    }
    if (count >= JL_BPF_PIECES)
        return false;
    sample->pieces[count] = (struct jl_bpf_piece){address, size};
    sample->piece_count = count + 1;
    return true;
}

static long copy_page(__u32 turn, struct work *work)
{
    struct scratch *scratch = work->scratch;
    if (scratch->next_range >= scratch->range_count)
        return BREAK;
    if (scratch->next_range)
        bpf_loop(scratch->sample.piece_count, trim_range, work, 0);
    struct range *range = &scratch->ranges[scratch->next_range % RANGES];
    __u64 start = range->start, end = (start | (PAGE - 1)) + 1;
    if (end >= range->end) {
        end = range->end;
        scratch->next_range++;
    }
    range->start = end;
    __u64 size = opaque(end - start), used = opaque(scratch->used);
    if (used > JL_BPF_COPY_BYTES)
        return BREAK;
    if (size > PAGE || !size)
        return CONTINUE;
    /* Older verifiers do not carry that check over to a copy of the register, but see a mask. */
    size = (opaque(size - 1) & (PAGE - 1)) + 1;
    if (read_user(scratch->bytes + used, size, start))
        return CONTINUE;
    if (!add_to_pieces(&scratch->sample, start, size))
        return BREAK;
    scratch->used = used + size;
    return CONTINUE;
}

VERIFIED_ONCE int copy_wanted_ranges(__u32 cpu)
{
    struct work work = {bpf_map_lookup_elem(&scratches, &cpu)};
    return work.scratch ? bpf_loop(MAX_PAGES, copy_page, &work, 0) : 0;
}

static __always_inline void note_home_pointers(struct scratch *scratch, const __u64 *words)
{
    __u64 floor = scratch->values[JL_PLAN_STACK_BASE] - HOME_SPAN;
    __u64 lowest = scratch->lowest_home_pointer - floor;
#pragma unroll
    for (int i = 0; i < WORDS_PER_SCAN; i++) {
        /* The unsigned minimum with no branch, which the verifier would follow both ways. */
        __u64 height = words[i] - floor, change = height - lowest;
        lowest += change & (__u64)((__s64)opaque(change & ~height) >> 63);
    }
    scratch->lowest_home_pointer = floor + lowest;
}

static long scan_copied_words(__u32 turn, struct work *work)
{
    struct scratch *scratch = work->scratch;
    __u64 at = opaque(scratch->scan_start + (__u64)turn * WORDS_PER_SCAN * WORD);
    if (at > JL_BPF_COPY_BYTES || at >= scratch->used)
        return BREAK;
    note_home_pointers(scratch, (const __u64 *)(scratch->bytes + at));
    return CONTINUE;
}

static long scan_registers(__u32 turn, struct work *work)
{
    note_home_pointers(work->scratch, work->scratch->values + opaque(turn) % 2 * WORDS_PER_SCAN);
    return CONTINUE;
}

/*
 * The thread has left its own stack, for a signal stack, a coroutine or a buffer. Whatever will
 * take it back holds a pointer to that stack, in a register or in a frame on this one.
 */
static __always_inline void want_home_stack(struct work *work)
{
    struct scratch *scratch = work->scratch;
    __u64 base = scratch->values[JL_PLAN_STACK_BASE];
    scratch->lowest_home_pointer = base - MIN_HOME_BYTES;
    bpf_loop(2, scan_registers, work, 0);
    bpf_loop(JL_BPF_USUAL_REACH / WORD / WORDS_PER_SCAN, scan_copied_words, work, 0);
    want(scratch, (scratch->lowest_home_pointer - BELOW_SAVED_POINTER) & -WORD, base);
}

/* glibc and musl put a thread's control block just above its stack. */
static __always_inline void note_thread(struct scratch *scratch, struct task_struct *task,
                                        struct mm_struct *mm)
{
    __u64 thread_pointer = BPF_CORE_READ(task, THREAD_POINTER);
    __u64 base = scratch->sample.tid == scratch->sample.pid
                     ? BPF_CORE_READ(mm, start_stack) + 4 * WORD
                     : thread_pointer;
    bpf_probe_read_kernel(scratch->values, sizeof scratch->sample.registers,
                          scratch->sample.registers);
    scratch->values[JL_PLAN_THREAD_POINTER] = scratch->sample.thread_pointer = thread_pointer;
    scratch->values[JL_PLAN_STACK_BASE] = base;
}

/* Takes the first range, unless it is large, lacks a page, or a busy recorder leaves no room. */
VERIFIED_ONCE int lend_stack(__u32 cpu)
{
    struct scratch *scratch = bpf_map_lookup_elem(&scratches, &cpu);
    struct jl_bpf_stacks *ring = bpf_map_lookup_elem(&stacks, &cpu);
    if (!scratch || !ring)
        return false;
    __u64 start = scratch->ranges[0].start, size = (scratch->ranges[0].end - start) & -WORD;
    if (size - 1 >= JL_BPF_MAX_LENT_STACK)
        return false;
    struct jl_bpf_sample *sample = &scratch->sample;
    size = (opaque(size - 1) & (JL_BPF_MAX_LENT_STACK - 1)) + 1;
    if (sample->stacks_end + size - ring->released > JL_BPF_STACK_RING ||
        read_user(ring->bytes + opaque(sample->stacks_end) % JL_BPF_STACK_RING, size, start))
        return false;
    sample->pieces[0] = (struct jl_bpf_piece){start, size};
    sample->piece_count = 1;
    sample->lent_size = size;
    sample->stacks_end += size;
    scratch->next_range = 1;
    return true;
}

static __always_inline void copy_user_memory(struct scratch *scratch)
{
    struct work work = {scratch, NULL, bpf_map_lookup_elem(&hints, &scratch->sample.tid)};
    __u64 sp = scratch->values[JL_PT_REGS_SP], base = scratch->values[JL_PLAN_STACK_BASE];
    __u64 reach = work.hints ? work.hints->reach : JL_BPF_USUAL_REACH;
    scratch->range_count = scratch->next_range = scratch->has_stack_end = 0;
    want(scratch, (sp - JL_RED_ZONE) & -WORD, base - sp <= HOME_SPAN ? base : (sp + reach) & -WORD);
    run_plan(scratch->sample.cpu, true);
    scratch->has_stack_end |= base - sp <= HOME_SPAN;
    if (scratch->has_stack_end && scratch->range_count)
        lend_stack(scratch->sample.cpu);
    scratch->scan_start = scratch->used;
    copy_wanted_ranges(scratch->sample.cpu);
    if (!scratch->has_stack_end)
        want_home_stack(&work);
    run_plan(scratch->sample.cpu, false);
    bpf_loop(JL_BPF_WINDOWS, want_window, &work, 0);
    copy_wanted_ranges(scratch->sample.cpu);
}

static __always_inline void send(struct scratch *scratch, struct jl_bpf_state *shared)
{
    __u64 used = opaque(scratch->used);
    if (used > sizeof scratch->bytes)
        return;
    /* The recorder comes by regularly, so it is woken only when the ring is filling. */
    __u64 wake = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) > shared->wake_bytes
                     ? BPF_RB_FORCE_WAKEUP
                     : BPF_RB_NO_WAKEUP;
    if (bpf_ringbuf_output(&samples, &scratch->sample, sizeof scratch->sample + used, wake)) {
        __sync_fetch_and_add(&shared->lost, 1);
        scratch->sample.stacks_end -= scratch->sample.lent_size;
    }
}

static __always_inline void fill_sample(void *context, struct scratch *scratch)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct jl_bpf_sample *sample = &scratch->sample;
    sample->time = bpf_ktime_get_ns();
    sample->thread_pointer = sample->piece_count = sample->note_count = sample->lent_size = 0;
    long size = bpf_get_stack(context, scratch->bytes, JL_BPF_KERNEL_FRAMES * WORD, 0);
    scratch->used = size > 0 ? size : 0;
    sample->kernel_frame_count = scratch->used / WORD;

    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    unsigned flags = BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_EXITING);
    sample->is_exiting = flags == PF_EXITING;
    if (mm && !flags) {
        bpf_probe_read_kernel(sample->registers, JL_PT_REGS_WORDS * WORD,
                              (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
        note_thread(scratch, task, mm);
        copy_user_memory(scratch);
    } else {
        __builtin_memset(sample->registers, 0, sizeof sample->registers);
    }
}

/* A weight of 0 is for a tracepoint, whose program runs at every hit and must count them itself. */
static __always_inline void take_sample(void *context, __u64 weight)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    __u32 pid = target_pid_of((__u64)task), cpu = bpf_get_smp_processor_id();
    struct jl_bpf_state *shared = shared_state();
    struct scratch *scratch = bpf_map_lookup_elem(&scratches, &cpu);
    if (!pid || !shared || !scratch || drop_if_untracked(shared, task, pid))
        return;
    __u64 cookie = bpf_get_attach_cookie(context), event = opaque(cookie) % JL_BPF_EVENTS;
    if (!weight) {
        weight = cookie / JL_BPF_EVENTS;
        if ((__sync_fetch_and_add(&scratch->hits[event], 1) + 1) % weight)
            return;
    }
    __u32 tid = tid_of((__u64)task);
    if (!tid)
        return;
    if (__sync_fetch_and_or(&scratch->is_busy, 1)) {
        __sync_fetch_and_add(&shared->lost, 1);
        return;
    }
    struct jl_bpf_sample *sample = &scratch->sample;
    sample->pid = pid;
    sample->tid = tid;
    sample->cpu = cpu;
    sample->event = event;
    sample->weight = weight;
    fill_sample(context, scratch);
    send(scratch, shared);
    scratch->is_busy = 0;
}

SEC("perf_event")
int sample_counter(struct sample_context *context)
{
    take_sample(context, context->period ? context->period : 1);
    return 0; /* no ordinary sample */
}

/* It runs for every task that passes there, whichever ones our perf events watch. */
static __always_inline int sample_hit(void *context)
{
    const struct jl_bpf_state *shared = shared_state();
    if (shared && (!shared->has_cgroup || bpf_current_task_under_cgroup(&cgroup, 0) == 1))
        take_sample(context, 0);
    return 1; /* 0 would hide the hit from every other user of perf events */
}

SEC("tracepoint")
int sample_tracepoint(void *context)
{
    return sample_hit(context);
}

SEC("kprobe")
int sample_probe(void *context)
{
    return sample_hit(context);
}
