/* Stands in for libFuzzer under any compiler: gives a target each file of a folder once. */
#include <glob.h>

#include "fuzz.h"

static void replay(const char *path)
{
    static uint8_t bytes[1 << 20];
    ND_AUTO(nd_fclosep) FILE *file = fopen(path, "re");
    REQUIRE(file);
    size_t len = fread(bytes, 1, sizeof(bytes), file);
    REQUIRE(feof(file));

    fprintf(stderr, "%s\n", path);
    ND_AUTO(nd_freep) uint8_t *copy = input_copy((struct input){ bytes, len });
    LLVMFuzzerTestOneInput(copy, len);
}

int main(int argc, char **argv)
{
    if (argc != 2 || chdir(argv[1]) < 0) {
        fprintf(stderr, "usage: %s FOLDER\n", argv[0]);
        return 2;
    }

    glob_t files;
    REQUIRE(glob("*", 0, NULL, &files) == 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        replay(files.gl_pathv[i]);
    globfree(&files);
    return 0;
}
