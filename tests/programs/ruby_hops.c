/* An extension for Ruby programs to pass through. It needs no headers, so it fits every version. */
#include <stdint.h>

typedef uintptr_t ruby_value;

void rb_define_global_function(const char *name, ruby_value (*function)(ruby_value, ruby_value),
                               int arity);
ruby_value rb_yield(ruby_value value);
void *rb_thread_call_without_gvl(void *(*function)(void *), void *data, void (*wake)(void *),
                                 void *wake_data);

void Init_ruby_hops(void);

static volatile uint64_t sink;

static ruby_value native_hop(ruby_value self, ruby_value argument)
{
    rb_yield(argument);
    sink++;
    return self;
}

static void *native_burn(void *count)
{
    for (uintptr_t i = 0; i < (uintptr_t)count; i++)
        sink = sink * 31 + i;
    return count;
}

/* Other threads run meanwhile. */
static ruby_value burn_without_lock(ruby_value self, ruby_value count)
{
    rb_thread_call_without_gvl(native_burn, (void *)(count >> 1), 0, 0);
    return self;
}

void Init_ruby_hops(void)
{
    rb_define_global_function("hop", native_hop, 1);
    rb_define_global_function("burn", burn_without_lock, 1);
}
