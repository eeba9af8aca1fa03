#define F __attribute__((noinline))
F unsigned leaf(unsigned x)
{
    for (int i = 0; i < 20000; i++)
        x = (x * 1103515245u + 12345u) ^ (x >> 7);
    return x & 0xffff;
}
F unsigned middle(unsigned x, int n)
{
    for (int i = 0; i < n; i++)
        x = leaf(x + i) + 1;
    return x;
}
F unsigned outer(unsigned x, int n)
{
    for (int i = 0; i < n; i++)
        x = middle(x + i, n) + 1;
    return x;
}
