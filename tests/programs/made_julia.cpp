/*
 * Stands for Julia's libjulia-codegen: it loads an object, lists it as Julia does, and runs it.
 * Usage: PROGRAM parsed|plain|zlib|zstd OBJECT, or PROGRAM image LIBRARY
 */
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

#include <cstring>
#include <ctime>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <vector>

namespace
{

struct entry {
    const uint64_t *object;
    uint64_t size, slide, section;
};
using object_map = std::map<uintptr_t, entry, std::greater<uintptr_t>>;

object_map *registry;
std::vector<unsigned char> file, packed;
uint64_t holder[4];

uint64_t address_of(const void *pointer)
{
    return reinterpret_cast<uintptr_t>(pointer);
}

void hold_lazily(const std::string &form)
{
    uLongf size = 2 * file.size();
    packed.resize(size);
    if (form == "zlib")
        compress(packed.data(), &size, file.data(), file.size());
    else if (form == "zstd")
        size = ZSTD_compress(packed.data(), size, file.data(), file.size(), 1);
    bool is_plain = form == "plain";
    holder[0] = address_of(is_plain ? file.data() : packed.data());
    holder[1] = holder[2] = is_plain ? file.size() : size;
    holder[3] = is_plain ? 0 : file.size();
}

void *load(const std::string &form, const char *path)
{
    std::ifstream stream(path, std::ios::binary);
    file.assign(std::istreambuf_iterator<char>(stream), {});
    const auto *header = reinterpret_cast<const Elf64_Ehdr *>(file.data());
    const auto *sections = reinterpret_cast<const Elf64_Shdr *>(&file[header->e_shoff]);
    uint64_t text = 0;
    while (!(sections[text].sh_flags & SHF_EXECINSTR))
        text++;
    void *code =
        mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, &file[sections[text].sh_offset], sections[text].sh_size);

    entry listed = {holder, sections[text].sh_size, -address_of(code), text};
    if (form == "parsed") {
        holder[2] = address_of(file.data());
        holder[3] = file.size();
        listed.section = address_of(&sections[text]);
    } else {
        hold_lazily(form);
    }
    registry = new object_map;
    for (uintptr_t i = 1; i < 40; i++) {
        (*registry)[address_of(code) + 4096 * i] = {nullptr, 16, 0, 0};
        (*registry)[address_of(code) - 4096 * i] = {nullptr, 16, 0, 0};
    }
    (*registry)[address_of(code)] = listed;
    return code;
}

} // namespace

int main(int, char **arguments)
{
    std::string form = arguments[1];
    void *code = form == "image" ? dlsym(dlopen(arguments[2], RTLD_NOW), "julia_outer_17")
                                 : load(form, arguments[2]);
    while (clock() < CLOCKS_PER_SEC * 2 / 5)
        reinterpret_cast<long (*)(long)>(code)(1000000);
}
