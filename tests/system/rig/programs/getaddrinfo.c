/* Looks a name up COUNT times through the C library, printing a line each time:
 * the addresses, or the name of the error. */
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

static const char *error_name(int error)
{
    switch (error) {
    case EAI_NONAME:
        return "EAI_NONAME";
    case EAI_AGAIN:
        return "EAI_AGAIN";
    default:
        return "EAI_OTHER";
    }
}

static void look_up(const char *name)
{
    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
    struct addrinfo *found;

    int error = getaddrinfo(name, NULL, &hints, &found);
    if (error) {
        puts(error_name(error));
        return;
    }

    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        char text[NI_MAXHOST] = "?";
        getnameinfo(each->ai_addr, each->ai_addrlen, text, sizeof(text), NULL, 0, NI_NUMERICHOST);
        printf("%s ", text);
    }
    putchar('\n');
    freeaddrinfo(found);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: getaddrinfo NAME COUNT\n", stderr);
        return 2;
    }
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
        look_up(argv[1]);
    return 0;
}
