#include "runtimes/ruby/frames.h"

#include "runtimes/ruby/iseq.h"
#include "runtimes/ruby/methods.h"

enum {
    WORD = 8,
    PC = 0,
    ISEQ = 16,
    ENVIRONMENT = 32,
    MAX_FRAME_SIZE = 64,
    MAX_FRAMES = 1 << 14,
    MAX_PLANNED_FRAMES = 1024, /* more would slow the program too much */
    KEY_FACTOR = 0x61c88647,
    MAX_NESTING = 256,
    POINTER_TAGS = 3
};

/* The words of an environment that end where a frame points. */
struct environment {
    uint64_t method, outer, flags;
};

enum {
    ENVIRONMENT_START = -2 * WORD,
    IS_LOCAL = 0x2,
    IS_ENTRY = 0x20,
    IS_FROM_BLOCK = 0x40, /* a method by define_method */
    HAS_METHOD = IS_LOCAL | IS_FROM_BLOCK,
    KIND_MASK = 0x7fff0001,
    METHOD = 0x11110001,
    BLOCK = 0x22220001,
    CLASS = 0x33330001,
    TOP = 0x44440001,
    C_METHOD = 0x55550001,
    C_BLOCK = 0x66660001,
    EVAL = 0x77770001,
    RESCUE = 0x78880001,
    DUMMY = 0x79990001
};

/* Sets a variable to the word that leads to the frame's method. */
static void plan_environments(struct jl_plan_builder *plan, uint8_t environment, uint8_t word)
{
    struct jl_plan_label each = jl_plan_new_label(plan), found = jl_plan_new_label(plan);
    jl_plan_bind(plan, each);
    jl_plan_note(plan, environment, ENVIRONMENT_START, sizeof(struct environment));
    jl_plan_pick(plan, word, offsetof(struct environment, flags));
    jl_plan_and(plan, word, word, HAS_METHOD);
    jl_plan_jump_if_below(plan, JL_PLAN_ZERO, word, 0, found);
    jl_plan_pick(plan, environment, offsetof(struct environment, outer));
    jl_plan_and(plan, environment, environment, ~(uint64_t)POINTER_TAGS);
    jl_plan_jump_if_below(plan, JL_PLAN_ZERO, environment, 0, each);
    jl_plan_bind(plan, found);
    jl_plan_pick(plan, word, offsetof(struct environment, method));
}

/* Reads take most of the time. A frame of old code that has been seen needs three. */
void jl_ruby_plan_frames(const struct jl_ruby_vm *vm, struct jl_plan_builder *plan)
{
    uint8_t frame = jl_plan_new_variable(plan), end = jl_plan_new_variable(plan);
    uint8_t iseq = jl_plan_new_variable(plan), key = jl_plan_new_variable(plan);
    uint8_t word = jl_plan_new_variable(plan);
    struct jl_plan_label each = jl_plan_new_label(plan), fits = jl_plan_new_label(plan);
    struct jl_plan_label done = jl_plan_new_label(plan);
    int64_t size = vm->layout->frame_size;
    jl_ruby_plan_context(vm, plan, frame, end, done);
    jl_plan_jump_if_below(plan, end, frame, MAX_PLANNED_FRAMES * size, fits);
    jl_plan_set(plan, end, frame, MAX_PLANNED_FRAMES * size);
    jl_plan_bind(plan, fits);

    jl_plan_bind(plan, each);
    jl_plan_jump_if_below(plan, end, frame, size, done);
    jl_plan_note(plan, frame, 0, (uint32_t)size);
    jl_plan_set(plan, frame, frame, size);
    jl_plan_pick(plan, iseq, ISEQ);
    jl_plan_pick(plan, key, ENVIRONMENT);
    plan_environments(plan, key, word);
    jl_plan_set(plan, key, iseq, 0);
    jl_plan_subtract(plan, key, word, KEY_FACTOR);
    jl_plan_jump_if_repeated(plan, key, each);
    struct jl_ruby_iseq_plan code = jl_ruby_plan_iseq(vm->layout, plan, iseq, key, each);
    jl_ruby_plan_method(vm->layout, plan, word);
    jl_ruby_plan_iseq_body(vm->layout, plan, code, each);
    jl_plan_bind(plan, done);
}

