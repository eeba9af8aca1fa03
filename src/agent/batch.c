#include "agent/batch.h"

#include "agent/output.h"
#include "base/os.h"

enum {
    LARGEST_IDLE_BATCH = 4096
};

static enum jitlens_status resize_functions(struct jl_batch *batch, const void *functions,
                                            size_t stride, size_t count)
{
    if (!JL_ARRAY_RESERVE(&batch->resized, count))
        return jl_refuse_for_memory();
    enum jitlens_status status = JITLENS_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = jl_function_take(&batch->resized.items[i], (const char *)functions + i * stride);
    return status;
}

/* Pages that have been found readable in this call. Neighbours mostly share theirs. */
struct readable_span {
    uintptr_t start, end;
};

JL_AROUND_SYSTEM_CALL enum jitlens_status check_readable_once(struct readable_span *span,
                                                              const struct jl_jit_code *code)
{
    if (jl_code_start(code) >= span->start && jl_code_end(code) - 1 <= span->end)
        return JITLENS_OK;
    *span = (struct readable_span){jl_code_start(code) & ~(uintptr_t)(JL_SMALLEST_PAGE - 1),
                                   (jl_code_end(code) - 1) | (JL_SMALLEST_PAGE - 1)};
    return jl_function_check_readable(code->function);
}

static enum jitlens_status prepare_details(struct jl_batch *batch, unsigned needs)
{
    struct readable_span span = {.start = UINTPTR_MAX};
    for (size_t i = 0; i < batch->codes.count; i++) {
        struct jl_jit_code *code = batch->codes.items[i];
        bool is_read = needs & JL_NEEDS_BYTES || jl_unwind_reads_code(code->function);
        enum jitlens_status status = is_read ? check_readable_once(&span, code) : JITLENS_OK;
        if (!status && needs & JL_NEEDS_UNWIND)
            status = jl_unwind_encode(&batch->encoder, code->function, &code->unwind);
        if (status)
            return status;
    }
    /* Only now has the encoder's buffer stopped moving. */
    for (size_t i = 0, offset = 0; i < batch->codes.count; i++) {
        struct jl_code_unwind *unwind = &batch->codes.items[i]->unwind;
        if (unwind->frames_size)
            unwind->bytes = batch->encoder.out.bytes + offset;
        offset += (size_t)unwind->frames_size + unwind->header_size;
    }
    return JITLENS_OK;
}

enum jitlens_status jl_batch_prepare(struct jl_batch *batch,
                                     const struct jitlens_function *functions, size_t count,
                                     unsigned needs)
{
    if (!functions)
        return jl_refuse(JITLENS_INVALID, "the array of functions is NULL");
    if (functions->struct_size != sizeof *functions) {
        enum jitlens_status status =
            resize_functions(batch, functions, functions->struct_size, count);
        if (status)
            return status;
        functions = batch->resized.items;
    }
    if (!JL_ARRAY_RESERVE(&batch->codes, count) || !JL_ARRAY_RESERVE(&batch->storage, count))
        return jl_refuse_for_memory();

    for (size_t i = 0; i < count; i++) {
        if (functions[i].struct_size != sizeof *functions)
            return jl_refuse(JITLENS_INVALID, "function %zu has another struct_size than the first",
                             i);
        enum jitlens_status status = jl_function_check(&functions[i]);
        if (status)
            return status;
        batch->storage.items[i] = (struct jl_jit_code){.function = &functions[i]};
        batch->codes.items[i] = &batch->storage.items[i];
    }
    batch->codes.count = count;
    return needs & (JL_NEEDS_BYTES | JL_NEEDS_UNWIND) ? prepare_details(batch, needs) : JITLENS_OK;
}

void jl_batch_finish(struct jl_batch *batch)
{
    batch->codes.count = 0;
    if (batch->codes.capacity > LARGEST_IDLE_BATCH)
        jl_batch_deinit(batch);
    else if (batch->encoder.is_used)
        jl_unwind_encoder_reset(&batch->encoder);
}

void jl_batch_deinit(struct jl_batch *batch)
{
    JL_ARRAY_FREE(&batch->codes);
    JL_ARRAY_FREE(&batch->storage);
    JL_ARRAY_FREE(&batch->resized);
    jl_unwind_encoder_deinit(&batch->encoder);
}
