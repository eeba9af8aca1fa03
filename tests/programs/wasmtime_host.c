/*
 * wasmtime_host OPTIONS MODULE [MODULE] SECONDS: a host of harness/known_compiled.py. Two modules
 * are loaded and dropped by turns, each under a frame of its own. OPTIONS lists any of these:
 *   winch, fiber       the other compiler; async calls
 *   perfmap, jitdump   Wasmtime's own agent
 *   libjitlens         register each module with libjitlens
 *   own                generate a function of the host's own, and register that
 *   early              open the agent before the engine
 *   brief              a turn takes 5 ms, not 0.3 s
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "jitlens.h"

#define OUTLINED __attribute__((noinline))

/* Wasmtime's Python package has the library, but no headers. */
struct bytes {
    size_t size;
    void *data;
};
struct item {
    uint8_t kind;
    uint64_t words[7];
};
struct raw_value {
    int32_t i32;
    char rest[12];
};
typedef void *callback(void *data, void *caller, struct raw_value *values, size_t count);
void *wasm_config_new(void);
void wasmtime_config_strategy_set(void *config, uint8_t strategy);
void wasmtime_config_profiler_set(void *config, uint8_t profiler);
void *wasm_engine_new_with_config(void *config);
void *wasm_valtype_new(uint8_t kind);
void wasm_valtype_vec_new(struct bytes *out, size_t count, void *const *types);
void *wasm_functype_new(struct bytes *parameters, struct bytes *results);
void *wasmtime_module_new(void *engine, const void *bytes, size_t size, void **module);
void *wasmtime_module_serialize(void *module, struct bytes *out);
void *wasmtime_module_deserialize(void *engine, const void *bytes, size_t size, void **module);
void wasmtime_module_image_range(void *module, void **start, void **end);
void wasmtime_module_delete(void *module);
void *wasmtime_linker_new(void *engine);
void *wasmtime_linker_define_func_unchecked(void *linker, const char *module, size_t module_size,
                                            const char *name, size_t name_size, void *type,
                                            callback *function, void *data, void *finalizer);
void *wasmtime_linker_instantiate(void *linker, void *context, void *module, uint64_t instance[2],
                                  void **trap);
void *wasmtime_store_new(void *engine, void *data, void *finalizer);
void *wasmtime_store_context(void *store);
void wasmtime_store_delete(void *store);
void *wasmtime_caller_context(void *caller);
bool wasmtime_caller_export_get(void *caller, const char *name, size_t size, struct item *item);
bool wasmtime_instance_export_get(void *context, const uint64_t instance[2], const char *name,
                                  size_t size, struct item *item);
void *wasmtime_func_call(void *context, const void *function, const struct item *arguments,
                         size_t count, void *results, size_t result_count, void **trap);
void *wasmtime_func_call_async(void *context, const void *function, const struct item *arguments,
                               size_t count, void *results, size_t result_count, void **trap,
                               void **error);
bool wasmtime_call_future_poll(void *future);
void wasmtime_call_future_delete(void *future);

enum {
    STRATEGY_WINCH = 2,
    PROFILER_JITDUMP = 1,
    PROFILER_PERFMAP = 3,
    MAX_MODULES = 2
};

static const char *options;
static void *engine, *linker;
static struct jitlens_agent *agent;
static void (*own_code)(void);
static volatile unsigned sink;

static void require(bool is_true, const char *what)
{
    if (!is_true) {
        fprintf(stderr, "wasmtime_host: could not %s\n", what);
        exit(1);
    }
}

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* With `fiber`, a call back into the module runs on another fiber again. */
static void call(void *context, const struct item *function, size_t argument_count)
{
    const struct item one = {.words = {1}};
    void *trap = NULL, *error = NULL;
    if (strstr(options, "fiber")) {
        void *future = wasmtime_func_call_async(context, function->words, &one, argument_count,
                                                NULL, 0, &trap, &error);
        while (!wasmtime_call_future_poll(future))
            continue;
        wasmtime_call_future_delete(future);
    } else {
        error = wasmtime_func_call(context, function->words, &one, argument_count, NULL, 0, &trap);
    }
    require(!trap && !error, "call the module");
}

static void *native_hop(void *data, void *caller, struct raw_value *values, size_t count)
{
    char name[16];
    struct item function;
    (void)data, (void)count;
    int length = snprintf(name, sizeof name, "back%d", values[0].i32);
    require(wasmtime_caller_export_get(caller, name, (size_t)length, &function), "find an export");
    call(wasmtime_caller_context(caller), &function, 0);
    return NULL;
}

static void *native_burn(void *data, void *caller, struct raw_value *values, size_t count)
{
    (void)data, (void)caller, (void)values, (void)count;
    for (unsigned i = 0; i < 10000; i++)
        sink += i;
    if (own_code)
        own_code();
    return NULL;
}

