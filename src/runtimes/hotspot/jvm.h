/*
 * What is known of one running JVM. Methods and code are copied when they are first met, so that
 * their names outlast them and the JVM. The JVM frees both and uses their addresses again, so a
 * copy is compared with the original whenever that may have happened.
 */
#ifndef JL_RUNTIMES_HOTSPOT_JVM_H
#define JL_RUNTIMES_HOTSPOT_JVM_H

#include "base/cursor.h"
#include "runtimes/hotspot/layout.h"

/* When a copy was last found to be true. */
struct jl_jvm_check {
    uint64_t look_time, sample_time;
};

struct jl_java_method {
    uint64_t address, bytecodes;
    uint32_t serial;
    uint32_t bytecode_size, max_stack;
    uint32_t first_line;
    char *name, *signature, *file; /* the file may be NULL */
    struct jl_piece lines;         /* as the JVM packs them */
    struct jl_jvm_check check;
    uint64_t doubtful_until;
    bool is_in_use;
};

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
    uint8_t pushed_size; /* of arguments on top of the frame, at a call that has no scope */
    bool is_analysed;
    const struct jl_rule *analysed_rule; /* or NULL */
};

struct jl_code_heap {
    struct jl_range range;
    uint64_t segment_map;
    unsigned segment_shift;
};

/* The interpreter's code for entering one kind of method. */
struct jl_method_entry {
    struct jl_range range;
    uint64_t takes_return_address, builds_frame; /* 0 if it makes no frame */
};

enum jl_jvm_state {
    JL_JVM_UNREAD,
    JL_JVM_READY,
    JL_JVM_REFUSED
};

struct jl_jvm {
    const struct jl_runtime_host *host;
    enum jl_jvm_state state;
    unsigned early_looks;
    struct jl_jvm_layout layout;
    uint32_t version;
    bool describes_all_code; /* its compilers record scopes between safepoints too */
    struct jl_code_heap heaps[4];
    size_t heap_count;
    uint64_t call_stub_return, stub_list, continuation_return_variable, continuation_return;
    JL_ARRAY(struct jl_method_entry) entries;

    uint64_t look_time;
    bool is_gone;
    uint64_t unloading_counter, unloaded_count;
    uint64_t unloading_time; /* no class has been unloaded since */

    uint32_t last_serial;
    struct jl_map methods, blobs, sites; /* the current ones, by address */
    struct jl_map methods_by_serial, blobs_by_serial;
    JL_ARRAY(struct jl_blob *) replaced_blobs; /* a step may still be using their sites */
    size_t copied_bytes;
    struct jl_rule_set rules;
    char *spelling; /* of the last description */
};

/* Codes that stand in tags, before the first serial. */
enum {
    JL_JVM_HEAP_GAP = 1,
    JL_JVM_UNKNOWN_METHOD,
    JL_JVM_LAST_FIXED_CODE = JL_JVM_UNKNOWN_METHOD
};

/* In a blob's tag, beside the offset of the pc. */
#define JL_JVM_RETURN_BIT (UINT32_C(1) << 31)

static inline struct jl_jvm_check jl_jvm_check_now(const struct jl_jvm *jvm)
{
    return (struct jl_jvm_check){jvm->look_time, jvm->host->sample_time};
}

/* For a new copy: an earlier sample may have been in a class that has since made room for it. */
static inline uint64_t jl_jvm_doubtful_until(const struct jl_jvm *jvm)
{
    return jvm->unloading_counter ? jvm->unloading_time : 0;
}

static inline uint64_t jl_jvm_tag(const struct jl_jvm *jvm, uint32_t serial, uint32_t place,
                                  uint64_t doubtful_until)
{
    return jl_frame_tag(serial, place) |
           (jvm->host->sample_time < doubtful_until ? JL_TAG_DOUBTFUL : 0);
}

static inline uint64_t jl_jvm_word(const struct jl_jvm *jvm, uint64_t address)
{
    return jl_jvm_number(jvm->host, address, 8);
}

/* jvm.c */

/* Catches up with the process. False if its frames cannot be read. */
bool jl_jvm_refresh(struct jl_jvm *jvm);
/* The piece is empty if the bytes cannot be read, or are too many to be real. */
struct jl_piece jl_jvm_copy(struct jl_jvm *jvm, uint64_t start, uint64_t end);
void jl_jvm_free_copy(struct jl_jvm *jvm, struct jl_piece *copy);
/* Takes a number in the JVM's UNSIGNED5 packing. */
bool jl_jvm_take_packed(const struct jl_jvm *jvm, struct jl_cursor *cursor, uint32_t *number);

/* methods.c */

/* NULL if there is no method there. is_suspect: do not rely on an earlier look. */
struct jl_java_method *jl_jvm_method(struct jl_jvm *jvm, uint64_t address, bool is_suspect);
struct jl_source_place jl_jvm_place(const struct jl_jvm *jvm, const struct jl_java_method *method,
                                    uint32_t bytecode_index);
void jl_jvm_sweep_methods(struct jl_jvm *jvm);

/* blobs.c */

const struct jl_code_heap *jl_jvm_heap_at(const struct jl_jvm *jvm, uint64_t address);
bool jl_jvm_holds_many_stubs(const struct jl_blob *blob);
/* NULL if there is no code there. The site lasts until the next refresh or sweep. */
struct jl_jvm_site *jl_jvm_site(struct jl_jvm *jvm, struct jl_pc pc);
/* Frees the sites of code that was replaced or, if too much is held, of all code. */
void jl_jvm_tidy_blobs(struct jl_jvm *jvm);
void jl_jvm_sweep_blobs(struct jl_jvm *jvm);

/* nmethods.c */

/* Fills in the part of a blob that only a method's code has. */
bool jl_jvm_read_nmethod(struct jl_jvm *jvm, struct jl_blob *blob, const struct jl_piece *header);
bool jl_jvm_has_scope_at(const struct jl_jvm *jvm, const struct jl_blob *blob, uint64_t address);
/* Fills in the places, which are the blob's method and those inlined at the pc, and is_approximate.
 */
void jl_jvm_describe_pc(struct jl_jvm *jvm, const struct jl_blob *blob, struct jl_pc pc,
                        struct jl_frame_description *description);

/* steps.c */

bool jl_jvm_step(void *reader, struct jl_walk *walk, enum jl_ending *ending);

#endif
