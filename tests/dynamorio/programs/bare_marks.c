/* SSC marks with no name, in the middle of straight-line arithmetic. */
#define MARK(id)                                                                                   \
    __asm__ volatile("movl %0, %%ebx; .byte 0x64, 0x67, 0x90" : : "i"(id) : "rbx", "memory")

volatile double value;

int main(void)
{
    value += 1;
    MARK(BEGIN);
    value += 1;
    value *= 3;
    MARK(END);
    value += 1;
}
