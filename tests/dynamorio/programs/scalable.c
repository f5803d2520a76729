/* SVE or RVV loops over 1,003 doubles, in assembly so that their work is known exactly. */
#include "carm_roi.h"

#define COUNT 1003
#define ROOM 1024 /* whole cache lines */
#define ALIGNED __attribute__((aligned(256)))

double x[ROOM] ALIGNED, y[ROOM] ALIGNED, table[32 * ROOM] ALIGNED;
long indices[ROOM] ALIGNED;
float a[ROOM], b[ROOM], c[ROOM];

/* Left to the compiler. */
__attribute__((noipa)) void triad(float scale)
{
    for (int i = 0; i < ROOM; i++)
        a[i] = b[i] + scale * c[i];
}

/* Each takes (count, first array, second array). */
void axpy(long, double *, double *);
void gather(long, double *, long *);
void every_other(long, double *, double *);

#ifdef __aarch64__
#define LOAD_A_REGISTER ".arch armv8.2-a+sve\nldr z0, [%0]"
#define FUNCTION(name, setup, body)                                                      \
    __asm__(".arch armv8.2-a+sve\n.text\n.type " #name ", %function\n" #name ":\n" setup \
            "mov x3, 0; whilelo p0.d, x3, x0\n1:" body                                   \
            "incd x3; whilelo p0.d, x3, x0; b.mi 1b; ret\n.size " #name ", . - " #name);
FUNCTION(axpy, "", "ld1d z0.d, p0/z, [x1, x3, lsl 3]; ld1d z1.d, p0/z, [x2, x3, lsl 3];"
                   "fmla z1.d, p0/m, z0.d, z0.d; st1d z1.d, p0, [x2, x3, lsl 3];")
FUNCTION(gather, "", "ld1d z0.d, p0/z, [x2, x3, lsl 3]; ld1d z1.d, p0/z, [x1, z0.d, lsl 3];")
FUNCTION(every_other, "pfalse p2.b;",
         "ld1d z0.d, p0/z, [x1, x3, lsl 3]; trn1 p1.d, p0.d, p2.d; fadd z0.d, p1/m, z0.d, z0.d;")
#else
#define LOAD_A_REGISTER ".option arch, +v\nvl1re64.v v1, (%0)"
/* The jump puts the arithmetic in another block than the vsetvli that gives it its precision. */
#define FUNCTION(name, setup, body)                                                       \
    __asm__(".option arch, +v\n.text\n.type " #name ", %function\n" #name ":\n" setup     \
            "1: vsetvli t0, a0, e64, m2, ta, mu; beqz t0, 2f;" body                       \
            "sub a0, a0, t0; slli t0, t0, 3; add a2, a2, t0; bnez a0, 1b\n2: ret\n.size " \
            #name ", . - " #name);
FUNCTION(axpy, "", "vle64.v v2, (a1); vle64.v v4, (a2); vfmacc.vv v4, v2, v2; vse64.v v4, (a2);"
                   "slli t1, t0, 3; add a1, a1, t1;")
FUNCTION(gather, "", "vle64.v v2, (a2); vsll.vi v2, v2, 3; vluxei64.v v4, (a1), v2;")
FUNCTION(every_other, "vsetvli t0, zero, e8, m1, ta, ma; li t0, 0x55; vmv.v.x v0, t0;",
         "vle64.v v2, (a2); vfadd.vv v2, v2, v2, v0.t;")
#endif

int main(void)
{
    for (volatile long i = 0; i < COUNT; i++)
        indices[i] = 32 * i;
    carm_region_begin("marked");
    axpy(COUNT, x, y);
    carm_region_end("marked");
    carm_region_begin("gather");
    gather(COUNT, table, indices);
    carm_region_end("gather");
    every_other(COUNT, x, y);
    triad(3);
    carm_region_begin("whole registers");
    for (int i = 0; i < COUNT; i++)
        __asm__ volatile(LOAD_A_REGISTER : : "r"(x));
    carm_region_end("whole registers");
    return 0;
}
