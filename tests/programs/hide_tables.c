/*
 * hide_tables FILE known|unknown PERCENT SEED [SHOWN]: keeps a binary's .eh_frame from the
 * analysis, and compares the two at every instruction of a seeded share of its functions. Prints
 * JSON.
 *
 * With "known" the analysis is told where each piece of code starts and ends, as a symbol table or
 * a perf map would tell it; with "unknown" it gets the bytes alone. Padding is not counted.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "arch/x86_64/analysis/analyser.h"
#include "arch/x86_64/analysis/derive.h"
#include "arch/x86_64/registers.h"
#include "support/must.h"
#include "symbols/image.h"
#include "unwind/table.h"

enum outcome {
    RIGHT,
    WRONG,
    REFUSED,
    UNCOMPARED, /* the table's rule is an expression, or on a register that cannot be related */
    OUTCOME_COUNT
};

struct binary {
    struct jl_image *image;
    struct jl_piece text;
    struct jl_rule_set rules;
    struct jl_table *table;
    bool gives_bounds;
    struct jl_analyser *analyser, *with_bounds;
    uint64_t outcomes[OUTCOME_COUNT], wrong_registers, shown;
};

static size_t read_bytes(void *context, uint64_t address, void *out, size_t size)
{
    struct binary *binary = context;
    struct jl_piece segment;
    if (!jl_image_segment_at(binary->image, address, &segment) ||
        !jl_piece_holds(&segment, address, 1))
        return 0;
    size = JL_MIN(size, segment.address + segment.size - address);
    memcpy(out, segment.bytes + (address - segment.address), size);
    return size;
}

static bool is_code(void *context, uint64_t address)
{
    return jl_piece_holds(&((struct binary *)context)->text, address, 1);
}

/* Only the names of imported functions are given, which stripping does not remove. */
static void describe_stripped(void *context, uint64_t address, struct jl_code_facts *facts)
{
    struct binary *binary = context;
    struct jl_symbol symbol;
    facts->text = binary->text;
    facts->region =
        (struct jl_range){binary->text.address, binary->text.address + binary->text.size};
    if (jl_image_symbol_at(binary->image, address, &symbol) && strstr(symbol.name, "@plt"))
        facts->name = symbol.name;
}

static void describe_with_bounds(void *context, uint64_t address, struct jl_code_facts *facts)
{
    struct binary *binary = context;
    describe_stripped(context, address, facts);
    if (!jl_table_bounds(binary->table, address, &facts->function.start, &facts->function.end))
        facts->function = (struct jl_range){0};
}

static const struct jl_formula *save_of(const struct jl_rule *rule, unsigned number)
{
    for (size_t i = 0; i < rule->save_count; i++)
        if (rule->saves[i].target == number)
            return &rule->saves[i];
    return NULL;
}

/* A register may be both in its slot and still in place, so only two different slots disagree. */
static bool has_wrong_register(const struct jl_rule *found, const struct jl_rule *truth)
{
    for (size_t i = 0; i < found->save_count; i++) {
        const struct jl_formula *own = &found->saves[i], *other = save_of(truth, own->target);
        if (other && own->base == JL_BASE_CFA && other->base == JL_BASE_CFA &&
            own->offset[0] != other->offset[0])
            return true;
    }
    return false;
}

/* Where one rule is on rbp and the other on rsp, the analysis from the entry relates the two. */
static enum outcome judge(struct binary *binary, struct jl_pc pc, const struct jl_rule *found,
                          const struct jl_rule *truth)
{
    if (!found)
        return REFUSED;
    if (jl_rules_agree(found, truth))
        return RIGHT;
    if (found->cfa.base == truth->cfa.base && found->cfa.loads == truth->cfa.loads)
        return WRONG;
    const struct jl_rule *by_rsp = jl_analyser_rule_by_rsp(binary->with_bounds, pc);
    if (by_rsp && truth->cfa.base == JL_X86_RBP && found->cfa.base == JL_X86_RSP)
        return jl_rules_agree(found, by_rsp) ? RIGHT : WRONG;
    const struct jl_formula *saved_rbp = save_of(truth, JL_X86_RBP);
    if (truth->cfa.base == JL_X86_RSP && found->cfa.base == JL_X86_RBP && !found->cfa.loads)
        return !saved_rbp ? WRONG : UNCOMPARED;
    return UNCOMPARED;
}

