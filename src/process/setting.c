#include "process/setting.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "support/must.h"

enum {
    MOST_WARNINGS = 24
};

void jl_setting_warn(struct jl_setting *setting, const char *format, ...)
{
    char text[1024] = "there were more warnings than are shown";
    if (setting->warnings.count < MOST_WARNINGS) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(text, sizeof text, format, arguments);
        va_end(arguments);
    }
    for (size_t i = 0; i < setting->warnings.count; i++) {
        if (strcmp(setting->warnings.items[i], text) == 0)
            return;
    }
    JL_PUSH(&setting->warnings, jl_must_strdup(text));
}

void jl_setting_forget_warnings(struct jl_setting *setting)
{
    for (size_t i = 0; i < setting->warnings.count; i++)
        free(setting->warnings.items[i]);
    JL_ARRAY_FREE(&setting->warnings);
}

void jl_setting_deinit(struct jl_setting *setting)
{
    jl_setting_forget_warnings(setting);
    JL_ARRAY_FREE(&setting->roots);
    free(setting->matches);
}