struct frame_reader {
    struct jl_ruby_vm *vm;
    const struct jl_memory *memory;
    struct jl_ruby_frames *frames;
    struct jl_memory window; /* only the notes of the frame in hand, since many searches fail */
    struct jl_sampled_memory sample;
    /* A rescue or ensure clause, which is shown as a part of its method. */
    struct jl_ruby_frame clause;
    bool has_clause;
};

static bool read_environment(struct frame_reader *reader, uint64_t address,
                             struct environment *environment)
{
    return jl_sampled_read(&reader->sample, address + (uint64_t)ENVIRONMENT_START, environment,
                           sizeof *environment);
}

/* A block belongs to the method in which it was written. */
static const struct jl_ruby_method *find_method(struct frame_reader *reader,
                                                const struct jl_ruby_iseq *iseq,
                                                struct environment environment, bool *is_unknown)
{
    *is_unknown = true;
    for (unsigned depth = 0; !(environment.flags & HAS_METHOD); depth++)
        if (depth == MAX_NESTING ||
            !read_environment(reader, environment.outer & ~(uint64_t)POINTER_TAGS, &environment))
            return NULL;
    const struct jl_ruby_method *method =
        iseq->is_old && reader->memory->read
            ? jl_ruby_recall_method(reader->vm, iseq, environment.method)
            : NULL;
    *is_unknown = false;
    if (!method)
        method =
            jl_ruby_find_method(reader->vm, &reader->sample, iseq, environment.method, is_unknown);
    return method && !method->base.function &&
                   method->is_from_block == !!(environment.flags & IS_FROM_BLOCK)
               ? method
               : NULL;
}

/* As in Ruby's own backtraces from 3.4: "Foo#bar", and "block (2 levels) in Foo#bar". */
static char *qualified_name(const char *label, const struct jl_ruby_method *method, bool is_unknown,
                            bool is_its_body)
{
    const char *separator = strstr(label, " in ");
    const char *base = separator ? separator + strlen(" in ") : label;
    int start_length = (int)(base - label);
    if (method && method->is_from_block)
        return jl_must_format("%s%s", is_its_body || !separator ? "" : "block in ", method->name);
    bool is_in_method = !(base[0] == '<' && strlen(base) > strlen("<=>"));
    const char *prefix = method ? method->name : is_unknown ? "[unknown class]#" : "";
    return jl_must_format("%.*s%s%s", start_length, label, is_in_method ? prefix : "", base);
}

static const struct jl_script_function *function_of(struct frame_reader *reader,
                                                    struct jl_ruby_iseq *iseq,
                                                    const struct jl_ruby_method *method,
                                                    bool is_unknown, bool is_its_body)
{
    uint64_t name_hash = method ? method->name_hash + is_its_body : is_unknown;
    if (iseq->base.function && (is_unknown || name_hash == iseq->name_hash))
        return iseq->base.function;
    char *name = qualified_name(iseq->label, method, is_unknown, is_its_body);
    iseq->base.function =
        jl_script_cache_function(&reader->vm->cache, name, iseq->path, iseq->first_line);
    iseq->name_hash = name_hash;
    free(name);
    return iseq->base.function;
}

static struct jl_ruby_frame c_method_frame(struct frame_reader *reader,
                                           const struct environment *environment)
{
    bool is_unknown;
    const struct jl_ruby_method *method =
        jl_ruby_find_method(reader->vm, &reader->sample, NULL, environment->method, &is_unknown);
    if (!method)
        return (struct jl_ruby_frame){.is_c_method = true};
    return (struct jl_ruby_frame){{method->base.function, .tier = JL_TIER_NATIVE},
                                  .is_c_method = true,
                                  .is_code_nameless = method->is_code_nameless,
                                  .code = method->code};
}

