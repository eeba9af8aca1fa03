/* Turns a function into machine code. All that a JIT needs of libjitlens is in this file. */
#include <stdlib.h>
#include <sys/mman.h>

#include "machine.h"

enum {
    SLOT_OF_X = 0
};

struct compiler {
    const struct toy *toy;
    bool is_optimising;
    struct toy_assembly assembly;
    uint32_t loop_starts[TOY_SLOTS];
    unsigned nesting;
    struct jitlens_line lines[TOY_MAX_STEPS];
    size_t line_count;
    struct jitlens_inline inlines[TOY_MAX_STATEMENTS];
    size_t inline_count;
};

static void note_line(struct compiler *compiler, const struct toy_function *function, uint32_t line)
{
    compiler->lines[compiler->line_count++] = (struct jitlens_line){
        .offset = compiler->assembly.size, .line = line, .file = function->file};
}

static void compile_statement(struct compiler *compiler, const struct toy_function *function,
                              const struct toy_statement *statement)
{
    struct toy_assembly *assembly = &compiler->assembly;
    note_line(compiler, function, statement->line);
    if (!compiler->is_optimising)
        toy_emit_load(assembly, SLOT_OF_X);
    switch (statement->operation) {
    case TOY_ADD:
        toy_emit_add(assembly, statement->operand);
        break;
    case TOY_MULTIPLY:
        toy_emit_multiply(assembly, statement->operand);
        break;
    case TOY_CALL:
        toy_emit_call(assembly, &compiler->toy->functions[statement->operand]);
        break;
    case TOY_REPEAT:
        toy_emit_set_counter(assembly, ++compiler->nesting, statement->operand);
        compiler->loop_starts[compiler->nesting] = assembly->size;
        break;
    case TOY_END:
        toy_emit_count_down(assembly, compiler->nesting, compiler->loop_starts[compiler->nesting]);
        compiler->nesting--;
        break;
    }
    if (!compiler->is_optimising)
        toy_emit_store(assembly, SLOT_OF_X);
}

static const struct toy_function *callee_to_inline(const struct compiler *compiler,
                                                   const struct toy_statement *statement)
{
    if (!compiler->is_optimising || statement->operation != TOY_CALL)
        return NULL;
    const struct toy_function *callee = &compiler->toy->functions[statement->operand];
    for (size_t i = 0; i < callee->statement_count; i++) {
        if (callee->statements[i].operation == TOY_CALL)
            return NULL;
    }
    return callee->statement_count ? callee : NULL;
}

static void compile_inline(struct compiler *compiler, const struct toy_function *callee,
                           uint32_t call_line)
{
    uint32_t start = compiler->assembly.size;
    for (size_t i = 0; i < callee->statement_count; i++)
        compile_statement(compiler, callee, &callee->statements[i]);
    compiler->inlines[compiler->inline_count++] = (struct jitlens_inline){
        .offset = start,
        .size = compiler->assembly.size - start,
        .name = callee->name,
        .call_line = call_line,
    };
}

static void compile_function(struct compiler *compiler, const struct toy_function *function)
{
    note_line(compiler, function, function->first_line);
    toy_emit_prologue(&compiler->assembly);
    if (!compiler->is_optimising)
        toy_emit_store(&compiler->assembly, SLOT_OF_X);
    for (size_t i = 0; i < function->statement_count; i++) {
        const struct toy_statement *statement = &function->statements[i];
        const struct toy_function *callee = callee_to_inline(compiler, statement);
        if (callee)
            compile_inline(compiler, callee, statement->line);
        else
            compile_statement(compiler, function, statement);
    }
    note_line(compiler, function, function->last_line);
    toy_emit_epilogue(&compiler->assembly);
}

static bool make_executable(struct toy_block *block, const struct toy_assembly *assembly,
                            size_t size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    memcpy(memory, assembly->code, assembly->size);
    __builtin___clear_cache(memory, memory + assembly->size);
    if (mprotect(memory, size, PROT_READ | PROT_EXEC) != 0) {
        munmap(memory, size);
        return false;
    }
    *block = (struct toy_block){memory, size};
    return true;
}

static void free_block(struct toy *toy, struct toy_block *block)
{
    if (block->memory) {
        jitlens_unregister(toy->agent, block->memory, block->size);
        munmap(block->memory, block->size);
    }
    *block = (struct toy_block){0};
}

static bool install(struct toy *toy, struct toy_function *function, enum jitlens_tier tier,
                    const struct compiler *compiler)
{
    struct toy_block *block = compiler->is_optimising ? &function->optimised : &function->baseline;
    struct jitlens_function description = {
        .struct_size = sizeof description,
        .name = function->name,
        .size = compiler->assembly.size,
        .tier = tier,
        .module = "toy",
        .file = function->file,
        .lines = compiler->lines,
        .line_count = compiler->line_count,
        .inlines = compiler->inlines,
        .inline_count = compiler->inline_count,
        .rows = compiler->assembly.rows,
        .row_count = compiler->assembly.row_count,
    };
    if (jitlens_unwind_room(&description, &description.room) != JITLENS_OK)
        return toy_fail(toy, "%s", jitlens_error());
    if (!make_executable(block, &compiler->assembly, description.size + description.room))
        return toy_fail(toy, "cannot make executable memory");

    /* A real JIT would warn and carry on: the code runs just as well unregistered. */
    description.code = block->memory;
    if (jitlens_register_functions(toy->agent, &description, 1) != JITLENS_OK) {
        toy_fail(toy, "%s", jitlens_error());
        free_block(toy, block);
        return false;
    }
    function->entry = (toy_entry *)(uintptr_t)block->memory;
    return true;
}

bool toy_compile(struct toy *toy, struct toy_function *function, enum jitlens_tier tier)
{
    struct compiler *compiler = calloc(1, sizeof *compiler);
    if (!compiler)
        return toy_fail(toy, "out of memory");
    compiler->toy = toy;
    compiler->is_optimising = tier == JITLENS_TIER_OPTIMISED;
    compile_function(compiler, function);
    bool is_installed = install(toy, function, tier, compiler);
    free(compiler);
    return is_installed;
}

void toy_destroy(struct toy *toy)
{
    for (size_t i = 0; toy && i < toy->function_count; i++) {
        free_block(toy, &toy->functions[i].baseline);
        free_block(toy, &toy->functions[i].optimised);
    }
    free(toy);
}
