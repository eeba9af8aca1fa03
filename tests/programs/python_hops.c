/* Native frames for Python programs to pass through. ctypes lets go of the GIL around each. */
#include <stdint.h>

volatile uint64_t sink;

void native_hop(void (*callback)(void));
void native_burn(unsigned count);

void native_hop(void (*callback)(void))
{
    callback();
    sink++;
}

void native_burn(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        sink = sink * 31 + i;
}
