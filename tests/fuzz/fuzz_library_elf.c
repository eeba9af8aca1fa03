/* The library's reader of ELF images, and the debugger's images that it makes of what it reads. */
#include "fuzz.h"
#include "jitlens.h"

static const char *keep_name(void *context, const char *symbol, size_t offset)
{
    (void)context;
    (void)offset;
    fuzz_read_text(symbol);
    return symbol;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jitlens_options options = {sizeof options, JITLENS_GDB, JITLENS_IGNORE_ENVIRONMENT};
    struct jitlens_agent *agent;
    FUZZ_CHECK(jitlens_open(&options, &agent) == JITLENS_OK);

    /* Its code is read where it lies in the image, and is not read where it is said to run. */
    struct jitlens_elf elf = {sizeof elf, data, size, .rename = keep_name};
    elf.flags = JITLENS_KEEPS_FRAME_POINTER;
    jitlens_register_elf(agent, &elf);
    elf.flags = JITLENS_FRAMELESS;
    elf.text = (const void *)0x400000;
    jitlens_register_elf(agent, &elf);
    jitlens_close(agent);
    return 0;
}
