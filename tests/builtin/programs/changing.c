/* Code that comes and goes. */
#include "cases.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/epoll.h>

enum { RW = PROT_READ | PROT_WRITE, RX = PROT_READ | PROT_EXEC };
typedef int (*function)(void);

static void *allocate(long size, int protection) {
    return mmap(0, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* A function that does `flops` additions and returns `result`. */
static void generate(char *code, int flops, int result) {
    for (int i = 0; i < flops; i++) code = mempcpy(code, "\xf2\x0f\x58\xc0", 4);
    *code = 0xb8;
    *(char *)mempcpy(code + 1, &result, 4) = 0xc3;
}

CASE(rewritten_in_place) {
    char *code = allocate(4096, RW | RX);
    long sum = 0;
    for (int i = 0; i < 100; i++) {
        generate(code, i % 10, i % 30);
        sum += ((function)code)() + ((function)code)();
    }
    printf("%ld\n", sum);
}

CASE(rewrites_its_next_instruction) { /* incb 1(%rip); mov $0, %eax; ret */
    char *code = memcpy(allocate(4096, RW | RX), "\xfe\x05\1\0\0\0\xb8\0\0\0\0\xc3", 12);
    for (int i = 0; i < 3; i++) printf("%d\n", ((function)code)());
}

CASE(added_through_proc) { /* as Julia does */
    char *code = allocate(4096, RX), text[64];
    int memory = open("/proc/self/mem", O_RDWR);
    for (int i = 0; i < 10; i++, code += sizeof text) {
        generate(text, 2, i);
        pwrite(memory, text, sizeof text, (long)code);
        printf("%d\n", ((function)code)());
    }
}

CASE(mapped_twice) {
    int file = memfd_create("code", 0);
    ftruncate(file, 4096);
    char *writable = mmap(0, 4096, RW, MAP_SHARED, file, 0);
    function run = (function)mmap(0, 4096, RX, MAP_SHARED, file, 0);
    for (int i = 0; i < 10; i++) generate(writable, 1, i), printf("%d\n", run());
}

static volatile int is_done;

static void *call_neighbour(void *code) {
    long wrong = 0;
    while (!is_done) wrong += ((function)code)() != 7;
    return (void *)wrong;
}

static void *wait_quietly(void *unused) {
    struct epoll_event event;
    return (void *)(long)epoll_wait(epoll_create(1), &event, 1, 100);
}

CASE(protected_while_others_run) {
    char *code = allocate(8192, RW);
    generate(code + 4096, 0, 7);
    mprotect(code, 8192, RX);
    pthread_t threads[2];
    pthread_create(threads, 0, call_neighbour, code + 4096);
    pthread_create(threads + 1, 0, wait_quietly, 0);
    long sum = 0;
    for (int i = 0; i < 50; i++) {
        mprotect(code, 4096, RW);
        generate(code, 2, i);
        mprotect(code, 4096, RX);
        sum += ((function)code)();
    }
    is_done = 1;
    void *results[2];
    for (int i = 0; i < 2; i++) pthread_join(threads[i], results + i);
    printf("%ld %p %p\n", sum, results[0], results[1]);
}

CASE(fills_the_cache) { /* each `ret` grows a hundredfold */
    char *code = memset(allocate(1 << 13, RW), 0xc3, 1 << 13);
    generate(code, 3, 0);
    mprotect(code, 1 << 13, RX);
    for (int i = 100; i < 5000; i++) ((function)(code + i))(), ((function)code)();
}

CASE(spans_windows) {
    char *code = allocate(1 << 18, RW);
    generate(code + 1, 40000, 5);
    mprotect(code, 1 << 18, RX);
    printf("%d\n", ((function)(code + 1))());
}

CASE(libraries) { /* two libraries take turns at the same address */
    for (int i = 0; i < 10; i++) {
        void *library = dlopen(arguments[2 + i % 2], RTLD_LAZY);
        printf("%d\n", ((function)dlsym(library, "answer"))());
        dlclose(library);
    }
}

CASE(library_among_large_arrays) {
    allocate(4L << 30, PROT_NONE);
    void *library = dlopen(arguments[2], RTLD_LAZY);
    allocate(4L << 30, PROT_NONE);
    printf("%d\n", ((function)dlsym(library, "answer"))());
}
