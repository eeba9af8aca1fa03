#include "pipeline/guide.h"

#include "pipeline/inference.h"
#include "pipeline/names.h"
#include "pipeline/runtime_frames.h"
#include "pipeline/table_checks.h"
#include "support/must.h"
#include "target/code_details.h"

/* Start-up code runs straight on from the entry point to its call, within this many bytes. */
enum {
    LONGEST_ENTRY_CODE = 128
};

static const struct jl_rule *interned(struct jl_pipeline *pipeline, const struct jl_rule *rule)
{
    uint32_t number = jl_rule_intern(&pipeline->rules, rule);
    JL_MUST(number);
    return jl_rule_numbered(&pipeline->rules, number);
}

static size_t copy_from_piece(const struct jl_piece *piece, uint64_t address, void *out,
                              size_t size)
{
    if (!jl_piece_holds(piece, address, 1))
        return 0;
    size = (size_t)JL_MIN(size, piece->address + piece->size - address);
    memcpy(out, piece->bytes + (address - piece->address), size);
    return size;
}

static size_t read_live_code(struct jl_live_memory *memory, uint64_t address, unsigned char *out,
                             size_t size)
{
    size_t done = 0;
    for (const struct jl_code_page *page;
         done < size && (page = jl_live_code_page(memory, address + done));) {
        struct jl_piece piece = {(address + done) / JL_CODE_PAGE_SIZE * JL_CODE_PAGE_SIZE,
                                 JL_CODE_PAGE_SIZE, page->bytes};
        done += copy_from_piece(&piece, address + done, out + done, size - done);
    }
    return done;
}

/* Runtimes fill dead code with int3, as V8 does on deoptimising, perhaps just after a sample. */
static bool is_wiped(struct jl_live_memory *memory, const struct jl_generated_code *code)
{
    unsigned char start[32]; /* longer than any padding */
    return code && code->size >= sizeof start &&
           read_live_code(memory, code->address, start, sizeof start) == sizeof start &&
           start[0] == 0xcc && memcmp(start, start + 1, sizeof start - 1) == 0;
}

size_t jl_moment_read_code(const struct jl_moment *moment, uint64_t address, void *out, size_t size)
{
    struct jl_place place = jl_moment_place(moment, address);
    struct jl_piece piece;
    if (place.kind == JL_PLACE_BINARY &&
        jl_image_segment_at(place.binary->image, place.linked, &piece))
        return copy_from_piece(&piece, place.linked, out, size);

    /* Live bytes come first: code is patched and relocated after it is dumped. */
    struct jl_code_match match = jl_moment_code(moment, address);
    struct jl_live_memory *memory = &moment->space->process.memory;
    bool is_gone = match.is_superseded || is_wiped(memory, match.code);
    size_t done = is_gone ? 0 : read_live_code(memory, address, out, size);
    if (done || !match.code || !jl_code_bytes(match.code))
        return done;
    piece = (struct jl_piece){match.code->address, match.code->size, jl_code_bytes(match.code)};
    return copy_from_piece(&piece, address, out, size);
}

bool jl_moment_has_code_at(const struct jl_moment *moment, uint64_t address)
{
    if (jl_mappings_find(&moment->space->process.mappings, address))
        return true;
    /* Maps also list data, such as V8's bytecode, so only a dump can stand in for a lost mapping.
     */
    const struct jl_generated_code *code = jl_moment_code(moment, address).code;
    return code && code->dump;
}

static const struct jl_rule *root_rule(struct jl_pipeline *pipeline)
{
    return interned(pipeline, &(struct jl_rule){.flags = JL_RULE_ROOT, .method = JL_BY_TABLE});
}

/* The dynamic loader's entry has no CFI, and neither has that of programs not written in C. */
static bool is_entry_code(const struct jl_place *place)
{
    uint64_t entry = jl_image_entry(place->binary->image), start, end;
    if (!entry || place->linked - entry >= LONGEST_ENTRY_CODE)
        return false;
    struct jl_symbol symbol;
    bool is_function = jl_binary_function_bounds(place->binary, place->linked, &start, &end);
    /* The entry of a library is merely its first function. */
    if (jl_image_symbol_at(place->binary->image, entry, &symbol))
        return strstr(symbol.name, "start") &&
               (!is_function || start == entry || strstr(place->binary->path, "/ld-"));
    return !is_function && strstr(place->binary->path, "/ld-");
}

static const struct jl_rule *signal_return_rule(struct jl_pipeline *pipeline,
                                                const struct jl_place *place, uint64_t linked)
{
    unsigned char code[16];
    struct jl_piece segment = {0};
    struct jl_rule rule;
    jl_image_segment_at(place->binary->image, place->linked, &segment);
    size_t size = copy_from_piece(&segment, linked, code, sizeof code);
    return jl_rule_signal_return(pipeline->cpu, code, size, &rule) ? interned(pipeline, &rule)
                                                                   : NULL;
}

/* While the kernel returns from a signal, the pc is past the system call, where no table goes. */
static const struct jl_rule *rule_after_signal_return(struct jl_pipeline *pipeline,
                                                      const struct jl_place *place)
{
    enum {
        X86_LENGTH = 9
    };
    uint64_t start, end;
    if (pipeline->cpu->arch != JL_ARCH_X86_64 ||
        (jl_binary_function_bounds(place->binary, place->linked, &start, &end) &&
         start == place->linked))
        return NULL;
    return signal_return_rule(pipeline, place, place->linked - X86_LENGTH);
}

