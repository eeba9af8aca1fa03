/* Reads .eh_frame and .debug_frame into rules. Allocates nothing, so a signal handler may use it.
 */
#ifndef JL_UNWIND_CFI_H
#define JL_UNWIND_CFI_H

#include "unwind/rule.h"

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

/* Reads the FDE at an offset. False if what lies there is something else, or is damaged. */
bool jl_cfi_fde_at(const struct jl_cfi *cfi, size_t offset, struct jl_fde *fde);

/* Goes through the FDEs in file order, passing over damaged ones. Start with *position = 0. */
bool jl_cfi_next_fde(const struct jl_cfi *cfi, size_t *position, struct jl_fde *fde);

/* The header's sorted table. Its count is 0 if there is none that can be searched. */
size_t jl_cfi_header_count(const struct jl_cfi *cfi);
size_t jl_cfi_header_rank(const struct jl_cfi *cfi, uint64_t address); /* entries at or below it */
bool jl_cfi_header_fde(const struct jl_cfi *cfi, size_t entry, struct jl_fde *fde);

/* Where .eh_frame is, by its header. For those who have program headers but no section table. */
bool jl_cfi_frames_address(const struct jl_piece *header, uint64_t *address);

/*
 * Calls visit for each row of an FDE that overlaps [from, to), in order. Rows that cannot be
 * expressed, and all after a damaged instruction, are left out.
 */
typedef void jl_cfi_visitor(void *context, uint64_t start, uint64_t end,
                            const struct jl_rule *rule);
void jl_cfi_rows(const struct jl_cfi *cfi, const struct jl_fde *fde, uint64_t from, uint64_t to,
                 jl_cfi_visitor *visit, void *context);

/* One rule, with no table: through the header if there is one, else by reading every FDE. */
bool jl_cfi_rule_at(const struct jl_cfi *cfi, uint64_t address, struct jl_rule *rule);

#endif
