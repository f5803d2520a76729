/* Exits with 0 if a child that shares our memory starts with our blocked signals. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    static sigset_t blocked, inherited;
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    if (!vfork()) {
        sigprocmask(SIG_BLOCK, NULL, &inherited);
        _exit(0);
    }
    wait(NULL);
    return !sigismember(&inherited, SIGUSR1) || sigismember(&inherited, SIGUSR2);
}
