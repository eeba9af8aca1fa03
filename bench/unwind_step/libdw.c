/* libdw, with one session for all samples. */
#include <elfutils/libdwfl.h>

#include "arch/x86_64/registers.h"
#include "unwinders.h"

static Dwfl *session;

static struct {
    const struct sample *sample;
    uint64_t *addresses;
    size_t count;
} current;

static int no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                         const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base;
    (void)file, (void)link, (void)checksum, (void)found;
    return -1;
}

void libdw_add_module(const struct module *module)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = no_debug_file};
    if (!session)
        session = dwfl_begin(&callbacks);
    dwfl_report_elf(session, module->path, module->path, -1, module->bias, true);
}

static pid_t next_thread(Dwfl *dwfl, void *argument, void **thread)
{
    (void)argument;
    bool is_first = !*thread;
    *thread = dwfl;
    return is_first;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *argument)
{
    (void)dwfl;
    (void)argument;
    return read_stack(current.sample, address, word);
}

static bool set_registers(Dwfl_Thread *thread, void *argument)
{
    (void)argument;
    const struct jl_registers *registers = &current.sample->registers;
    return dwfl_thread_state_registers(thread, 0, JL_X86_RIP, registers->value) &&
           dwfl_thread_state_registers(thread, JL_X86_RIP, 1, &registers->pc.address);
}

static int add_frame(Dwfl_Frame *frame, void *argument)
{
    (void)argument;
    return dwfl_frame_pc(frame, &current.addresses[current.count], NULL) &&
                   ++current.count < MAX_FRAMES
               ? DWARF_CB_OK
               : DWARF_CB_ABORT;
}

size_t unwind_with_libdw(const struct sample *sample, uint64_t *addresses)
{
    static const Dwfl_Thread_Callbacks callbacks = {.next_thread = next_thread,
                                                    .memory_read = read_word,
                                                    .set_initial_registers = set_registers};
    if (!current.sample) {
        dwfl_report_end(session, NULL, NULL);
        dwfl_attach_state(session, NULL, 1, &callbacks, NULL);
    }
    current.sample = sample;
    current.addresses = addresses;
    current.count = 0;
    dwfl_getthread_frames(session, 1, add_frame, NULL);
    return current.count;
}
