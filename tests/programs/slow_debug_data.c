/* Preloaded into the recorder, this makes each file's DWARF as slow to open as a huge one's. */
#include <dlfcn.h>
#include <elfutils/libdw.h>
#include <unistd.h>

Dwarf *dwarf_begin_elf(Elf *elf, Dwarf_Cmd command, Elf_Scn *group)
{
    Dwarf *(*real)(Elf *, Dwarf_Cmd, Elf_Scn *) = dlsym(RTLD_NEXT, "dwarf_begin_elf");
    sleep(3);
    return real(elf, command, group);
}
