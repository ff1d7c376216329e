#include "unit.h"

#include <sys/resource.h>

#include "base/process.h"
#include "core/fd.h"

static int start_echo(int output, pid_t *pid) {
    struct process echo = {"echo", (char *[]){"echo", "said", NULL}, {-1, output, -1, -1}};

    return process_start(&echo, pid, &(struct err){0});
}

/* It would otherwise have this process's stdout in place of the one that it was meant to have. */
TEST(a_child_gets_its_descriptors_or_is_not_started) {
    SCOPED(buf) struct buf heard = BUF_INIT(KIB);
    struct rlimit usual;
    int ends[2];
    pid_t pid;

    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    int first_free = fcntl(ends[1], F_DUPFD_CLOEXEC, PROCESS_FDS);
    close(first_free);

    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)first_free, usual.rlim_max}),
                     0);
    int result = start_echo(ends[1], &pid);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(result, -EMFILE);

    assert_int_equal(start_echo(ends[1], &pid), 0);
    close(ends[1]);
    assert_int_equal(process_wait(pid), 0);
    assert_int_equal(fd_read_all(ends[0], &heard), 0);
    close(ends[0]);
    expect_text("its output", &heard, "said\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_gets_its_descriptors_or_is_not_started),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
