//! Programs behave under the tracer as they do without it, and none of their changes gets past it.

use zester_testhost::TestHost;

use crate::scenes::{expect_whole, traced};

const PROGRAM: &str = r#"
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void put(int fd) { assert(write(fd, "new\n", 4) == 4); close(fd); }
static void *thread(void *_) { put(creat("/srv/files/threaded", 0644)); execl("/bin/rm", "rm", "/srv/files/exec", NULL); }
static volatile int caught;
static void catch(int signal) { caught = signal; }

int main(int count, char **words) {
    if (count > 1) { printf("%d\n", geteuid()); put(open(words[1], O_WRONLY)); return 0; }
    char path[64];
    int status, ends[2];

    sprintf(path, "/dev/fd/%d", open("/srv/files/reopened", O_RDONLY));
    put(open(path, O_WRONLY));
    assert(fchmod(open("/srv/files/mode", O_RDONLY), 0600) == 0);
    int unnamed = open("/srv/files", O_TMPFILE | O_WRONLY, 0644);
    sprintf(path, "/proc/self/fd/%d", unnamed);
    assert(linkat(AT_FDCWD, path, AT_FDCWD, "/srv/files/named", AT_SYMLINK_FOLLOW) == 0);
    assert(renameat2(AT_FDCWD, "/srv/files/left", AT_FDCWD, "/srv/files/right", RENAME_EXCHANGE) == 0);
    if (!fork()) { assert(!chroot("/srv/files") && !chdir("/")); put(open("../../absolute", O_WRONLY)); _exit(0); }
    wait(&status);
#ifdef __x86_64__
    char *low = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    strcpy(low, "/srv/files/narrow");
    /* unlink, as a 32-bit program calls it. A kernel without those ends the child. */
    if (!fork()) { asm volatile("int $0x80" : "=a"(status) : "a"(10), "b"(low) : "memory"); _exit(0); }
    wait(&status);
#endif

    /* SIGWINCH is ignored, so only the pipe may end the wait. */
    int poller = epoll_create1(0);
    struct epoll_event event = {EPOLLIN};
    assert(!pipe(ends) && !epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event));
    if (!fork()) { for (int n = 0; n < 20; n++) { usleep(2000); kill(getppid(), SIGWINCH); } put(ends[1]); _exit(0); }
    assert(epoll_wait(poller, &event, 1, -1) == 1);
    wait(&status);

    signal(SIGRTMIN + 1, catch);
    raise(SIGRTMIN + 1);
    assert(caught == SIGRTMIN + 1);
    pid_t child = fork();
    if (!child) { raise(SIGSTOP); _exit(7); }
    assert(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    usleep(20000);
    assert(waitpid(child, &status, WNOHANG) == 0 && !kill(child, SIGCONT));
    assert(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);

    pthread_t other;
    pthread_create(&other, 0, thread, 0);
    pause();
}
"#;

#[test]
fn static_threaded_confined_and_set_uid_programs_work_and_are_seen() {
    let host = TestHost::new();
    host.write("/tmp/program.c", PROGRAM).sh(
        "mkdir -p /srv/files/left; cd /srv/files; gcc -w -static -pthread -o /srv/program /tmp/program.c; chmod 4755 /srv/program
        for name in reopened mode left/file right inside narrow exec owned; do echo old >$name; done; ln -s /inside absolute",
    );
    let before = host.snapshot();
    let applied = host.apply(&traced("/srv/program && su nobody -s /bin/sh -c '/srv/program /srv/files/owned'"));
    assert_eq!(applied.state("job")["changes"]["stdout"], "0", "{applied}");
    assert_eq!(host.sh("cd /srv/files; cat reopened inside threaded owned right/file"), "new\nnew\nnew\nnew\nold");
    expect_whole(host.revert());
    host.assert_is(&before);

    let sls = "job: {cmd.run: [name: touch /srv/made; sleep 600, timeout: 2, capture: true]}";
    host.apply(sls).expect_failure("Timed out");
    host.revert().expect_success();
    host.assert_is(&before);
}
