/* Code coming, moving and going: keeps the registry and the outputs in step. */
#include "agent/agent.h"

enum {
    CODES_IN_A_REMOVAL_STEP = 64
};

static enum jitlens_status withdraw_codes(struct jitlens_agent *agent,
                                          struct jl_jit_code *const *codes, size_t count)
{
    enum jitlens_status status = JITLENS_OK;
    for (unsigned slot = 0; slot < JL_SLOT_COUNT; slot++) {
        const struct jl_output_slot *on = &agent->slots[slot];
        if (on->output && on->output->remove) {
            enum jitlens_status removed = on->output->remove(on->state, codes, count);
            status = removed ? removed : status;
        }
    }
    return status;
}

static enum jitlens_status forget_range(struct jitlens_agent *agent, uintptr_t start, uintptr_t end)
{
    enum jitlens_status status = JITLENS_OK;
    struct jl_jit_code *step[CODES_IN_A_REMOVAL_STEP], *code;
    size_t count;
    do {
        for (count = 0; count < JL_COUNT_OF(step); step[count++] = code) {
            code = jl_registry_from(&agent->registry, start);
            if (!code || jl_code_start(code) >= end)
                break;
            jl_registry_take_out(&agent->registry, code);
        }
        enum jitlens_status withdrawn = count ? withdraw_codes(agent, step, count) : JITLENS_OK;
        status = withdrawn ? withdrawn : status;
        for (size_t i = 0; i < count; i++)
            free(step[i]);
    } while (count == JL_COUNT_OF(step));
    return status;
}

/* Takes the copies over. Where two of them overlap, the earlier is announced and then removed. */
static enum jitlens_status admit_copies(struct jitlens_agent *agent,
                                        struct jl_jit_code *const *copies, size_t count)
{
    enum jitlens_status status = JITLENS_OK, step;
    size_t announced = 0;
    /* Clearing all the room first keeps a batch that replaces another in one piece. */
    for (size_t i = 0; i < count; i++) {
        step = forget_range(agent, jl_code_start(copies[i]), jl_code_end(copies[i]));
        status = step ? step : status;
    }
    for (size_t i = 0; i < count; i++) {
        uintptr_t start = jl_code_start(copies[i]), end = jl_code_end(copies[i]);
        const struct jl_jit_code *next = i ? jl_registry_from(&agent->registry, start) : NULL;
        if (next && jl_code_start(next) < end) {
            step = jl_agent_announce(agent, JL_ALL_SLOTS, copies + announced, i - announced);
            status = step ? step : status;
            step = forget_range(agent, start, end);
            status = step ? step : status;
            announced = i;
        }
        jl_registry_insert(&agent->registry, copies[i]);
    }
    step = jl_agent_announce(agent, JL_ALL_SLOTS, copies + announced, count - announced);
    return step ? step : status;
}

static enum jitlens_status remember_and_announce(struct jitlens_agent *agent,
                                                 struct jl_jit_code **codes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        codes[i] = jl_registry_copy(codes[i]);
        if (!codes[i]) {
            while (i > 0)
                free(codes[--i]);
            return jl_refuse_for_memory();
        }
    }
    return admit_copies(agent, codes, count);
}

JL_AROUND_SYSTEM_CALL enum jitlens_status
register_batch(struct jitlens_agent *agent, const struct jitlens_function *functions, size_t count)
{
    struct jl_batch *batch = &agent->batch;
    enum jitlens_status status = jl_batch_prepare(batch, functions, count, agent->needs);
    if (!status && agent->needs & JL_NEEDS_REGISTRY)
        status = remember_and_announce(agent, batch->codes.items, count);
    else if (!status)
        status = jl_agent_announce(agent, JL_ALL_SLOTS, batch->codes.items, count);
    jl_batch_finish(batch);
    return status;
}

/* For outputs that need nothing prepared, which is to say the map. */
JL_AROUND_SYSTEM_CALL enum jitlens_status
register_unprepared(struct jitlens_agent *agent, const struct jitlens_function *function)
{
    struct jl_jit_code code = {.function = function}, *codes = &code;
    enum jitlens_status status = jl_function_check(function);
    return status ? status : jl_agent_announce(agent, JL_ALL_SLOTS, &codes, 1);
}

JL_AROUND_SYSTEM_CALL enum jitlens_status
register_locked(struct jitlens_agent *agent, const struct jitlens_function *functions, size_t count)
{
    if (!agent->needs && count == 1 && functions && functions->struct_size == sizeof *functions)
        return register_unprepared(agent, functions);
    return register_batch(agent, functions, count);
}

enum jitlens_status jitlens_register(struct jitlens_agent *agent, const char *name,
                                     const void *code, size_t size)
{
    if (!agent)
        return jl_refuse_null_agent();
    if (!jl_agent_is_active(agent))
        return JITLENS_OK;
    jl_agents_lock();
    struct jitlens_function *function = &agent->undescribed;
    function->struct_size = sizeof *function;
    function->name = name;
    function->code = code;
    function->size = size;
    enum jitlens_status status = register_locked(agent, function, 1);
    jl_agents_unlock();
    return status;
}

enum jitlens_status jitlens_register_functions(struct jitlens_agent *agent,
                                               const struct jitlens_function *functions,
                                               size_t count)
{
    if (!agent)
        return jl_refuse_null_agent();
    if (!jl_agent_is_active(agent) || !count)
        return JITLENS_OK;
    jl_agents_lock();
    enum jitlens_status status = register_locked(agent, functions, count);
    jl_agents_unlock();
    return status;
}

static enum jitlens_status move_code(struct jitlens_agent *agent, const void *from, const void *to)
{
    struct jl_jit_code *code = jl_registry_from(&agent->registry, (uintptr_t)from);
    if (!code || code->function->code != from)
        return jl_refuse(JITLENS_NOT_FOUND, "no registered function begins at %p", from);

    struct jitlens_function moved = *code->function;
    moved.code = to;
    enum jitlens_status status = jl_function_check(&moved);
    if (!status && agent->needs & JL_NEEDS_BYTES)
        status = jl_function_check_readable(&moved);
    if (status)
        return status;

    jl_registry_take_out(&agent->registry, code);
    enum jitlens_status withdrawn = withdraw_codes(agent, &code, 1);
    memset(code->notes, 0, sizeof code->notes);
    jl_registry_place(code, to);
    status = admit_copies(agent, &code, 1);
    return status ? status : withdrawn;
}

enum jitlens_status jitlens_move(struct jitlens_agent *agent, const void *from, const void *to)
{
    if (!agent)
        return jl_refuse_null_agent();
    if (!(agent->settings.flags & (JITLENS_MOVABLE | JITLENS_REMEMBER)))
        return jl_refuse(JITLENS_INVALID, "moving needs an agent opened with JITLENS_MOVABLE");
    if (!jl_agent_is_active(agent))
        return JITLENS_OK;
    jl_agents_lock();
    enum jitlens_status status = move_code(agent, from, to);
    jl_agents_unlock();
    return status;
}

enum jitlens_status jitlens_unregister(struct jitlens_agent *agent, const void *code, size_t size)
{
    if (!agent)
        return jl_refuse_null_agent();
    if (!jl_agent_is_active(agent))
        return JITLENS_OK;
    uintptr_t start = (uintptr_t)code;
    if (!size || start > UINTPTR_MAX - size)
        return jl_refuse(JITLENS_INVALID, "cannot unregister %zu bytes at %p", size, code);
    jl_agents_lock();
    enum jitlens_status status = forget_range(agent, start, start + size);
    jl_agents_unlock();
    return status;
}
