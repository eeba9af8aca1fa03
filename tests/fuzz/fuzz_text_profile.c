/* Folded stacks and Firefox profiles: read twice, reported, and compared as the guest's frames. */
#include "fuzz.h"
#include "readers/readers.h"
#include "views/comparison.h"
#include "views/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = fuzz_file("profile.folded", data, size);
    struct jl_error error;
    struct jl_profile *before = jl_read_text_profile(path, &error);
    if (!before)
        return 0;
    struct jl_report report;
    jl_report_init(&report, before, false);
    jl_print_report(stdout, &report, &(struct jl_report_options){.limit = 10, .min_percent = -1});
    jl_report_deinit(&report);

    struct jl_profile *after = jl_read_text_profile(path, &error);
    struct jl_comparison comparison = {{"before", "after"}, .is_guest_only = true};
    jl_compare(&comparison, (struct jl_profile *[]){before, after});
    jl_comparison_deinit(&comparison);
    jl_profile_destroy(before);
    jl_profile_destroy(after);
    return 0;
}
