/* Stands in for VTune's collector: prints each event as Intel's own header describes it. */
#include <jitprofiling.h>
#include <stdint.h>
#include <stdio.h>

unsigned Initialize(void);
unsigned NotifyEvent(unsigned event, void *data);

unsigned Initialize(void)
{
    puts("initialise");
    return iJIT_SAMPLING_ON;
}

static void print_code(const char *name, void *address, unsigned size, const char *file,
                       const LineNumberInfo *lines, unsigned line_count)
{
    printf(" '%s' %u+%u %s", name, (unsigned)((uintptr_t)address % 4096), size, file ? file : "-");
    for (unsigned i = 0; i < line_count; i++)
        printf(" %u:%u", lines[i].Offset, lines[i].LineNumber);
    putchar('\n');
}

#define PRINT_CODE(method)                                                                  \
    print_code((method)->method_name, (method)->method_load_address, (method)->method_size, \
               (method)->source_file_name, (method)->line_number_table,                     \
               (method)->line_number_size)

unsigned NotifyEvent(unsigned event, void *data)
{
    const iJIT_Method_Load_V2 *load = data;
    const iJIT_Method_Inline_Load *inlined = data;
    if (event == iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V2) {
        printf("load #%u %s", load->method_id, load->module_name ? load->module_name : "-");
        PRINT_CODE(load);
    } else if (event == iJVM_EVENT_TYPE_METHOD_INLINE_LOAD_FINISHED) {
        printf("inline #%u in #%u", inlined->method_id, inlined->parent_method_id);
        PRINT_CODE(inlined);
    } else if (event == iJVM_EVENT_TYPE_METHOD_UNLOAD_START) {
        const iJIT_Method_Load *gone = data;
        printf("unload #%u", gone->method_id);
        print_code(gone->method_name, gone->method_load_address, gone->method_size,
                   gone->source_file_name, gone->line_number_table, gone->line_number_size);
    } else {
        printf("event %u\n", event);
    }
    return 1;
}
