#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/file_bytes.h"
#include "support/must.h"
#include "symbols/demangle.h"
#include "symbols/kernel.h"
#include "symbols/ranges.h"
#include "unit.h"

static void ranges_agree_with_a_plain_search(void **state)
{
    (void)state;
    unsigned seed = 1;
    const uint64_t base = UINT64_C(0xffffffff00000000);
    struct jl_ranges ranges = {0};
    for (size_t i = 0; i < 500; i++) {
        uint64_t start = base + rand_r(&seed) % 20000;
        jl_ranges_add(&ranges, start, start + rand_r(&seed) % (i % 50 ? 30 : 1000), i);
    }
    struct jl_item_range *added = jl_must_copy(ranges.all.items, 500 * sizeof *added);
    jl_ranges_sort(&ranges);
    for (uint64_t address = base - 1; address < base + 21000; address++) {
        const struct jl_item_range *expected = NULL, *found = jl_ranges_find(&ranges, address);
        for (const struct jl_item_range *range = added; range < added + 500; range++)
            if (range->start <= address && address < range->end &&
                (!expected || range->start >= expected->start))
                expected = range;
        assert_int_equal(found ? found->item + 1 : 0, expected ? expected->item + 1 : 0);
    }
    free(added);
    jl_ranges_deinit(&ranges);
}

static void names_are_made_readable(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"helper.llvm.123456", "helper"},
        {"parse.cold", "parse"},
        {"parse.constprop.0.isra.0", "parse"},
        {"parse.part.0.lto_priv.1", "parse"},
        {"parse.__uniq.1234.llvm.5", "parse"},
        {"main._omp_fn.0", "main._omp_fn.0"},
        {"_ZL5parsei.part.0", "parse"},
        {"_RNvNtCs1234_7mycrate3foo3bar.llvm.77", "mycrate::foo::bar"},
        {"_D3app5Shape4areaMxFNaNbiZd", "app.Shape.area"},
        {"_D3app__T5twiceTiZQjFNaNbNiNfiZi", "app.twice!(int).twice"},
        {"_D3app4backFNkMAiZi", "app.back"},
        {"_DTi16_D3app5Shape4areaMFZd", "app.Shape.area"},
        {"_Dmain", "D main"},
        {"_DYNAMIC", "_DYNAMIC"},
        {"__solver_MOD_step", "solver::step"},
        {"_QMsolverPstep", "solver::step"},
        {"camlStdlib__List__map_482", "Stdlib.List.map"},
        {"camlStdlib__List.map_482", "Stdlib.List.map"},
        {"camlStdlib__List$add_two__ways_482", "Stdlib.List.add_two__ways"},
        {"camlStdlib.$40_196", "Stdlib.@"},
        {"camlApp__fun_312", "App.fun_312"},
        {"caml_call_gc", "caml_call_gc"},
        {"X509_get_info", "X509_get_info"},
        {"uv__io_poll", "uv__io_poll"},
        {"_ZNSt6vectorIiSaIiEE9push_backEOi@GLIBCXX_3.4",
         "std::vector<int, std::allocator<int> >::push_back"},
        {"_ZZ4mainENKUlvE_clEv", "main::{lambda()#1}::operator()"},
        {"_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE",
         "core::ptr::drop_in_place<u8>"},
        {"_Z", "_Z"},
        {"_Reset", "_Reset"},
    };
    struct jl_arena arena = {0};
    for (size_t i = 0; i < JL_COUNT_OF(cases); i++)
        assert_string_equal(jl_readable_name(&arena, cases[i][0], ""), cases[i][1]);
    jl_arena_deinit(&arena);
}

static void some_names_are_decoded_only_in_binaries_of_their_language(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"ada__text_io__put_line__2", "ada.text_io.put_line"},
        {"_ada_main", "main"},
        {"shapes__Oadd", "shapes.\"+\""},
        {"pool__workerTKB", "pool.worker"},
        {"main__inner.3", "main.inner"},
        {"__gnat_malloc", "__gnat_malloc"},
        {"base_GHCziBase_map_info", "GHC.Base.map"},
        {"Main_zdwgozq_info", "Main.$wgo'"},
        {"ghczmprim_GHCziTypes_ZC_con_info", "GHC.Types.:"},
        {"stg_BLACKHOLE_x_info", "stg_BLACKHOLE_x_info"},
    };
    struct jl_arena arena = {0};
    unsigned languages =
        jl_language_of_symbol("__gnat_malloc") | jl_language_of_symbol("stg_gc_noregs");
    for (size_t i = 0; i < JL_COUNT_OF(cases); i++)
        assert_string_equal(jl_readable_name_in(&arena, cases[i][0], languages, ""), cases[i][1]);
    jl_arena_deinit(&arena);
}