/* Compiled code saves its pc only before calls, so that of the top frame may be anything. */
static struct jl_ruby_frame ruby_frame(struct frame_reader *reader, const unsigned char *fields,
                                       const struct environment *environment)
{
    struct jl_ruby_frames *frames = reader->frames;
    struct jl_ruby_frame frame = {
        {.tier = JL_TIER_INTERPRETED},
        .is_entry = environment->flags & IS_ENTRY,
        .began_compiled = jl_word_in(fields, reader->vm->layout->frame_size - WORD) != 0};
    uint64_t pc = jl_word_in(fields, PC), address = jl_word_in(fields, ISEQ);
    bool is_unknown, is_top = !frames->list.count && !reader->has_clause;
    struct jl_ruby_iseq *iseq = jl_ruby_find_iseq(reader->vm, &reader->sample, address, pc);
    if (!iseq || (!is_top && !jl_ruby_iseq_holds(iseq, pc)))
        return frame;
    const struct jl_ruby_method *method = find_method(reader, iseq, *environment, &is_unknown);
    if (is_top) {
        frames->top_iseq = address;
        frames->top_pc = pc;
    }
    frames->bytecode = iseq->bytecode.start;
    frame.script.function =
        function_of(reader, iseq, method, is_unknown, environment->flags & IS_FROM_BLOCK);
    frame.script.line = jl_ruby_line_at(iseq, pc == iseq->bytecode.start ? pc : pc - WORD);
    return frame;
}

static void add_frame(struct frame_reader *reader, struct jl_ruby_frame frame)
{
    if (reader->has_clause && !frame.is_c_method) {
        frame.script.line = reader->clause.script.line;
        frame.began_compiled = reader->clause.began_compiled;
    }
    reader->has_clause = false;
    JL_PUSH(&reader->frames->list, frame);
}

static void move_window(struct frame_reader *reader, uint64_t address)
{
    const struct jl_memory *memory = reader->memory;
    uint32_t size = reader->vm->layout->frame_size;
    if (!memory->note_count)
        return;
    const struct jl_piece *first = reader->window.notes, *end = memory->notes + memory->note_count;
    while (first < end && (first->address != address || first->size != size))
        first++;
    const struct jl_piece *next = first;
    while (next < end && (next->address != address + size || next->size != size))
        next++;
    reader->window = (struct jl_memory){.notes = first, .note_count = (size_t)(next - first)};
    reader->sample.next_note = 0;
}

/* Returns false for what is no frame, or is not in the sample. */
static bool take_frame(struct frame_reader *reader, uint64_t address)
{
    unsigned char fields[MAX_FRAME_SIZE];
    struct environment environment;
    move_window(reader, address);
    if (!jl_sampled_read(&reader->sample, address, fields, reader->vm->layout->frame_size) ||
        !read_environment(reader, jl_word_in(fields, ENVIRONMENT), &environment))
        return false;
    switch (environment.flags & KIND_MASK) {
    case C_METHOD:
        add_frame(reader, c_method_frame(reader, &environment));
        return true;
    case RESCUE:
        if (!reader->has_clause)
            reader->clause = ruby_frame(reader, fields, &environment);
        reader->has_clause = true;
        return true;
    case TOP: /* with no pc it is around an extension's initialisation */
        if (jl_word_in(fields, PC))
            add_frame(reader, ruby_frame(reader, fields, &environment));
        return true;
    case METHOD:
    case BLOCK:
    case CLASS:
    case EVAL:
        add_frame(reader, ruby_frame(reader, fields, &environment));
        return true;
    case C_BLOCK:
    case DUMMY:
        return true;
    default:
        return false;
    }
}

void jl_ruby_read_frames(struct jl_ruby_vm *vm, const struct jl_memory *memory,
                         const struct jl_ruby_context *context, struct jl_ruby_frames *frames)
{
    struct frame_reader reader = {vm, memory, frames, *memory, {&reader.window}};
    uint64_t address = context->frames.start, size = vm->layout->frame_size;
    frames->list.count = frames->top_iseq = frames->bytecode = 0;
    /* The innermost frame may be half built. */
    while (address < context->frames.end && address - context->frames.start < MAX_FRAMES * size &&
           (take_frame(&reader, address) || address == context->frames.start))
        address += size;
    frames->is_whole = address == context->frames.end && address;
    if (!frames->is_whole && frames->list.count)
        JL_PUSH(&frames->list, (struct jl_ruby_frame){{.is_several = true}, .is_entry = true});
}
