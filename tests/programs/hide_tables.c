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

#include "hide_tables.h"
#include "support/must.h"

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

const struct jl_formula *save_of(const struct jl_rule *rule, unsigned number)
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

void compare_at(struct binary *binary, struct jl_pc pc)
{
    const struct jl_rule *truth = jl_table_find(binary->table, jl_pc_for_lookup(pc));
    if (!truth || (truth->flags & (JL_RULE_ROOT | JL_RULE_SIGNAL)) ||
        truth->cfa.base >= binary->cpu->register_count)
        return;
    const struct jl_rule *found = jl_answer_rule(binary->analysis->answer(pc));
    enum outcome outcome = !found ? REFUSED
                           : jl_rules_agree(found, truth)
                               ? RIGHT
                               : binary->analysis->judge(pc, found, truth);
    binary->outcomes[outcome]++;
    bool is_partly_wrong = outcome == RIGHT && has_wrong_register(found, truth);
    binary->wrong_registers += is_partly_wrong;
    if ((outcome != RIGHT || is_partly_wrong) && binary->shown > 0) {
        binary->shown--;
        fprintf(stderr, "%s %" PRIx64 " table r%u%+d analysis r%u%+d\n",
                (const char *[]){"register", "wrong", "refused", "uncompared"}[outcome], pc.address,
                truth->cfa.base, truth->cfa.offset[0], found ? found->cfa.base : 99,
                found ? found->cfa.offset[0] : 0);
    }
}

static bool open_binary(struct binary *binary, const char *path, struct jl_cfi *cfi)
{
    struct jl_error error;
    struct jl_fde first;
    binary->image = jl_image_open(open(path, O_RDONLY), path, &(struct jl_debug_search){0}, &error);
    if (!binary->image)
        return false;
    binary->cpu = jl_cpu_for(jl_image_arch(binary->image));
    binary->analysis = binary->cpu == &jl_cpu_aarch64 ? &aarch64_analysis : &x86_64_analysis;
    *cfi = (struct jl_cfi){binary->cpu, .method = JL_BY_TABLE};
    return jl_image_eh_frame(binary->image, &cfi->frames, &cfi->header) &&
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
    struct jl_code_source bounded = {&binary, read_bytes, is_code, describe_with_bounds};
    struct jl_code_source source = bounded;
    if (strcmp(words[2], "known") != 0)
        source.describe = describe_stripped;
    binary.analysis->begin(&source, &bounded, &binary.rules);

    struct jl_fde fde;
    uint64_t work = 0;
    for (size_t i = 0, taken = 0; i < jl_cfi_header_count(&cfi); i++) {
        if (!jl_cfi_header_fde(&cfi, i, &fde) || !is_code(&binary, fde.start) ||
            (double)(jl_hash_pair(seed, i) % 1000000) >= share * 1000000)
            continue;
        binary.analysis->compare_function(&binary, &source, &fde);
        if (++taken % 2000 == 0) { /* keeps memory small */
            work += binary.analysis->end();
            binary.analysis->begin(&source, &bounded, &binary.rules);
        }
    }
    work += binary.analysis->end();
    printf("{\"right\": %" PRIu64 ", \"wrong\": %" PRIu64 ", \"refused\": %" PRIu64
           ", \"uncompared\": %" PRIu64 ", \"wrong_registers\": %" PRIu64 ", \"decoded\": %" PRIu64
           "}\n",
           binary.outcomes[RIGHT], binary.outcomes[WRONG], binary.outcomes[REFUSED],
           binary.outcomes[UNCOMPARED], binary.wrong_registers, work);
    jl_table_destroy(binary.table);
    jl_rule_set_deinit(&binary.rules);
    jl_image_destroy(binary.image);
    return 0;
}