static void compare_at(struct binary *binary, struct jl_pc pc)
{
    const struct jl_rule *truth = jl_table_find(binary->table, jl_pc_for_lookup(pc));
    if (!truth || (truth->flags & (JL_RULE_ROOT | JL_RULE_SIGNAL)) ||
        truth->cfa.base >= JL_X86_GENERAL_COUNT)
        return;
    const struct jl_rule *found = jl_answer_rule(jl_analyser_answer(binary->analyser, pc, NULL));
    enum outcome outcome = judge(binary, pc, found, truth);
    binary->outcomes[outcome]++;
    binary->wrong_registers += outcome == RIGHT && has_wrong_register(found, truth);
    if (outcome != RIGHT && binary->shown > 0) {
        binary->shown--;
        fprintf(stderr, "%s %" PRIx64 " table r%u%+d analysis r%u%+d\n",
                (const char *[]){"right", "wrong", "refused", "uncompared"}[outcome], pc.address,
                truth->cfa.base, truth->cfa.offset[0], found ? found->cfa.base : 99,
                found ? found->cfa.offset[0] : 0);
    }
}

static void compare_function(struct binary *binary, const struct jl_code_source *source,
                             const struct jl_fde *fde)
{
    struct jl_decoder decoder = {source};
    struct jl_x86_instruction instruction;
    bool is_after_end = false;
    for (uint64_t at = fde->start; at < fde->end && jl_decode(&decoder, at, &instruction);
         at += instruction.length) {
        unsigned operation = instruction.operation;
        if (is_after_end && (operation == JL_OP_NOP || operation == JL_OP_TRAP))
            continue;
        compare_at(binary, (struct jl_pc){at});
        is_after_end = operation == JL_OP_JUMP || operation >= JL_OP_RETURN;
    }
}

static bool open_binary(struct binary *binary, const char *path, struct jl_cfi *cfi)
{
    struct jl_error error;
    struct jl_fde first;
    *cfi = (struct jl_cfi){jl_cpu_for(JL_ARCH_X86_64), .method = JL_BY_TABLE};
    binary->image = jl_image_open(open(path, O_RDONLY), path, &(struct jl_debug_search){0}, &error);
    return binary->image && jl_image_eh_frame(binary->image, &cfi->frames, &cfi->header) &&
           jl_cfi_header_fde(cfi, jl_cfi_header_count(cfi) / 2, &first) &&
           jl_image_segment_at(binary->image, first.start, &binary->text) &&
           (binary->table = jl_table_create(&binary->rules, cfi));
}

int main(int count, char **words)
{
    static struct binary binary;
    struct jl_cfi cfi;
    if (count < 5 || !open_binary(&binary, words[1], &cfi)) {
        fprintf(stderr, "usage: hide_tables FILE known|unknown PERCENT SEED [SHOWN]\n");
        return 2;
    }
    double share = strtod(words[3], NULL) / 100;
    uint64_t seed = strtoull(words[4], NULL, 10);
    binary.shown = count > 5 ? strtoull(words[5], NULL, 10) : 0;
    struct jl_code_source source = {&binary, read_bytes, is_code, describe_with_bounds};
    binary.with_bounds = jl_analyser_create(&source, &binary.rules);
    if (strcmp(words[2], "known") != 0)
        source.describe = describe_stripped;
    binary.analyser = jl_analyser_create(&source, &binary.rules);

    struct jl_fde fde;
    for (size_t i = 0, taken = 0; i < jl_cfi_header_count(&cfi); i++) {
        if (!jl_cfi_header_fde(&cfi, i, &fde) || !is_code(&binary, fde.start) ||
            (double)(jl_hash_pair(seed, i) % 1000000) >= share * 1000000)
            continue;
        compare_function(&binary, &source, &fde);
        if (++taken % 2000 == 0) { /* keeps memory small */
            jl_analyser_forget(binary.analyser, (struct jl_range){0, UINT64_MAX});
            jl_analyser_forget(binary.with_bounds, (struct jl_range){0, UINT64_MAX});
        }
    }
    printf("{\"right\": %" PRIu64 ", \"wrong\": %" PRIu64 ", \"refused\": %" PRIu64
           ", \"uncompared\": %" PRIu64 ", \"wrong_registers\": %" PRIu64 ", \"decoded\": %" PRIu64
           "}\n",
           binary.outcomes[RIGHT], binary.outcomes[WRONG], binary.outcomes[REFUSED],
           binary.outcomes[UNCOMPARED], binary.wrong_registers, jl_analyser_work(binary.analyser));
    jl_analyser_destroy(binary.analyser);
    jl_analyser_destroy(binary.with_bounds);
    jl_table_destroy(binary.table);
    jl_rule_set_deinit(&binary.rules);
    jl_image_destroy(binary.image);
    return 0;
}
