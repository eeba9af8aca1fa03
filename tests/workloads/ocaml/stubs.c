#include <caml/callback.h>
#include <caml/mlvalues.h>
__attribute__((noinline)) value c_leaf(value v)
{
    unsigned long s = 1;
    for (long i = 0, n = Long_val(v); i < n; i++)
        s = (s * 31 + i) ^ (s >> 7);
    return Val_long(s);
}
__attribute__((noinline)) value c_middle(value f, value n)
{
    return Val_long(Long_val(caml_callback(f, n)) + 1);
}
