// Every kind of function that a name can be asked for. It is only looked at, never run.
#include <cstdlib>
#include <cstring>

#define KEPT __attribute__((noinline, used))
#define INLINED __attribute__((always_inline)) inline

volatile int sink;

namespace geometry
{
template <typename Number> struct Point {
    Number x;
    INLINED Number scaled(Number by) const
    {
        return sink = x * by; // in scaled
    }
    KEPT Number norm(Number by) const
    {
        sink = 1;
        return scaled(by) + sink; // in norm
    }
};
template struct Point<int>;
} // namespace geometry

namespace
{
struct Hidden {
    static INLINED void poke(int value)
    {
        sink = value * 77; // in poke
    }
};
} // namespace

static INLINED void relay(int value)
{
    Hidden::poke(value + sink); // in relay
    sink = 3;
}

extern "C" KEPT void nested(int value)
{
    relay(value); // in nested
    sink = 4;
}

extern "C" KEPT void __internal_spelling()
{
    sink = 5;
}
extern "C" void plain() __attribute__((weak, alias("__internal_spelling")));

KEPT void old_rust() __asm__("_ZN4core3fmt5write17h0123456789abcdefE");
void old_rust()
{
    sink = 6;
}

KEPT void new_rust() __asm__("_RNvNtCs1234_7mycrate3foo3bar");
void new_rust()
{
    sink = 7;
}

// The function after the label has an FDE, but no dynamic symbol.
__asm__(".text\n"
        ".globl no_size\n.type no_size, %function\nno_size: nop; nop; nop; ret\n"
        "after_no_size: .cfi_startproc; nop; nop; nop; ret; .cfi_endproc\n"
        ".type with_label, %function\nwith_label: nop\ninner_label: nop; ret\n"
        ".size with_label, . - with_label\n"
        ".type after_padding, %function\n.skip 16\nafter_padding: ret\n"
        ".size after_padding, . - after_padding\n");

int main(int, char **arguments)
{
    return static_cast<int>(strlen(arguments[0])) + rand();
}
