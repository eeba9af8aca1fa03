#include "capture/bpf/hints.h"

#include "base/array.h"

enum {
    WORD = sizeof(uint64_t),
    LOWEST_ADDRESS = 64 << 10,
    WINDOW_BELOW = 2 << 10,
    WINDOW_ABOVE = 8 << 10,
    MAX_WINDOW = 128 << 10,
    MAX_REACH = JL_BPF_COPY_BYTES / 4 * 3,
    MAX_FRAME = 512, /* between a saved stack pointer and the first word that is read there */
};

/* The newest comes first, and the oldest falls off the end. */
static void put_first(struct jl_bpf_hints *hints, size_t from, struct jl_bpf_window window)
{
    memmove(hints->windows + 1, hints->windows, from * sizeof window);
    hints->windows[0] = window;
}

static bool extend_reach(struct jl_bpf_hints *hints, uint64_t distance)
{
    if (distance < hints->reach || hints->reach == MAX_REACH)
        return false;
    hints->reach = JL_MIN(2 * distance, (uint64_t)MAX_REACH) & -(uint64_t)WORD;
    return true;
}

static bool cover(struct jl_bpf_hints *hints, uint64_t missing)
{
    uint64_t start = missing - WINDOW_BELOW, end = missing + WINDOW_ABOVE;
    size_t at = 0;
    for (; at < JL_BPF_WINDOWS - 1; at++) {
        const struct jl_bpf_window *old = &hints->windows[at];
        uint64_t old_end = old->address + old->size;
        if (old->is_slot || end < old->address || start > old_end + old->size)
            continue;
        if (missing >= old->address && missing < old_end)
            return false; /* this sample is older than the window, or the page is absent */
        uint64_t low = JL_MIN(start, old->address);
        uint64_t high = missing < old_end ? old_end : end + old->size;
        if (high - low <= MAX_WINDOW) {
            start = low;
            end = high;
            break;
        }
    }
    put_first(hints, at, (struct jl_bpf_window){start, (uint32_t)(end - start)});
    return true;
}

/* The outermost such word is the likeliest to stay where it is. Returns 0 if there is none. */
static uint64_t find_slot(const struct jl_memory *memory, uint64_t missing)
{
    if (!memory->piece_count)
        return 0;
    const struct jl_piece *stack = memory->pieces;
    for (size_t at = stack->size / WORD; at-- > 0;) {
        uint64_t word;
        memcpy(&word, stack->bytes + at * WORD, WORD);
        if (missing - word < MAX_FRAME)
            return stack->address + at * WORD;
    }
    return 0;
}

/* A fixed window serves one stack. The slot that pointed to it serves those that come later too. */
static void follow_slot(struct jl_bpf_hints *hints, uint64_t slot)
{
    size_t at = 0;
    while (at < JL_BPF_WINDOWS - 1 &&
           !(hints->windows[at].is_slot && hints->windows[at].address == slot))
        at++;
    put_first(hints, at, (struct jl_bpf_window){slot, 2 * WINDOW_ABOVE, .is_slot = true});
}

bool jl_hints_learn(struct jl_bpf_hints *hints, const struct jl_sample_event *sample,
                    uint64_t missing)
{
    uint64_t sp = sample->registers.value[jl_cpu_for(JL_ARCH_HOST)->sp];
    if (missing < LOWEST_ADDRESS || missing >> 56)
        return false;
    if (!hints->reach)
        hints->reach = JL_BPF_USUAL_REACH;
    missing &= -(uint64_t)WORD;
    /* Near the end of the copy, the same stack goes on. Further away may be a neighbour. */
    if (missing - sp < JL_MIN(2 * hints->reach, (uint64_t)JL_BPF_COPY_BYTES))
        return extend_reach(hints, missing - sp);
    if (!cover(hints, missing))
        return false;
    uint64_t slot = find_slot(&sample->memory, missing);
    if (slot)
        follow_slot(hints, slot);
    return true;
}
