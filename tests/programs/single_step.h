/* What single_step shares with its part for each CPU. */
#ifndef JL_TESTS_SINGLE_STEP_H
#define JL_TESTS_SINGLE_STEP_H

#include "random_code.h"
#include "unwind/walk.h"

enum {
    STACK_SIZE = 1024 * 1024,
    MEMORY_SIZE = CODE_SIZE + 4096 + STACK_SIZE,
    MAX_FRAMES = 64
};

extern struct machine {
    const struct jl_cpu *cpu;
    unsigned char *stack;
    /* The launcher stands for the native program: a root and one more frame, both with tables. */
    unsigned char *launcher;
    size_t root_size, launcher_size;
    struct jl_rule launcher_rule;
    uint64_t shadow[MAX_FRAMES]; /* the true return addresses, outermost first */
    size_t depth;
} machine;

/* To be called before each instruction. False when the run is over. */
bool judge_step(const struct jl_registers *registers);

/* Each CPU's part defines the rest. */
void prepare_machine(unsigned char *memory);
void run_once(uint64_t entry, uint64_t choices);
void *create_analyser(const struct jl_code_source *source, struct jl_rule_set *rules);
void destroy_analyser(void *analyser);
void begin_sample(void *analyser);
enum jl_ending step_by_analysis(void *analyser, struct jl_walk *walk,
                                const struct jl_walk_callbacks *callbacks);

#endif
