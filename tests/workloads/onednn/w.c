#include <dnnl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#define N 512
static float *A, *B, *C;
static dnnl_primitive_t p;
static dnnl_stream_t st;
static dnnl_exec_arg_t a[3];
#define OK(x)                      \
    do {                           \
        if ((x) != dnnl_success) { \
            puts("fail " #x);      \
            exit(1);               \
        }                          \
    } while (0)
__attribute__((noipa)) int middle(int conv)
{
    return 1 + (conv ? dnnl_primitive_execute(p, st, 3, a)
                     : dnnl_sgemm('N', 'N', N, N, N, 1, A, N, B, N, 0, C, N));
}
__attribute__((noipa)) int outer(int conv)
{
    int s = 0;
    while (clock() < 2 * CLOCKS_PER_SEC)
        s += middle(conv);
    return s;
}
int main(int c, char **v)
{
    int conv = c > 1 && v[1][0] == 'c';
    A = calloc(N * N, 4);
    B = calloc(N * N, 4);
    C = calloc(N * N, 4);
    if (conv) {
        dnnl_engine_t e;
        OK(dnnl_engine_create(&e, dnnl_cpu, 0));
        OK(dnnl_stream_create(&st, e, dnnl_stream_default_flags));
        dnnl_memory_desc_t m[3];
        dnnl_dims_t s = {4, 64, 56, 56}, w = {64, 64, 3, 3}, one = {1, 1};
        for (int i = 0; i < 3; i++)
            OK(dnnl_memory_desc_init_by_tag(m + i, 4, i == 1 ? w : s, dnnl_f32,
                                            dnnl_format_tag_any));
        dnnl_convolution_desc_t d;
        OK(dnnl_convolution_forward_desc_init(&d, dnnl_forward_inference, dnnl_convolution_direct,
                                              m, m + 1, 0, m + 2, one, one, one));
        dnnl_primitive_desc_t pd;
        OK(dnnl_primitive_desc_create(&pd, &d, 0, e, 0));
        OK(dnnl_primitive_create(&p, pd));
        dnnl_query_t q[] = {dnnl_query_src_md, dnnl_query_weights_md, dnnl_query_dst_md};
        int id[] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST};
        for (int i = 0; i < 3; i++) {
            a[i].arg = id[i];
            OK(dnnl_memory_create(&a[i].memory, dnnl_primitive_desc_query_md(pd, q[i], 0), e,
                                  DNNL_MEMORY_ALLOCATE));
        }
    }
    printf("%d\n", outer(conv));
    return 0;
}
