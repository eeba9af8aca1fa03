/*
 * One running JVM: its layout, its code heaps, and when it last unloaded a class. The JVM frees
 * methods and code and uses their addresses again, so whoever keeps a copy of either asks here
 * whether it must be compared with the original again.
 */
#ifndef JL_RUNTIMES_HOTSPOT_JVM_H
#define JL_RUNTIMES_HOTSPOT_JVM_H

#include "runtimes/hotspot/layout.h"

/* Borrows both. The versions are as in struct jl_jvm_cpu. */
struct jl_jvm *jl_jvm_create(const struct jl_runtime_host *host, const uint8_t *known_versions);
void jl_jvm_destroy(struct jl_jvm *jvm);

/* Catches up with the process, once for each look. False if its frames cannot be read. */
bool jl_jvm_refresh(struct jl_jvm *jvm);

/* Both last as long as the JVM. The first refresh that succeeds fills in the layout. */
const struct jl_runtime_host *jl_jvm_host(const struct jl_jvm *jvm);
const struct jl_jvm_layout *jl_jvm_layout(const struct jl_jvm *jvm);

bool jl_jvm_is_ready(const struct jl_jvm *jvm); /* a refresh has succeeded */
/* Whether it was refused, and no other way of stepping over its frames is safe either. */
bool jl_jvm_has_unknown_frames(const struct jl_jvm *jvm);
bool jl_jvm_is_gone(const struct jl_jvm *jvm);
/* Whether its compilers record scopes between safepoints too. */
bool jl_jvm_describes_all_code(const struct jl_jvm *jvm);

/* Addresses in the process. Each is 0 while it is not known. */
uint64_t jl_jvm_stub_list(const struct jl_jvm *jvm);
uint64_t jl_jvm_call_stub_return(const struct jl_jvm *jvm);
uint64_t jl_jvm_continuation_return(const struct jl_jvm *jvm);
/* For a JVM whose library lacks the symbol for it. */
void jl_jvm_learn_continuation_return(struct jl_jvm *jvm, uint64_t address);

bool jl_jvm_is_in_code_cache(const struct jl_jvm *jvm, uint64_t address);
/* The start of the code heap's block that holds an address, or 0. */
uint64_t jl_jvm_find_block(const struct jl_jvm *jvm, uint64_t address);

/* When a copy was last found to be true. */
struct jl_jvm_check {
    uint64_t look_time, sample_time;
};

struct jl_jvm_check jl_jvm_check_now(const struct jl_jvm *jvm);
bool jl_jvm_is_from_this_look(const struct jl_jvm *jvm, struct jl_jvm_check check);
bool jl_jvm_may_have_unloaded_since(const struct jl_jvm *jvm, struct jl_jvm_check check);
/* For a new copy: an earlier sample may have been in a class that has since made room for it. */
uint64_t jl_jvm_doubtful_until(const struct jl_jvm *jvm);

/* A tag is a raw frame in one word: the serial of its code, its position, and perhaps this doubt.
 */
#define JL_JVM_DOUBTFUL (UINT64_C(1) << 63)

static inline uint64_t jl_frame_tag(uint32_t code, uint32_t position)
{
    return (uint64_t)code << 32 | position;
}

/* Codes that stand in tags, before the first serial. */
enum {
    JL_JVM_HEAP_GAP = 1,
    JL_JVM_UNKNOWN_METHOD,
    JL_JVM_LAST_FIXED_CODE = JL_JVM_UNKNOWN_METHOD
};

/* Numbers a copy of a method or a blob, for its tags. */
uint32_t jl_jvm_next_serial(struct jl_jvm *jvm);
uint64_t jl_jvm_tag(const struct jl_jvm *jvm, uint32_t serial, uint32_t place,
                    uint64_t doubtful_until);

#endif
