/* An FDE joined with its CIE: what cfi.c finds and cfi_rows.c runs. */
#ifndef JL_UNWIND_CFI_ENTRY_H
#define JL_UNWIND_CFI_ENTRY_H

#include "base/cursor.h"
#include "unwind/cfi.h"

/* Both cursors are over the whole section up to the entry's end, so positions are offsets in it. */
struct jl_cfi_entry {
    uint64_t start, end;
    uint64_t code_alignment, return_column;
    int64_t data_alignment;
    uint8_t pointer_encoding;
    bool has_augmentation_data, is_signal_frame;
    struct jl_cursor initial_instructions, instructions;
};

bool jl_cfi_read_entry(const struct jl_cfi *cfi, size_t offset, struct jl_cfi_entry *entry);

/* Reads an encoded pointer from a cursor whose first byte lies at section_address. */
bool jl_cfi_take_pointer(struct jl_cursor *cursor, uint8_t encoding, uint64_t section_address,
                         uint64_t *out);

#endif
