/* x86 instructions whose work depends on a mask or a count, each kind in a region of its own. */
#include <immintrin.h>
#include <string.h>

#include "carm_roi.h"

#define ROUNDS 500
#define SIZE (1 << 17)
#define KEEP(value) __asm__ volatile("" : : "v"(value) : "memory")
#define REGION(name, ...)                                                                          \
    carm_region_begin(name);                                                                       \
    for (unsigned i = 0; i < ROUNDS; i++) {                                                        \
        unsigned long long bits = i * 0x9E3779B97F4A7C15u >> 7;                                    \
        double *p = middle + (bits >> 20) % (SIZE / 4);                                            \
        __VA_ARGS__;                                                                               \
    }                                                                                              \
    carm_region_end(name)

static double data[SIZE] __attribute__((aligned(4096))), *const middle = data + SIZE / 2;

static void strings(void)
{
    REGION("rep movs", void *to = p; void *from = data; long n = i;
           __asm__ volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(n) : : "memory"));
    REGION("rep backwards", void *to = p; long n = i;
           __asm__ volatile("std; rep stosl; cld" : "+D"(to), "+c"(n) : "a"(0) : "memory"));
    REGION("rep stops early", char *a = (char *)p, *b = (char *)data; long n = 400; a[i] = 1;
           __asm__ volatile("repe cmpsb" : "+D"(a), "+S"(b), "+c"(n) : : "memory", "cc");
           ((char *)p)[i] = 0);
    REGION("rep ends a block", void *at = p; long n = i; __asm__ volatile(
               "jmp 1f; 1: .rept 63; nop; .endr; repne scasb" : "+D"(at), "+c"(n) : "a"(1) : "cc"));
}

__attribute__((target("avx2"))) static void vector_masks(void)
{
    __m256i shifts = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    __m256i spread = _mm256_setr_epi32(-900, 17, -3000, 512, 9, -64, 7000, 2000);
    __m256i wide = _mm256_setr_epi64x(-5000, 100, 9000, -16);
#define MASK _mm256_sllv_epi32(_mm256_set1_epi32(bits), shifts)
    REGION("maskload", KEEP(_mm256_maskload_pd(p, MASK));
           KEEP(_mm256_maskload_epi32((int *)p + 99, MASK)));
    REGION("maskstore", _mm256_maskstore_ps((float *)p, MASK, _mm256_setzero_ps());
           _mm256_maskstore_epi64((long long *)p + 99, MASK, _mm256_setzero_si256()));
    REGION("maskmovdqu",
           _mm_maskmoveu_si128(_mm_setzero_si128(), _mm_set1_epi64x(bits), (char *)p));
    REGION("gather ps",
           KEEP(_mm256_mask_i32gather_ps((__m256){0}, (float *)p, spread, (__m256)MASK, 4)));
    REGION("gather dpd", KEEP(_mm256_mask_i32gather_pd(
                             (__m256d){0}, p, _mm256_castsi256_si128(spread), (__m256d)MASK, 8)));
    REGION("gather qd", KEEP(_mm256_mask_i64gather_epi32((__m128i){0}, (int *)p, wide,
                                                         _mm256_castsi256_si128(MASK), 8)));
}

__attribute__((target("avx512f,avx512bw,avx512vl"))) static void opmasks(void)
{
    __m512i spread = _mm512_mullo_epi32(
        _mm512_setr_epi32(-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7),
        _mm512_set1_epi32(333));
    __m512i wide = _mm512_cvtepi32_epi64(_mm512_castsi512_si256(spread));
    __m512d ones = _mm512_set1_pd(1);
    __asm__("" : "+v"(ones));
    REGION("masked fma", KEEP(_mm512_mask_fmadd_pd(ones, bits, ones, ones)); KEEP(_mm_mask_add_sd(
        _mm512_castpd512_pd128(ones), bits, (__m128d){1}, _mm512_castpd512_pd128(ones))));
    REGION("masked moves", KEEP(_mm512_maskz_loadu_pd(bits, p));
           _mm512_mask_storeu_epi8(p + 50, bits, (__m512i){0});
           KEEP(_mm256_maskz_loadu_epi16(bits, p + 100)));
    REGION("compress", _mm512_mask_compressstoreu_pd(p, bits, (__m512d){0}));
    REGION("gather 512",
           KEEP(_mm512_mask_i32gather_pd(ones, bits, _mm512_castsi512_si256(spread), p, 8));
           KEEP(_mm512_mask_i64gather_ps((__m256){0}, bits, wide, p + 999, 4)));
    REGION(
        "scatter", _mm512_mask_i32scatter_ps(p, bits, spread, (__m512){0}, 4);
        _mm512_mask_i32scatter_pd(p + 999, bits, _mm512_castsi512_si256(spread), (__m512d){0}, 8));
    REGION("stream", _mm512_stream_pd(data + 8 * i, (__m512d){0}));
}

int main(void)
{
    strings();
    if (__builtin_cpu_supports("avx2"))
        vector_masks();
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
        opmasks();
}
