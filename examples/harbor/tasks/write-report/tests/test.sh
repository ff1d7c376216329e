#!/bin/sh
is_solved() {
    [ "$(stat -c %U "$1")" = analyst ] &&
        [ "$(cat "$1")" = "$(awk '{ sum += $1 } END { print sum }' /var/sales.txt)" ]
}

if is_solved /home/analyst/total.txt; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
