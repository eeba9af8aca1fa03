#include "runtimes/hotspot/symbols.h"

#include "runtimes/peek.h"
#include "support/must.h"

enum {
    USUAL_SYMBOL_SIZE = 128,
    MAX_SYMBOL_SIZE = 2048
};

char *jl_jvm_symbol(const struct jl_jvm *jvm, uint64_t address)
{
    const struct jl_runtime_host *host = jl_jvm_host(jvm);
    unsigned char bytes[USUAL_SYMBOL_SIZE];
    struct jl_piece start = {address, sizeof bytes, bytes};
    if (!host->read(host->context, address, bytes, sizeof bytes))
        start.size = 0;
    size_t length =
        (size_t)(start.size ? jl_copy_field(&start, jl_jvm_layout(jvm)->symbol_length, 2)
                            : jl_peek_number(host, address + jl_jvm_layout(jvm)->symbol_length, 2));
    length = JL_MIN(length, MAX_SYMBOL_SIZE);
    char *text = jl_must_alloc(length + 1, 1);
    uint64_t body = address + jl_jvm_layout(jvm)->symbol_body;
    if (jl_piece_holds(&start, body, length))
        memcpy(text, bytes + (body - address), length);
    else if (!host->read(host->context, body, text, length))
        length = 0;
    /* The JVM's spelling of UTF-8 has no zero byte. */
    if (length && strlen(text) == length)
        return text;
    free(text);
    return NULL;
}

char *jl_jvm_pool_symbol(const struct jl_jvm *jvm, uint64_t pool, uint64_t index)
{
    uint64_t entry =
        index ? jl_peek_word(jl_jvm_host(jvm), pool + jl_jvm_layout(jvm)->pool_size + 8 * index)
              : 0;
    return entry ? jl_jvm_symbol(jvm, entry & ~UINT64_C(1)) : NULL;
}