const struct jl_rule *jl_native_rule(struct jl_moment *moment, const struct jl_place *place,
                                     struct jl_pc pc)
{
    struct jl_pipeline *pipeline = moment->pipeline;
    if (place->kind != JL_PLACE_BINARY || !pipeline->cpu)
        return NULL;
    /* The return from a signal is never inside a frame. */
    uint64_t next = place->linked + pc.is_return;
    const struct jl_rule *rule = jl_binary_rule(&pipeline->binaries, place->binary, next);
    bool has_frame = pipeline->cpu->arch == JL_ARCH_X86_64 && rule &&
                     (rule->flags & JL_RULE_PLAIN) && rule->cfa.offset[0] > 8;
    const struct jl_rule *special = has_frame ? NULL : signal_return_rule(pipeline, place, next);
    if (special)
        return special;

    rule = jl_binary_rule(&pipeline->binaries, place->binary, place->linked);
    if (!rule && !pc.is_return)
        rule = rule_after_signal_return(pipeline, place);
    if (rule || place->binary->is_injected || !is_entry_code(place))
        return rule;
    return root_rule(pipeline);
}

static bool compile_generated_rule(const struct jl_cpu *cpu, struct jl_generated_code *code,
                                   uint64_t address, struct jl_rule *rule)
{
    struct jl_cursor frames;
    struct jl_cfi cfi = {.cpu = cpu, .method = JL_BY_JIT_TABLE};
    if (!jl_code_frames(code, &frames, &cfi.frames.address))
        return false;
    cfi.frames.bytes = frames.data;
    cfi.frames.size = frames.size;

    /* Writers disagree on where the data is taken to lie, but a lone FDE can only mean this code.
     */
    struct jl_fde first, second;
    size_t position = 0;
    if (jl_cfi_next_fde(&cfi, &position, &first) && !jl_cfi_next_fde(&cfi, &position, &second) &&
        (first.start < code->address || first.end > code->address + code->size + 16))
        address += first.start - code->address;
    return jl_cfi_rule_at(&cfi, address, rule) && !(rule->flags & JL_RULE_ROOT);
}

const struct jl_rule *jl_generated_rule(struct jl_moment *moment, struct jl_generated_code *code,
                                        uint64_t address)
{
    struct jl_pipeline *pipeline = moment->pipeline;
    if (!code->unwinding_offset)
        return NULL;
    uint64_t key = jl_hash_pair(code->serial, address - code->address);
    uint64_t number_plus_one = jl_map_get(&pipeline->jit_rules, key);
    if (!number_plus_one) {
        struct jl_rule rule;
        bool is_found = compile_generated_rule(pipeline->cpu, code, address, &rule);
        number_plus_one = 1 + (uint64_t)(is_found ? jl_rule_intern(&pipeline->rules, &rule) : 0);
        JL_MUST(jl_map_put(&pipeline->jit_rules, key, number_plus_one));
    }
    return jl_rule_numbered(&pipeline->rules, (uint32_t)(number_plus_one - 1));
}

/* A site that is left with no rule is stepped over by inference. */
static void choose_native_rule(struct jl_moment *moment, const struct jl_place *place,
                               struct jl_pc pc, struct jl_site *site)
{
    const struct jl_rule *rule = jl_native_rule(moment, place, pc);
    enum jl_return_kind kind =
        pc.is_return ? jl_classify_return(moment, place, pc.address, rule) : JL_RETURN_PUSHED;
    site->is_planted = kind != JL_RETURN_PUSHED;
    if (kind == JL_RETURN_AT_BOTTOM)
        site->rule = root_rule(moment->pipeline);
    else if (kind != JL_RETURN_TO_TRAMPOLINE && rule &&
             !jl_code_contradicts_rule(moment, place, pc, rule))
        site->rule = rule;
}

static bool describe_site(void *context, struct jl_pc pc, struct jl_site *site)
{
    struct jl_moment *moment = context;
    struct jl_place place = jl_moment_place(moment, jl_pc_for_lookup(pc));
    if (place.kind == JL_PLACE_NOWHERE)
        site->is_not_code = !jl_moment_has_code_at(moment, jl_pc_for_lookup(pc));
    if (place.kind != JL_PLACE_BINARY)
        return false;
    if (!place.binary->is_injected && moment->pipeline->cpu)
        choose_native_rule(moment, &place, pc, site);
    if (site->is_planted) {
        pc.is_return = false;
        place.linked++;
    }
    site->label = jl_symbol_location(moment->pipeline, &place);
    /* V8 lists the code that is built into it before it runs any, so no name is yet to come. */
    uint64_t start, end;
    if (!site->label && jl_binary_function_bounds(place.binary, place.linked, &start, &end) &&
        !jl_moment_code(moment, jl_pc_for_lookup(pc)).code)
        site->label = jl_nameless_native_location(moment, &place, jl_pc_for_lookup(pc));
    return true;
}

static enum jl_ending step_without_table(void *context, struct jl_walk *walk)
{
    enum jl_ending ending;
    if (jl_runtime_step(context, walk, &ending))
        return ending;
    bool is_planted = walk->registers.pc.is_return && !walk->frames[walk->count - 1].pc.is_return;
    return is_planted ? JL_END_STACK_SWITCH : jl_infer_step(context, walk);
}

struct jl_walk_callbacks jl_guide_for(struct jl_moment *moment)
{
    return (struct jl_walk_callbacks){moment, describe_site, step_without_table,
                                      moment->pipeline->sites, moment->space->generation};
}
