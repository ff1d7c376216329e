#!/bin/sh
grep -ow "$WORD" words.txt | wc -l >count.txt
