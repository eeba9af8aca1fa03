/* The size of a binary with split DWARF, the binary, and its .dwp. */
#include "base/cursor.h"
#include "fuzz.h"
#include "support/must.h"
#include "symbols/dwarf_index.h"

static struct jl_elf *elf_of(struct jl_cursor bytes)
{
    struct jl_error ignored;
    size_t size = jl_cursor_left(&bytes);
    return jl_elf_adopt((struct jl_file_bytes){jl_must_copy(jl_cursor_here(&bytes), size), size},
                        "/nowhere/image", &ignored);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jl_cursor rest = jl_cursor_over(data, size), first;
    uint32_t first_size;
    if (!jl_take_u32(&rest, &first_size) || !jl_take_part(&rest, first_size, &first))
        return 0;
    struct jl_elf *binary = elf_of(first), *package = elf_of(rest);
    struct jl_dwarf_index *index =
        binary && package ? jl_dwarf_index_create(binary, NULL, package) : NULL;
    for (uint64_t offset = 0; index && offset < 1024; offset += 8) {
        struct jl_source_frame frames[4];
        for (size_t i = jl_dwarf_index_find(index, binary->header.e_entry + offset, frames,
                                            JL_COUNT_OF(frames));
             i--;) {
            fuzz_read_text(frames[i].function);
            fuzz_read_text(frames[i].function_file);
            fuzz_read_text(frames[i].file);
        }
    }
    jl_dwarf_index_destroy(index);
    jl_elf_destroy(package);
    jl_elf_destroy(binary);
    return 0;
}
