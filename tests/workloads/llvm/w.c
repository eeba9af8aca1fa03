int printf(const char *, ...);
__attribute__((noinline)) unsigned long leaf(unsigned long s, long n)
{
    for (long i = 0; i < n; i++)
        s = (s * 31 + i) ^ (s >> 7);
    return s;
}
__attribute__((noinline)) unsigned long middle(unsigned long s, long n)
{
    return leaf(s, n) + s;
}
__attribute__((noinline)) unsigned long outer(long n)
{
    unsigned long s = 1;
    for (int i = 0; i < 1000; i++)
        s += middle(s, n);
    return s;
}
int main(int c, char **v)
{
    printf("%lu\n", outer(1500000 + c));
    return 0;
}