static void a_name_that_doubles_at_each_step_is_cut(void **state)
{
    (void)state;
    char name[512] = "_Z1fI1aIiiE";
    for (int step = 1; step < 35; step++) {
        char earlier = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[step];
        size_t length = strlen(name);
        snprintf(name + length, sizeof name - length, "S0_IS%c_S%c_E", earlier, earlier);
    }
    memcpy(name + strlen(name), "Evv", sizeof "Evv");
    struct jl_arena arena = {0};
    const char *readable = jl_readable_name(&arena, name, "");
    assert_memory_equal(readable, "f<a<int, int>, ", 15);
    assert_int_equal(strlen(readable), 4096);
    jl_arena_deinit(&arena);
}

static struct jl_kernel_symbols *kernel_symbols_of(const struct jl_kernel_placement *placement,
                                                   const char *text)
{
    int fd = memfd_create("kallsyms", MFD_CLOEXEC);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    char *path = jl_must_format("/proc/self/fd/%d", fd);
    struct jl_kernel_symbols *symbols = jl_kernel_symbols_open(path, placement);
    free(path);
    close(fd);
    return symbols;
}

static const char *kernel_name(struct jl_kernel_symbols *symbols, uint64_t address)
{
    struct jl_symbol symbol;
    return jl_kernel_symbol_at(symbols, address, &symbol) ? symbol.name : "";
}

static void kernel_functions_end_at_the_next_symbol(void **state)
{
    (void)state;
    struct jl_kernel_symbols *symbols =
        kernel_symbols_of(NULL, "ffffffffc0000000 t last\t[module]\n"
                                "ffffffff81000000 T startup_64\n"
                                "ffffffff81000000 T _text\n"
                                "ffffffff81000100 t second\n"
                                "ffffffff81000200 D table\n"
                                "ffffffff81000300 T _etext");
    assert_string_equal(kernel_name(symbols, 0xffffffff810000ff), "startup_64");
    assert_string_equal(kernel_name(symbols, 0xffffffff81000100), "second");
    assert_string_equal(kernel_name(symbols, 0xffffffff81000208), "");
    assert_string_equal(kernel_name(symbols, 0xffffffff81000308), "");
    assert_string_equal(kernel_name(symbols, 0xffffffffc0000010), "last");
    assert_string_equal(kernel_name(symbols, 0xffffffffc0100000), "");
    jl_kernel_symbols_destroy(symbols);
}

static void another_boot_moves_the_kernel_and_hides_its_modules(void **state)
{
    (void)state;
    const uint64_t start = 0xffffffff91000000;
    struct jl_kernel_symbols *symbols =
        kernel_symbols_of(&(struct jl_kernel_placement){"_text", start, start, start + 0x200},
                          "ffffffff81000000 T _text\n"
                          "ffffffff81000100 t second\n"
                          "ffffffffb0000000 t in_module\t[module]\n");
    struct jl_symbol symbol;
    assert_true(jl_kernel_symbol_at(symbols, start + 0x108, &symbol));
    assert_string_equal(symbol.name, "second");
    assert_int_equal(symbol.start, start + 0x100);
    assert_string_equal(kernel_name(symbols, 0xffffffffc0000000), "");
    jl_kernel_symbols_destroy(symbols);
}

static void hidden_kernel_addresses_name_nothing(void **state)
{
    (void)state;
    struct jl_kernel_symbols *symbols = kernel_symbols_of(NULL, "0000000000000000 T startup_64\n");
    assert_string_equal(kernel_name(symbols, 0), "");
    assert_string_equal(kernel_name(symbols, 0xffffffff81000000), "");
    jl_kernel_symbols_destroy(symbols);
}

static void a_file_that_is_cut_while_mapped_reads_as_zeros(void **state)
{
    (void)state;
    enum {
        SIZE = 1 << 20
    };
    int fd = memfd_create("library", MFD_CLOEXEC);
    assert_int_equal(pwrite(fd, "x", 1, SIZE - 1), 1);
    struct jl_file_bytes file;
    assert_null(jl_file_bytes_load(fd, &file));
    const volatile unsigned char *last = file.bytes + SIZE - 1;
    assert_int_equal(*last, 'x');
    assert_int_equal(ftruncate(fd, 0), 0);
    assert_int_equal(*last, 0);
    jl_file_bytes_deinit(&file);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_agree_with_a_plain_search),
        cmocka_unit_test(names_are_made_readable),
        cmocka_unit_test(some_names_are_decoded_only_in_binaries_of_their_language),
        cmocka_unit_test(a_name_that_doubles_at_each_step_is_cut),
        cmocka_unit_test(kernel_functions_end_at_the_next_symbol),
        cmocka_unit_test(another_boot_moves_the_kernel_and_hides_its_modules),
        cmocka_unit_test(hidden_kernel_addresses_name_nothing),
        cmocka_unit_test(a_file_that_is_cut_while_mapped_reads_as_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
