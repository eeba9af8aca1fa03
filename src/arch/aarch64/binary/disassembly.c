/* Capstone is loaded on first use: relocating its tables would slow every start. */
#include "arch/aarch64/binary/disassembly.h"

#include <capstone/capstone.h>
#include <pthread.h>
#include <stdio.h>

#include "base/cursor.h"
#include "support/plugin.h"

#define TEXT_OF(number) #number
#define LIBRARY_OF(major) "libcapstone.so." TEXT_OF(major)

static struct {
    __typeof__(cs_open) *open;
    __typeof__(cs_close) *close;
    __typeof__(cs_disasm) *disassemble;
    __typeof__(cs_free) *free;
    bool is_loaded;
} capstone;

static void load_capstone(void)
{
    void *library = dlopen(LIBRARY_OF(CS_API_MAJOR), RTLD_LAZY);
    capstone.is_loaded = library && jl_load_function(library, "cs_open", &capstone.open) &&
                         jl_load_function(library, "cs_close", &capstone.close) &&
                         jl_load_function(library, "cs_disasm", &capstone.disassemble) &&
                         jl_load_function(library, "cs_free", &capstone.free);
}

static void spell(struct jl_piece code, struct jl_instruction_text *out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    csh handle;
    cs_insn *found;
    pthread_once(&once, load_capstone);
    if (!capstone.is_loaded || capstone.open(CS_ARCH_ARM64, CS_MODE_ARM, &handle) != CS_ERR_OK)
        return;
    if (capstone.disassemble(handle, code.bytes, out->size, code.address, 1, &found)) {
        snprintf(out->text, sizeof out->text, "%s%s%s", found->mnemonic,
                 found->op_str[0] ? " " : "", found->op_str);
        capstone.free(found, 1);
    }
    capstone.close(&handle);
}

static bool find_target(uint32_t word, uint64_t address, uint64_t *target)
{
    static const struct {
        uint32_t mask, value;
        unsigned shift, bits;
    } branches[] = {
        {0x7c000000, 0x14000000, 0, 26}, /* b, bl */
        {0xff000000, 0x54000000, 5, 19}, /* b.cond */
        {0x7e000000, 0x34000000, 5, 19}, /* cbz, cbnz */
        {0x7e000000, 0x36000000, 5, 14}, /* tbz, tbnz */
    };
    for (size_t i = 0; i < sizeof branches / sizeof *branches; i++) {
        if ((word & branches[i].mask) != branches[i].value)
            continue;
        uint64_t sign = UINT64_C(1) << (branches[i].bits - 1);
        uint64_t words = word >> branches[i].shift & (2 * sign - 1);
        *target = address + ((words ^ sign) - sign) * sizeof word;
        return true;
    }
    return false;
}

bool jl_arm_disassemble(struct jl_piece code, struct jl_instruction_text *out)
{
    struct jl_cursor cursor = jl_cursor_over(code.bytes, code.size);
    uint32_t word;
    if (!jl_take_u32(&cursor, &word))
        return false;
    *out = (struct jl_instruction_text){.size = sizeof word};
    snprintf(out->text, sizeof out->text, ".inst 0x%08x", word);
    spell(code, out);
    out->has_target = find_target(word, code.address, &out->target);
    return true;
}
