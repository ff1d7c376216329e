/*
 * replay.c - the corpus, with no libFuzzer.
 *
 *   replay CORPUS            runs every input through its target
 *   replay CORPUS FOLDER     writes them to FOLDER/TARGET/, one to a file
 *   replay                   spells stdin as the corpus would have it
 *
 * CORPUS/TARGET.txt has an input in each paragraph. Its lines are joined, those that start with "#"
 * are comments, and \n, \r, \t, \e, \0, \\ and \xHH stand for bytes.
 */
#include "fuzz.h"

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"

static void add_line(struct buf *input, struct span line) {
    static const char letters[] = "nrte0\\", meanings[] = "\n\r\t\033\0\\";
    uint64_t byte;

    while (line.len > 0) {
        if (span_skip(&line, "\\x")) {
            CHECK(span_number(span_shift(&line, 2), 16, &byte));
            buf_add_char(input, (char)byte);
        } else if (span_skip(&line, "\\")) {
            const char *letter = strchr(letters, (int)take_number(&line, 1));
            CHECK(letter && *letter);
            buf_add_char(input, meanings[letter - letters]);
        } else {
            buf_add(input, span_shift(&line, 1));
        }
    }
}

static bool next_input(struct span *text, size_t *line_number, struct buf *input) {
    buf_clear(input);
    for (struct span line; span_split(text, '\n', &line);) {
        ++*line_number;
        if (line.len == 0 && input->len > 0) {
            break;
        }
        add_line(input, span_starts(line, "#") ? span_of("") : line);
    }
    return input->len > 0;
}

static int sow(const char *folder, const char *name, struct span input, struct err *e) {
    SCOPED(mem) char *path = xasprintf("%s/%s/%jx", folder, name, (uintmax_t)span_fnv1a(input));

    return file_make_parents(path, 0777, e) < 0
               ? e->code
               : file_write(AT_FDCWD, path, O_CREAT | O_TRUNC, input, e);
}

/* `folder` is NULL to run them. */
static int go_through(const struct fuzz_target *target, const char *corpus, const char *folder,
                      struct err *e) {
    SCOPED(mem) char *path = xasprintf("%s/%s.txt", corpus, target->name);
    SCOPED(buf) struct buf file = BUF_INIT(MIB);
    SCOPED(buf) struct buf input = BUF_INIT(MIB);
    size_t line_number = 0;

    int r = file_read(AT_FDCWD, path, &file, e);
    for (struct span text = buf_span(&file); r == 0 && next_input(&text, &line_number, &input);) {
        if (folder) {
            r = sow(folder, target->name, buf_span(&input), e);
        } else {
            fprintf(stderr, "%s.txt, up to line %zu\n", target->name, line_number);
            fuzz_run(target, buf_span(&input));
        }
    }
    return r;
}

int main(int argc, char *argv[]) {
    SCOPED(buf) struct buf input = BUF_INIT(MIB);
    struct err e;

    if (argc < 2) {
        CHECK(fd_read_all(STDIN_FILENO, &input) == 0);
        fuzz_spell(stdout, buf_span(&input));
        return 0;
    }
    for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
        if (go_through(target, argv[1], argv[2], &e) < 0) {
            fprintf(stderr, "%s\n", e.msg);
            return 1;
        }
    }
    return 0;
}
