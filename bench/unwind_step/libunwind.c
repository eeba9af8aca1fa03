/* libunwind's remote interface, used as perf uses it, with its global cache on. */
#include <libunwind.h>

#include "arch/x86_64/registers.h"
#include "unwinders.h"

#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
                        unw_proc_info_t *info, int needs_unwind_info, void *argument);

enum {
    TABLE_IN_HEADER = 12,
    CACHE_ENTRIES = 1 << 14, /* as many as jitlens has; the default is 128 */
};

static int find_procedure(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info,
                          int needs_unwind_info, void *sample)
{
    const struct module *module = module_at(pc);
    if (!module)
        return -UNW_ENOINFO;
    uint64_t header = module->cfi.header.address + module->bias;
    unw_dyn_info_t table = {
        .start_ip = module->start,
        .end_ip = module->end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = header,
                  .table_data = header + TABLE_IN_HEADER,
                  .table_len = jl_cfi_header_count(&module->cfi)},
    };
    return search_unwind_table(space, pc, &table, info, needs_unwind_info, sample);
}

/* libunwind reads whole aligned words, which may reach past either end of a section. */
static bool read_piece(const struct jl_piece *piece, uint64_t address, unw_word_t *word)
{
    if (address + sizeof *word <= piece->address || address >= piece->address + piece->size)
        return false;
    memcpy(word, piece->bytes + (ptrdiff_t)(address - piece->address), sizeof *word);
    return true;
}

static int read_word(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int is_write,
                     void *sample)
{
    (void)space;
    (void)is_write;
    if (read_stack(sample, address, word))
        return 0;
    const struct module *module = module_at(address);
    *word = 0; /* for a personality routine's pointer, which is in data */
    if (module && !read_piece(&module->cfi.header, address - module->bias, word))
        read_piece(&module->cfi.frames, address - module->bias, word);
    return module ? 0 : -UNW_EINVAL;
}

static int read_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                         int is_write, void *sample)
{
    (void)space;
    (void)is_write;
    const struct jl_registers *registers = &((struct sample *)sample)->registers;
    *value = number == JL_X86_RIP ? registers->pc.address : registers->value[number];
    return 0;
}

static int no_dynamic_info(unw_addr_space_t space, unw_word_t *address, void *sample)
{
    (void)space;
    (void)address;
    (void)sample;
    return -UNW_ENOINFO;
}

static void keep_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *sample)
{
    (void)space;
    (void)info;
    (void)sample;
}

size_t unwind_with_libunwind(const struct sample *sample, uint64_t *addresses)
{
    static unw_accessors_t accessors = {find_procedure, keep_unwind_info, no_dynamic_info,
                                        read_word, read_register};
    static unw_addr_space_t space;
    if (!space) {
        space = unw_create_addr_space(&accessors, 0);
        unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
        unw_set_cache_size(space, CACHE_ENTRIES, 0);
    }
    unw_cursor_t cursor;
    size_t count = 0;
    if (unw_init_remote(&cursor, space, (void *)sample))
        return 0;
    do
        unw_get_reg(&cursor, UNW_REG_IP, &addresses[count++]);
    while (count < MAX_FRAMES && unw_step(&cursor) > 0);
    return count;
}
