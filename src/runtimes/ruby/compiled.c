#include "runtimes/ruby/compiled.h"

#include "runtimes/ruby/iseq.h"

enum {
    IS_KNOWN = 1,
    HAS_SAVED_PC = 2
};

/* An address in the bytecode, whose low bits are free for those two flags. */
static uint64_t read_place(const struct jl_ruby_vm *vm, const struct jl_ruby_iseq *iseq,
                           uint64_t saved_pc, struct jl_pc pc)
{
    if (pc.is_return && jl_range_holds(iseq->bytecode, saved_pc - 1) &&
        vm->cpu->has_saved_pc(vm->host, pc.address, saved_pc))
        return IS_KNOWN | HAS_SAVED_PC;
    return IS_KNOWN |
           (vm->cpu->next_bytecode(vm->host, pc.address, iseq->bytecode) & ~(uint64_t)HAS_SAVED_PC);
}

void jl_ruby_place_in_compiled(struct jl_ruby_vm *vm, struct jl_ruby_frames *frames,
                               struct jl_pc pc)
{
    struct jl_script_frame *frame = &frames->list.items[0].script;
    const struct jl_ruby_iseq *iseq = jl_ruby_last_seen(vm, frames->top_iseq, JL_RUBY_ISEQ_RECORD);
    uint64_t place = 0;
    if (iseq && vm->cpu->next_bytecode) {
        uint64_t key = jl_hash_pair(pc.address * 2 + pc.is_return, iseq->bytecode.start);
        place = jl_map_get(&vm->compiled_places, key);
        if (!place) {
            place = read_place(vm, iseq, frames->top_pc, pc);
            jl_ruby_remember(&vm->compiled_places, key, place);
        }
    }
    if (place & HAS_SAVED_PC)
        return;
    frame->line = iseq ? jl_ruby_line_at(iseq, place) : 0;
    frame->is_approximate = frame->line != 0;
}
