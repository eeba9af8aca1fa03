#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdio.h>
#include <time.h>
static pcre2_code *re;
static pcre2_match_data *md;
static unsigned char s[1 << 18];
__attribute__((noipa)) int middle(void)
{
    return 1 + pcre2_match(re, s, sizeof s, 0, 0, md, 0);
}
__attribute__((noipa)) int outer(void)
{
    int r = 0;
    while (clock() < 2 * CLOCKS_PER_SEC)
        r += middle();
    return r;
}
int main(void)
{
    int e;
    PCRE2_SIZE o;
    for (unsigned i = 0; i < sizeof s; i++)
        s[i] = i % 13 ? 'a' + i * 7 % 26 : ' ';
    re = pcre2_compile((PCRE2_SPTR) "([a-z]+) ([a-z]+) (\\d|[A-Z])", PCRE2_ZERO_TERMINATED, 0, &e,
                       &o, 0);
    if (!re || pcre2_jit_compile(re, PCRE2_JIT_COMPLETE))
        return 1;
    md = pcre2_match_data_create_from_pattern(re, 0);
    printf("%d\n", outer());
    return 0;
}
