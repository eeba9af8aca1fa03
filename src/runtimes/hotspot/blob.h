/* A copy of one piece of the JVM's generated code, and the pcs in it that have been met. */
#ifndef JL_RUNTIMES_HOTSPOT_BLOB_H
#define JL_RUNTIMES_HOTSPOT_BLOB_H

#include "base/text.h"
#include "runtimes/hotspot/methods.h"

enum jl_blob_kind {
    JL_BLOB_COMPILED,
    JL_BLOB_WRAPPER, /* between compiled code and a native method */
    JL_BLOB_INTERPRETER,
    JL_BLOB_ADAPTER,  /* moves arguments, and jumps on */
    JL_BLOB_DISPATCH, /* only jumps on */
    JL_BLOB_STUB,
};

/* What tells a blob from a later one at its address. */
struct jl_blob_identity {
    uint64_t header, name, method;
    uint32_t size, compile_id;
};

/* A blob of the code cache or, where one holds many stubs, a single stub. */
struct jl_blob {
    struct jl_blob_identity identity;
    uint32_t serial;
    enum jl_blob_kind kind;
    char name[64];
    struct jl_range range;
    struct jl_piece code;    /* the bytes of that range, or empty */
    uint32_t frame_size;     /* in bytes, with the return address; 0 if not known */
    uint64_t frame_complete; /* the end of the prologue */
    struct jl_jvm_site *sites;
    struct jl_jvm_check check;
    uint64_t doubtful_until;
    bool is_in_use;

    /* Only for a method's code. */
    struct jl_java_method *method;
    uint64_t verified_entry, deopt_handlers[2];
    uint64_t stubs; /* the start of its trampolines and handlers, which come last; or 0 */
    uint32_t original_pc_slot, level;
    bool is_osr;
    struct jl_piece records, scopes, metadata;
};

/* A pc in the code cache, as a return address or as the place of an interruption. */
struct jl_jvm_site {
    struct jl_pc pc;
    struct jl_blob *blob;
    struct jl_jvm_site *next; /* in the blob */
    bool has_scope;           /* the compiler recorded a call that returns here */
    bool follows_call;
    bool is_return_barrier; /* it stands in for the frames that a virtual thread left in the heap */
    uint8_t pushed_size;    /* of arguments on top of the frame, at a call that has no scope */
    bool has_left_frame;    /* the interpreter calls from here after it has dropped its frame */
    bool has_whole_frame;   /* a step has found the frame built, with nothing on top of it */
    bool is_analysed;
    const struct jl_rule *analysed_rule; /* or NULL */
};

static inline bool jl_blob_holds_many_stubs(const struct jl_blob *blob)
{
    return jl_starts_with(blob->name, "StubRoutines");
}

static inline bool jl_blob_is_in_method_stubs(const struct jl_blob *blob, uint64_t address)
{
    return blob->stubs && address >= blob->stubs;
}

#endif
