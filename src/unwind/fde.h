/* Finds and reads the entries of .eh_frame and .debug_frame. Safe in a signal handler. */
#ifndef JL_UNWIND_FDE_H
#define JL_UNWIND_FDE_H

#include "arch/cpu.h"
#include "base/cursor.h"

/* Each piece's address is where it lies in the address space in which pcs are looked up. */
struct jl_cfi {
    const struct jl_cpu *cpu;
    struct jl_piece frames;
    struct jl_piece header; /* .eh_frame_hdr, or empty */
    bool is_debug_frame;
    enum jl_method method; /* what the rules are marked with */
};

struct jl_fde {
    uint64_t start, end; /* the code that it covers */
    size_t offset;       /* in frames */
};

/* Goes through the FDEs in file order, passing over damaged ones. Start with *position = 0. */
bool jl_cfi_next_fde(const struct jl_cfi *cfi, size_t *position, struct jl_fde *fde);

/* The header's sorted table. Its count is 0 if there is none that can be searched. */
size_t jl_cfi_header_count(const struct jl_cfi *cfi);
size_t jl_cfi_header_rank(const struct jl_cfi *cfi, uint64_t address); /* entries at or below it */
bool jl_cfi_header_fde(const struct jl_cfi *cfi, size_t entry, struct jl_fde *fde);

/* Where .eh_frame is, by its header. For those who have program headers but no section table. */
bool jl_cfi_frames_address(const struct jl_piece *header, uint64_t *address);

/* An FDE joined with its CIE. Both cursors are over the whole section up to the entry's end, so
 * positions are offsets in it. */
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
