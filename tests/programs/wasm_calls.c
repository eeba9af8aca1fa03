/* A WebAssembly module whose stacks are known. wasm_calls.js runs it. */
#define APART __attribute__((noinline))

__attribute__((import_module("env"), import_name("call_back"))) unsigned call_back(unsigned x);

#ifndef LEAF
#define LEAF leaf
#endif

APART static unsigned LEAF(unsigned x, int rounds)
{
    for (int i = 0; i < rounds; i++)
        x = (x * 1103515245u + 12345u) ^ (x >> 7);
    return x;
}

APART static unsigned other_leaf(unsigned x, int rounds)
{
    return x + (unsigned)rounds;
}

static unsigned (*volatile const leaves[])(unsigned, int) = {LEAF, other_leaf};

/* With few rounds, most samples fall in prologues, epilogues and the jump table. */
APART static unsigned middle(unsigned x, int rounds)
{
    for (int done = 0; done < 20000; done += rounds)
        x = leaves[1](leaves[0](x, rounds), rounds) + 1;
    return x;
}

__attribute__((export_name("inner"))) APART unsigned inner(unsigned x, int rounds)
{
    return middle(x, rounds) + 1;
}

__attribute__((export_name("outer"))) APART unsigned outer(unsigned x)
{
    return call_back(x) + 1;
}
