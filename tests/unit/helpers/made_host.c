#include "helpers/made_host.h"

#include <inttypes.h>
#include <stdio.h>

#include "unit.h"

static size_t read_code(void *context, uint64_t address, void *out, size_t size)
{
    const struct made_host *made = context;
    if (address < MADE_NATIVE_CODE || address >= MADE_END)
        return 0;
    size = JL_MIN(size, MADE_END - address);
    memcpy(out, made->bytes + (address - MADE_NATIVE_CODE), size);
    return size;
}

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
    return !((struct made_host *)context)->is_unreadable &&
           read_code(context, address, out, size) == size;
}

static uint64_t find_symbol(void *context, const char *text)
{
    for (const struct made_name *name = ((struct made_host *)context)->names; name->text; name++)
        if (strcmp(name->text, text) == 0)
            return name->address;
    return 0;
}

/* The thread pointer is MADE_STACK. */
static bool find_thread_local(void *context, const char *text, int32_t *offset)
{
    uint64_t address = find_symbol(context, text);
    *offset = (int32_t)address - MADE_STACK;
    return address != 0;
}

static bool is_code(void *context, uint64_t address)
{
    (void)context;
    return address >= MADE_NATIVE_CODE && address < MADE_DATA;
}

static bool is_generated(void *context, uint64_t address)
{
    return is_code(context, address) && address >= MADE_GENERATED_CODE;
}

static const char *raw_name_at(void *context, uint64_t address, struct jl_range *code)
{
    for (const struct made_name *name = ((struct made_host *)context)->names; name->text; name++) {
        if (address - name->address < name->size) {
            *code = (struct jl_range){name->address, name->address + name->size};
            return name->text;
        }
    }
    return NULL;
}

static bool own_segment(void *context, size_t index, struct jl_piece *segment)
{
    *segment = (struct jl_piece){MADE_NATIVE_CODE, MADE_GENERATED_CODE - MADE_NATIVE_CODE,
                                 ((struct made_host *)context)->bytes};
    return index == 0;
}

static bool is_bare_code(void *context, uint64_t address)
{
    struct jl_range code;
    return is_code(context, address) && !is_generated(context, address) &&
           !raw_name_at(context, address, &code);
}

static bool read_initial(void *context, const char *name, void *out, size_t size)
{
    return read_code(context, find_symbol(context, name), out, size) == size;
}

static const char *binary_at(void *context, uint64_t address)
{
    return is_code(context, address) && !is_generated(context, address) ? "/made" : NULL;
}

static void warn(void *context, const char *text)
{
    (void)context;
    fail_msg("%s", text);
}

struct made_host *made_host_create(const struct jl_runtime *runtime, const struct made_name *names)
{
    struct made_host *made = jl_must_alloc(1, sizeof *made);
    made->host = (struct jl_runtime_host){made,
                                          jl_cpu_for(JL_ARCH_X86_64),
                                          read_memory,
                                          find_symbol,
                                          find_thread_local,
                                          is_code,
                                          is_generated,
                                          raw_name_at,
                                          read_code,
                                          warn,
                                          read_initial,
                                          binary_at,
                                          .look_time = 1,
                                          .own_segment = own_segment,
                                          .is_bare_code = is_bare_code};
    made->names = names;
    made->ops = runtime->ops;
    made->state = made->ops->attach ? made->ops->attach(&made->host) : &made->host;
    assert_non_null(made->state);
    return made;
}

void made_host_destroy(struct made_host *made)
{
    if (made->ops->detach)
        made->ops->detach(made->state);
    free(made);
}

void made_put(struct made_host *made, uint64_t address, const void *bytes, size_t size)
{
    assert_in_range(address, MADE_NATIVE_CODE, MADE_END - size);
    memcpy(made->bytes + (address - MADE_NATIVE_CODE), bytes, size);
}

static void tell_unwinding(struct made_host *made, struct jl_walk *walk, FILE *text)
{
    struct jl_runtime_output output = {0};
    enum jl_ending ending;
    bool is_done = made->ops->unwind(made->state, walk, &output, &ending);
    fputs(output.hides_native ? "as " : "", text);
    for (size_t i = 0; i < output.frames.count; i++)
        fprintf(text, "%" PRIx64 "; ", output.frames.items[i].position);
    JL_ARRAY_FREE(&output.frames);
    if (is_done && ending == JL_STEPPED)
        fprintf(text, "to %" PRIx64 " %" PRIx64 " %" PRIx64, walk->registers.pc.address,
                jl_walk_sp(walk), walk->registers.value[walk->cpu->fp]);
    else
        fputs(is_done ? jl_ending_name(ending) : "left to others", text);
}

const char *made_step(struct made_host *made, struct made_frame frame)
{
    static char outcome[256];
    struct jl_pc pc = {frame.pc, frame.callee != 0};
    if (!made->ops->owns(made->state, pc))
        return "not owned";
    struct jl_piece stack = {MADE_STACK, MADE_END - MADE_STACK,
                             made->bytes + (MADE_STACK - MADE_NATIVE_CODE)};
    struct jl_frame frames[2] = {{{frame.callee}}};
    frames[pc.is_return] = (struct jl_frame){pc, frame.sp};
    struct jl_walk walk = {.cpu = made->host.cpu,
                           .memory = &(struct jl_memory){&stack, 1},
                           .registers.pc = pc,
                           .frames = frames,
                           .count = 1 + (size_t)pc.is_return,
                           .capacity = JL_COUNT_OF(frames)};
    jl_register_set(&walk.registers, walk.cpu->sp, frame.sp);
    if (frame.fp != MADE_UNKNOWN)
        jl_register_set(&walk.registers, walk.cpu->fp, frame.fp);
    FILE *text = fmemopen(outcome, sizeof outcome, "w");
    assert_non_null(text);
    tell_unwinding(made, &walk, text);
    fclose(text);
    return outcome;
}
