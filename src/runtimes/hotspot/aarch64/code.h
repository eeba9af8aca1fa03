/* Reading the JVM's AArch64 code. See struct jl_jvm_cpu for the contracts. */
#ifndef JL_RUNTIMES_HOTSPOT_AARCH64_CODE_H
#define JL_RUNTIMES_HOTSPOT_AARCH64_CODE_H

#include "arch/effect.h"
#include "runtimes/hotspot/cpu.h"

/* Both take what lies outside the blob for a trap. */
uint32_t jl_arm_blob_word(const struct jl_blob *blob, uint64_t address);
struct jl_effect jl_arm_blob_effect(const struct jl_blob *blob, uint64_t address);

/* mov xN, sp for one of the registers in which a caller's sp is handed to the interpreter. */
bool jl_arm_hands_over_sp(uint32_t word);
/* The register to which sp was handed on the way to an adapter's pc, or 0. */
unsigned jl_arm_find_handed_sp(const struct jl_blob *adapter, uint64_t pc);
/* Whether the interpreter has dropped its frame at a pc, or is in the middle of that. */
bool jl_arm_has_left_frame(const struct jl_blob *interpreter, uint64_t pc);

void jl_arm_java_examine_return(struct jl_jvm_site *site);
uint64_t jl_arm_java_next_pc(const struct jl_blob *blob, uint64_t pc, bool *is_jump);
void jl_arm_java_examine_method_entry(const struct jl_blob *blob, struct jl_method_entry *entry);

#endif