static void define(const char *name, size_t parameter_count, callback *function)
{
    struct bytes parameters, results = {0};
    void *type = parameter_count ? wasm_valtype_new(0) : NULL;
    wasm_valtype_vec_new(&parameters, parameter_count, &type);
    require(!wasmtime_linker_define_func_unchecked(linker, "env", 3, name, strlen(name),
                                                   wasm_functype_new(&parameters, &results),
                                                   function, NULL, NULL),
            "define an import");
}

/* "wasm[0]::function[7]::parse" becomes "parse", as with Wasmtime's own agents. */
static const char *function_name(void *context, const char *symbol, size_t offset)
{
    const char *index = strstr(symbol, "::function["), *name = index ? strstr(index, "]::") : NULL;
    (void)context, (void)offset;
    return name ? name + 3 : symbol;
}

static void register_module(void *module)
{
    void *start, *end;
    wasmtime_module_image_range(module, &start, &end);
    struct jitlens_elf elf = {.struct_size = sizeof elf,
                              .image = start,
                              .image_size = (size_t)((char *)end - (char *)start),
                              .rename = function_name};
    require(jitlens_register_elf(agent, &elf) == JITLENS_OK, jitlens_error());
}

static void generate_own_code(void)
{
    /* mov ecx, 0x40000; loop: dec ecx; jnz loop; ret */
    static const unsigned char spin[] = {0xb9, 0, 0, 4, 0, 0xff, 0xc9, 0x75, 0xfc, 0xc3};
    void *code = mmap(NULL, sizeof spin, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(code != MAP_FAILED, "map code");
    memcpy(code, spin, sizeof spin);
    require(jitlens_register(agent, "own_spin", code, sizeof spin) == JITLENS_OK, jitlens_error());
    memcpy(&own_code, &code, sizeof code);
}

OUTLINED static void host_main(struct bytes compiled, double seconds)
{
    void *module, *trap = NULL, *store = wasmtime_store_new(engine, NULL, NULL);
    void *context = wasmtime_store_context(store);
    uint64_t instance[2];
    struct item repeat;
    require(!wasmtime_module_deserialize(engine, compiled.data, compiled.size, &module) &&
                !wasmtime_linker_instantiate(linker, context, module, instance, &trap) &&
                wasmtime_instance_export_get(context, instance, "repeat", 6, &repeat),
            "load the module");
    if (strstr(options, "libjitlens"))
        register_module(module);
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        call(context, &repeat, 1);
    wasmtime_store_delete(store);
    wasmtime_module_delete(module);
}

OUTLINED static void with_first(struct bytes compiled, double seconds)
{
    host_main(compiled, seconds);
    sink += 1;
}

OUTLINED static void with_second(struct bytes compiled, double seconds)
{
    host_main(compiled, seconds);
    sink += 2;
}

static struct bytes compile(const char *path)
{
    static char bytes[1 << 20];
    FILE *file = fopen(path, "rb");
    require(file, "open the module");
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    void *module, *compiler = wasm_config_new();
    struct bytes compiled;
    if (strstr(options, "winch"))
        wasmtime_config_strategy_set(compiler, STRATEGY_WINCH);
    require(!wasmtime_module_new(wasm_engine_new_with_config(compiler), bytes, size, &module) &&
                !wasmtime_module_serialize(module, &compiled),
            "compile the module");
    wasmtime_module_delete(module);
    return compiled;
}

int main(int count, char **arguments)
{
    static struct bytes modules[MAX_MODULES];
    require(count == 4 || count == 5, "understand the arguments");
    options = arguments[1];
    void *config = wasm_config_new();
    if (strstr(options, "winch"))
        wasmtime_config_strategy_set(config, STRATEGY_WINCH);
    if (strstr(options, "perfmap") || strstr(options, "jitdump"))
        wasmtime_config_profiler_set(config, strstr(options, "perfmap") ? PROFILER_PERFMAP
                                                                        : PROFILER_JITDUMP);
    require(!strstr(options, "early") || jitlens_open(NULL, &agent) == JITLENS_OK, "open an agent");
    engine = wasm_engine_new_with_config(config);
    require(agent || jitlens_open(NULL, &agent) == JITLENS_OK, "open an agent");
    if (strstr(options, "own"))
        generate_own_code();
    linker = wasmtime_linker_new(engine);
    define("hop", 1, native_hop);
    define("burn", 0, native_burn);
    for (int i = 2; i < count - 1; i++)
        modules[i - 2] = compile(arguments[i]);
    puts("ready");
    fflush(stdout);

    double seconds = strtod(arguments[count - 1], NULL), end = cpu_seconds() + seconds;
    double turn = count == 4 ? seconds : strstr(options, "brief") ? 0.005 : 0.3;
    while (cpu_seconds() < end) {
        with_first(modules[0], turn);
        if (count == 5)
            with_second(modules[1], turn);
    }
    jitlens_close(agent);
    return 0;
}
