/* Locations in the kernel. */
#ifndef JL_SYMBOLIZE_KERNEL_H
#define JL_SYMBOLIZE_KERNEL_H

#include "symbolize/period.h"
#include "target/binary_file.h"

struct jl_kernel *jl_kernel_create(const struct jl_period *period,
                                   const struct jl_binary_options *options); /* borrows both */
void jl_kernel_destroy(struct jl_kernel *kernel);

void jl_kernel_map(struct jl_kernel *kernel, const struct jl_mapping_event *mapping);
void jl_kernel_add_symbol(struct jl_kernel *kernel, const struct jl_event *event);

/* A new location stays empty while kallsyms is read. Name them before the profile is looked at. */
uint32_t jl_kernel_location(struct jl_kernel *kernel, uint64_t address);
void jl_kernel_name_locations(struct jl_kernel *kernel);
bool jl_kernel_is_loading(const struct jl_kernel *kernel); /* naming would wait */
void jl_kernel_forget_rows(struct jl_kernel *kernel);

#endif
